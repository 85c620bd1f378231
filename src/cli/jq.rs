//! `kajaq jq`: a filter on files or standard input, with no broker.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use kajaq::jq::{Filter, Input, Limits, Output, Reader, RunError};

use super::{Failure, stdout, units};

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub(super) struct Arguments {
    /// The jq filter
    #[arg(allow_hyphen_values = true)]
    filter: String,

    /// JSON Lines, or concatenated or pretty-printed JSON; standard input if none or `-`
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Write strings without quotes
    #[arg(short, long)]
    raw_output: bool,

    /// Run once, on null, and read no input
    #[arg(short, long, conflicts_with = "files")]
    null_input: bool,

    /// Accepted as in jq; the output is always compact
    #[arg(short, long)]
    compact_output: bool,

    /// Bind $NAME to a string
    #[arg(long, num_args = 2, value_names = ["NAME", "TEXT"], allow_hyphen_values = true)]
    arg: Vec<String>,

    /// Bind $NAME to a JSON value
    #[arg(long, num_args = 2, value_names = ["NAME", "JSON"], allow_hyphen_values = true)]
    argjson: Vec<String>,

    /// Say which parts of the filter run on which tier, and stop
    #[arg(long)]
    explain: bool,

    /// How deeply values may nest
    #[arg(long, value_name = "N", default_value_t = Limits::default().depth, help_heading = LIMITS)]
    max_depth: usize,

    /// Bytes of values held at one time, and of output
    #[arg(long, value_name = "SIZE", default_value_t = Limits::default().size, help_heading = LIMITS)]
    #[arg(value_parser = units::size)]
    max_size: usize,

    /// Units of work
    #[arg(long, value_name = "N", default_value_t = Limits::default().steps, help_heading = LIMITS)]
    max_steps: u64,

    /// Results
    #[arg(long, value_name = "N", default_value_t = Limits::default().results, help_heading = LIMITS)]
    max_results: usize,

    /// Bytes of stack for recursion
    #[arg(long, value_name = "SIZE", default_value = "16MiB", help_heading = LIMITS)]
    #[arg(value_parser = units::size)]
    max_stack: usize,
}

const LIMITS: &str = "Limits for each record";

/// Why the work ends early.
enum Ended {
    /// Nobody reads the output any more, which is no failure.
    PipeClosed,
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
    let filter = compile(arguments)?;
    stdout::warn_if_closed();
    let worker =
        std::thread::Builder::new().stack_size(arguments.max_stack.saturating_add(1 << 20));
    let outcome = std::thread::scope(|scope| {
        let working = worker.spawn_scoped(scope, || {
            let sink = RefCell::new(BufWriter::with_capacity(64 << 10, io::stdout().lock()));
            let outcome = write_all(arguments, &filter, &sink);
            let flushed = sink.borrow_mut().flush();
            outcome.and(flushed.map_err(Ended::from))
        });
        let working = working.map_err(|error| {
            Failure::usage(format!("cannot allocate a stack of that size: {error}"))
        })?;
        Ok::<_, Failure>(working.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    match outcome {
        Ok(()) | Err(Ended::PipeClosed) => Ok(()),
        Err(Ended::Failed(message)) => Err(Failure::running(message)),
    }
}

fn compile(arguments: &Arguments) -> Result<Filter, Failure> {
    let name = arguments.filter.trim_start_matches('-');
    if name.len() < arguments.filter.len()
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|each| each.is_ascii_alphabetic() || each == '-')
    {
        return Err(Failure::usage(format_args!(
            "there is no option {}\n  hint: kajaq jq --help lists the options",
            arguments.filter
        )));
    }
    let mut limits = Limits::default();
    limits.depth = arguments.max_depth;
    limits.size = arguments.max_size;
    limits.steps = arguments.max_steps;
    limits.results = arguments.max_results;
    limits.stack = arguments.max_stack;
    let mut builder = Filter::builder().limits(limits).raw_output(arguments.raw_output);
    // As in jq, the first of two arguments of one name counts.
    for [name, text] in arguments.arg.as_chunks().0.iter().rev() {
        builder = builder.argument(name, Input::String(text));
    }
    for [name, json] in arguments.argjson.as_chunks().0.iter().rev() {
        builder = builder.argument(name, Input::Json(json.as_bytes()));
    }
    builder.compile(&arguments.filter).map_err(Failure::usage)
}

fn write_all(
    arguments: &Arguments,
    filter: &Filter,
    sink: &RefCell<impl Write>,
) -> Result<(), Ended> {
    if arguments.explain {
        return Ok(sink.borrow_mut().write_all(filter.explain().as_bytes())?);
    }
    if arguments.null_input {
        return write_results(filter, "<null>", &b"null"[..], sink);
    }
    let standard_input = [PathBuf::from("-")];
    let files = if arguments.files.is_empty() { &standard_input[..] } else { &arguments.files };
    files.iter().try_for_each(|path| {
        if path == Path::new("-") {
            return write_results(filter, "<stdin>", io::stdin().lock(), sink);
        }
        let name = path.display().to_string();
        let file = File::open(path)
            .map_err(|error| Ended::Failed(format!("cannot read {name}: {error}")))?;
        write_results(filter, &name, file, sink)
    })
}

/// Flushes the output before each read, so that results are not held back while input is slow.
struct Flushing<'a, R, W> {
    source: R,
    sink: &'a RefCell<W>,
    write_error: &'a RefCell<Option<io::Error>>,
}

impl<R: Read, W: Write> Read for Flushing<'_, R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Err(error) = self.sink.borrow_mut().flush() {
            self.write_error.replace(Some(error));
            return Err(io::ErrorKind::Other.into());
        }
        self.source.read(buffer)
    }
}

fn write_results(
    filter: &Filter,
    name: &str,
    source: impl Read,
    sink: &RefCell<impl Write>,
) -> Result<(), Ended> {
    let write_error = RefCell::new(None);
    let mut reader = Reader::new(Flushing { source, sink, write_error: &write_error });
    let mut output = Output::new();
    let unreadable = |error| match write_error.take() {
        Some(error) => Ended::from(error),
        None => Ended::Failed(format!("cannot read {name}: {error}")),
    };
    while let Some((line, json)) = reader.next_value().map_err(unreadable)? {
        output.clear();
        filter
            .run(json, &mut output)
            .map_err(|error| Ended::Failed(describe(&error, name, line, json)))?;
        let mut sink = sink.borrow_mut();
        for result in output.iter() {
            sink.write_all(result)?;
            sink.write_all(b"\n")?;
        }
    }
    Ok(())
}

/// The error of the record `json`, which starts on `line` of the file `name`.
fn describe(error: &RunError, name: &str, line: u64, json: &[u8]) -> String {
    // A value that is cut short is wrong where it stops, not after the white space that follows.
    let before = match error.offset() {
        Some(offset) if offset >= json.len() => json.trim_ascii_end(),
        offset => &json[..offset.unwrap_or(0)],
    };
    let wrong = line + before.iter().filter(|&&byte| byte == b'\n').count() as u64;
    let mut message = format!("{name}:{wrong}: {error}");
    if wrong != line {
        message += &format!("\n  in the value that starts on line {line}");
    }
    message.extend(error.at().map(|at| format!("\n  at {at}")));
    message.extend(error.hint().map(|hint| format!("\n  hint: {hint}")));
    message
}
