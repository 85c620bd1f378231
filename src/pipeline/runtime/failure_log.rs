//! Logging bad records, at a bounded rate.

use std::time::{Duration, Instant};

use crate::pipeline::definition::Policy;
use crate::pipeline::worker::Counts;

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

    pub(super) fn note(&mut self, counts: &Counts, now: Instant) {
        // A failure that stops the pipeline has no sample: it is reported as the outcome.
        if counts.samples.is_empty() {
            return;
        }
        self.review(now);
        let shown = counts.samples.len().min(Self::LINES - self.logged);
        counts.samples[..shown].iter().for_each(|sample| tracing::warn!("{} {sample}", self.verb));
        self.logged += shown;
        self.unlogged += counts.failed - shown;
    }

    pub(super) fn review(&mut self, now: Instant) {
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
