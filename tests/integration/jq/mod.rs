//! The jq engine and `kajaq jq`.

mod api;
mod bounds;
mod cases;
#[cfg(feature = "cli")]
mod command;
#[cfg(feature = "cli")]
mod flags;
mod generator;
mod hashes;
mod meaning;
mod messages;
mod oracle;
mod regex;
mod tape;

use kajaq::jq::{Builder, Filter, Output, RunError};

fn results(filter: &Filter, input: &str) -> Result<Vec<String>, RunError> {
    let mut output = Output::new();
    filter.run(input.as_bytes(), &mut output)?;
    Ok(output.iter().map(|result| String::from_utf8(result.to_vec()).unwrap()).collect())
}

fn compile(builder: &Builder, filter: &str) -> Filter {
    builder.compile(filter).unwrap_or_else(|error| panic!("{filter}: {error}"))
}

/// The results, separated by spaces.
fn run(filter: &str, input: &str) -> Result<String, RunError> {
    results(&compile(&Filter::builder(), filter), input).map(|results| results.join(" "))
}

/// The plan, and then the interpreter.
fn tiers() -> [Builder; 2] {
    [Filter::builder(), Filter::builder().interpret_only(true)]
}
