//! MongoDB's Extended JSON as plain JSON, in each of the connector's serialization modes.

use std::convert::Infallible;

use serde::de::IgnoredAny;

use crate::jq::{Content, View};
use crate::schema::time::{Clock, Temporal};

const MILLISECONDS: Temporal = Temporal { clock: Clock::Utc, digits: 3 };

/// Appends `value`, with its numbers, dates, ids and binary data unwrapped.
pub(super) fn write(value: View<'_>, json: &mut Vec<u8>) {
    if unwrap(value, json).is_none() {
        let Ok(()) = value.rewrite::<Infallible>(json, |_, child, json| {
            write(child, json);
            Ok(())
        });
    }
}

/// Appends nothing unless `wrapper` is one.
fn unwrap(wrapper: View<'_>, json: &mut Vec<u8>) -> Option<()> {
    let (name, inner) = wrapper.fields().next()?;
    match (name, wrapper.len()) {
        ("$numberInt" | "$numberLong" | "$numberDouble" | "$numberDecimal", 1) => {
            let text = inner.text()?;
            let is_number = text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
                && serde_json::from_str::<IgnoredAny>(&text).is_ok();
            // NaN and the infinities stay strings, as in Avro.
            if is_number { json.extend_from_slice(text.as_bytes()) } else { inner.write(json) }
        }
        ("$date", 1) => {
            let count = match inner.content() {
                Content::Number(literal) => literal.parse().ok(),
                Content::String(text) => MILLISECONDS.parse(&text),
                _ => inner.get("$numberLong")?.text()?.parse().ok(),
            };
            MILLISECONDS.write(count?, json);
        }
        ("$oid", 1) => inner.write(json),
        ("$binary", 1) => inner.get("base64")?.write(json),
        ("$binary", 2) => wrapper.get("$type").map(|_| inner.write(json))?,
        _ => return None,
    }
    Some(())
}
