//! The filter with its arguments, under limits that suit the length of its input.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;

use kajaq::jq::{Builder, Filter, Input, Limits, Output};

use super::Ended;
use super::input::{Sources, Value};
use crate::cli::{Failure, units};
use crate::text;

const LIMITS: &str =
    "Limits for each input value; the default size, steps and results grow with it";

/// Up to this many bytes of input, the limits are the defaults.
const USUAL_LENGTH: usize = 64 << 10;
// What each byte of a longer input adds to them.
const SIZE_PER_BYTE: usize = 64;
const STEPS_PER_BYTE: u64 = 64;

#[derive(clap::Args)]
#[command(next_help_heading = "Filter")]
#[group(skip)]
pub(super) struct Options {
    /// Read the filter from the file that FILTER names
    #[arg(short, long)]
    from_file: bool,

    /// Bind $NAME to a string
    #[arg(long, num_args = 2, value_names = ["NAME", "TEXT"])]
    arg: Vec<String>,

    /// Bind $NAME to a JSON value
    #[arg(long, num_args = 2, value_names = ["NAME", "JSON"])]
    argjson: Vec<String>,

    /// Bind $NAME to an array of the JSON values in a file
    #[arg(long, num_args = 2, value_names = ["NAME", "FILE"])]
    slurpfile: Vec<String>,

    /// Bind $NAME to the text of a file
    #[arg(long, num_args = 2, value_names = ["NAME", "FILE"])]
    rawfile: Vec<String>,

    /// How deeply values may nest
    #[arg(long, value_name = "N", default_value_t = Limits::default().depth, help_heading = LIMITS)]
    max_depth: usize,

    /// Bytes of values held at one time, and of output [default: 128MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::size, help_heading = LIMITS)]
    max_size: Option<usize>,

    /// Units of work [default: 20000000]
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    max_steps: Option<u64>,

    /// Results [default: 1000000]
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    max_results: Option<usize>,

    /// Bytes of stack for recursion
    #[arg(long, value_name = "SIZE", default_value = "16MiB", help_heading = LIMITS)]
    #[arg(value_parser = units::size)]
    pub(super) max_stack: usize,
}

impl Options {
    /// With an allowance for `length` bytes of input, unless a flag sets the limit.
    fn limits(&self, length: usize) -> Limits {
        let mut limits = Limits::default();
        let size = length.saturating_mul(SIZE_PER_BYTE).saturating_add(limits.size);
        let steps = (length as u64).saturating_mul(STEPS_PER_BYTE).saturating_add(limits.steps);
        limits.size = self.max_size.unwrap_or(size);
        limits.steps = self.max_steps.unwrap_or(steps);
        limits.results = self.max_results.unwrap_or(limits.results.saturating_add(length));
        (limits.depth, limits.stack) = (self.max_depth, self.max_stack);
        limits
    }

    fn helpers(&self) -> Builder {
        let mut limits = self.limits(0);
        (limits.size, limits.steps, limits.results) = (usize::MAX, u64::MAX, 1);
        Filter::builder().limits(limits)
    }

    /// Binds the arguments, and counts the bytes that they take from files.
    fn bind(&self, mut builder: Builder) -> Result<(Builder, usize), Ended> {
        // As in jq, the first of two arguments of one name counts.
        fn pairs(words: &[String]) -> impl Iterator<Item = &[String; 2]> {
            words.as_chunks().0.iter().rev()
        }
        for [name, text] in pairs(&self.arg) {
            builder = builder.argument(name, Input::String(text));
        }
        for [name, json] in pairs(&self.argjson) {
            builder = builder.argument(name, Input::Json(json.as_bytes()));
        }
        let mut length = 0;
        for (words, is_raw) in [(&self.rawfile, true), (&self.slurpfile, false)] {
            for [name, path] in pairs(words) {
                let file = Sources { files: &[PathBuf::from(path)], before_reading: &|| Ok(()) };
                builder = if is_raw {
                    let text = file.text()?;
                    length += text.len();
                    builder.argument(name, Input::String(&text))
                } else {
                    let json = file.array(&self.helpers())?;
                    length += json.len();
                    builder.argument(name, Input::Json(&json))
                };
            }
        }
        Ok((builder, length))
    }
}

pub(super) struct Program<'a> {
    options: &'a Options,
    source: String,
    builder: Builder,
    /// The bytes of `--slurpfile` and `--rawfile`, which count as input.
    bound_length: usize,
    usual: Filter,
    /// The same with wider limits, by the power of two that their inputs' lengths round up to.
    wider: BTreeMap<usize, Filter>,
}

impl<'a> Program<'a> {
    pub(super) fn compile(
        filter: &str,
        options: &'a Options,
        is_raw: bool,
    ) -> Result<Self, Failure> {
        refuse_unknown_option(filter)?;
        let source = if options.from_file { read_filter(filter)? } else { filter.to_owned() };
        let builder = Filter::builder().limits(options.limits(0)).raw_output(is_raw);
        let (builder, bound_length) = options.bind(builder).map_err(|ended| match ended {
            Ended::Failed(message) | Ended::NotJson(message) => Failure::usage(message),
            Ended::PipeClosed => Failure::usage("cannot read an argument's file"),
        })?;
        let usual = builder.compile(&source).map_err(Failure::usage)?;
        Ok(Self { options, source, builder, bound_length, usual, wider: BTreeMap::new() })
    }

    pub(super) fn explain(&self) -> String {
        self.usual.explain()
    }

    /// For the command's own filters, whose work is in proportion to their input.
    pub(super) fn helpers(&self) -> Builder {
        self.options.helpers()
    }

    pub(super) fn run(&mut self, value: Value<'_>, results: &mut Output) -> Result<(), Ended> {
        let filter = self.filter_for(value.bytes().len() + self.bound_length)?;
        match value.input {
            // Unlike `run_with`, this checks even an input that the filter does not read.
            Input::Json(json) => filter.run(json, results),
            input => filter.run_with(input, &[], results),
        }
        .map_err(|error| value.failure(&error))
    }

    fn filter_for(&mut self, length: usize) -> Result<&Filter, Ended> {
        if length <= USUAL_LENGTH {
            return Ok(&self.usual);
        }
        match self.wider.entry(length.checked_next_power_of_two().unwrap_or(length)) {
            Entry::Occupied(known) => Ok(known.into_mut()),
            Entry::Vacant(new) => {
                let builder = self.builder.clone().limits(self.options.limits(*new.key()));
                let filter = builder.compile(&self.source);
                Ok(new.insert(filter.map_err(|error| Ended::Failed(error.to_string()))?))
            }
        }
    }
}

/// A filter may start with a minus, so the parser takes a flag that it does not know for one.
fn refuse_unknown_option(filter: &str) -> Result<(), Failure> {
    let name = filter.trim_start_matches('-');
    if name.len() < filter.len()
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|each| each.is_ascii_alphabetic() || each == '-')
    {
        return Err(Failure::usage(format_args!(
            "there is no option {filter}\n  hint: kajaq jq --help lists the options"
        )));
    }
    Ok(())
}

fn read_filter(path: &str) -> Result<String, Failure> {
    text::read(path.as_ref())
        .map_err(|error| Failure::usage(format_args!("cannot read {path}: {error}")))
}
