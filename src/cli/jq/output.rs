//! Writing results in the layout that the flags ask for.

use std::io::{self, BufWriter, StdoutLock, Write};

use kajaq::jq::{Builder, Filter, Output};

use super::Ended;
use crate::cli::Failure;
use crate::cli::json::Style;

const SORT_KEYS: &str = r#"walk(if type == "object" then . as $old | reduce keys[] as $key ({}; .[$key] = $old[$key]) end)"#;
const WIDEST_INDENT: &str = "       ";

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
#[group(skip)]
pub(super) struct Options {
    /// Write strings without quotes
    #[arg(short, long)]
    raw_output: bool,

    /// As -r, with nothing after each result
    #[arg(short, long)]
    join_output: bool,

    /// As -r, with NUL after each result
    #[arg(long)]
    raw_output0: bool,

    /// Write each result on one line, which is the default
    #[arg(short, long, overrides_with_all = ["indent", "tab"])]
    compact_output: bool,

    /// Write a line for each member, indented by N spaces; 7 at most
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i8).range(-1..=7))]
    indent: Option<i8>,

    /// The same, indented by tabs
    #[arg(long, overrides_with = "indent")]
    tab: bool,

    /// Write the keys of each object in order
    #[arg(short = 'S', long)]
    sort_keys: bool,

    /// Use colour, even if the output is no terminal
    #[arg(short = 'C', long)]
    color_output: bool,

    /// Use no colour
    #[arg(short = 'M', long)]
    monochrome_output: bool,

    /// Flush after each result; otherwise that is done before each read
    #[arg(long)]
    unbuffered: bool,
}

impl Options {
    pub(super) fn is_raw(&self) -> bool {
        self.raw_output || self.join_output || self.raw_output0
    }

    fn style(&self) -> Style {
        let indent = match self.indent {
            Some(spaces @ 0..) => Some(&WIDEST_INDENT[..spaces as usize]),
            negative => (negative.is_some() || self.tab).then_some("\t"),
        };
        let has_colour = self.color_output || Style::for_stdout().has_colour;
        Style { indent, has_colour: has_colour && !self.monochrome_output }
    }
}

pub(super) struct Writer<'a> {
    options: &'a Options,
    style: Style,
    sorter: Option<(Filter, Output)>,
    sink: BufWriter<StdoutLock<'static>>,
    /// Whether the last result, if there was one, was neither false nor null.
    pub(super) last_is_true: Option<bool>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(options: &'a Options, helpers: Builder) -> Result<Self, Failure> {
        let sorter = options.sort_keys.then(|| helpers.compile(SORT_KEYS)).transpose();
        Ok(Self {
            options,
            style: options.style(),
            sorter: sorter.map_err(Failure::running)?.map(|filter| (filter, Output::new())),
            sink: BufWriter::with_capacity(64 << 10, io::stdout().lock()),
            last_is_true: None,
        })
    }

    pub(super) fn write(&mut self, results: &Output) -> Result<(), Ended> {
        let Options { join_output, raw_output0, unbuffered, .. } = *self.options;
        for (index, result) in results.iter().enumerate() {
            let is_raw = results.is_raw(index);
            if is_raw && raw_output0 && result.contains(&0) {
                return Err(Ended::Failed(
                    "--raw-output0 cannot write a string with NUL in it".into(),
                ));
            }
            match &mut self.sorter {
                _ if is_raw => self.sink.write_all(result)?,
                Some((sorter, sorted)) => {
                    sorted.clear();
                    sorter.run(result, sorted).map_err(|it| Ended::Failed(format!("-S: {it}")))?;
                    self.style.write(sorted.as_bytes(), &mut self.sink)?;
                }
                None => self.style.write(result, &mut self.sink)?,
            }
            if raw_output0 || !join_output {
                self.sink.write_all(if raw_output0 { b"\0" } else { b"\n" })?;
            }
            if unbuffered {
                self.flush()?;
            }
            self.last_is_true = Some(is_raw || !matches!(result, b"false" | b"null"));
        }
        Ok(())
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
