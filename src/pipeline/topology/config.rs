//! The top-level keys `state` and `time`.

use std::path::PathBuf;
use std::time::Duration;

use crate::pipeline::config::{Field, Section};

const MIN_MEMORY: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct StateSettings {
    pub(crate) directory: Option<PathBuf>,
    pub(crate) memory: usize,
    pub(crate) idle: Duration,
    pub(crate) max_ahead: Duration,
    /// Whether a late record is bad data.
    pub(crate) refuses_late: bool,
}

impl Default for StateSettings {
    fn default() -> Self {
        Self {
            directory: None,
            memory: 1 << 30,
            idle: Duration::from_secs(30),
            max_ahead: Duration::from_secs(3600),
            refuses_late: false,
        }
    }
}

impl StateSettings {
    /// A key with an error keeps its default.
    pub(crate) fn read(top: &mut Section<'_>) -> Self {
        let mut settings = Self::default();
        top.optional("state").and_then(|field| field.map(|state| settings.read_state(state)));
        top.optional("time").and_then(|field| field.map(|time| settings.read_time(time)));
        settings
    }

    fn read_state(&mut self, section: &mut Section<'_>) -> Option<()> {
        self.directory = section.optional("directory").and_then(|it| it.name()).map(PathBuf::from);
        let field = section.optional("memory")?;
        self.memory = match field.size()? {
            memory @ MIN_MEMORY.. => memory,
            _ => field.reject("must be at least 64KiB", "add a unit, as in 256MB")?,
        };
        Some(())
    }

    fn read_time(&mut self, section: &mut Section<'_>) -> Option<()> {
        let mut duration = |key| section.optional(key).as_ref().and_then(Field::duration);
        self.idle = duration("idle").unwrap_or(self.idle);
        self.max_ahead = duration("max_ahead").unwrap_or(self.max_ahead);
        self.refuses_late =
            section.optional("late")?.choice(&[("drop", false), ("error", true)])?;
        Some(())
    }
}
