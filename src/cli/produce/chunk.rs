//! Records that were read together, in one buffer.

use std::ops::Range;

use kajaq::client::{Header, Record};

type Span = Range<usize>;

/// A record as the input has it.
#[derive(Default)]
pub(super) struct Parts<'a> {
    pub(super) key: Option<&'a [u8]>,
    pub(super) value: Option<&'a [u8]>,
    pub(super) partition: Option<i32>,
    pub(super) timestamp: Option<i64>,
    pub(super) headers: &'a [Header<'a>],
}

/// Records from the input that is called `name`.
pub(super) struct Chunk {
    name: String,
    bytes: Vec<u8>,
    headers: Vec<(Span, Option<Span>)>,
    entries: Vec<Entry>,
}

struct Entry {
    line: u64,
    key: Option<Span>,
    value: Option<Span>,
    partition: Option<i32>,
    timestamp: Option<i64>,
    /// Of [`Chunk::headers`].
    headers: Span,
}

impl Chunk {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), bytes: Vec::new(), headers: Vec::new(), entries: Vec::new() }
    }

    /// Takes the records out, if there are any.
    pub(super) fn take(&mut self) -> Option<Self> {
        let empty = (!self.entries.is_empty()).then(|| Self::new(&self.name))?;
        Some(std::mem::replace(self, empty))
    }

    /// Adds a record, whose own headers `more_headers` follow.
    pub(super) fn push(&mut self, line: u64, parts: &Parts<'_>, more_headers: &[Header<'_>]) {
        let mut store = |bytes: &[u8]| {
            self.bytes.extend_from_slice(bytes);
            self.bytes.len() - bytes.len()..self.bytes.len()
        };
        let first_header = self.headers.len();
        for header in parts.headers.iter().chain(more_headers) {
            self.headers.push((store(header.key()), header.value().map(&mut store)));
        }
        self.entries.push(Entry {
            line,
            key: parts.key.map(&mut store),
            value: parts.value.map(&mut store),
            partition: parts.partition,
            timestamp: parts.timestamp,
            headers: first_header..self.headers.len(),
        });
    }

    /// The headers of all the records, for [`records`](Self::records) to borrow.
    pub(super) fn headers(&self) -> Vec<Header<'_>> {
        let spans = self.headers.iter().cloned();
        spans.map(|(key, value)| header(&self.bytes[key], self.slice(&value))).collect()
    }

    pub(super) fn records<'a>(
        &'a self,
        topic: &'a str,
        headers: &'a [Header<'a>],
    ) -> impl Iterator<Item = Record<'a>> + Send {
        self.entries.iter().map(move |entry| {
            let record = Record::new(topic)
                .key_and_value(self.slice(&entry.key), self.slice(&entry.value))
                .headers(&headers[entry.headers.clone()]);
            let record = entry.partition.map_or(record, |partition| record.partition(partition));
            entry.timestamp.map_or(record, |millis| record.timestamp(millis))
        })
    }

    /// The input's name, and each record's line in it and explicit partition.
    pub(super) fn into_places(self) -> (String, Vec<(u64, Option<i32>)>) {
        (self.name, self.entries.iter().map(|entry| (entry.line, entry.partition)).collect())
    }

    fn slice(&self, span: &Option<Span>) -> Option<&[u8]> {
        span.clone().map(|span| &self.bytes[span])
    }
}

pub(super) fn header<'a>(key: &'a [u8], value: Option<&'a [u8]>) -> Header<'a> {
    value.map_or(Header::null(key), |value| Header::new(key, value))
}
