//! Headers to and from the JSON that filters see, which [`record_view::write_headers`] defines.

use std::sync::LazyLock;

use kajaq_protocol::batch::WireHeaders;

use super::datum::Datum;
use crate::jq;
use crate::pipeline::codec::Plain;
use crate::pipeline::error::{BadData, ErrorKind};
use crate::pipeline::record_view;

/// Gives three results per header: name, value and encoding.
static FLATTEN: LazyLock<Option<jq::Filter>> = LazyLock::new(|| {
    let text =
        r#"if type == "object" then to_entries else . end | .[] | (.key, .value, .encoding)"#;
    jq::Filter::builder().raw_output(true).compile(text).ok()
});

/// Writes `headers` as `$headers`. A name must be UTF-8, or writing it back would change it.
pub(crate) fn to_json(headers: WireHeaders<'_>, json: &mut Vec<u8>) -> Result<(), BadData> {
    if let Some(index) = headers.iter().position(|(name, _)| str::from_utf8(name).is_err()) {
        return Err(BadData::new(format_args!("the name of header {index} is not UTF-8")));
    }
    record_view::write_headers(headers.iter(), json);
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
        flatten.run(json, flat).map_err(|error| match error.kind() {
            jq::RunErrorKind::Internal => BadData::new(error).fatal(ErrorKind::Internal),
            _ => misshapen(),
        })?;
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
