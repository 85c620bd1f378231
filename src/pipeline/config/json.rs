//! YAML values as JSON.

use std::sync::LazyLock;

use super::reader::{Field, Section};
use super::trace::Access;
use super::yaml::Value;
use crate::jq;

impl Field<'_> {
    /// A bare number or boolean keeps its type and its digits. Any other scalar is a string.
    pub(crate) fn json(&self) -> Vec<u8> {
        self.to_json(&|field| field.text())
    }

    /// The same, with no variable expanded.
    pub(crate) fn verbatim_json(&self) -> Vec<u8> {
        self.to_json(&|field| field.verbatim().map(str::to_owned))
    }

    fn to_json(&self, text: &dyn Fn(&Field<'_>) -> Option<String>) -> Vec<u8> {
        self.record(|| Access::Anything);
        let mut json = Vec::new();
        write(self, text, &mut json);
        json
    }
}

fn write(field: &Field<'_>, text: &dyn Fn(&Field<'_>) -> Option<String>, json: &mut Vec<u8>) {
    match &field.node.value {
        Value::Null => json.extend_from_slice(b"null"),
        Value::Scalar { quoted, .. } => match text(field).unwrap_or_default().as_str() {
            text @ ("true" | "True" | "TRUE" | "false" | "False" | "FALSE") if !quoted => {
                json.extend_from_slice(text.to_lowercase().as_bytes());
            }
            text if !quoted && is_number(text) => json.extend_from_slice(text.as_bytes()),
            text => jq::write_string(text, json),
        },
        Value::List(_) => {
            json.push(b'[');
            for (index, item) in field.items().iter().enumerate() {
                json.extend((index > 0).then_some(b','));
                write(item, text, json);
            }
            json.push(b']');
        }
        Value::Map(_) => {
            json.push(b'{');
            for (index, (key, item)) in field.section().iter().flat_map(Section::all).enumerate() {
                json.extend((index > 0).then_some(b','));
                jq::write_string(key, json);
                json.push(b':');
                write(&item, text, json);
            }
            json.push(b'}');
        }
    }
}

fn is_number(text: &str) -> bool {
    static GRAMMAR: LazyLock<Option<regex_lite::Regex>> =
        LazyLock::new(|| regex_lite::Regex::new(r"^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$").ok());
    GRAMMAR.as_ref().is_some_and(|grammar| grammar.is_match(text))
}
