//! `kajaq jq`: a filter on files or standard input, with no broker.

mod input;
mod output;
mod program;

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;

use kajaq::jq::{Input, Output};

use self::input::{Sources, Value};
use self::output::Writer;
use self::program::Program;
use super::{Failure, stdout};

const EXAMPLES: &str = "\
Examples:
  kajaq jq 'del(.user.card)' orders.jsonl
  kajaq jq '.[]' array.json                 one line for each item
  kajaq jq -s 'map(.total) | add' orders.jsonl
  kajaq jq --indent 2 -S . order.json";

// The statuses of `--exit-status`, which are jq's.
const LAST_WAS_FALSE: u8 = 1;
const NO_RESULT: u8 = 4;
const FAILED: u8 = 5;

#[derive(clap::Args)]
#[command(args_override_self = true, after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The jq filter, or with -f the file that holds it
    #[arg(allow_hyphen_values = true)]
    filter: String,

    /// JSON Lines, or concatenated or pretty-printed JSON; standard input if none or `-`
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Run once, on null, and read no input
    #[arg(short, long, conflicts_with = "files")]
    null_input: bool,

    /// Run once, on an array of all the input's values, or with -R on all its text
    #[arg(short, long)]
    slurp: bool,

    /// Read each line as a string
    #[arg(short = 'R', long)]
    raw_input: bool,

    /// Exit with 1 if the last result is false or null, 4 if there is none, and 5 on an error
    #[arg(short, long)]
    exit_status: bool,

    /// Say which parts of the filter run on which tier, and stop
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    output: output::Options,

    #[command(flatten)]
    program: program::Options,
}

/// Why the work ends early.
enum Ended {
    /// Nobody reads the output any more, which is no failure.
    PipeClosed,
    NotJson(String),
    Failed(String),
}

impl From<io::Error> for Ended {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::PipeClosed,
            _ => Self::Failed(format!("cannot write the output: {error}")),
        }
    }
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let stack = arguments.program.max_stack.saturating_add(1 << 20);
    std::thread::scope(|scope| {
        let working =
            std::thread::Builder::new().stack_size(stack).spawn_scoped(scope, || work(arguments));
        let working = working.map_err(|error| {
            Failure::usage(format!("cannot allocate a stack of that size: {error}"))
        })?;
        working.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn work(arguments: &Arguments) -> Result<(), Failure> {
    let mut program =
        Program::compile(&arguments.filter, &arguments.program, arguments.output.is_raw())?;
    stdout::warn_if_closed();
    if arguments.explain {
        return super::session::print(program.explain());
    }
    let writer = RefCell::new(Writer::new(&arguments.output, program.helpers())?);
    let outcome = write_all(arguments, &mut program, &writer);
    let mut writer = writer.into_inner();
    match (outcome.and(writer.flush().map_err(Ended::from)), arguments.exit_status) {
        (Err(Ended::Failed(message) | Ended::NotJson(message)), true) => {
            Err(Failure::with_status(FAILED, message))
        }
        (Err(Ended::Failed(message) | Ended::NotJson(message)), false) => {
            Err(Failure::running(message))
        }
        (Ok(()), true) => match writer.last_is_true {
            Some(true) => Ok(()),
            Some(false) => Err(Failure::with_status(LAST_WAS_FALSE, "")),
            None => Err(Failure::with_status(NO_RESULT, "")),
        },
        _ => Ok(()),
    }
}

fn write_all(
    arguments: &Arguments,
    program: &mut Program<'_>,
    writer: &RefCell<Writer<'_>>,
) -> Result<(), Ended> {
    let (helpers, mut results) = (program.helpers(), Output::new());
    let mut run = |value: Value<'_>| {
        results.clear();
        program.run(value, &mut results)?;
        writer.borrow_mut().write(&results)
    };
    let flush = || writer.borrow_mut().flush();
    let sources = Sources { files: &arguments.files, before_reading: &flush };
    let whole = |input| Value { name: "<all input>", line: None, input };
    match arguments {
        Arguments { null_input: true, .. } => {
            run(Value { name: "<null>", line: Some(1), input: Input::Null })
        }
        Arguments { slurp: true, raw_input: true, .. } => {
            run(whole(Input::String(&sources.text()?)))
        }
        Arguments { slurp: true, .. } => run(whole(Input::Json(&sources.array(&helpers)?))),
        Arguments { raw_input: true, .. } => sources.for_each_line(run),
        _ => sources.for_each_value(run),
    }
}
