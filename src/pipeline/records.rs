//! Many records in one reusable buffer.

use std::any::Any;
use std::ops::Range;

use kajaq_protocol::batch::WireHeaders;

use crate::client::internal::AssignmentId;

/// Consecutive offsets of one partition, within one assignment of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct OffsetRange {
    pub(crate) id: AssignmentId,
    pub(crate) offsets: Range<i64>,
}

impl OffsetRange {
    /// The part before `end`.
    pub(crate) fn up_to(&self, end: i64) -> Self {
        Self { id: self.id, offsets: self.offsets.start..end }
    }
}

/// Where some records were read.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub(crate) topic: &'a str,
    pub(crate) partition: i32,
    /// What a source passes to a processor of its own, such as the rows that a join has matched.
    pub(crate) attachment: Option<&'a dyn Any>,
}

/// A borrowed record, on its way in or out.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    /// The offset of the input record that this is, or is a result of.
    pub(crate) offset: i64,
    pub(crate) timestamp: i64,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) value: Option<&'a [u8]>,
    pub(crate) headers: WireHeaders<'a>,
    /// Where a processor has sent it, if one has.
    pub(crate) topic: Option<&'a str>,
    pub(crate) partition: Option<i32>,
}

impl<'a> Record<'a> {
    /// One with no headers, that is routed nowhere.
    #[inline]
    pub(crate) fn plain(key: &'a [u8], value: Option<&'a [u8]>, timestamp: i64) -> Self {
        let (key, headers) = (Some(key), WireHeaders::EMPTY);
        Self { offset: 0, timestamp, key, value, headers, topic: None, partition: None }
    }

    /// The bytes of key and value.
    pub(crate) fn size(&self) -> usize {
        self.key.map_or(0, <[u8]>::len) + self.value.map_or(0, <[u8]>::len)
    }
}

/// Records in order. Once it has grown, adding one allocates nothing.
#[derive(Clone, Default)]
pub(crate) struct Records {
    /// Each record's key, value and headers, end to end.
    bytes: Vec<u8>,
    topics: String,
    entries: Vec<Entry>,
}

/// No part of a record reaches 2 GiB, and no buffer 4 GiB: see the limits of the worker.
#[derive(Clone, Copy)]
struct Entry {
    offset: i64,
    timestamp: i64,
    start: u32,
    /// -1 for null, as on the wire.
    key_length: i32,
    value_length: i32,
    headers_length: u32,
    header_count: u32,
    topic_start: u32,
    /// 0 for none.
    topic_length: u32,
    /// -1 for none.
    partition: i32,
}

/// What is kept of a result from when the output has copied it until it is acknowledged.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    pub(crate) offset: i64,
    /// The bytes of key, value and headers.
    pub(crate) size: u32,
}

/// A length of [`Records`] to go back to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    bytes: usize,
    topics: usize,
    entries: usize,
}

impl Records {
    #[inline]
    pub(crate) fn push(&mut self, record: &Record<'_>) {
        let length = |part: Option<&[u8]>| part.map_or(-1, |part| part.len() as i32);
        let headers = record.headers.as_bytes();
        self.entries.push(Entry {
            offset: record.offset,
            timestamp: record.timestamp,
            start: self.bytes.len() as u32,
            key_length: length(record.key),
            value_length: length(record.value),
            headers_length: headers.len() as u32,
            header_count: record.headers.count() as u32,
            topic_start: self.topics.len() as u32,
            topic_length: record.topic.map_or(0, |topic| topic.len() as u32),
            partition: record.partition.unwrap_or(-1),
        });
        for part in [record.key, record.value, Some(headers)].into_iter().flatten() {
            if !part.is_empty() {
                self.bytes.extend_from_slice(part);
            }
        }
        if let Some(topic) = record.topic {
            self.topics.push_str(topic);
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Record<'_> {
        let entry = &self.entries[index];
        let mut rest = &self.bytes[entry.start as usize..];
        let mut take = |length: i32| rest.split_off(..usize::try_from(length).ok()?);
        let (key, value) = (take(entry.key_length), take(entry.value_length));
        let headers = &rest[..entry.headers_length as usize];
        let topic = || &self.topics[entry.topic_start as usize..][..entry.topic_length as usize];
        Record {
            offset: entry.offset,
            timestamp: entry.timestamp,
            key,
            value,
            headers: WireHeaders::from_parts(entry.header_count as _, headers),
            topic: (entry.topic_length > 0).then(topic),
            partition: (entry.partition >= 0).then_some(entry.partition),
        }
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(crate) fn summaries(&self) -> Vec<Summary> {
        let summary = |entry: &Entry| Summary {
            offset: entry.offset,
            size: (entry.key_length.max(0) + entry.value_length.max(0)) as u32
                + entry.headers_length,
        };
        self.entries.iter().map(summary).collect()
    }

    /// Gives each record its index as its offset.
    pub(crate) fn renumber(&mut self) {
        self.entries.iter_mut().zip(0..).for_each(|(entry, index)| entry.offset = index);
    }

    /// Whether a processor chose the topic or partition of any record.
    pub(crate) fn is_routed(&self) -> bool {
        !self.topics.is_empty() || self.entries.iter().any(|entry| entry.partition >= 0)
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The bytes in use, bookkeeping included.
    pub(crate) fn size(&self) -> usize {
        self.bytes.len() + self.topics.len() + self.entries.len() * size_of::<Entry>()
    }

    /// The bytes allocated.
    pub(crate) fn capacity(&self) -> usize {
        self.bytes.capacity()
            + self.topics.capacity()
            + self.entries.capacity() * size_of::<Entry>()
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark { bytes: self.bytes.len(), topics: self.topics.len(), entries: self.entries.len() }
    }

    /// Removes every record that was added after `mark` was taken.
    pub(crate) fn roll_back(&mut self, mark: Mark) {
        self.bytes.truncate(mark.bytes);
        self.topics.truncate(mark.topics);
        self.entries.truncate(mark.entries);
    }

    pub(crate) fn clear(&mut self) {
        self.roll_back(Mark::default());
    }
}

/// The time as a record's timestamp.
pub(crate) fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}
