//! The monitors of all the pipelines of a process, as one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::Monitor;
use crate::client::internal::lock;

/// Monitors by the name of their pipeline. One that runs alone has none. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Board(Arc<Mutex<BTreeMap<Option<String>, Monitor>>>);

impl Board {
    pub(crate) fn of_one(monitor: Monitor) -> Self {
        Self(Arc::new(Mutex::new([(None, monitor)].into())))
    }

    pub(crate) fn insert(&self, name: Option<String>, monitor: Monitor) {
        lock(&self.0).insert(name, monitor);
    }

    pub(crate) fn remove(&self, name: &Option<String>) {
        lock(&self.0).remove(name);
    }

    pub(crate) fn monitors(&self) -> Vec<Monitor> {
        lock(&self.0).values().cloned().collect()
    }

    /// A line for each pipeline that is not ready.
    pub(crate) fn troubles(&self) -> String {
        let line = |(name, monitor): (&Option<String>, &Monitor)| {
            let name = name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
            Some(format!("{name}{}\n", monitor.status().trouble?))
        };
        lock(&self.0).iter().filter_map(line).collect()
    }

    /// OpenMetrics wants each family described once, with all of its samples together.
    pub(crate) fn metrics(&self) -> String {
        let monitors = lock(&self.0).clone();
        let texts = monitors.iter().map(|(name, it)| it.labelled_metrics(name.as_deref()));
        let (texts, mut families) = (Vec::from_iter(texts), Vec::<Vec<&str>>::new());
        let mut current = 0;
        for line in texts.iter().flat_map(|text| text.lines()).filter(|line| *line != "# EOF") {
            if line.starts_with("# HELP ") {
                current = families.iter().position(|it| it[0] == line).unwrap_or(families.len());
                families.resize(families.len().max(current + 1), Vec::new());
            }
            if !(line.starts_with('#') && families[current].contains(&line)) {
                families[current].push(line);
            }
        }
        families.concat().join("\n") + "\n# EOF\n"
    }
}
