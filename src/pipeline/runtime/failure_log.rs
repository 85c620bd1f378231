//! Logging bad or late records, at a bounded rate.

use std::time::{Duration, Instant};

use crate::pipeline::definition::Policy;
use crate::pipeline::error::{RecordId, Sample};
use crate::plural::quantity;

/// Logs the first few records of each period, and how many more there were.
pub(super) struct FailureLog {
    verb: &'static str,
    kind: &'static str,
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
        Self { verb, kind: "bad", period_end: now + Self::PERIOD, logged: 0, unlogged: 0 }
    }

    pub(super) fn of_late_records(now: Instant) -> Self {
        Self { verb: "dropped", kind: "late", ..Self::new(&Policy::Skip, now) }
    }

    pub(super) fn note(&mut self, count: usize, samples: &[Sample], now: Instant) {
        // A failure that stops the pipeline has no sample: it is reported as the outcome.
        if samples.is_empty() {
            return;
        }
        self.review(now);
        let shown = samples.len().min(Self::LINES - self.logged);
        for Sample { text, record } in &samples[..shown] {
            match record {
                Some(RecordId { topic, partition, offset }) => {
                    tracing::warn!(topic, partition, offset, "{} {text}", self.verb);
                }
                None => tracing::warn!("{} {text}", self.verb),
            }
        }
        self.logged += shown;
        self.unlogged += count - shown;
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
            count => {
                let records = quantity(count, &format!("more {} record", self.kind));
                tracing::warn!("{} {records}", self.verb);
            }
        }
    }
}
