//! The offsets of one partition in one assignment: fetched, handed out, done and committed.

use std::collections::VecDeque;
use std::sync::Arc;

use super::progress::Progress;

/// A commit is never more leader changes behind the fetch than this, or else goes without an epoch.
const LEADER_EPOCHS_KEPT: usize = 16;

#[derive(Debug)]
pub(super) struct Cursor {
    /// Where the assignment began.
    pub start: i64,
    /// The next offset to fetch.
    pub fetched: i64,
    /// The next offset to hand out.
    pub delivered: i64,
    /// The end of what can be read, as of the latest fetch; none before the first.
    pub end: Option<i64>,
    pub progress: Arc<Progress>,
    /// The offset after the last record that was handed out.
    pub records_end: i64,
    /// The highest offset that was given to a transaction.
    pub transacted: i64,
    /// The marks as of the latest check for progress.
    checked: i64,
    /// Marks up to here need no commit.
    settled: i64,
    /// The offsets at which the leader epoch changes.
    leader_epochs: VecDeque<(i64, i32)>,
}

impl Cursor {
    /// `leader_epoch` is that of the record before `start`, or -1. With `commit_start`, the first
    /// commit stores `start` even if nothing is done.
    pub fn new(start: i64, leader_epoch: i32, commit_start: bool) -> Self {
        Self {
            start,
            fetched: start,
            delivered: start,
            end: None,
            progress: Arc::new(Progress::new(start)),
            records_end: start,
            transacted: start,
            checked: start,
            settled: if commit_start { -1 } else { start },
            leader_epochs: [(start - 1, leader_epoch)].into(),
        }
    }

    pub fn note_leader_epoch(&mut self, offset: i64, leader_epoch: i32) {
        if self.leader_epochs.back().is_some_and(|&(_, last)| leader_epoch <= last) {
            return;
        }
        if self.leader_epochs.len() == LEADER_EPOCHS_KEPT {
            self.leader_epochs.pop_front();
        }
        self.leader_epochs.push_back((offset, leader_epoch));
    }

    /// The leader epoch of the record before `offset`, or -1.
    pub fn leader_epoch_before(&self, offset: i64) -> i32 {
        self.leader_epochs
            .iter()
            .rev()
            .find(|(first, _)| *first < offset)
            .map_or(-1, |&(_, epoch)| epoch)
    }

    pub fn deliver(&mut self, next_offset: i64, records_end: Option<i64>) {
        self.delivered = next_offset;
        self.records_end = records_end.unwrap_or(self.records_end);
    }

    /// Has everything from `offset` on fetched and handed out again.
    pub fn refetch_from(&mut self, offset: i64) {
        self.delivered = self.delivered.min(offset);
        self.fetched = self.delivered;
        self.records_end = self.records_end.min(offset);
    }

    /// The offset that the application's marks allow, if it is yet to be committed.
    pub fn uncommitted(&self) -> Option<i64> {
        let done = self.progress.done();
        // Once every record is done, so are the markers and gaps behind the last.
        let offset = if done >= self.records_end { done.max(self.delivered) } else { done };
        (offset > self.settled).then_some(offset)
    }

    /// The start, if it has to be committed and is not yet.
    pub fn uncommitted_start(&self) -> Option<i64> {
        (self.settled < self.start).then_some(self.start)
    }

    /// The offset up to which marks change nothing.
    pub fn committed(&self) -> i64 {
        self.settled.max(self.start)
    }

    /// Whether a mark has moved on since the last call to this.
    pub fn take_progress(&mut self) -> bool {
        let before = std::mem::replace(&mut self.checked, self.progress.done());
        self.checked > before
    }

    pub fn note_commit(&mut self, offset: i64) {
        self.settled = self.settled.max(offset);
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        self.progress.set_fetchable(false);
    }
}
