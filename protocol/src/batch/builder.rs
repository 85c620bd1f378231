use super::{HEADER_LENGTH, MAGIC, WireHeaders, at, checksum, flag};
use crate::compression::{Codec, CompressionError, Compressor};
use crate::wire::varint;

/// Builds an uncompressed batch in wire form.
///
/// A batch's length is a 32-bit number: the caller keeps [`len`](Self::len) under 2 GiB.
#[derive(Debug)]
pub struct BatchBuilder {
    buffer: Vec<u8>,
    count: usize,
    base_timestamp: i64,
    max_timestamp: i64,
}

impl BatchBuilder {
    /// Starts a batch in `buffer`, whose contents are dropped and whose capacity is reused.
    #[inline]
    pub fn new(mut buffer: Vec<u8>) -> Self {
        buffer.clear();
        buffer.extend_from_slice(&[0; HEADER_LENGTH]);
        Self { buffer, count: 0, base_timestamp: -1, max_timestamp: -1 }
    }

    /// Appends a record. `timestamp` is in milliseconds since 1970.
    #[inline]
    pub fn append(
        &mut self,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: WireHeaders<'_>,
    ) {
        if self.count == 0 {
            self.base_timestamp = timestamp;
        }
        self.max_timestamp = self.max_timestamp.max(timestamp);
        let timestamp_delta = timestamp.wrapping_sub(self.base_timestamp);
        let offset_delta = self.count as i64;
        self.count += 1;

        let length = 1
            + varint::size(timestamp_delta)
            + varint::size(offset_delta)
            + varint::bytes_size(key)
            + varint::bytes_size(value)
            + varint::size(headers.count() as i64)
            + headers.as_bytes().len();
        let out = &mut self.buffer;
        out.reserve(varint::size(length as i64) + length);
        varint::put(out, length as i64);
        out.push(0); // A record's attributes are unused.
        varint::put(out, timestamp_delta);
        varint::put(out, offset_delta);
        varint::put_bytes(out, key);
        varint::put_bytes(out, value);
        varint::put(out, headers.count() as i64);
        if !headers.as_bytes().is_empty() {
            out.extend_from_slice(headers.as_bytes());
        }
    }

    /// The batch's size so far in bytes, header included.
    #[inline]
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// Whether no record has been appended.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// How many records have been appended.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// Gives the batch, which lacks only what [`stamp`] writes.
    pub fn finish(mut self) -> Vec<u8> {
        let batch = &mut self.buffer[..];
        let count = self.count as i32;
        set_length(batch);
        place(batch, 0, -1);
        batch[at::MAGIC] = MAGIC;
        set(batch, at::LAST_OFFSET_DELTA, (count - 1).to_be_bytes());
        set(batch, at::BASE_TIMESTAMP, self.base_timestamp.to_be_bytes());
        set(batch, at::MAX_TIMESTAMP, self.max_timestamp.to_be_bytes());
        set(batch, at::COUNT, count.to_be_bytes());
        self.buffer
    }
}

/// The most that appending this record can add to a batch.
#[inline]
pub fn record_size_bound(
    key: Option<&[u8]>,
    value: Option<&[u8]>,
    headers: WireHeaders<'_>,
) -> usize {
    // The attributes, a 64-bit timestamp and five 32-bit numbers.
    const OVERHEAD: usize = 1 + 10 + 5 * 5;
    OVERHEAD + key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len) + headers.as_bytes().len()
}

/// Replaces the contents of `out` with the compressed form of a batch, to be [`stamp`]ed next.
///
/// # Panics
///
/// If `plain` is shorter than a header. It should come from [`BatchBuilder::finish`].
pub fn compress(
    plain: &[u8],
    codec: Codec,
    compressor: &mut Compressor,
    out: &mut Vec<u8>,
) -> Result<(), CompressionError> {
    let (header, records) = plain.split_at(HEADER_LENGTH);
    out.clear();
    out.extend_from_slice(header);
    compressor.compress(codec, records, out)?;
    out[at::FLAGS] = out[at::FLAGS] & !flag::CODEC | codec as u8;
    set_length(out);
    Ok(())
}

/// Who wrote a batch, by which a broker recognises one that it already has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The id from InitProducerId.
    pub producer_id: i64,
    /// The epoch of that id.
    pub producer_epoch: i16,
    /// The sequence number of the batch's first record.
    pub base_sequence: i32,
    /// Whether the batch is part of a transaction.
    pub transactional: bool,
}

impl Stamp {
    /// The stamp of a producer that is not idempotent.
    pub const NONE: Self =
        Self { producer_id: -1, producer_epoch: -1, base_sequence: -1, transactional: false };
}

/// Writes the producer's fields and then the CRC. A batch can be stamped again for a retry.
///
/// # Panics
///
/// If `batch` is shorter than a header.
pub fn stamp(batch: &mut [u8], stamp: Stamp) {
    batch[at::FLAGS] &= !flag::TRANSACTIONAL;
    if stamp.transactional {
        batch[at::FLAGS] |= flag::TRANSACTIONAL;
    }
    set(batch, at::PRODUCER_ID, stamp.producer_id.to_be_bytes());
    set(batch, at::PRODUCER_EPOCH, stamp.producer_epoch.to_be_bytes());
    set(batch, at::BASE_SEQUENCE, stamp.base_sequence.to_be_bytes());
    set(batch, at::CRC, checksum(batch).to_be_bytes());
}

/// The control batch with which a broker ends a producer's transaction in one partition.
pub fn marker(producer_id: i64, producer_epoch: i16, commit: bool, timestamp: i64) -> Vec<u8> {
    // Both start with a version. The key goes on with the type, the value with the coordinator's epoch.
    let (key, value) = ([0, 0, 0, u8::from(commit)], [0; 6]);
    let mut builder = BatchBuilder::new(Vec::new());
    builder.append(timestamp, Some(&key), Some(&value), WireHeaders::EMPTY);
    let mut batch = builder.finish();
    batch[at::FLAGS] |= flag::CONTROL;
    stamp(
        &mut batch,
        Stamp { producer_id, producer_epoch, base_sequence: -1, transactional: true },
    );
    batch
}

/// Gives a batch its place in a log, as a broker does. The CRC does not cover these fields.
///
/// # Panics
///
/// If `batch` is shorter than a header.
pub fn place(batch: &mut [u8], base_offset: i64, leader_epoch: i32) {
    set(batch, at::BASE_OFFSET, base_offset.to_be_bytes());
    set(batch, at::LEADER_EPOCH, leader_epoch.to_be_bytes());
}

/// Makes `time` stand for every record's, as a broker does on a `LogAppendTime` topic.
///
/// # Panics
///
/// If `batch` is shorter than a header.
pub fn set_log_append_time(batch: &mut [u8], time: i64) {
    batch[at::FLAGS] |= flag::LOG_APPEND_TIME;
    set(batch, at::MAX_TIMESTAMP, time.to_be_bytes());
    set(batch, at::CRC, checksum(batch).to_be_bytes());
}

fn set_length(batch: &mut [u8]) {
    set(batch, at::LENGTH, ((batch.len() - at::LEADER_EPOCH) as u32).to_be_bytes());
}

fn set<const N: usize>(batch: &mut [u8], at: usize, bytes: [u8; N]) {
    batch[at..at + N].copy_from_slice(&bytes);
}
