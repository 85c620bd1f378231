//! Running a jq filter on a consumed record, with the variables that a pipeline's filters have.

use kajaq::jq::{Filter, Input, Output};
use kajaq::pipeline::record_view::{self, HEADERS, KEY, Variables};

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
        Ok(Self { filter, results: Output::new(), headers: Vec::new() })
    }

    /// A tombstone's value is `null` here. What the filter does not read is not looked at.
    pub(super) fn run(&mut self, record: DecodedRecord<'_>) -> Result<&Output, RecordError> {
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
        let outcome = self.filter.run_with(value, &variables, &mut self.results);
        outcome.map(|()| &self.results).map_err(RecordError::from)
    }
}
