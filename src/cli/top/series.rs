//! How the offsets of one topic or group have moved lately.

use std::collections::VecDeque;

use tokio::time::Instant;

use crate::cli::offsets::Offsets;

/// Longer than the usual time between a group's commits, so that its rate is steady.
const RATE_SECONDS: f64 = 10.0;
const KEPT_STEPS: usize = 128;
const TREND_STEPS: usize = 16;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

#[derive(Default)]
pub(super) struct Series {
    latest: Option<(Instant, Offsets)>,
    /// The newest is first.
    steps: VecDeque<Step>,
}

struct Step {
    seconds: f64,
    records: f64,
    /// What the trend shows.
    level: f64,
}

impl Series {
    /// The trend is that of `level`, or else of the rate. Only the partitions that both looks have
    /// count, so one that gets a leader again or is first committed makes no leap.
    pub(super) fn push(&mut self, now: Instant, offsets: Offsets, level: Option<i64>) {
        if let Some((then, before)) = self.latest.as_ref().filter(|_| !offsets.is_empty()) {
            let moves = offsets.iter().filter_map(|(name, at)| Some(at - before.get(name)?));
            let records = moves.map(|records| records.max(0) as f64).fold(0.0, |sum, it| sum + it);
            let seconds = (now - *then).as_secs_f64();
            let level = level.map_or(records / seconds, |level| level as f64);
            self.steps.push_front(Step { seconds, records, level });
            self.steps.truncate(KEPT_STEPS);
        }
        self.latest = Some((now, offsets));
    }

    pub(super) fn rate(&self) -> Option<f64> {
        let (mut seconds, mut records) = (0.0, 0.0);
        for step in &self.steps {
            (seconds, records) = (seconds + step.seconds, records + step.records);
            if seconds >= RATE_SECONDS {
                break;
            }
        }
        (seconds > 0.0).then(|| records / seconds)
    }

    /// A bar for each of the last steps, from zero to the highest of them.
    pub(super) fn trend(&self) -> String {
        let levels = || self.steps.iter().take(TREND_STEPS).rev().map(|step| step.level);
        let highest = levels().fold(f64::MIN_POSITIVE, f64::max);
        levels()
            .map(|level| BARS[(level / highest * (BARS.len() - 1) as f64).ceil() as usize])
            .collect()
    }
}
