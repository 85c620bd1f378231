//! A record that owns its parts.

use kajaq_protocol::batch::WireHeaders;

use super::Record;
use crate::client::Headers;

/// A record that can be returned from a function, kept, or sent to another task.
///
/// Send it by [`as_record`](Self::as_record). `OwnedRecord::from` copies a [`Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct OwnedRecord {
    topic: String,
    partition: Option<i32>,
    timestamp: Option<i64>,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    header_count: usize,
    /// In wire form.
    headers: Vec<u8>,
}

impl OwnedRecord {
    /// A record for `topic`, with a null key and a null value.
    pub fn new(topic: impl Into<String>) -> Self {
        Self { topic: topic.into(), ..Record::new("").into() }
    }

    /// Sets the key, which picks the partition.
    pub fn key(self, key: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Sets the value.
    pub fn value(self, value: impl Into<Vec<u8>>) -> Self {
        Self { value: Some(value.into()), ..self }
    }

    /// Sets the headers, to a copy of these.
    pub fn headers<'a>(self, headers: impl Into<Headers<'a>>) -> Self {
        let mut scratch = Vec::new();
        let wire = headers.into().to_wire(&mut scratch);
        Self { header_count: wire.count(), headers: wire.as_bytes().to_vec(), ..self }
    }

    /// Sets the partition, whatever the key.
    pub fn partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    /// Sets the time, in milliseconds since 1970. It defaults to that of sending.
    pub fn timestamp(self, millis: i64) -> Self {
        Self { timestamp: Some(millis), ..self }
    }

    /// Borrows it, as the producer takes it.
    #[inline]
    pub fn as_record(&self) -> Record<'_> {
        Record {
            topic: &self.topic,
            partition: self.partition,
            timestamp: self.timestamp,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            headers: Headers::from_wire(WireHeaders::from_parts(self.header_count, &self.headers)),
        }
    }
}

impl From<Record<'_>> for OwnedRecord {
    fn from(record: Record<'_>) -> Self {
        let copy = Self {
            topic: record.topic.to_owned(),
            partition: record.partition,
            timestamp: record.timestamp,
            key: record.key.map(<[u8]>::to_vec),
            value: record.value.map(<[u8]>::to_vec),
            header_count: 0,
            headers: Vec::new(),
        };
        copy.headers(record.headers)
    }
}
