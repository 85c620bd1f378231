//! Which unit of work goes to a worker next, and which results to the output. No I/O, no clock.
//!
//! Workers never wait, so memory is bounded here instead: while the results that the output has
//! not taken fill the window, no more work is handed out. The one exception is a unit that those
//! results are waiting for, which keeps a full window from becoming a deadlock.

use std::collections::{BTreeMap, VecDeque};

use super::progress::Progress;
use crate::client::internal::AssignmentId;
use crate::pipeline::records::OffsetRange;

/// A unit of work, or its results.
pub(crate) trait Work {
    fn range(&self) -> &OffsetRange;

    /// The bytes that it takes of the window.
    fn weight(&self) -> usize {
        0
    }
}

/// One partition, for as long as one assignment of it lasts. Whatever arrives later for that
/// assignment is dropped.
pub(crate) struct Partition<State, Results> {
    pub(crate) state: State,
    pub(crate) progress: Progress<Results>,
    /// Releases no more results.
    frozen: bool,
    /// Results that are released, and neither delivered nor failed yet.
    outstanding: usize,
}

impl<State, Results> Partition<State, Results> {
    pub(crate) fn is_frozen(&self) -> bool {
        self.frozen
    }

    /// Whether any of its results are on their way to the output.
    pub(crate) fn is_busy(&self) -> bool {
        self.outstanding > 0
    }

    /// Counts other work as outstanding, until it is acknowledged or [ended](Self::end_work).
    pub(crate) fn begin_work(&mut self) {
        self.outstanding += 1;
    }

    pub(crate) fn end_work(&mut self) {
        self.outstanding -= 1;
    }

    /// Whether the finished prefix has got as far as it will without new input.
    pub(crate) fn is_drained(&self) -> bool {
        self.outstanding == 0
            && (self.frozen || self.progress.released() == self.progress.admitted())
    }
}

pub(crate) struct Schedule<State, Unit, Results> {
    partitions: BTreeMap<AssignmentId, Partition<State, Results>>,
    waiting: VecDeque<Unit>,
    /// Released results, in order within each partition.
    ready: VecDeque<Results>,
    at_workers: usize,
    max_at_workers: usize,
    /// The weight of the results that are ready or wait for their turn.
    held: usize,
    window: usize,
}

impl<State, Unit: Work, Results: Work> Schedule<State, Unit, Results> {
    pub(crate) fn new(max_at_workers: usize, window: usize) -> Self {
        Self {
            partitions: BTreeMap::new(),
            waiting: VecDeque::new(),
            ready: VecDeque::new(),
            at_workers: 0,
            max_at_workers,
            held: 0,
            window,
        }
    }

    pub(crate) fn open(&mut self, id: AssignmentId, state: State, progress: Progress<Results>) {
        self.partitions.insert(id, Partition { state, progress, frozen: false, outstanding: 0 });
    }

    pub(crate) fn partition(&mut self, id: AssignmentId) -> Option<&mut Partition<State, Results>> {
        self.partitions.get_mut(&id)
    }

    pub(crate) fn partitions(
        &self,
    ) -> impl Iterator<Item = (AssignmentId, &Partition<State, Results>)> {
        self.partitions.iter().map(|(id, partition)| (*id, partition))
    }

    pub(crate) fn partitions_mut(
        &mut self,
    ) -> impl Iterator<Item = &mut Partition<State, Results>> {
        self.partitions.values_mut()
    }

    /// Queues a unit that starts where the partition's last one ended.
    pub(crate) fn admit(&mut self, unit: Unit) {
        if let Some(partition) =
            self.partitions.get_mut(&unit.range().id).filter(|partition| !partition.frozen)
        {
            partition.progress.admit(unit.range().offsets.end);
            self.waiting.push_back(unit);
        }
    }

    /// A unit for the workers. Each must be answered by one call of [`Self::processed`].
    pub(crate) fn next_unit(&mut self) -> Option<Unit> {
        if self.at_workers >= self.max_at_workers {
            return None;
        }
        let is_awaited = |unit: &Unit| {
            let OffsetRange { id, offsets } = unit.range();
            self.partitions
                .get(id)
                .is_some_and(|partition| partition.progress.released() == offsets.start)
        };
        let index = match self.held < self.window {
            true => 0,
            false if self.ready.is_empty() => self.waiting.iter().position(is_awaited)?,
            false => return None,
        };
        let unit = self.waiting.remove(index)?;
        self.at_workers += 1;
        Some(unit)
    }

    /// Takes the results of the front of a unit, if it has any, and the rest of it as new units.
    pub(crate) fn processed(&mut self, results: Option<Results>, rest: Vec<Unit>) {
        self.at_workers -= 1;
        rest.into_iter().rev().for_each(|unit| self.resume(unit));
        let Some(results) = results else { return };
        let OffsetRange { id, offsets } = results.range().clone();
        let Some(partition) = self.partitions.get_mut(&id).filter(|partition| !partition.frozen)
        else {
            return;
        };
        self.held += results.weight();
        partition.progress.process(offsets, results);
        while let Some(results) = partition.progress.release() {
            partition.outstanding += 1;
            self.ready.push_back(results);
        }
    }

    /// Queues a part of a unit that was admitted before, ahead of all others.
    pub(crate) fn resume(&mut self, unit: Unit) {
        if self.partitions.get(&unit.range().id).is_some_and(|partition| !partition.frozen) {
            self.waiting.push_front(unit);
        }
    }

    /// Results for the output. Each must be answered by one call of [`Self::acknowledged`].
    pub(crate) fn next_results(&mut self) -> Option<Results> {
        self.ready.pop_front().inspect(|results| self.held -= results.weight())
    }

    /// The same, of the first partition that `can_take` them.
    pub(crate) fn next_results_of(
        &mut self,
        can_take: impl Fn(AssignmentId, &State) -> bool,
    ) -> Option<Results> {
        let is_wanted = |results: &Results| {
            let id = results.range().id;
            self.partitions.get(&id).is_some_and(|partition| can_take(id, &partition.state))
        };
        let index = self.ready.iter().position(is_wanted)?;
        self.ready.remove(index).inspect(|results| self.held -= results.weight())
    }

    /// Notes that the output is through with some results, of which `finished` were delivered.
    pub(crate) fn acknowledged(&mut self, finished: OffsetRange) {
        if let Some(partition) = self.partitions.get_mut(&finished.id) {
            partition.outstanding -= 1;
            partition.progress.finish(finished.offsets);
        }
    }

    /// Drops all of these partitions that is not released yet. What is released is a prefix, so once
    /// that is delivered and committed, the next owner repeats nothing.
    pub(crate) fn freeze(&mut self, chosen: impl Fn(AssignmentId, &State) -> bool) {
        for (_, partition) in
            self.partitions.iter_mut().filter(|(id, partition)| chosen(**id, &partition.state))
        {
            partition.frozen = true;
            self.held -=
                partition.progress.take_processed().map(|results| results.weight()).sum::<usize>();
        }
        self.waiting.retain(|unit| {
            self.partitions.get(&unit.range().id).is_some_and(|partition| !partition.frozen)
        });
    }

    /// Freezes these partitions, and also drops the results that the output has not taken yet.
    pub(crate) fn abandon(&mut self, chosen: impl Fn(AssignmentId, &State) -> bool) {
        self.freeze(&chosen);
        self.ready.retain(|results| {
            let id = results.range().id;
            let Some(partition) =
                self.partitions.get_mut(&id).filter(|partition| chosen(id, &partition.state))
            else {
                return true;
            };
            partition.outstanding -= 1;
            self.held -= results.weight();
            false
        });
    }

    /// Abandons and forgets these partitions.
    pub(crate) fn cancel(&mut self, chosen: impl Fn(AssignmentId, &State) -> bool) {
        self.abandon(&chosen);
        self.partitions.retain(|id, partition| !chosen(*id, &partition.state));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Work for OffsetRange {
        fn range(&self) -> &OffsetRange {
            self
        }

        fn weight(&self) -> usize {
            1
        }
    }

    type Ranges = Schedule<(), OffsetRange, OffsetRange>;

    fn schedule(partitions: u64, units: i64, workers: usize, window: usize) -> Ranges {
        let mut schedule = Schedule::new(workers, window);
        (0..partitions).for_each(|partition| {
            schedule.open(AssignmentId(partition), (), Progress::new(0, Some(0)))
        });
        for (unit, partition) in
            (0..units).flat_map(|unit| (0..partitions).map(move |partition| (unit, partition)))
        {
            schedule.admit(OffsetRange {
                id: AssignmentId(partition),
                offsets: unit * 10..unit * 10 + 10,
            });
        }
        schedule
    }

    #[test]
    fn a_slow_unit_holds_up_neither_later_units_nor_other_partitions() {
        let mut schedule = schedule(2, 3, 2, 100);
        let slow = schedule.next_unit().unwrap();
        while let Some(unit) = schedule.next_unit() {
            schedule.processed(Some(unit), Vec::new());
        }
        let written = |schedule: &mut Ranges| -> Vec<_> {
            std::iter::from_fn(|| schedule.next_results())
                .map(|t| (t.id.0, t.offsets.start))
                .collect()
        };
        assert_eq!(written(&mut schedule), [(1, 0), (1, 10), (1, 20)]);
        schedule.processed(Some(slow), Vec::new());
        assert_eq!(written(&mut schedule), [(0, 0), (0, 10), (0, 20)]);
    }

    #[test]
    fn a_frozen_partition_drains_to_the_end_of_what_was_released() {
        let mut schedule = schedule(1, 4, 3, 100);
        let [first, second, third] = std::array::from_fn(|_| schedule.next_unit().unwrap());
        schedule.processed(Some(first), Vec::new());
        schedule.processed(Some(third), Vec::new());
        schedule.freeze(|_, ()| true);
        schedule.processed(Some(second), Vec::new());
        assert!(!schedule.partition(AssignmentId(0)).unwrap().is_drained());
        let results = schedule.next_results().unwrap();
        schedule.acknowledged(results);
        assert_eq!((schedule.next_unit(), schedule.next_results(), schedule.held), (None, None, 0));
        let partition = schedule.partition(AssignmentId(0)).unwrap();
        assert_eq!((partition.is_drained(), partition.progress.uncommitted()), (true, Some(10)));
    }

    #[test]
    fn any_interleaving_keeps_order_stays_near_the_window_and_ends() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (workers, window) = (random.usize(1..5), random.usize(1..5));
            let mut schedule = schedule(3, 8, workers, window);
            let cancelled = AssignmentId(random.u64(0..6));
            let mut working: Vec<OffsetRange> = Vec::new();
            let mut written = [0; 3];
            for step in 0.. {
                if step == 20 {
                    schedule.cancel(|id, ()| id == cancelled);
                }
                working.extend(std::iter::from_fn(|| schedule.next_unit()));
                if working.is_empty() && schedule.ready.is_empty() {
                    break;
                }
                if !working.is_empty() && random.u8(..4) > 0 {
                    let OffsetRange { id, offsets } =
                        working.swap_remove(random.usize(..working.len()));
                    let cut = random.i64(offsets.start + 1..=offsets.end);
                    let rest = (cut..offsets.end)
                        .map(|offset| OffsetRange { id, offsets: offset..offset + 1 });
                    schedule.processed(
                        Some(OffsetRange { id, offsets: offsets.start..cut }),
                        rest.collect(),
                    );
                } else if let Some(results) = schedule.next_results() {
                    let end = &mut written[results.id.0 as usize];
                    assert_eq!(
                        std::mem::replace(end, results.offsets.end),
                        results.offsets.start,
                        "seed {seed}"
                    );
                    schedule.acknowledged(results);
                }
                assert!(schedule.held <= window + 2 * workers, "seed {seed}");
            }
            assert_eq!(schedule.held, 0, "seed {seed}");
            for (_, partition) in schedule.partitions() {
                assert_eq!(
                    (partition.is_drained(), partition.progress.finished()),
                    (true, 80),
                    "seed {seed}"
                );
            }
        }
    }
}
