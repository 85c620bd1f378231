//! Running a jq filter on a consumed record, with the variables that a pipeline's filters have.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kajaq::client::MessageRef;
use kajaq::jq::{Filter, Input, Output};
use serde_json::json;

use super::avro::DecodedRecord;
use super::error::RecordError;
use crate::cli::Failure;

const VARIABLES: [&str; 8] =
    ["key", "headers", "input", "topic", "partition", "offset", "timestamp", "tombstone"];
const KEY: usize = 0;
const HEADERS: usize = 1;

const HEADER: &str = "def header($name): [$headers[] | select(.key == $name) | .value] | .[-1];";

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
}

impl RecordFilter {
    pub(super) fn compile(text: &str, options: &Options) -> Result<Self, Failure> {
        let mut builder = Filter::builder().definitions(HEADER).raw_output(options.raw_output);
        builder = VARIABLES.iter().fold(builder, |builder, name| builder.variable(name));
        let strings =
            options.arg.as_chunks().0.iter().map(|[name, text]| (name, Input::String(text)));
        let values = options.argjson.as_chunks().0.iter();
        for (name, value) in
            strings.chain(values.map(|[name, json]| (name, Input::Json(json.as_bytes()))))
        {
            builder = builder.argument(name, value);
        }
        Ok(Self { filter: builder.compile(text).map_err(Failure::usage)?, results: Output::new() })
    }

    /// A tombstone's value is `null` here. What the filter does not read is not looked at.
    pub(super) fn run(&mut self, record: DecodedRecord<'_>) -> Result<&Output, RecordError> {
        let message = record.message;
        let key = record.key.filter(|_| self.filter.reads_variable(KEY)).map(str::from_utf8);
        let key = key.transpose().map_err(|_| RecordError::bad_data("$key is not UTF-8"))?;
        let headers = self.filter.reads_variable(HEADERS).then(|| headers_as_json(message));
        let value = record.value.map_or(Input::Null, Input::Json);
        let variables = [
            key.map_or(Input::Null, |key| {
                if record.has_json_key { Input::Json(key.as_bytes()) } else { Input::String(key) }
            }),
            headers.as_ref().map_or(Input::Null, |json| Input::Json(json.as_bytes())),
            value,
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

fn headers_as_json(message: MessageRef<'_>) -> String {
    let objects = message.headers().iter().map(|header| {
        let key = json!(String::from_utf8_lossy(header.key()));
        match header.value().map(|bytes| str::from_utf8(bytes).map_err(|_| bytes)).transpose() {
            Ok(text) => format!(r#"{{"key":{key},"value":{}}}"#, json!(text)),
            Err(bytes) => {
                format!(
                    r#"{{"key":{key},"value":"{}","encoding":"base64"}}"#,
                    STANDARD.encode(bytes)
                )
            }
        }
    });
    format!("[{}]", objects.collect::<Vec<_>>().join(","))
}
