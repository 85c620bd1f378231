//! Turns the front of a run into an index of records over one buffer.

use std::mem;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use kajaq_protocol::batch::{RecordRef, WireHeaders};
use kajaq_protocol::compression::Codec;

use super::run::{BatchReader, Run, RunBatch};
use crate::client::sync::lock;
use crate::client::{Error, Record};

/// Decoding stops after this many bytes of records, so that they are still in the cache when the
/// application reads them.
const TARGET_BYTES: usize = 256 * 1024;
/// Bounds the index of a batch that decompresses to millions of empty records.
const MAX_RECORDS: usize = 1 << 20;
const MAX_SPARE_BUFFERS: usize = 4;
const MAX_SPARE_BYTES: usize = 8 << 20;

/// Where one record lies in the buffer.
#[derive(Clone, Copy, Debug)]
struct Entry {
    offset: i64,
    timestamp: i64,
    key: Span,
    value: Span,
    headers: Span,
    header_count: u32,
}

/// Responses and decompressed batches are under 2 GB, so 32 bits hold any place in them.
#[derive(Clone, Copy, Debug)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// Lies in no buffer.
    const NULL: Self = Self { start: 1, end: 0 };

    /// The place of `part`, given the address at which the buffer would start.
    #[inline(always)]
    fn of(part: Option<&[u8]>, origin: usize) -> Self {
        part.map_or(Self::NULL, |part| {
            let start = part.as_ptr().addr().wrapping_sub(origin) as u32;
            Self { start, end: start + part.len() as u32 }
        })
    }

    #[inline(always)]
    fn read(self, buffer: &[u8]) -> Option<&[u8]> {
        buffer.get(self.start as usize..self.end as usize)
    }
}

#[derive(Debug, Default)]
struct Buffers {
    entries: Vec<Entry>,
    decompressed: Vec<u8>,
}

/// Records that were checked once, and can be read any number of times without failing.
#[derive(Debug)]
pub(super) struct Decoded {
    /// The fetched bytes, if the records are not compressed.
    stored: Option<Bytes>,
    buffers: Buffers,
    spares: Weak<Mutex<Vec<Buffers>>>,
    /// Where decoding stopped.
    pub next_offset: i64,
}

impl Decoded {
    #[inline]
    pub fn len(&self) -> usize {
        self.buffers.entries.len()
    }

    /// The record at `index`, which must be less than the length.
    #[inline(always)]
    pub fn record(&self, index: usize) -> RecordRef<'_> {
        let buffer = self.stored.as_deref().unwrap_or(&self.buffers.decompressed);
        let entry = &self.buffers.entries[index];
        let headers = entry.headers.read(buffer).unwrap_or_default();
        RecordRef {
            offset: entry.offset,
            timestamp: entry.timestamp,
            key: entry.key.read(buffer),
            value: entry.value.read(buffer),
            headers: WireHeaders::from_parts(entry.header_count as usize, headers),
        }
    }

    /// Copies `records`, and numbers them from `offset`. They must be under 4 GB in all.
    pub fn copy_of<'a>(records: impl IntoIterator<Item = Record<'a>>, mut offset: i64) -> Self {
        let (mut buffers, mut scratch) = (Buffers::default(), Vec::new());
        let Buffers { entries, decompressed } = &mut buffers;
        let mut copy = |part: Option<&[u8]>| {
            part.map_or(Span::NULL, |part| {
                let start = decompressed.len() as u32;
                decompressed.extend_from_slice(part);
                Span { start, end: decompressed.len() as u32 }
            })
        };
        for record in records {
            let headers = record.headers.to_wire(&mut scratch);
            entries.push(Entry {
                offset,
                timestamp: record.timestamp.unwrap_or(0),
                key: copy(record.key),
                value: copy(record.value),
                headers: copy(Some(headers.as_bytes())),
                header_count: headers.count() as u32,
            });
            offset = offset.saturating_add(1);
        }
        Self { stored: None, buffers, spares: Weak::new(), next_offset: offset }
    }
}

impl Drop for Decoded {
    fn drop(&mut self) {
        let Buffers { entries, decompressed } = &self.buffers;
        let size = entries.capacity() * size_of::<Entry>() + decompressed.capacity();
        let Some(spares) = self.spares.upgrade().filter(|_| size <= MAX_SPARE_BYTES) else {
            return;
        };
        let mut spares = lock(&spares);
        if spares.len() < MAX_SPARE_BUFFERS {
            spares.push(mem::take(&mut self.buffers));
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Decoder {
    reader: BatchReader,
    spares: Arc<Mutex<Vec<Buffers>>>,
}

impl Decoder {
    /// Decodes at least the first batch of `run`. A bad batch is an error once it comes first.
    pub fn decode(&mut self, run: &Run) -> Result<Decoded, Error> {
        let mut buffers = lock(&self.spares).pop().unwrap_or_default();
        buffers.entries.clear();
        let is_stored = |each: &RunBatch<'_>| each.batch.codec() == Codec::None;
        let spares = Arc::downgrade(&self.spares);
        let mut decoded =
            Decoded { stored: None, buffers, spares, next_offset: run.start_offset() };
        let mut size = 0;
        for each in run.batches() {
            let count = decoded.len();
            if count == 0 {
                decoded.stored = is_stored(&each).then(|| run.bytes().clone());
                size = 0;
            } else if size >= TARGET_BYTES
                || count >= MAX_RECORDS
                // One buffer holds all the records; markers, which are never compressed, have none.
                || (is_stored(&each) != decoded.stored.is_some() && !each.batch.is_control())
            {
                break;
            }
            match self.append(&mut decoded, each, size) {
                Ok(added) => size += added,
                Err(error) if decoded.next_offset == run.start_offset() => return Err(error),
                Err(_) => {
                    decoded.buffers.entries.truncate(count);
                    break;
                }
            }
        }
        Ok(decoded)
    }

    /// Adds one batch after `size` bytes of others, and returns the size of its records.
    fn append(
        &mut self,
        decoded: &mut Decoded,
        each: RunBatch<'_>,
        size: usize,
    ) -> Result<usize, Error> {
        let mut next_offset = each.batch.next_offset();
        let Some(payload) = self.reader.payload(each)? else {
            decoded.next_offset = next_offset;
            return Ok(0);
        };
        let origin = match &decoded.stored {
            Some(stored) => stored.as_ptr().addr(),
            None => payload.as_ptr().addr().wrapping_sub(size),
        };
        let Buffers { entries, decompressed } = &mut decoded.buffers;
        for record in each.records(Some(payload)) {
            let record = record?;
            if entries.len() == MAX_RECORDS {
                next_offset = record.offset.max(decoded.next_offset + 1);
                break;
            }
            entries.push(Entry {
                offset: record.offset,
                timestamp: record.timestamp,
                key: Span::of(record.key, origin),
                value: Span::of(record.value, origin),
                headers: Span::of(Some(record.headers.as_bytes()), origin),
                header_count: record.headers.count() as u32,
            });
        }
        decoded.next_offset = next_offset;
        let added = payload.len();
        if decoded.stored.is_some() {
            return Ok(added);
        }
        if size == 0 && added >= TARGET_BYTES / 8 {
            // A large batch is not worth copying to join it with others.
            mem::swap(decompressed, &mut self.reader.scratch);
            return Ok(TARGET_BYTES);
        }
        decompressed.truncate(size);
        decompressed.extend_from_slice(payload);
        Ok(added)
    }
}
