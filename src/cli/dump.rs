//! The dump format: one JSON object a line, from which a record is restored byte for byte.
//!
//! Every line names the version, so dumps can be cut, filtered and joined with ordinary tools.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kajaq::client::MessageRef;
use kajaq::jq::write_string;
use serde::Deserialize;
use serde::de::IgnoredAny;

const VERSION: u64 = 1;

/// How each line that [`write`] makes begins.
pub(crate) const OPENING: &str = r#"{"kajaq_dump":"#;

/// Appends one line.
pub(crate) fn write(message: MessageRef<'_>, line: &mut Vec<u8>) {
    line.extend(format!(r#"{OPENING}{VERSION},"topic":"#).bytes());
    write_string(message.topic(), line);
    let (partition, offset, time) = (message.partition(), message.offset(), message.timestamp());
    line.extend(
        format!(r#","partition":{partition},"offset":{offset},"timestamp":{time},"#).bytes(),
    );
    write_pair(message.key(), message.value(), line);
    line.extend(br#","headers":["#);
    for (index, header) in message.headers().iter().enumerate() {
        line.extend(if index == 0 { "{" } else { ",{" }.bytes());
        write_pair(Some(header.key()), header.value(), line);
        line.push(b'}');
    }
    line.extend(b"]}\n");
}

fn write_pair(key: Option<&[u8]>, value: Option<&[u8]>, line: &mut Vec<u8>) {
    for (name, bytes) in [(r#""key":"#, key), (r#","value":"#, value)] {
        line.extend(name.bytes());
        match bytes.map(|bytes| str::from_utf8(bytes).map_err(|_| STANDARD.encode(bytes))) {
            None => line.extend(b"null"),
            Some(Ok(text)) => write_string(text, line),
            Some(Err(encoded)) => line.extend(format!(r#"{{"base64":"{encoded}"}}"#).bytes()),
        }
    }
}

/// A line, read back. A misspelt or missing `value` must not turn into a tombstone.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Line {
    kajaq_dump: u64,
    #[serde(default, rename = "topic")]
    _topic: IgnoredAny,
    #[serde(default, rename = "offset")]
    _offset: IgnoredAny,
    pub(crate) partition: Option<i32>,
    pub(crate) timestamp: Option<i64>,
    pub(crate) key: Option<Bytes>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub(crate) value: Option<Bytes>,
    #[serde(default)]
    pub(crate) headers: Vec<Header>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Header {
    pub(crate) key: Bytes,
    #[serde(deserialize_with = "Option::deserialize")]
    pub(crate) value: Option<Bytes>,
}

#[derive(Deserialize)]
#[serde(try_from = "Spelling")]
pub(crate) struct Bytes(pub(crate) Vec<u8>);

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = r#"expected a string, null or {"base64": "…"}"#)]
enum Spelling {
    Text(String),
    Encoded { base64: String },
}

impl TryFrom<Spelling> for Bytes {
    type Error = String;

    fn try_from(spelling: Spelling) -> Result<Self, String> {
        match spelling {
            Spelling::Text(text) => Ok(Self(text.into_bytes())),
            Spelling::Encoded { base64 } => {
                STANDARD.decode(base64).map(Self).map_err(|error| format!("bad base64: {error}"))
            }
        }
    }
}

pub(crate) fn read(line: &[u8]) -> Result<Line, String> {
    #[derive(Deserialize)]
    struct Version {
        kajaq_dump: Option<u64>,
    }
    let error = match serde_json::from_slice::<Line>(line) {
        Ok(line) if line.kajaq_dump == VERSION => return Ok(line),
        outcome => outcome.err().map(|error| error.to_string()).unwrap_or_default(),
    };
    Err(match serde_json::from_slice(line) {
        Ok(Version { kajaq_dump: None }) => {
            "this is not a dump\n  hint: `kajaq consume --dump` writes one".to_owned()
        }
        Ok(Version { kajaq_dump: Some(version) }) if version != VERSION => {
            format!("this dump has version {version}, and this kajaq reads version {VERSION}")
        }
        _ => {
            format!("not a line of a dump: {}", error.replace(" at line 1 column ", " at column "))
        }
    })
}
