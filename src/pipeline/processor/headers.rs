//! Headers as filters see them: an ordered array of `{key, value}`.
//!
//! A value that is not UTF-8 is given in base64, and marked `"encoding": "base64"`. So one binary
//! header does not keep a filter from reading the others, or from passing all of them on.

use std::sync::LazyLock;

use kajaq_protocol::batch::WireHeaders;

use super::datum::Datum;
use crate::jq;
use crate::pipeline::codec::{Plain, write_base64};
use crate::pipeline::error::BadData;

/// Gives three results per header: name, value and encoding.
static FLATTEN: LazyLock<Option<jq::Filter>> = LazyLock::new(|| {
    let text =
        r#"if type == "object" then to_entries else . end | .[] | (.key, .value, .encoding)"#;
    jq::Filter::builder().raw_output(true).compile(text).ok()
});

/// Writes `headers` as `$headers`.
pub(crate) fn to_json(headers: WireHeaders<'_>, json: &mut Vec<u8>) -> Result<(), BadData> {
    json.clear();
    json.push(b'[');
    for (index, (name, value)) in headers.iter().enumerate() {
        let name = std::str::from_utf8(name)
            .map_err(|_| BadData::new(format_args!("the name of header {index} is not UTF-8")))?;
        json.extend_from_slice(if index == 0 { b"{\"key\":" } else { b",{\"key\":" });
        jq::write_string(name, json);
        json.extend_from_slice(b",\"value\":");
        match value.map(|value| std::str::from_utf8(value).map_err(|_| value)) {
            None => json.extend_from_slice(b"null"),
            Some(Ok(text)) => jq::write_string(text, json),
            Some(Err(bytes)) => {
                write_base64(bytes, json);
                json.extend_from_slice(b",\"encoding\":\"base64\"");
            }
        }
        json.push(b'}');
    }
    json.push(b']');
    Ok(())
}

/// The buffers for turning a filter's result into headers.
#[derive(Default)]
pub(super) struct Encoder {
    flat: jq::Output,
    /// Names and decoded values, in turn.
    parts: jq::Output,
    decoded: Vec<u8>,
    wire: Vec<u8>,
}

impl Encoder {
    pub(super) fn encode(&mut self, result: Datum<'_>) -> Result<WireHeaders<'_>, BadData> {
        let misshapen = || BadData::new("headers must be an array of {key, value}, or an object");
        if result.is_null() {
            return Ok(WireHeaders::EMPTY);
        }
        let (Datum::Json(json), Some(flatten)) = (result, &*FLATTEN) else {
            return Err(misshapen());
        };
        let Self { flat, parts, decoded, wire } = self;
        flat.clear();
        parts.clear();
        flatten.run(json, flat).map_err(|_| misshapen())?;
        let count = flat.len() / 3;
        let field = |header: usize, field: usize| Datum::from_result(flat, 3 * header + field);
        for header in 0..count {
            let Datum::Text(name) = field(header, 0) else { return Err(misshapen()) };
            let format = match field(header, 2) {
                Datum::Text(b"base64") if !field(header, 1).is_null() => Plain::Base64,
                Datum::Text(b"base64") | Datum::Json(b"null") => Plain::String,
                _ => return Err(BadData::new("a header's only encoding is \"base64\"")),
            };
            parts.push(name);
            parts.push(field(header, 1).write("header", format, decoded)?.unwrap_or_default());
        }
        let part = |index: usize| parts.get(index).unwrap_or_default();
        let value = |header| (!field(header, 1).is_null()).then(|| part(2 * header + 1));
        wire.clear();
        Ok(WireHeaders::encode((0..count).map(|header| (part(2 * header), value(header))), wire))
    }
}
