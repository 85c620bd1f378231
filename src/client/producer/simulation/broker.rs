//! A model of how Kafka checks producer ids, epochs and sequences.

use std::collections::{HashMap, HashSet, VecDeque};

use kajaq_protocol::ErrorCode;
use kajaq_protocol::batch::Batches;
use kajaq_protocol::compression::Decompressor;

/// Records whose number is a multiple of this are refused, with their whole batch.
pub(super) const POISON: u32 = 37;

#[derive(Default)]
pub(super) struct Broker {
    /// Record numbers by partition.
    pub(super) logs: HashMap<usize, Vec<u32>>,
    producers: HashMap<(usize, i64), ProducerState>,
    /// Whether an unknown producer has to start at sequence zero, as before Kafka 2.5.
    pub(super) strict: bool,
    pub(super) coordinator: Coordinator,
}

#[derive(Default)]
pub(super) struct Coordinator {
    pub(super) v2: bool,
    pub(super) epoch: i16,
    pub(super) added_partitions: HashSet<usize>,
    open: Vec<u32>,
    pub(super) committed: HashSet<u32>,
}

struct ProducerState {
    epoch: i16,
    /// The first sequence, the next one, and the offset of the last five batches.
    recent: VecDeque<(i32, i32, i64)>,
}

impl Broker {
    pub(super) fn forget_producers(&mut self) {
        self.producers.clear();
    }

    pub(super) fn append(&mut self, partition: usize, bytes: &[u8]) -> Result<i64, ErrorCode> {
        let batch = Batches::new(bytes).next().unwrap().unwrap();
        batch.check_crc().unwrap();
        let mut scratch = Vec::new();
        let payload = batch.payload(&mut Decompressor::default(), &mut scratch, 1 << 20).unwrap();
        let values = batch.records(payload).map(|record| record.unwrap().value.unwrap());
        let numbers: Vec<_> =
            values.map(|value| u32::from_be_bytes(value.try_into().unwrap())).collect();
        if numbers.iter().any(|number| number % POISON == 0) {
            return Err(ErrorCode::INVALID_RECORD);
        }
        let (epoch, first) = (batch.producer_epoch(), batch.base_sequence());
        if batch.is_transactional() {
            self.coordinator.admit(partition, epoch)?;
        }
        let log = self.logs.entry(partition).or_default();
        let (offset, next) = (log.len() as i64, first + numbers.len() as i32);
        let key = (partition, batch.producer_id());
        match self.producers.get(&key) {
            None if self.strict && first != 0 => return Err(ErrorCode::UNKNOWN_PRODUCER_ID),
            None => {}
            Some(state) if epoch < state.epoch => return Err(ErrorCode::INVALID_PRODUCER_EPOCH),
            Some(state) if epoch > state.epoch && first == 0 => drop(self.producers.remove(&key)),
            Some(state) if epoch > state.epoch => {
                return Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
            }
            Some(state) => {
                if let Some(repeat) =
                    state.recent.iter().find(|old| (old.0, old.1) == (first, next))
                {
                    return Ok(repeat.2);
                }
                if state.recent.back().unwrap().1 != first {
                    return Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
                }
            }
        }
        let state = self.producers.entry(key).or_insert(ProducerState { epoch, recent: [].into() });
        state.recent.push_back((first, next, offset));
        state.recent.drain(..state.recent.len().saturating_sub(5));
        if batch.is_transactional() {
            self.coordinator.open.extend(&numbers);
        }
        log.extend(numbers);
        Ok(offset)
    }
}

impl Coordinator {
    fn admit(&self, partition: usize, epoch: i16) -> Result<(), ErrorCode> {
        if epoch != self.epoch {
            return Err(ErrorCode::INVALID_PRODUCER_EPOCH);
        }
        let added_partitions = self.v2 || self.added_partitions.contains(&partition);
        if added_partitions { Ok(()) } else { Err(ErrorCode::INVALID_TXN_STATE) }
    }

    pub(super) fn end(&mut self, epoch: i16, commit: bool) {
        if epoch == self.epoch {
            self.committed.extend(self.open.drain(..).filter(|_| commit));
            self.added_partitions.clear();
            self.epoch += i16::from(self.v2);
        }
    }
}
