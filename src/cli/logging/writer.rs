//! The only thread that waits for standard error.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::queue::{Message, Progress, Queue};
use crate::plural::quantity;

pub(super) fn spawn(queue: &'static Queue) {
    let spawned = std::thread::Builder::new().name("stderr".into()).spawn(|| write_all(queue));
    if let Err(error) = spawned {
        let _ = writeln!(io::stderr(), "error: cannot start the logging thread: {error}");
        std::process::exit(1);
    }
}

fn write_all(queue: &Queue) -> ! {
    let (mut bar, mut reported) = (None, 0);
    loop {
        let (message, dropped) = queue.pop();
        // The report is queued too and may itself be dropped, so it gives the total.
        if dropped > std::mem::replace(&mut reported, dropped) {
            let lines = quantity(dropped, "log line");
            tracing::warn!("standard error is not keeping up: {lines} dropped so far");
        }
        match message {
            Message::Text(text) => {
                // With standard error closed there is nowhere to report the failure.
                let write = || drop(io::stderr().write_all(&text));
                bar.as_ref().map_or_else(write, |bar: &ProgressBar| bar.suspend(write));
            }
            Message::Progress(progress) => draw(bar.get_or_insert_with(new_bar), progress),
            Message::ClearProgress => bar.take().iter().for_each(ProgressBar::finish_and_clear),
        }
        // indicatif leaves the cursor in the last column. The terminal's echo of Ctrl-C would wrap
        // from there, and the next line would be cleared in place of the progress line.
        if bar.as_ref().is_some_and(|bar: &ProgressBar| !bar.is_hidden()) {
            let _ = io::stderr().write_all(b"\r");
        }
    }
}

fn new_bar() -> ProgressBar {
    ProgressBar::with_draw_target(Some(100), ProgressDrawTarget::stderr())
}

fn draw(bar: &ProgressBar, Progress { fraction, text }: Progress) {
    let template =
        if fraction.is_some() { "[{bar:20}] {pos:>3}%  {wide_msg}" } else { "{wide_msg}" };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    bar.set_style(style.progress_chars("# "));
    // The percentage is rounded down, so that 100 means done.
    let percent = |(done, total): (u64, u64)| match done < total {
        true => (u128::from(done) * 100 / u128::from(total)) as u64,
        false => 100,
    };
    bar.set_position(fraction.map_or(0, percent));
    bar.set_message(text);
    bar.force_draw();
}
