//! The progress bar on a terminal.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use kajaq::files::Event;

use crate::cli::logging::{self, Progress};
use crate::cli::table::{digits, printable};
use crate::cli::units::bytes;

const REDRAW: Duration = Duration::from_millis(100);

/// A listener that keeps the progress line up to date, on a terminal.
pub(super) fn listener() -> impl Fn(Event<'_>) + Send + Sync + 'static {
    let bar = logging::is_interactive().then(Mutex::<Bar>::default);
    move |event| {
        if let Some(bar) = &bar {
            bar.lock().unwrap_or_else(PoisonError::into_inner).show(event);
        }
    }
}

#[derive(Default)]
struct Bar {
    files: u64,
    drawn: Option<Instant>,
    /// The file that is shown, when it first was, and how far it was then.
    current: Option<(String, Instant, u64)>,
}

impl Bar {
    fn show(&mut self, event: Event<'_>) {
        let (name, done, size) = match event {
            Event::Progress { name, done, size, .. } => (name, done, size),
            Event::Done { name, size, .. } => {
                self.files += 1;
                (name, size, Some(size))
            }
            _ => return,
        };
        // A long transfer must not end on a stale bar, but many small ones need not each be drawn.
        let is_current = self.current.as_ref().is_some_and(|(shown, ..)| shown == name);
        let is_finish = is_current && matches!(event, Event::Done { .. });
        if !is_finish && self.drawn.is_some_and(|drawn| drawn.elapsed() < REDRAW) {
            return;
        }
        let now = Instant::now();
        self.current.take_if(|(_, _, before)| !is_current || *before > done);
        let (_, since, before) = self.current.get_or_insert_with(|| (name.into(), now, done));
        let mut line = match size {
            Some(size) => format!("{} of {}", bytes(done), bytes(size)),
            None => bytes(done),
        };
        if done > *before {
            let rate = (done - *before) as f64 / (now - *since).as_secs_f64();
            line += &format!("  {}/s", bytes(rate as u64));
        }
        let text = format!("{line}  {} done  {}", digits(self.files), printable(name));
        logging::show_progress(Progress { fraction: size.map(|size| (done, size)), text });
        self.drawn = Some(now);
    }
}
