//! One partition: its batches as their producers sent them, and those producers' sequence numbers
//! and transactions.

mod compaction;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use bytes::Bytes;
use kajaq_protocol::ErrorCode;
use kajaq_protocol::batch::{self, Batch, BatchError, Batches, Records};
use kajaq_protocol::compression::Decompressor;
use kajaq_protocol::messages::describe_producers::ProducerState;
use kajaq_protocol::messages::fetch::AbortedTransaction;

use super::error::ApiError;
use super::transaction::ProducerIdAndEpoch;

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
    /// Where each past leader epoch ends. They count from 0.
    epoch_ends: Vec<i64>,
    producers: HashMap<i64, Producer>,
    /// The first offset of each open transaction, by producer id.
    open: HashMap<i64, i64>,
    /// The aborted transactions, each after the offset of its marker.
    aborted: VecDeque<(i64, AbortedTransaction)>,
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
    max_timestamp: i64,
    base_offset: i64,
}

impl Log {
    pub(super) fn start(&self) -> i64 {
        self.start
    }

    pub(super) fn end(&self) -> i64 {
        self.end
    }

    /// The last stable offset: where the oldest open transaction starts, or else the end.
    pub(super) fn stable(&self) -> i64 {
        self.open.values().min().map_or(self.end, |first| self.start.max(*first))
    }

    /// The end of what a reader with this `isolation_level` may see.
    pub(super) fn visible_end(&self, read_committed: bool) -> i64 {
        if read_committed { self.stable() } else { self.end }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn leader_epoch(&self) -> i32 {
        self.epoch_ends.len() as i32
    }

    pub(super) fn start_epoch(&mut self) {
        self.epoch_ends.push(self.end);
    }

    /// The leader epoch in which `offset` was written, or will be.
    pub(super) fn epoch_at(&self, offset: i64) -> i32 {
        self.epoch_ends.partition_point(|end| *end <= offset) as i32
    }

    pub(super) fn end_of_epoch(&self, epoch: i32) -> Option<i64> {
        let past = self.epoch_ends.get(usize::try_from(epoch).ok()?).copied();
        past.or((epoch == self.leader_epoch()).then_some(self.end))
    }

    pub(super) fn producers(&self) -> Vec<ProducerState> {
        let describe = |(&producer_id, producer): (&i64, &Producer)| {
            let last = producer.recent.back();
            ProducerState {
                producer_id,
                producer_epoch: producer.epoch.into(),
                last_sequence: last.map_or(-1, |it| it.next_sequence.wrapping_sub(1) & i32::MAX),
                last_timestamp: last.map_or(-1, |it| it.max_timestamp),
                coordinator_epoch: -1,
                current_txn_start_offset: self.open.get(&producer_id).copied().unwrap_or(-1),
            }
        };
        self.producers.iter().map(describe).collect()
    }

    /// Checks a batch's sequence number, and returns its offset if the log already has it.
    ///
    /// As in Kafka, a producer that the log has not seen may start anywhere, unless it `starts_at_zero`.
    pub(super) fn find_duplicate(
        &self,
        batch: &Batch<'_>,
        starts_at_zero: bool,
    ) -> Result<Option<i64>, ApiError> {
        let unseen = Producer::default();
        let producer = match self.producers.get(&batch.producer_id()) {
            Some(producer) => producer,
            None if starts_at_zero => &unseen,
            None => return Ok(None),
        };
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
        if !batch.is_transactional() && self.open.contains_key(&batch.producer_id()) {
            let message = "the producer has a transaction open, and the batch is not part of it";
            return Err(ApiError::new(ErrorCode::INVALID_TXN_STATE, message));
        }
        Ok(None)
    }

    /// Appends a checked batch, and returns its offset.
    pub(super) fn append(&mut self, batch: &Batch<'_>, log_append_time: Option<i64>) -> i64 {
        let mut bytes = batch.as_bytes().to_vec();
        if let Some(time) = log_append_time {
            batch::set_log_append_time(&mut bytes, time);
        }
        let max_timestamp = log_append_time.unwrap_or(batch.max_timestamp());
        let base_offset = self.push(bytes, batch.count(), max_timestamp);
        let (id, epoch) = (batch.producer_id(), batch.producer_epoch());
        if id >= 0 {
            let recent = &mut self.producer(ProducerIdAndEpoch { id, epoch }).recent;
            if recent.len() == CACHED_BATCHES {
                recent.pop_front();
            }
            let (first_sequence, next_sequence) = (batch.base_sequence(), next_sequence(batch));
            recent.push_back(BatchMetadata {
                first_sequence,
                next_sequence,
                max_timestamp,
                base_offset,
            });
        }
        if batch.is_transactional() {
            self.open.entry(id).or_insert(base_offset);
        }
        base_offset
    }

    /// Ends a producer's transaction. A marker with a higher epoch fences the earlier ones.
    pub(super) fn append_marker(&mut self, producer: ProducerIdAndEpoch, commit: bool, time: i64) {
        let offset = self.push(batch::marker(producer.id, producer.epoch, commit, time), 1, time);
        self.producer(producer);
        if let Some(first_offset) = self.open.remove(&producer.id).filter(|_| !commit) {
            let aborted = AbortedTransaction { producer_id: producer.id, first_offset };
            self.aborted.push_back((offset, aborted));
        }
    }

    fn push(&mut self, mut bytes: Vec<u8>, count: usize, max_timestamp: i64) -> i64 {
        let base_offset = self.end;
        batch::place(&mut bytes, base_offset, self.leader_epoch());
        self.end += count as i64;
        self.size += bytes.len();
        let (next_offset, bytes) = (self.end, bytes.into());
        self.batches.push_back(StoredBatch { next_offset, max_timestamp, bytes });
        base_offset
    }

    /// A producer's state, which starts afresh with each epoch.
    fn producer(&mut self, ProducerIdAndEpoch { id, epoch }: ProducerIdAndEpoch) -> &mut Producer {
        let producer = self.producers.entry(id).or_default();
        if producer.epoch != epoch {
            *producer = Producer { epoch, recent: VecDeque::new() };
        }
        producer
    }

    /// Whole batches that hold `offsets`, up to `limit` bytes, and the offset after them. With
    /// `at_least_one`, the first comes whatever its size, so that a reader cannot get stuck (KIP-74).
    pub(super) fn read(
        &self,
        offsets: Range<i64>,
        limit: usize,
        at_least_one: bool,
    ) -> (Bytes, i64) {
        let (mut size, mut next, mut chunks) = (0, offsets.start, Vec::new());
        for stored in self.batches.range(self.index_of(offsets.start)..) {
            size += stored.bytes.len();
            let fits = size <= limit || (chunks.is_empty() && at_least_one);
            if !fits || stored.next_offset > offsets.end {
                break;
            }
            next = stored.next_offset;
            chunks.push(stored.bytes.clone());
        }
        match chunks.as_slice() {
            [only] => (only.clone(), next),
            several => (several.concat().into(), next),
        }
    }

    /// The aborted transactions that overlap `offsets`.
    pub(super) fn aborted(&self, offsets: Range<i64>) -> Vec<AbortedTransaction> {
        let later = self.aborted.range(self.aborted_before(offsets.start)..);
        let overlaps =
            |it: &&AbortedTransaction| !offsets.is_empty() && it.first_offset < offsets.end;
        later.map(|(_, aborted)| aborted).filter(overlaps).cloned().collect()
    }

    pub(super) fn is_aborted(&self, batch: &Batch<'_>) -> bool {
        let mut later = self.aborted.range(self.aborted_before(batch.base_offset())..);
        let mut is_listed = || {
            let next = later.find(|(_, aborted)| aborted.producer_id == batch.producer_id());
            next.is_some_and(|(_, aborted)| aborted.first_offset <= batch.base_offset())
        };
        batch.is_transactional() && !batch.is_control() && is_listed()
    }

    /// The batches from the one that holds `offset`, or else the next.
    pub(super) fn batches(&self, offset: i64) -> impl Iterator<Item = Batch<'_>> {
        self.batches.range(self.index_of(offset)..).filter_map(StoredBatch::batch)
    }

    fn aborted_before(&self, offset: i64) -> usize {
        self.aborted.partition_point(|(marker, _)| *marker < offset)
    }

    /// The offset and time of the first record at or after `time`.
    pub(super) fn search(&self, time: i64, decoder: &mut BatchDecoder) -> Option<(i64, i64)> {
        let mut candidates = self.batches.iter().filter(|stored| stored.max_timestamp >= time);
        candidates.find_map(|stored| {
            let batch = stored.batch()?;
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
        self.aborted.drain(..self.aborted_before(self.start));
    }

    fn index_of(&self, offset: i64) -> usize {
        self.batches.partition_point(|stored| stored.next_offset <= offset)
    }
}

impl StoredBatch {
    fn batch(&self) -> Option<Batch<'_>> {
        Batches::new(&self.bytes).next()?.ok()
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
