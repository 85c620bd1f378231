//! A group's committed offsets, and those that wait for a transaction to end.

use std::collections::BTreeMap;

/// A topic's name and a partition's index.
type Partition = (String, i32);

#[derive(Clone)]
pub(in crate::mock) struct Offset {
    pub(in crate::mock) offset: i64,
    pub(in crate::mock) leader_epoch: i32,
    pub(in crate::mock) metadata: Option<String>,
}

impl Offset {
    pub(in crate::mock) fn new(offset: i64, leader_epoch: i32, metadata: Option<String>) -> Self {
        Self { offset, leader_epoch, metadata }
    }
}

#[derive(Default)]
pub(in crate::mock) struct Offsets {
    /// Each with the number of its write, since the later write wins whichever commits first.
    committed: BTreeMap<Partition, (u64, Offset)>,
    /// By producer id.
    pending: BTreeMap<i64, BTreeMap<Partition, (u64, Offset)>>,
    writes: u64,
}

impl Offsets {
    /// Commits an offset: at once, or with the open transaction of a producer.
    pub(in crate::mock) fn store(
        &mut self,
        partition: Partition,
        offset: Offset,
        producer_id: Option<i64>,
    ) {
        self.writes += 1;
        let offsets = match producer_id {
            Some(id) => self.pending.entry(id).or_default(),
            None => &mut self.committed,
        };
        offsets.insert(partition, (self.writes, offset));
    }

    pub(in crate::mock) fn end_transaction(&mut self, producer_id: i64, commit: bool) {
        let pending = self.pending.remove(&producer_id).filter(|_| commit);
        for (partition, written) in pending.into_iter().flatten() {
            if self.committed.get(&partition).is_none_or(|present| present.0 < written.0) {
                self.committed.insert(partition, written);
            }
        }
    }

    pub(in crate::mock) fn get(&self, partition: &Partition) -> Option<&Offset> {
        self.committed.get(partition).map(|(_, offset)| offset)
    }

    pub(in crate::mock) fn is_pending(&self, partition: &Partition) -> bool {
        self.pending.values().any(|offsets| offsets.contains_key(partition))
    }

    /// The partitions that have a committed offset, by topic.
    pub(in crate::mock) fn partitions(&self) -> BTreeMap<String, Vec<i32>> {
        let mut topics = BTreeMap::<_, Vec<_>>::new();
        for (topic, index) in self.committed.keys() {
            topics.entry(topic.clone()).or_default().push(*index);
        }
        topics
    }

    pub(in crate::mock) fn remove(&mut self, is_removed: impl Fn(&Partition) -> bool) {
        for offsets in self.pending.values_mut().chain([&mut self.committed]) {
            offsets.retain(|partition, _| !is_removed(partition));
        }
    }
}
