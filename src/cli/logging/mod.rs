//! Logs, messages and the progress line on standard error, none of which blocks the work.

mod queue;
mod writer;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, Write};
use std::panic::PanicHookInfo;
use std::sync::OnceLock;
use std::time::Duration;

use tracing::level_filters::LevelFilter;

pub(crate) use self::queue::Progress;
use self::queue::{Message, Queue};
use super::colour;

/// How long a message may hold up its sender, so that it stays in order with standard output.
const MESSAGE_TIMEOUT: Duration = Duration::from_millis(200);
/// How long the exit waits for all that is queued, and then again for only the last lines.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

static FORMAT: OnceLock<Format> = OnceLock::new();
static QUEUE: Queue = Queue::new();

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Logging")]
pub(crate) struct Logging {
    /// off, error, warn, info or debug [default: info for run and pipe, otherwise warn]
    #[arg(long, global = true, env = "KAJAQ_LOG", value_name = "LEVEL")]
    log_level: Option<LevelFilter>,

    /// With json, each line on standard error is one object
    #[arg(long, global = true, env = "KAJAQ_LOG_FORMAT", value_name = "FORMAT")]
    #[arg(value_enum, ignore_case = true, default_value_t)]
    log_format: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Logging {
    /// `is_service`: the command runs for long, so its ordinary events are worth a line each.
    pub(crate) fn install(&self, is_service: bool) {
        writer::spawn(&QUEUE);
        std::panic::set_hook(Box::new(report_panic));
        let default = if is_service { LevelFilter::INFO } else { LevelFilter::WARN };
        let level = self.log_level.unwrap_or(default);
        let logs = tracing_subscriber::fmt()
            .with_writer(|| LogWriter)
            .with_target(false)
            .log_internal_errors(false);
        match FORMAT.get_or_init(|| self.log_format) {
            Format::Text => {
                logs.with_max_level(level).with_ansi(colour::is_wanted(&io::stderr())).init();
            }
            // The error that ends a command is a log line here, so it cannot be switched off.
            Format::Json => {
                let logs = logs.with_max_level(level.max(LevelFilter::ERROR));
                logs.json().flatten_event(true).with_span_list(false).init();
            }
        }
    }
}

pub(crate) fn is_json() -> bool {
    FORMAT.get() == Some(&Format::Json)
}

/// Whether standard error is an interactive terminal.
pub(crate) fn is_interactive() -> bool {
    colour::is_screen(&io::stderr()) && !is_json()
}

/// Queues `text` for standard error, as it is. It never blocks.
pub(crate) fn write(text: &[u8]) {
    QUEUE.push(Message::Text(text.to_vec()));
}

/// Writes a line for the user, and waits for it briefly unless standard error is already behind.
pub(crate) fn write_line(line: impl std::fmt::Display) {
    wait_briefly(|| write(colour::labelled(format!("{line}\n")).as_bytes()));
}

/// Shows or replaces the progress line.
pub(crate) fn show_progress(progress: Progress) {
    QUEUE.push(Message::Progress(progress));
}

pub(crate) fn clear_progress() {
    QUEUE.push(Message::ClearProgress);
}

/// As [`clear_progress`], before something else is written to the same screen.
pub(crate) fn clear_progress_now() {
    clear_progress();
    QUEUE.wait_until_written(MESSAGE_TIMEOUT);
}

/// Waits, for a bounded time, for the queue to be written when it is dropped.
pub(crate) struct FlushGuard;

impl Drop for FlushGuard {
    fn drop(&mut self) {
        if !QUEUE.wait_until_written(EXIT_TIMEOUT) {
            QUEUE.drop_backlog();
            QUEUE.wait_until_written(EXIT_TIMEOUT);
        }
    }
}

fn wait_briefly(send: impl FnOnce()) {
    let was_idle = QUEUE.wait_until_written(Duration::ZERO);
    send();
    if was_idle {
        QUEUE.wait_until_written(MESSAGE_TIMEOUT);
    }
}

/// The default hook writes to standard error itself, and so can block.
fn report_panic(panic: &PanicHookInfo<'_>) {
    let thread = std::thread::current();
    let mut message = format!("thread '{}' {panic}", thread.name().unwrap_or("<unnamed>"));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        message += &format!("\n{backtrace}");
    }
    if is_json() { wait_briefly(|| tracing::error!("{message}")) } else { write_line(message) }
}

struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        write(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
