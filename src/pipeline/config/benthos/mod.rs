//! The keys of Benthos, Bento and Redpanda Connect that kajaq has no use for, or names otherwise.
//!
//! One that only tunes is accepted with a note. One that would change the results is accepted only
//! while it is empty or off.

pub(super) mod hints;
mod kafka;

pub(super) use self::kafka::sasl;
pub(crate) use self::kafka::{input, output};
use super::reader::{Field, Section};
use super::trace::Access;
use super::yaml::{Node, Value};

/// Reads the top-level keys that are about the process.
pub(crate) fn top_level(section: &mut Section<'_>) {
    let why = "pass --log-level and --log-format, or set KAJAQ_LOG and KAJAQ_LOG_FORMAT";
    ignore(section, "logger", why);
    ignore(section, "shutdown_delay", "a stop takes as long as the output needs");
    for (key, harmless) in [("metrics", "prometheus"), ("tracer", "none")] {
        let Some(field) = anything(section, key) else { continue };
        let is_other = |kind: &str| ![harmless, "none", "mapping", "prefix"].contains(&kind);
        let mut kinds = entries(field.node).map(|(key, node)| match (key, &node.value) {
            ("type", Value::Scalar { text, .. }) => text.as_str(),
            _ => key,
        });
        match kinds.find(|kind| is_other(kind)) {
            Some(kind) => field.warn(
                format!("has no effect: kajaq has no `{kind}`"),
                "remove it: there are only logs, and Prometheus metrics at http.address",
            ),
            None => field.note("has no effect: with http.address, metrics are served at /metrics"),
        }
    }
    let resources = "resources cache_resources rate_limit_resources input_resources \
                     output_resources processor_resources error_handling";
    refuse_unless_empty(section, resources);
}

/// Reads the keys of `http` that kajaq's server does not have.
pub(crate) fn http(section: &mut Section<'_>) {
    let why = "the server has only /metrics, /ready and /ping";
    ignore(section, "root_path debug_endpoints read_timeout cors", why);
    refuse_unless_empty(section, "cert_file key_file basic_auth");
}

/// Accepts `keys`, which have spaces between them, and says why they change nothing.
fn ignore(section: &mut Section<'_>, keys: &'static str, why: &str) {
    for key in keys.split_whitespace() {
        if let Some(field) = anything(section, key).filter(|field| !is_empty(field.node)) {
            field.note(&format!("has no effect: {why}"));
        }
    }
}

/// Accepts `keys`, which have spaces between them, for as long as they ask for nothing.
pub(crate) fn refuse_unless_empty(section: &mut Section<'_>, keys: &'static str) {
    for key in keys.split_whitespace() {
        if let Some(field) = anything(section, key).filter(|field| !is_empty(field.node)) {
            let hint = hints::hint(&section.field.path, key).unwrap_or("remove it");
            field.refuse("is not supported", hint);
        }
    }
}

fn anything<'a>(section: &mut Section<'a>, key: &'static str) -> Option<Field<'a>> {
    section.unlisted(key).inspect(|field| field.record(|| Access::Anything))
}

fn entries(node: &Node) -> impl Iterator<Item = (&str, &Node)> {
    let entries = if let Value::Map(entries) = &node.value { &entries[..] } else { &[] };
    entries.iter().map(|entry| (entry.key.as_str(), &*entry.node))
}

fn is_empty(node: &Node) -> bool {
    match &node.value {
        Value::Null => true,
        Value::Scalar { text, quoted } => {
            text.is_empty() || !quoted && matches!(&**text, "false" | "0")
        }
        Value::List(items) => items.is_empty(),
        Value::Map(_) => {
            entries(node).any(|(key, node)| key == "enabled" && is_empty(node))
                || entries(node).all(|(_, node)| is_empty(node))
        }
    }
}
