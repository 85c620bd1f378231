//! A record as the independent clients write and read it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An owned record. `None` is null on the wire.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Wire", try_from = "Wire")]
pub struct Record {
    /// Where it was read from. Writing ignores it.
    pub topic: String,
    /// Its partition; -1 lets the client choose.
    pub partition: i32,
    /// Where it was read from. Writing ignores it.
    pub offset: i64,
    /// Milliseconds since 1970; -1 lets the client use the present.
    pub timestamp: i64,
    /// The key.
    pub key: Option<Vec<u8>>,
    /// The value.
    pub value: Option<Vec<u8>>,
    /// The headers, in order.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Record {
    /// A record with a value and nothing else.
    pub fn new(value: impl Into<Vec<u8>>) -> Self {
        Self { value: Some(value.into()), ..Self::tombstone() }
    }

    /// A record with a null value.
    pub fn tombstone() -> Self {
        Self { partition: -1, offset: -1, timestamp: -1, ..Self::default() }
    }

    /// Sets the key.
    pub fn key(self, key: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Sets the partition.
    pub fn partition(self, partition: i32) -> Self {
        Self { partition, ..self }
    }

    /// Sets the timestamp.
    pub fn timestamp(self, timestamp: i64) -> Self {
        Self { timestamp, ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.to_owned(), Some(value.into())));
        self
    }

    /// Adds a header whose value is null.
    pub fn null_header(mut self, name: &str) -> Self {
        self.headers.push((name.to_owned(), None));
        self
    }

    /// The value, which must be UTF-8 and not null.
    pub fn text(&self) -> &str {
        str::from_utf8(self.value.as_ref().expect("the value is not null")).expect("it is UTF-8")
    }

    /// The key, which must be UTF-8 and not null.
    pub fn key_text(&self) -> &str {
        str::from_utf8(self.key.as_ref().expect("the key is not null")).expect("it is UTF-8")
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |bytes: &Option<Vec<u8>>| match bytes {
            None => "null".to_owned(),
            Some(long) if long.len() > 600 => {
                format!("'{}'... ({} bytes)", long[..60].escape_ascii(), long.len())
            }
            Some(bytes) => format!("'{}'", bytes.escape_ascii()),
        };
        let Self { topic, partition, offset, timestamp, key, value, headers } = self;
        write!(f, "{topic}[{partition}]@{offset} t={timestamp} {} => {}", show(key), show(value))?;
        headers.iter().try_for_each(|(name, value)| write!(f, " {name}={}", show(value)))
    }
}

/// A record in the drivers' JSON, where bytes are base64.
#[derive(Serialize, Deserialize)]
struct Wire {
    topic: String,
    partition: i32,
    offset: i64,
    timestamp: i64,
    key: Option<String>,
    value: Option<String>,
    headers: Vec<(String, Option<String>)>,
}

impl From<Record> for Wire {
    fn from(record: Record) -> Self {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let encode = |bytes: Option<Vec<u8>>| bytes.map(|bytes| BASE64_STANDARD.encode(bytes));
        let Record { topic, partition, offset, timestamp, key, value, headers } = record;
        let headers = headers.into_iter().map(|(name, value)| (name, encode(value))).collect();
        Self {
            topic,
            partition,
            offset,
            timestamp,
            key: encode(key),
            value: encode(value),
            headers,
        }
    }
}

impl TryFrom<Wire> for Record {
    type Error = base64::DecodeError;

    fn try_from(wire: Wire) -> Result<Self, Self::Error> {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let decode = |text: Option<String>| text.map(|t| BASE64_STANDARD.decode(t)).transpose();
        let Wire { topic, partition, offset, timestamp, key, value, headers } = wire;
        let headers = headers.into_iter().map(|(name, value)| Ok((name, decode(value)?)));
        let headers = headers.collect::<Result<_, Self::Error>>()?;
        let (key, value) = (decode(key)?, decode(value)?);
        Ok(Self { topic, partition, offset, timestamp, key, value, headers })
    }
}
