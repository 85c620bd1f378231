//! The progress line of a long read.

use std::time::{Duration, Instant};

use super::logging::{self, Progress};
use super::reader::BoundedReader;
use super::table::digits;
use super::units;

/// How long the screen must have been left alone before the line appears.
const DELAY: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);

pub(crate) struct ScanProgress {
    started: Instant,
    scanned: u64,
    /// When to draw next; never, unless standard error is a terminal.
    due: Option<Instant>,
    is_shown: bool,
}

impl ScanProgress {
    pub(crate) fn new() -> Self {
        let started = Instant::now();
        let due = logging::is_interactive().then_some(started + DELAY);
        Self { started, scanned: 0, due, is_shown: false }
    }

    /// Notes that `records` more have come from `reader`.
    pub(crate) fn advance(&mut self, records: usize, reader: &BoundedReader<'_>) {
        self.scanned += records as u64;
        let Some(due) = self.due else { return };
        let (now, left) = (Instant::now(), reader.left());
        if left == 0 {
            return self.hide();
        }
        if now >= due {
            let rate = units::rate(self.scanned as f64 / (now - self.started).as_secs_f64());
            let text =
                format!("{} read  {} left  {rate} records/s", digits(self.scanned), digits(left));
            logging::show_progress(Progress {
                fraction: Some((self.scanned, self.scanned + left)),
                text,
            });
            (self.due, self.is_shown) = (Some(now + REDRAW), true);
        }
    }

    /// Takes the line off the screen, until it has been left alone again.
    pub(crate) fn hide(&mut self) {
        if std::mem::take(&mut self.is_shown) {
            logging::clear_progress_now();
        }
        self.due = self.due.map(|_| Instant::now() + DELAY);
    }
}

impl Drop for ScanProgress {
    fn drop(&mut self) {
        self.hide();
    }
}
