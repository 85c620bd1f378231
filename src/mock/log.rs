//! One partition: its batches as their producers sent them, and those producers' sequence numbers.

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use kajaq_protocol::ErrorCode;
use kajaq_protocol::batch::{self, Batch, BatchError, Batches, Records};
use kajaq_protocol::compression::Decompressor;

use super::error::ApiError;

/// Leadership never changes.
pub(super) const LEADER_EPOCH: i32 = 0;
/// How many of a producer's batches Kafka remembers, which is why five may be in flight.
const CACHED_BATCHES: usize = 5;
const MAX_DECOMPRESSED: usize = 256 << 20;

/// The buffers for decompressing batches.
#[derive(Default)]
pub(super) struct BatchDecoder {
    pub(super) decompressor: Decompressor,
    pub(super) scratch: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Log {
    batches: VecDeque<StoredBatch>,
    start: i64,
    end: i64,
    size: usize,
    producers: HashMap<i64, Producer>,
}

struct StoredBatch {
    next_offset: i64,
    max_timestamp: i64,
    bytes: Bytes,
}

#[derive(Default)]
struct Producer {
    epoch: i16,
    recent: VecDeque<BatchMetadata>,
}

struct BatchMetadata {
    first_sequence: i32,
    next_sequence: i32,
    base_offset: i64,
}

impl Log {
    pub(super) fn start(&self) -> i64 {
        self.start
    }

    pub(super) fn end(&self) -> i64 {
        self.end
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// Checks a batch's sequence number, and returns its offset if the log already has it.
    pub(super) fn find_duplicate(&self, batch: &Batch<'_>) -> Result<Option<i64>, ApiError> {
        // As in Kafka, a producer that the log has not seen may start anywhere.
        let Some(producer) = self.producers.get(&batch.producer_id()) else { return Ok(None) };
        let sequence = batch.base_sequence();
        let mut expected = 0;
        if batch.producer_epoch() < producer.epoch {
            let message = format!("the producer's epoch is now {}", producer.epoch);
            return Err(ApiError::new(ErrorCode::INVALID_PRODUCER_EPOCH, message));
        }
        if batch.producer_epoch() == producer.epoch {
            for written in &producer.recent {
                if (written.first_sequence, written.next_sequence)
                    == (sequence, next_sequence(batch))
                {
                    return Ok(Some(written.base_offset));
                }
                expected = written.next_sequence;
            }
        }
        if sequence != expected {
            let message = format!("expected sequence number {expected}, not {sequence}");
            return Err(ApiError::new(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, message));
        }
        Ok(None)
    }

    /// Appends a checked batch, and returns its offset.
    pub(super) fn append(&mut self, batch: &Batch<'_>, log_append_time: Option<i64>) -> i64 {
        let base_offset = self.end;
        let mut bytes = batch.as_bytes().to_vec();
        batch::place(&mut bytes, base_offset, LEADER_EPOCH);
        if let Some(time) = log_append_time {
            batch::set_log_append_time(&mut bytes, time);
        }
        self.end += batch.count() as i64;
        self.size += bytes.len();
        let max_timestamp = log_append_time.unwrap_or(batch.max_timestamp());
        self.batches.push_back(StoredBatch {
            next_offset: self.end,
            max_timestamp,
            bytes: bytes.into(),
        });

        if batch.producer_id() >= 0 {
            let producer = self.producers.entry(batch.producer_id()).or_default();
            if producer.epoch != batch.producer_epoch() {
                *producer = Producer { epoch: batch.producer_epoch(), recent: VecDeque::new() };
            }
            if producer.recent.len() == CACHED_BATCHES {
                producer.recent.pop_front();
            }
            let (first_sequence, next_sequence) = (batch.base_sequence(), next_sequence(batch));
            producer.recent.push_back(BatchMetadata { first_sequence, next_sequence, base_offset });
        }
        base_offset
    }

    /// Whole batches from the one that holds `offset`, up to `limit` bytes. With `at_least_one`,
    /// the first comes whatever its size, so that a reader cannot get stuck (KIP-74).
    pub(super) fn read(&self, offset: i64, limit: usize, at_least_one: bool) -> Bytes {
        let mut size = 0;
        let fits = |stored: &&StoredBatch| {
            let is_first = size == 0;
            size += stored.bytes.len();
            size <= limit || (is_first && at_least_one)
        };
        let batches = self.batches.range(self.index_of(offset)..).take_while(fits);
        match batches.map(|stored| stored.bytes.clone()).collect::<Vec<_>>().as_slice() {
            [only] => only.clone(),
            several => several.concat().into(),
        }
    }

    /// The offset and time of the first record at or after `time`.
    pub(super) fn search(&self, time: i64, decoder: &mut BatchDecoder) -> Option<(i64, i64)> {
        let mut candidates = self.batches.iter().filter(|stored| stored.max_timestamp >= time);
        candidates.find_map(|stored| {
            let batch = Batches::new(&stored.bytes).next()?.ok()?;
            let mut records = decoder.records(&batch).ok()?.flatten();
            let found = records.find(|it| it.offset >= self.start && it.timestamp >= time)?;
            Some((found.offset, found.timestamp))
        })
    }

    pub(super) fn max_timestamp(&self) -> Option<i64> {
        self.batches.iter().map(|stored| stored.max_timestamp).max()
    }

    /// Moves the start forward to `offset`, which is not beyond the end.
    pub(super) fn delete_before(&mut self, offset: i64) {
        self.start = self.start.max(offset);
        let gone = self.batches.drain(..self.index_of(self.start));
        self.size -= gone.map(|stored| stored.bytes.len()).sum::<usize>();
    }

    fn index_of(&self, offset: i64) -> usize {
        self.batches.partition_point(|stored| stored.next_offset <= offset)
    }
}

/// Sequence numbers wrap to zero after `i32::MAX`.
fn next_sequence(batch: &Batch<'_>) -> i32 {
    batch.base_sequence().wrapping_add(batch.count() as i32) & i32::MAX
}

impl BatchDecoder {
    pub(super) fn records<'a>(&'a mut self, batch: &Batch<'a>) -> Result<Records<'a>, BatchError> {
        let payload = batch.payload(&mut self.decompressor, &mut self.scratch, MAX_DECOMPRESSED)?;
        Ok(batch.records(payload))
    }
}
