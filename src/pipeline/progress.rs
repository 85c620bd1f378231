//! How far one partition has got. No I/O, and no clock.
//!
//! ```text
//! committed ≤ finished ≤ released ≤ admitted
//! ```
//!
//! Offsets are admitted in order and processed in any order. They are released to the output in
//! order again, and the output finishes them in any order. Only the end of the finished prefix may
//! be committed, and the only way to move it is [`Progress::finish`]: a span that is dropped, for
//! whatever reason, holds the commit back for good.

use std::collections::BTreeMap;
use std::ops::Range;

/// A range of one partition's offsets.
pub(crate) type Span = Range<i64>;

/// The progress of one partition, whose processed spans carry results of type `T`.
#[derive(Debug)]
pub(crate) struct Progress<T> {
    admitted: i64,
    released: i64,
    finished: i64,
    committed: Option<i64>,
    /// Processed spans that wait for an earlier one: start to end and results.
    processed: BTreeMap<i64, (i64, T)>,
    /// Finished spans that wait for an earlier one: start to end.
    islands: BTreeMap<i64, i64>,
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
            islands: BTreeMap::new(),
        }
    }

    /// Notes that everything before `end` has been read.
    pub(crate) fn admit(&mut self, end: i64) {
        self.admitted = self.admitted.max(end);
    }

    /// Keeps the results of `span` until it is their turn.
    pub(crate) fn process(&mut self, span: Span, results: T) {
        self.processed.insert(span.start, (span.end, results));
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

    /// Notes that every record of `span` is acknowledged, filtered out or dead-lettered.
    /// Spans may overlap.
    pub(crate) fn finish(&mut self, span: Span) {
        let end = self.islands.entry(span.start).or_insert(span.end);
        *end = span.end.max(*end);
        while let Some(island) = self.islands.first_entry()
            && *island.key() <= self.finished
        {
            self.finished = self.finished.max(island.remove());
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
            let mut unfinished: Vec<Span> = Vec::new();
            let mut done = vec![false; end as usize];
            let mut released = 0;
            while !unprocessed.is_empty() || !unfinished.is_empty() {
                if let Some(span) = unprocessed.pop_if(|_| random.bool()) {
                    progress.process(span.clone(), span);
                }
                while let Some(span) = progress.release() {
                    assert_eq!(span.start, released, "seed {seed}");
                    released = span.end;
                    unfinished.push(span);
                }
                if !unfinished.is_empty() && random.bool() {
                    let span = unfinished.swap_remove(random.usize(..unfinished.len()));
                    let part = span.start..random.i64(span.start..=span.end);
                    if part != span {
                        unfinished.push(span);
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
