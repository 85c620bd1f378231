//! `kajaq lint`

use std::io::Write;
use std::path::PathBuf;

use kajaq::pipeline::{Diagnostic, Pipeline};

use super::{Failure, colour, configs};

pub(crate) const EXAMPLES: &str = "\
Examples:
  kajaq lint orders.yaml
  kajaq lint --deny-warnings pipelines/";

#[derive(clap::Args, Debug)]
pub(crate) struct Arguments {
    /// The configurations to check: files, or directories of them
    #[arg(required = true, value_name = "CONFIG")]
    configs: Vec<PathBuf>,

    /// Fail on what works but probably does not do what was meant, such as ${NAME:-default}
    #[arg(long)]
    deny_warnings: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (mut errors, mut denied) = (0, 0);
    for path in configs::find(&arguments.configs).map_err(Failure::usage)? {
        let lines: Vec<String> = match Pipeline::lint(&path) {
            Ok(notes) => {
                let is_denied = |note: &&Diagnostic| note.is_warning() && arguments.deny_warnings;
                let own = notes.iter().filter(is_denied).count();
                denied += own;
                let notes = notes.iter().map(|note| match note.is_warning() {
                    true => format!("warning: {note}"),
                    false => format!("note: {note}"),
                });
                notes.chain((own == 0).then(|| format!("{}: ok", path.display()))).collect()
            }
            Err(error) => {
                errors += error.mistakes().len();
                vec![error.to_string()]
            }
        };
        // This is the command's result, so it waits for a slow reader instead of being queued.
        let _ = writeln!(std::io::stderr(), "{}", colour::labelled(lines.join("\n")));
    }
    let counts = [(errors, "error"), (denied, "warning")].into_iter().filter(|it| it.0 > 0);
    let counts = counts.map(|(n, what)| format!("{n} {what}{}", if n == 1 { "" } else { "s" }));
    match Vec::from_iter(counts).join(" and ").as_str() {
        "" => Ok(()),
        counts => Err(Failure::usage(counts)),
    }
}
