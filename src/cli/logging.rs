//! Logs on standard error, and the live line that they must not garble.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::level_filters::LevelFilter;

const ERASE_LINE: &str = "\r\x1b[K";

static FORMAT: OnceLock<Format> = OnceLock::new();
/// Whether the cursor is at the end of a live line.
static IS_LIVE: AtomicBool = AtomicBool::new(false);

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
        let default = if is_service { LevelFilter::INFO } else { LevelFilter::WARN };
        let level = self.log_level.unwrap_or(default);
        let logs = tracing_subscriber::fmt()
            .with_writer(|| LogWriter)
            .with_target(false)
            .log_internal_errors(false);
        match FORMAT.get_or_init(|| self.log_format) {
            Format::Text => {
                let has_colour = is_interactive() && std::env::var_os("NO_COLOR").is_none();
                logs.with_max_level(level).with_ansi(has_colour).init();
            }
            // The error that ends a command is a log line here, so it cannot be switched off.
            Format::Json => {
                logs.with_max_level(level.max(LevelFilter::ERROR)).json().flatten_event(true).init()
            }
        }
    }
}

pub(crate) fn is_json() -> bool {
    FORMAT.get() == Some(&Format::Json)
}

/// Whether a person is watching standard error.
pub(crate) fn is_interactive() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    io::stderr().is_terminal() && !is_dumb && !is_json()
}

/// Replaces the live line, which the next log line erases. An empty `line` ends it.
pub(crate) fn show_live(line: &str) {
    let mut stderr = io::stderr().lock();
    if IS_LIVE.swap(!line.is_empty(), Ordering::Relaxed) || !line.is_empty() {
        // Wrapping is switched off meanwhile, or a narrow terminal would fill with old lines.
        let _ = stderr.write_all(format!("{ERASE_LINE}\x1b[?7l{line}\x1b[?7h").as_bytes());
    }
}

struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut stderr = io::stderr().lock();
        show_live("");
        stderr.write_all(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
