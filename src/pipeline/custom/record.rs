//! A record as a component sees it.

use std::fmt;

use kajaq_protocol::batch::WireHeaders;

use crate::client::Headers;

/// A borrowed record.
///
/// Its key and value are the bytes that were read, until a filter or a format with a schema has made
/// them. They are then JSON, except that a key which is a string has no quotes.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) key: Option<&'a [u8]>,
    pub(super) value: Option<&'a [u8]>,
    pub(super) headers: WireHeaders<'a>,
    pub(super) timestamp: i64,
}

impl<'a> Record<'a> {
    /// The key, unless it is null.
    pub fn key(&self) -> Option<&'a [u8]> {
        self.key
    }

    /// The value, unless it is a tombstone.
    pub fn value(&self) -> Option<&'a [u8]> {
        self.value
    }

    /// The headers, in order.
    pub fn headers(&self) -> Headers<'a> {
        Headers::from_wire(self.headers)
    }

    /// Milliseconds since 1970.
    pub fn timestamp(&self) -> i64 {
        self.timestamp
    }

    /// The same record with another key, in the form of the old one.
    #[must_use]
    pub fn with_key(self, key: Option<&'a [u8]>) -> Self {
        Self { key, ..self }
    }

    /// The same record with another value, in the form of the old one.
    #[must_use]
    pub fn with_value(self, value: Option<&'a [u8]>) -> Self {
        Self { value, ..self }
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Record")
            .field("key", &self.key.map(String::from_utf8_lossy))
            .field("value", &self.value.map(String::from_utf8_lossy))
            .field("timestamp", &self.timestamp)
            .finish_non_exhaustive()
    }
}
