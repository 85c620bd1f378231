//! How far one partition has got. No I/O, and no clock.
//!
//! ```text
//! committed ≤ finished ≤ released ≤ admitted
//! ```
//!
//! Offsets are admitted in order and processed in any order. They are released to the output in
//! order again, and the output finishes them in any order. Only the end of the finished prefix may
//! be committed, and the only way to move it is [`Progress::finish`]: a range that is dropped, for
//! whatever reason, holds the commit back for good.

use std::collections::BTreeMap;
use std::ops::Range;

/// The progress of one partition, whose processed ranges carry results of type `T`.
#[derive(Debug)]
pub(crate) struct Progress<T> {
    admitted: i64,
    released: i64,
    finished: i64,
    committed: Option<i64>,
    /// Processed ranges that wait for an earlier one: start to end and results.
    processed: BTreeMap<i64, (i64, T)>,
    /// Finished ranges that wait for an earlier one: start to end.
    finished_ahead: BTreeMap<i64, i64>,
}

impl<T> Progress<T> {
    /// Starts at `offset`. `committed` is what the group holds, if anything.
    pub(crate) fn new(offset: i64, committed: Option<i64>) -> Self {
        Self {
            admitted: offset,
            released: offset,
            finished: offset,
            committed,
            processed: BTreeMap::new(),
            finished_ahead: BTreeMap::new(),
        }
    }

    /// Notes that everything before `end` has been read.
    pub(crate) fn admit(&mut self, end: i64) {
        self.admitted = self.admitted.max(end);
    }

    /// Keeps the results of `range` until it is their turn.
    pub(crate) fn process(&mut self, range: Range<i64>, results: T) {
        self.processed.insert(range.start, (range.end, results));
    }

    /// The results that are next in order, if they are there.
    pub(crate) fn release(&mut self) -> Option<T> {
        let (end, results) = self.processed.remove(&self.released)?;
        self.released = end;
        Some(results)
    }

    /// Gives up the results that wait for their turn.
    pub(crate) fn take_processed(&mut self) -> impl Iterator<Item = T> + use<T> {
        std::mem::take(&mut self.processed).into_values().map(|(_, results)| results)
    }

    /// Notes that every record of `range` is acknowledged, filtered out or dead-lettered.
    /// Ranges may overlap.
    pub(crate) fn finish(&mut self, range: Range<i64>) {
        let end = self.finished_ahead.entry(range.start).or_insert(range.end);
        *end = range.end.max(*end);
        while let Some(ahead) = self.finished_ahead.first_entry()
            && *ahead.key() <= self.finished
        {
            self.finished = self.finished.max(ahead.remove());
        }
    }

    /// The offset to commit, if the group does not hold it yet.
    pub(crate) fn uncommitted(&self) -> Option<i64> {
        (self.committed != Some(self.finished)).then_some(self.finished)
    }

    /// Notes that the group holds `offset`.
    pub(crate) fn commit(&mut self, offset: i64) {
        self.committed = self.committed.max(Some(offset));
    }

    /// Asks for a commit although nothing has moved.
    pub(crate) fn expire_commit(&mut self) {
        self.committed = None;
    }

    pub(crate) fn committed(&self) -> Option<i64> {
        self.committed
    }

    pub(crate) fn admitted(&self) -> i64 {
        self.admitted
    }

    pub(crate) fn released(&self) -> i64 {
        self.released
    }

    pub(crate) fn finished(&self) -> i64 {
        self.finished
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filtered_record_does_not_carry_the_commit_past_a_stuck_one() {
        let mut progress = Progress::<()>::new(0, Some(0));
        progress.finish(0..1);
        progress.finish(2..3);
        assert_eq!(progress.uncommitted(), Some(1));
        progress.commit(1);
        assert_eq!(progress.uncommitted(), None);
        progress.finish(1..2);
        assert_eq!(progress.uncommitted(), Some(3));
    }

    #[test]
    fn a_new_group_commits_where_it_starts() {
        assert_eq!(Progress::<()>::new(7, None).uncommitted(), Some(7));
        assert_eq!(Progress::<()>::new(7, Some(7)).uncommitted(), None);
    }

    #[test]
    fn any_order_of_events_releases_in_order_and_finishes_the_prefix() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut unprocessed = Vec::new();
            let mut end = 0;
            for _ in 0..30 {
                let start = end;
                end += random.i64(1..5);
                unprocessed.push(start..end);
            }
            random.shuffle(&mut unprocessed);
            let mut progress = Progress::new(0, Some(0));
            let mut unfinished: Vec<Range<i64>> = Vec::new();
            let mut done = vec![false; end as usize];
            let mut released = 0;
            while !unprocessed.is_empty() || !unfinished.is_empty() {
                if let Some(range) = unprocessed.pop_if(|_| random.bool()) {
                    progress.process(range.clone(), range);
                }
                while let Some(range) = progress.release() {
                    assert_eq!(range.start, released, "seed {seed}");
                    released = range.end;
                    unfinished.push(range);
                }
                if !unfinished.is_empty() && random.bool() {
                    let range = unfinished.swap_remove(random.usize(..unfinished.len()));
                    let part = range.start..random.i64(range.start..=range.end);
                    if part != range {
                        unfinished.push(range);
                    }
                    done[part.start as usize..part.end as usize].fill(true);
                    progress.finish(part);
                }
                let prefix = done.iter().take_while(|done| **done).count();
                assert_eq!(progress.finished(), prefix as i64, "seed {seed}");
            }
            assert_eq!(progress.finished(), end);
        }
    }
}
