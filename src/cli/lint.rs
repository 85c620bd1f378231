//! `kajaq lint`

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

use kajaq::pipeline::{Diagnostic, Pipeline};
use serde_json::json;

use super::{Failure, colour, configs, logging};
use crate::plural::quantity;

pub(crate) const EXAMPLES: &str = "\
Examples:
  kajaq lint orders.yaml
  kajaq lint --deny-warnings pipelines/";

#[derive(clap::Args, Debug)]
pub(crate) struct Arguments {
    /// The configurations to check: files, or directories of them
    #[arg(required = true, value_name = "CONFIG")]
    configs: Vec<PathBuf>,

    /// Treat warnings as errors; they flag likely mistakes, such as ${NAME:-default}
    #[arg(long)]
    deny_warnings: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (mut errors, mut denied) = (0, 0);
    for path in configs::find(&arguments.configs).map_err(Failure::usage)? {
        match Pipeline::lint(&path) {
            Ok(notes) => {
                let is_denied = |note: &&Diagnostic| note.is_warning() && arguments.deny_warnings;
                let own = notes.iter().filter(is_denied).count();
                denied += own;
                for note in &notes {
                    match note.is_warning() {
                        true => report(&path, "WARN", "warning: ", note),
                        false => report(&path, "INFO", "note: ", note),
                    }
                }
                if own == 0 {
                    report(&path, "INFO", "", format_args!("{}: ok", path.display()));
                }
            }
            Err(error) => {
                errors += error.mistakes().len();
                error.mistakes().iter().for_each(|each| report(&path, "ERROR", "", each));
            }
        }
    }
    let counts = [(errors, "error"), (denied, "warning")].into_iter().filter(|it| it.0 > 0);
    let counts = counts.map(|(n, what)| quantity(n, what));
    match Vec::from_iter(counts).join(" and ").as_str() {
        "" => Ok(()),
        counts => Err(Failure::usage(counts)),
    }
}

/// This is the command's result, so unlike a log line it is written at any log level, and waits
/// for a slow reader instead of being queued.
fn report(config: &Path, level: &str, label: &str, message: impl Display) {
    let line = if logging::is_json() {
        let object = json!({
            "timestamp": format!("{:.6}", jiff::Timestamp::now()),
            "level": level,
            "message": message.to_string(),
            "config": config.display().to_string(),
        });
        format!("{object}\n")
    } else {
        colour::labelled(format!("{label}{message}\n"))
    };
    let _ = std::io::stderr().write_all(line.as_bytes());
}
