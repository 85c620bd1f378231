//! The stored form of a dead letter. `docs/reference/guarantees.md` defines it, and a fixture pins it.

use kajaq_protocol::batch::WireHeaders;

use super::error::BadData;
use super::records::{Origin, Record, Records, now};
use crate::jq;

const VERSION: &str = "1";
const MAX_ERROR: usize = 1000;
const OWN_HEADERS: usize = 6;

/// Appends the dead letter of `original`: its key, value and headers, and then our own headers.
/// It goes to `topic`.
pub(crate) fn write(
    original: &Record<'_>,
    origin: Origin<'_>,
    why: &BadData,
    topic: &str,
    letters: &mut Records,
) {
    let why = why.to_string();
    let own: [(&str, &str); OWN_HEADERS] = [
        ("kajaq.dead_letter.version", VERSION),
        ("kajaq.dead_letter.topic", origin.topic),
        ("kajaq.dead_letter.partition", &origin.partition.to_string()),
        ("kajaq.dead_letter.offset", &original.offset.to_string()),
        ("kajaq.dead_letter.timestamp", &original.timestamp.to_string()),
        ("kajaq.dead_letter.error", &why[..why.floor_char_boundary(MAX_ERROR)]),
    ];
    let own = own.iter().map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())));
    let all: Vec<_> = original.headers.iter().chain(own).collect();
    let mut wire = Vec::new();
    // The time is that of the failure, or retention could remove the letter of an old record at once.
    letters.push(&Record {
        timestamp: now(),
        headers: WireHeaders::encode(all, &mut wire),
        topic: Some(topic),
        ..*original
    });
}

/// Appends what stands in for a `letter` that was rejected: our own headers, and a key and value
/// that say where the original is. The value is not null, so no replay can take it for a deletion.
pub(crate) fn write_reference(letter: &Record<'_>, origin: Origin<'_>, references: &mut Records) {
    let (Origin { topic, partition, .. }, offset) = (origin, letter.offset);
    let mut value = b"{\"topic\":".to_vec();
    jq::write_string(topic, &mut value);
    value.extend_from_slice(format!(",\"partition\":{partition},\"offset\":{offset}}}").as_bytes());
    let own = letter.headers.iter().skip(letter.headers.count().saturating_sub(OWN_HEADERS));
    let mark: (&[u8], Option<&[u8]>) = (b"kajaq.dead_letter.reference", Some(b"true"));
    let all: Vec<_> = own.chain([mark]).collect();
    references.push(&Record {
        key: Some(format!("{topic}/{partition}/{offset}").as_bytes()),
        value: Some(&value),
        headers: WireHeaders::encode(all, &mut Vec::new()),
        ..*letter
    });
}
