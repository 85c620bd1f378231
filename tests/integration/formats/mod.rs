//! Protobuf and JSON Schema, through the binary and on real servers, with Google's and Confluent's
//! Python libraries on the other side.

mod json_schema;
mod protobuf;

use std::process::Command;

use kajaq_testcontainers::{Registry, python_formats};
use serde_json::{Value, json};

use crate::pipeline::harness::{Job, command, header};

/// Registers a schema in the shared registry, and gives its id.
fn register(subject: &str, kind: &str, schema: &str, references: Value) -> Value {
    let url = Registry::shared().url();
    python_formats(
        "register",
        &json!({"url": url, "subject": subject, "kind": kind, "schema": schema, "references": references}),
    )
}

/// `kajaq consume` or `kajaq produce`, with flags that have no spaces in them.
fn tool(name: &str, job: &Job<'_>, topic: &str, flags: &str) -> Command {
    let mut tool = command();
    tool.args([name, "-b", &job.kafka.bootstrap(), "-t", topic]).args(flags.split_whitespace());
    tool
}

/// The error of each dead letter in `topic`.
fn errors(job: &Job<'_>, topic: &str) -> Vec<String> {
    let letters = job.kafka.kcat().consume(topic);
    letters.iter().map(|it| header(it, "kajaq.dead_letter.error").unwrap().to_owned()).collect()
}
