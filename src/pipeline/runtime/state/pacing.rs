//! Pausing the input partitions that run far ahead in event time.
//!
//! Whatever a partition sends beyond the time of the slowest stays in the state until that one
//! catches up. So "far" is counted in rows, and the same limit serves a backfill of an hour and one
//! of years. Only a partition with lag can be the slowest: waiting for any other would gain nothing.

use std::collections::{HashSet, VecDeque};

use super::{TaskName, Tasks};
use crate::client::internal::lock;

/// The memory that a row ahead is taken to cost, which keeps all of them to a part of the limit.
const BYTES_PER_ROW: usize = 512;
const MIN_ROWS_AHEAD: u64 = 20_000;
/// How long, in milliseconds, another process's word of its lag is believed.
const LAG_LEASE: i64 = 10_000;
const MAX_MARKS: usize = 1024;

#[derive(Default)]
pub(super) struct Pace {
    /// The partition's time, and how many rows it had sent by then, from the slowest's time on.
    marks: VecDeque<(i64, u64)>,
    /// The rows before the first mark.
    passed: u64,
    is_paused: bool,
}

impl Pace {
    pub(super) fn note(&mut self, sent: Option<(i64, u64)>) {
        let Some((time, rows)) = sent else { return };
        match self.marks.back_mut() {
            Some(last) if last.0 == time => last.1 = rows,
            _ => self.marks.push_back((time, rows)),
        }
        if self.marks.len() > MAX_MARKS {
            self.passed = self.marks.pop_front().map_or(0, |(_, rows)| rows);
        }
    }

    fn time(&self) -> i64 {
        self.marks.back().map_or(i64::MIN, |(time, _)| *time)
    }

    fn rows_after(&mut self, slowest: i64) -> u64 {
        let behind = self.marks.iter().take_while(|(time, _)| *time <= slowest).last();
        let passed = behind.map_or(self.passed, |(_, rows)| *rows);
        self.marks.back().map_or(0, |(_, rows)| rows - passed)
    }
}

impl Tasks {
    /// Gives the partitions to pause or to resume. `has_lag` is asked of this process's own.
    pub(in crate::pipeline::runtime) fn pace(
        &mut self,
        now: i64,
        has_lag: impl Fn(&TaskName) -> bool,
    ) -> Vec<(TaskName, bool)> {
        let topology = &self.shared.topology;
        if topology.receiver_after(0).is_none_or(|node| !topology.nodes[node].needs_time) {
            return Vec::new();
        }
        let is_input = |name: &TaskName| name.0 < topology.inputs && self.owned.contains(name);
        let inputs = || self.assignments.values().filter(|it| is_input(&it.name));
        let own: HashSet<_> = inputs().map(|it| &it.name.1).collect();
        let mut lagging = lock(&self.shared.lagging);
        lagging
            .retain(|partition, (_, heard)| *heard + LAG_LEASE > now && !own.contains(partition));
        let local = inputs().filter(|it| has_lag(&it.name)).map(|it| it.pace.time());
        let slowest =
            local.chain(lagging.values().map(|(time, _)| *time)).min().unwrap_or(i64::MAX);

        let sources = self.shared.partitions_of(0).len().max(1);
        let most =
            ((topology.settings.memory / BYTES_PER_ROW / sources) as u64).max(MIN_ROWS_AHEAD);
        let inputs = self.assignments.values_mut().filter(|it| is_input(&it.name));
        let changes = inputs.filter_map(|assignment| {
            let pace = &mut assignment.pace;
            let is_ahead = pace.rows_after(slowest) > if pace.is_paused { most / 2 } else { most };
            (std::mem::replace(&mut pace.is_paused, is_ahead) != is_ahead)
                .then(|| (assignment.name.clone(), is_ahead))
        });
        changes.collect()
    }
}
