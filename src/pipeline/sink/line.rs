//! A record as a line of a file.

use std::io::Write;

use crate::jq;
use crate::pipeline::processor::headers_to_json;
use crate::pipeline::records::Record;
use crate::schema::write_base64;

pub(super) struct LineFormat {
    envelope: bool,
    headers: Vec<u8>,
}

impl LineFormat {
    pub(super) fn new(envelope: bool) -> Self {
        Self { envelope, headers: Vec::new() }
    }

    /// Appends the line, with its ending.
    #[inline]
    pub(super) fn write(&mut self, record: &Record<'_>, text: &mut Vec<u8>) {
        match self.envelope {
            true => self.describe(record, text),
            false => text.extend_from_slice(record.value.unwrap_or_default()),
        }
        text.push(b'\n');
    }

    /// Writes all of `record` as one JSON object.
    fn describe(&mut self, record: &Record<'_>, text: &mut Vec<u8>) {
        // Writing to a vector cannot fail.
        let _ = write!(text, "{{\"timestamp\":{}", record.timestamp);
        if let Some(partition) = record.partition {
            let _ = write!(text, ",\"partition\":{partition}");
        }
        if let Some(topic) = record.topic {
            write_field("topic", Some(topic.as_bytes()), text);
        }
        write_field("key", record.key, text);
        match headers_to_json(record.headers, &mut self.headers) {
            Ok(()) => {
                text.extend_from_slice(b",\"headers\":");
                text.extend_from_slice(&self.headers);
            }
            Err(_) => text.extend_from_slice(b",\"headers\":null"),
        }
        write_field("value", record.value, text);
        text.push(b'}');
    }
}

fn write_field(name: &str, bytes: Option<&[u8]>, json: &mut Vec<u8>) {
    let text = bytes.map(|bytes| std::str::from_utf8(bytes).map_err(|_| bytes));
    let suffix = if matches!(text, Some(Err(_))) { "_base64" } else { "" };
    let _ = write!(json, ",\"{name}{suffix}\":");
    match text {
        None => json.extend_from_slice(b"null"),
        Some(Ok(text)) => jq::write_string(text, json),
        Some(Err(bytes)) => write_base64(bytes, json),
    }
}
