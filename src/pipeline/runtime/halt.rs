//! Stopping at a bad record, so that all of its partition before it is committed.

use std::time::Instant;

use super::{About, Driver};
use crate::client::TopicPartition;
use crate::pipeline::error::Error;
use crate::pipeline::schedule::LaneId;

/// A bad record under exactly-once. The stop waits until the output has taken all that is on its
/// way, since one more refusal would abort the records before this one too.
pub(super) struct Halt {
    input: usize,
    partition: TopicPartition,
    offset: i64,
    error: Error,
    deadline: Instant,
}

impl Halt {
    /// The offset that `partition` must not reach. Other partitions take no more input.
    pub(super) fn limit(&self, input: usize, partition: &TopicPartition) -> i64 {
        if self.is_in(input, Some(partition)) { self.offset } else { 0 }
    }

    fn is_in(&self, input: usize, partition: Option<&TopicPartition>) -> bool {
        self.input == input && partition == Some(&self.partition)
    }
}

impl Driver {
    /// Begins to stop at the record at `offset`. Returns whether the stop itself is put off.
    pub(super) fn halt_at(&mut self, lane: LaneId, offset: i64, error: Error) -> bool {
        if self.is_exactly_once()
            && self.stopping.is_none()
            && let Some(About { input, partition: Some(partition), .. }) =
                self.schedule.lane(lane).map(|lane| &lane.about)
        {
            let deadline = Instant::now() + self.definition.shutdown_timeout;
            let (input, partition) = (*input, partition.clone());
            self.halt = Some(Halt { input, partition, offset, error, deadline });
            self.schedule.freeze(|_, _| true);
            return true;
        }
        // The output may yet refuse a record before the one that is named, and the commit ends there.
        let is_named = self.stopping.as_ref().is_none_or(|stopping| {
            stopping.error.is_none()
                || stopping.record.is_some_and(|(named, at)| named == lane && offset < at)
        });
        self.stop(Some(error.clone()));
        if let Some(stopping) = self.stopping.as_mut().filter(|_| is_named) {
            (stopping.error, stopping.record) = (Some(error), Some((lane, offset)));
        }
        false
    }

    pub(super) fn review_halt(&mut self, now: Instant) {
        let Some(halt) = &self.halt else { return };
        let lanes = || self.schedule.lanes().map(|(_, lane)| lane);
        let is_through = lanes().all(|lane| lane.is_drained())
            && lanes().any(|lane| {
                halt.is_in(lane.about.input, lane.about.partition.as_ref())
                    && lane.progress.finished() >= halt.offset
            });
        if is_through || self.stopping.is_some() || now >= halt.deadline {
            self.stop(Some(halt.error.clone()));
        }
    }
}
