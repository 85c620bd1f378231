//! How far `--until-end` has got.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Coordinator, PartitionState, Results, SourceInfo, Target, Unit};
use crate::client::TopicPartition;

/// By group and partition. `None` unless some source has targets.
#[derive(Default)]
pub(super) struct Targets(Option<BTreeMap<(Arc<str>, TopicPartition), Target>>);

impl Targets {
    pub(super) fn update(&mut self, source: &SourceInfo, targets: Vec<Target>) {
        let Some(group) = &source.group else { return };
        let keyed = targets.into_iter().map(|it| ((group.clone(), it.partition.clone()), it));
        self.0.get_or_insert_default().extend(keyed);
    }
}

impl<U: Unit, R: Results> Coordinator<U, R> {
    fn target(&self, partition: &PartitionState) -> Option<&Target> {
        let group = self.settings.sources[partition.source].group.clone()?;
        self.targets.0.as_ref()?.get(&(group, partition.name.clone()))
    }

    /// Whether this process has delivered all of its share.
    pub(super) fn has_reached_targets(&self) -> bool {
        self.targets.0.is_some()
            && self.partitions().all(|partition| {
                self.target(&partition.state)
                    .is_none_or(|it| partition.progress.finished() >= it.end)
            })
    }

    /// The offsets done, by anyone in the group, and all that there are to do.
    pub(super) fn progress(&self) -> Option<(u64, u64)> {
        let targets = self.targets.0.as_ref()?.values();
        let distance = |from: i64, to: i64| to.saturating_sub(from).max(0) as u64;
        let total = targets.clone().map(|target| distance(target.start, target.end)).sum();
        let committed = targets.map(|it| distance(it.start, it.committed.min(it.end)));
        let ahead = self.partitions().filter_map(|partition| {
            let target = self.target(&partition.state)?;
            Some(distance(target.committed, partition.progress.finished().min(target.end)))
        });
        Some((committed.chain(ahead).sum(), total))
    }
}
