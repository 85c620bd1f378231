//! Measuring event time from timestamps. All times are in milliseconds since 1970.

/// Only the times of so many sources fit in a commit. The others start again after a restart.
const MAX_STORED: usize = 16;

/// What is promised about the rows that are yet to come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Time {
    /// None has an earlier [`Row::time`](crate::pipeline::operator::Row::time).
    pub(super) at: i64,
    /// Set if, at this time by the clock, every source had been quiet for `time.idle` and had no
    /// lag. Then `at` only allows for the results of windows that are still open.
    pub(super) idle: Option<i64>,
}

impl Time {
    pub(super) const START: Self = Self::active(i64::MIN);
    /// The end of a file.
    pub(super) const END: Self = Self::active(i64::MAX);

    pub(super) const fn active(at: i64) -> Self {
        Self { at, idle: None }
    }

    /// How far time may follow the clock, if all is idle and the task itself is `caught_up`.
    ///
    /// A source's word says nothing of the time since. It may have been restarting or rebalancing
    /// while records came for a window that was still open.
    pub(super) fn by_clock(self, caught_up: Option<i64>) -> Option<i64> {
        Some(self.idle?.min(caught_up?).min(self.at))
    }
}

/// The greatest timestamp that each source has brought.
pub(super) struct Clock(Vec<Lane>);

struct Lane {
    id: u64,
    time: i64,
    /// By the clock, when it last brought a row, or else when it started.
    heard: i64,
}

impl Clock {
    /// The sources from 0 to `expected` hold time back even before their first row.
    pub(super) fn new(stored: &[(u64, i64)], expected: usize, now: i64) -> Self {
        let mut clock = Self(Vec::new());
        let expected = (0..expected as u64).map(|id| (id, i64::MIN));
        for (id, time) in expected.chain(stored.iter().copied()) {
            clock.observe(id, time, now);
        }
        clock
    }

    /// Gives the source's time with this timestamp in it.
    #[inline]
    pub(super) fn observe(&mut self, id: u64, timestamp: i64, now: i64) -> i64 {
        let Some(lane) = self.0.iter_mut().find(|lane| lane.id == id) else {
            self.0.push(Lane { id, time: timestamp, heard: now });
            return timestamp;
        };
        (lane.time, lane.heard) = (lane.time.max(timestamp), now);
        lane.time
    }

    /// `caught_up` is the time by the clock up to which the partition is known to be processed.
    pub(super) fn time(&self, caught_up: Option<i64>, idle: i64) -> Time {
        let is_active = |lane: &&Lane| caught_up.is_none_or(|at| at < lane.heard + idle);
        match self.0.iter().filter(is_active).map(|lane| lane.time).min() {
            Some(time) => Time::active(time),
            None if caught_up.is_none() => Time::START,
            None => Time { at: i64::MAX, idle: caught_up },
        }
    }

    pub(super) fn stored(&self) -> Vec<(u64, i64)> {
        let begun = self.0.iter().filter(|lane| lane.time != i64::MIN);
        begun.take(MAX_STORED).map(|lane| (lane.id, lane.time)).collect()
    }
}
