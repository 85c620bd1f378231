//! Running a jq filter on a consumed record, with the variables that a pipeline's filters have.

use kajaq::jq::{Filter, Input, Output, RunError, RunErrorKind};
use kajaq::pipeline::record_view::{self, HEADERS, INPUT, KEY, VARIABLES, Variables};

use super::decoding::DecodedRecord;
use super::error::RecordError;
use crate::cli::Failure;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Filter")]
pub(super) struct Options {
    /// Print string results without quotes
    #[arg(short, long, requires = "filter")]
    raw_output: bool,

    /// Bind $NAME to a string
    #[arg(long, num_args = 2, value_names = ["NAME", "TEXT"], allow_hyphen_values = true)]
    arg: Vec<String>,

    /// Bind $NAME to a JSON value
    #[arg(long, num_args = 2, value_names = ["NAME", "JSON"], allow_hyphen_values = true)]
    argjson: Vec<String>,

    /// Log and skip records that cannot be decoded or that the filter fails on
    #[arg(long)]
    pub(super) skip_errors: bool,
}

pub(super) struct RecordFilter {
    filter: Filter,
    results: Output,
    headers: Vec<u8>,
    /// Whether it picks records by something other than their values, and passes those on.
    is_selector: bool,
}

impl RecordFilter {
    pub(super) fn compile(text: &str, options: &Options) -> Result<Self, Failure> {
        let mut builder = record_view::builder().raw_output(options.raw_output);
        let strings =
            options.arg.as_chunks().0.iter().map(|[name, text]| (name, Input::String(text)));
        let values = options.argjson.as_chunks().0.iter();
        for (name, value) in
            strings.chain(values.map(|[name, json]| (name, Input::Json(json.as_bytes()))))
        {
            builder = builder.argument(name, value);
        }
        let filter = builder.compile(text).map_err(Failure::usage)?;
        let is_selector = filter.only_selects()
            && !filter.reads_variable(INPUT)
            && (0..VARIABLES.len()).any(|index| filter.reads_variable(index));
        Ok(Self { filter, results: Output::new(), headers: Vec::new(), is_selector })
    }

    pub(super) fn reads_value(&self) -> bool {
        self.filter.reads_input() || self.filter.reads_variable(INPUT)
    }

    /// False if the record has no result, whatever its value is.
    pub(super) fn may_select(&mut self, record: DecodedRecord<'_>) -> Result<bool, RecordError> {
        if !self.is_selector {
            return Ok(true);
        }
        self.evaluate(DecodedRecord { value: None, ..record })??;
        Ok(!self.results.is_empty())
    }

    /// Gives each result to `emit`. A selector passes a value that is not JSON on as it is.
    pub(super) fn run(
        &mut self,
        record: DecodedRecord<'_>,
        mut emit: impl FnMut(Option<&[u8]>),
    ) -> Result<(), RecordError> {
        match self.evaluate(record)? {
            Ok(()) => self.results.iter().for_each(|result| emit(Some(result))),
            Err(error) if self.is_selector && error.kind() == RunErrorKind::Input => {
                self.may_select(record)?;
                self.results.iter().for_each(|_| emit(record.value));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// A tombstone's value is `null` here. What the filter does not read is not looked at.
    fn evaluate(&mut self, record: DecodedRecord<'_>) -> Result<Result<(), RunError>, RecordError> {
        let message = record.message;
        let key = record.key.filter(|_| self.filter.reads_variable(KEY)).map(str::from_utf8);
        let key = key.transpose().map_err(|_| RecordError::bad_data("$key is not UTF-8"))?;
        if self.filter.reads_variable(HEADERS) {
            let headers = message.headers().iter().map(|header| (header.key(), header.value()));
            record_view::write_headers(headers, &mut self.headers);
        }
        let value = record.value.map_or(Input::Null, Input::Json);
        let variables: Variables<'_> = [
            value,
            key.map_or(Input::Null, |key| {
                if record.has_json_key { Input::Json(key.as_bytes()) } else { Input::String(key) }
            }),
            Input::Json(&self.headers),
            Input::String(message.topic()),
            Input::Integer(message.partition().into()),
            Input::Integer(message.offset()),
            Input::Integer(message.timestamp()),
            Input::Bool(message.value().is_none()),
        ];
        self.results.clear();
        Ok(self.filter.run_with(value, &variables, &mut self.results))
    }
}
