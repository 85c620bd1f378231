//! How the bytes of a key or value are to be read.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    String,
    Base64,
    /// Processors never meet it: the chain's adapter turns it into JSON, and back.
    Avro,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Formats {
    pub(crate) key: Format,
    pub(crate) value: Format,
}

impl Formats {
    pub(crate) const DEFAULT: Self = Self { key: Format::String, value: Format::Json };

    pub(crate) fn has_avro(self) -> bool {
        self.key == Format::Avro || self.value == Format::Avro
    }
}

/// Appends `bytes` as a JSON string of base64.
pub(crate) fn write_base64(bytes: &[u8], json: &mut Vec<u8>) {
    json.push(b'"');
    let start = json.len();
    json.resize(start + bytes.len().div_ceil(3) * 4, 0);
    // The room is exactly what padded base64 takes.
    let _ = STANDARD.encode_slice(bytes, &mut json[start..]);
    json.push(b'"');
}
