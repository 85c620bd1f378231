//! What a consumer remembers of the partitions that it has given up. No I/O.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use kajaq_protocol::Uuid;

use super::partition::Partition;
use super::progress::Progress;
use crate::client::{Commit, TopicPartition};

/// The highest mark of each partition that was not committed, and its topic's id.
type LostMarks = BTreeMap<TopicPartition, (i64, Uuid)>;

#[derive(Debug, Default)]
pub(super) struct Former {
    /// The assignments that have ended while the application still holds a batch of theirs.
    held: Vec<Ended>,
    lost_marks: LostMarks,
    /// A partition that went with records that were handed out, and given to no transaction.
    untransacted: Option<TopicPartition>,
}

#[derive(Debug)]
struct Ended {
    partition: TopicPartition,
    topic_id: Uuid,
    progress: Arc<Progress>,
    /// Marks up to here were committed, or are noted as lost.
    accounted: i64,
    /// The offsets that would commit records which it handed out.
    delivered: RangeInclusive<i64>,
    transacted: i64,
}

impl Former {
    pub fn add(&mut self, name: &TopicPartition, partition: &Partition) {
        if let Some(offset) = partition.marked_before_seek() {
            note_lost(&mut self.lost_marks, name, offset, partition.topic_id);
        }
        let Some(cursor) = &partition.cursor else { return };
        if cursor.records_end > cursor.transacted.max(cursor.committed()) {
            self.untransacted = Some(name.clone());
        }
        self.held.push(Ended {
            partition: name.clone(),
            topic_id: partition.topic_id,
            progress: cursor.progress.clone(),
            accounted: cursor.committed(),
            delivered: cursor.start + 1..=cursor.delivered,
            transacted: cursor.transacted,
        });
        self.collect_marks();
    }

    fn collect_marks(&mut self) {
        self.held.retain_mut(|ended| {
            // Read first, since a batch is marked before it is dropped.
            let is_held = ended.progress.is_held();
            let done = ended.progress.done();
            if done > ended.accounted {
                ended.accounted = done;
                note_lost(&mut self.lost_marks, &ended.partition, done, ended.topic_id);
            }
            is_held
        });
    }

    /// The marks that can no longer be committed, with the ids of their topics.
    pub fn lost_marks(&mut self) -> Vec<(Commit, Uuid)> {
        self.collect_marks();
        let lost = self.lost_marks.iter();
        lost.map(|(name, &(offset, id))| (Commit::new(name.clone(), offset), id)).collect()
    }

    /// Forgets a lost mark, unless a later one has replaced it.
    pub fn forget(&mut self, mark: &Commit) {
        if self.lost_marks.get(&mark.partition).is_some_and(|lost| lost.0 == mark.offset) {
            self.lost_marks.remove(&mark.partition);
        }
    }

    /// A partition whose results an open transaction may hold without their offsets. The abort
    /// that follows removes them, so it is told only once.
    pub fn take_untransacted(&mut self) -> Option<TopicPartition> {
        self.untransacted.take()
    }

    /// Whether `commit` is of a batch that the application has kept from an earlier assignment of
    /// a partition that has come back.
    pub fn is_stale(&self, commit: &Commit, now: &Partition) -> bool {
        let Commit { partition, offset, .. } = commit;
        let cursor = now.cursor.as_ref();
        if cursor.is_some_and(|cursor| (cursor.start + 1..=cursor.delivered).contains(offset)) {
            return false;
        }
        let is_start = cursor.is_some_and(|cursor| cursor.start == *offset);
        self.held.iter().any(|ended| {
            // Repeating its own last commit changes nothing.
            let is_repeated = is_start && ended.transacted == *offset;
            ended.partition == *partition
                && ended.progress.is_held()
                && ended.delivered.contains(offset)
                && !is_repeated
        })
    }
}

fn note_lost(marks: &mut LostMarks, name: &TopicPartition, offset: i64, topic_id: Uuid) {
    if marks.get(name).is_none_or(|lost| lost.0 < offset || lost.1 != topic_id) {
        marks.insert(name.clone(), (offset, topic_id));
    }
}
