//! The progress line and the summary.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use kajaq::pipeline::{Monitor, Status};

use crate::cli::logging::{self, Progress};
use crate::cli::table::{digits, printable};
use crate::plural::quantity;

pub(super) const PERIOD: Duration = Duration::from_millis(250);

/// When each of the latest lines was shown, and how many records had been read by then.
pub(super) struct ProgressLine(VecDeque<(Instant, u64)>);

impl ProgressLine {
    pub(super) fn new() -> Self {
        Self([(Instant::now(), 0)].into())
    }

    /// Shows the sums of `monitors`.
    pub(super) fn show(&mut self, monitors: &[Monitor]) {
        let all = Vec::from_iter(monitors.iter().map(Monitor::status));
        let sum = |figure: fn(&Status) -> u64| all.iter().map(figure).sum::<u64>();
        let (read, lag, failed) = (sum(|it| it.records_in), sum(|it| it.lag), sum(|it| it.failed));
        // Records arrive in large steps, so the rate is taken over the last two seconds.
        let (then, before) = self.0[0];
        let rate = read.saturating_sub(before) as f64 / then.elapsed().as_secs_f64();
        self.0.push_back((Instant::now(), read));
        self.0.drain(..self.0.len().saturating_sub(8));

        let [rate, read, lag] = [rate as u64, read, lag].map(digits);
        let mut text = format!("{rate} records/s  {read} read  lag {lag}");
        if failed > 0 {
            text += &format!("  {} failed", digits(failed));
        }
        let troubles = Vec::from_iter(all.iter().filter_map(|status| status.trouble.as_deref()));
        match (&troubles[..], all.len()) {
            ([], _) => {}
            ([trouble], 1) => text += &format!("  ({})", printable(trouble)),
            (_, count) => text += &format!("  ({} of {count} pipelines not ready)", troubles.len()),
        }
        let fractions = all.iter().filter_map(|status| status.progress);
        let fraction = fractions.reduce(|sum, it| (sum.0 + it.0, sum.1 + it.1));
        logging::show_progress(Progress { fraction: fraction.filter(|it| it.1 > 0), text });
    }
}

pub(super) fn summarise(status: &Status, elapsed: Duration) {
    let Status {
        records_in,
        records_out,
        bytes_in,
        bytes_out,
        filtered,
        failed,
        dead_letters,
        late,
        ..
    } = *status;
    let seconds = elapsed.as_secs_f64();
    if logging::is_json() {
        tracing::info!(
            records_in,
            records_out,
            bytes_in,
            bytes_out,
            filtered,
            failed,
            dead_letters,
            late,
            seconds,
            "summary"
        );
        return;
    }
    let [read, written, filtered, failed, dead, rate] = [
        records_in,
        records_out,
        filtered,
        failed,
        dead_letters,
        (records_in as f64 / seconds) as u64,
    ]
    .map(digits);
    let (read, dead) = (quantity(read, "record"), quantity(dead, "dead letter"));
    let late = if late > 0 { format!("{} late, ", digits(late)) } else { String::new() };
    tracing::info!(
        "{read} in, {written} out, {filtered} filtered, {late}{failed} failed, \
         {dead} in {seconds:.1} s ({rate} records/s)"
    );
}
