//! `kajaq lint`

use std::io::Write;
use std::path::PathBuf;

use kajaq::pipeline::Pipeline;

use super::Failure;

#[derive(clap::Args, Debug)]
pub(crate) struct Arguments {
    /// The configurations to check
    #[arg(required = true, value_name = "CONFIG")]
    configs: Vec<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let mut errors = 0;
    for path in &arguments.configs {
        let lines: Vec<String> = match Pipeline::from_file(path) {
            Ok(pipeline) => {
                let notes = pipeline.notes().iter().map(|note| format!("note: {note}"));
                notes.chain([format!("{}: ok", path.display())]).collect()
            }
            Err(error) => {
                errors += error.mistakes().len();
                vec![error.to_string()]
            }
        };
        // This is the command's result, so it waits for a slow reader instead of being queued.
        let _ = writeln!(std::io::stderr(), "{}", lines.join("\n"));
    }
    match errors {
        0 => Ok(()),
        1 => Err(Failure::usage("1 error")),
        _ => Err(Failure::usage(format_args!("{errors} errors"))),
    }
}
