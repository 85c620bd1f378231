//! What the driver tells the operator: lag, readiness, and bad records.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::intake::Tap;
use super::{Driver, Lane};
use crate::pipeline::definition::{DEFAULT_STALL_TIMEOUT, Policy};
use crate::pipeline::input::news::Target;
use crate::pipeline::monitor::Snapshot;
use crate::pipeline::worker::Tally;

impl Driver {
    pub(super) fn publish(&mut self, now: Instant) {
        let mut snapshot = Snapshot {
            buffer_used: self.budget.used(),
            buffer_limit: self.definition.memory,
            progress: self.progress(),
            ..Snapshot::default()
        };
        let mut ends = Vec::new();
        for feed in &self.feeds {
            if let Tap::Lines { allowance, .. } = &feed.tap {
                snapshot.buffer_used += allowance.used();
            }
            ends.push(
                feed.consumer()
                    .into_iter()
                    .flat_map(|own| own.end_offsets())
                    .collect::<HashMap<_, _>>(),
            );
        }
        let mut longest_still = None;
        for lane in self.schedule.lanes_mut() {
            let (about, finished) = (&mut lane.about, lane.progress.finished());
            let fetched =
                about.partition.as_ref().and_then(|partition| ends[about.input].get(partition));
            about.end = about.end.max(lane.progress.admitted()).max(fetched.copied().unwrap_or(0));
            let lag = (about.end - finished).max(0);
            if lag == 0 || finished != about.moved.0 {
                about.moved = (finished, now);
            }
            if longest_still.as_ref().is_none_or(|(since, _, _)| about.moved.1 < *since) {
                longest_still = Some((about.moved.1, about.partition.clone(), finished));
            }
            if let (Some(group), Some(partition)) =
                (self.feeds[about.input].group(), &about.partition)
            {
                snapshot.lags.push((group.clone(), partition.clone(), lag));
            }
        }
        let timeout =
            self.definition.http.as_ref().map_or(DEFAULT_STALL_TIMEOUT, |http| http.stall_timeout);
        let is_long_ago = |since: Instant| now.saturating_duration_since(since) > timeout;
        snapshot.trouble = match longest_still.filter(|(since, _, _)| is_long_ago(*since)) {
            _ if self.stopping.is_some() => Some("stopping".to_owned()),
            _ if self.sink.is_none() => Some("connecting to the output again".to_owned()),
            _ if self.feeds.iter().any(|feed| !feed.has_joined) => {
                Some("joining the group".to_owned())
            }
            Some((_, Some(partition), offset)) => {
                Some(format!("{partition} is stalled at offset {offset}"))
            }
            Some((_, None, line)) => Some(format!("the input is stalled at line {line}")),
            None if self.feeds.iter().filter_map(|feed| feed.unanswered).any(is_long_ago) => {
                Some("the input's cluster does not answer".to_owned())
            }
            None => None,
        };
        self.monitor.publish(snapshot);
        self.failure_log.review(now);
    }

    pub(super) fn target(&self, lane: &Lane) -> Option<&Target> {
        let key = (self.feeds[lane.about.input].group()?.clone(), lane.about.partition.clone()?);
        self.targets.as_ref()?.get(&key)
    }

    /// The offsets done, by anyone in the group, and all that there are to do.
    fn progress(&self) -> Option<(u64, u64)> {
        let distance = |from: i64, to: i64| to.saturating_sub(from).max(0) as u64;
        let targets = || self.targets.iter().flat_map(|targets| targets.values());
        let total = targets().map(|target| distance(target.start, target.end)).sum();
        let committed =
            targets().map(|target| distance(target.start, target.committed.min(target.end)));
        let ahead = self.schedule.lanes().filter_map(|(_, lane)| {
            let target = self.target(lane)?;
            Some(distance(target.committed, lane.progress.finished().min(target.end)))
        });
        self.targets.as_ref().map(|_| (committed.chain(ahead).sum(), total))
    }
}

/// Logs the first few bad records of each period, and how many more there were.
pub(super) struct FailureLog {
    verb: &'static str,
    period_end: Instant,
    logged: usize,
    unlogged: usize,
}

impl FailureLog {
    const PERIOD: Duration = Duration::from_secs(10);
    const LINES: usize = 10;

    pub(super) fn new(policy: &Policy, now: Instant) -> Self {
        let verb = match policy {
            Policy::Stop => "",
            Policy::Skip => "skipped",
            Policy::DeadLetter { .. } => "dead-lettered",
        };
        Self { verb, period_end: now + Self::PERIOD, logged: 0, unlogged: 0 }
    }

    pub(super) fn note(&mut self, tally: &Tally, now: Instant) {
        // A failure that stops the pipeline has no sample: it is reported as the outcome.
        if tally.samples.is_empty() {
            return;
        }
        self.review(now);
        let shown = tally.samples.len().min(Self::LINES - self.logged);
        tally.samples[..shown].iter().for_each(|sample| tracing::warn!("{} {sample}", self.verb));
        self.logged += shown;
        self.unlogged += tally.failed - shown;
    }

    fn review(&mut self, now: Instant) {
        if now >= self.period_end {
            self.flush();
            (self.period_end, self.logged) = (now + Self::PERIOD, 0);
        }
    }

    pub(super) fn flush(&mut self) {
        match std::mem::take(&mut self.unlogged) {
            0 => {}
            count => tracing::warn!("{} {count} more bad records", self.verb),
        }
    }
}
