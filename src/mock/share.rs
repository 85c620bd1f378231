//! Which records of a partition a share group has been given, and what became of them (KIP-932).
//! It is told the time, and does no I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::share_fetch::{AcknowledgementBatch, AcquiredRecords};

use super::config::ShareSettings;
use super::log::Log;
use super::topics::PartitionId;

/// Kafka's default `group.share.partition.max.record.locks`.
const MAX_IN_FLIGHT: usize = 2000;

#[derive(Default)]
pub(super) struct Shares {
    pub(super) sessions: BTreeMap<SessionKey, Session>,
    /// By group and partition.
    pub(super) partitions: BTreeMap<(String, PartitionId), SharePartition>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SessionKey {
    pub(super) broker: i32,
    pub(super) group: String,
    pub(super) member: Arc<str>,
}

pub(super) struct Session {
    /// That of the next request.
    pub(super) epoch: i32,
    pub(super) partitions: BTreeSet<PartitionId>,
    pub(super) connection: u64,
}

impl Shares {
    /// Ends sessions, and releases what they have acquired.
    pub(super) fn close(&mut self, is_closed: impl Fn(&SessionKey, &Session) -> bool) {
        for (key, _) in self.sessions.extract_if(.., |key, session| is_closed(key, session)) {
            for (_, partition) in self.partitions.iter_mut().filter(|(it, _)| it.0 == key.group) {
                partition.release(|lock| lock.broker == key.broker && lock.member == key.member);
            }
        }
    }
}

pub(super) struct SharePartition {
    /// Every record before it is done.
    start: i64,
    /// The records from `start` on that have been delivered.
    records: VecDeque<Record>,
    /// Locks are in the leader's memory, and end with its epoch.
    leader_epoch: i32,
}

#[derive(Clone, Default)]
struct Record {
    deliveries: i16,
    state: RecordState,
}

#[derive(Clone, Default, PartialEq)]
enum RecordState {
    #[default]
    Available,
    Acquired(Lock),
    Done,
}

#[derive(Clone, PartialEq)]
pub(super) struct Lock {
    pub(super) broker: i32,
    pub(super) member: Arc<str>,
    pub(super) until: Instant,
}

/// What is left of the limits of one ShareFetch.
pub(super) struct Room {
    pub(super) records: usize,
    pub(super) bytes: usize,
    /// Whether a batch may be acquired in part, to keep to `records` (KIP-1206).
    pub(super) is_strict: bool,
}

impl SharePartition {
    pub(super) fn new(log: &Log, settings: ShareSettings) -> Self {
        let start = if settings.starts_at_earliest { log.start() } else { log.end() };
        Self { start, records: VecDeque::new(), leader_epoch: log.leader_epoch() }
    }

    /// Ends the locks that have lapsed, and moves the start past what is done.
    pub(super) fn update(&mut self, log: &Log, settings: ShareSettings, now: Instant) {
        let has_moved =
            std::mem::replace(&mut self.leader_epoch, log.leader_epoch()) != log.leader_epoch();
        self.release(|lock| has_moved || lock.until <= now);
        for (offset, record) in (self.start..).zip(&mut self.records) {
            let is_spent = record.deliveries >= settings.delivery_limit || offset < log.start();
            if is_spent && record.state == RecordState::Available {
                record.state = RecordState::Done;
            }
        }
        while self.records.pop_front_if(|record| record.state == RecordState::Done).is_some() {
            self.start += 1;
        }
        if self.records.is_empty() {
            let next =
                log.batches(self.start).next().map_or(log.end(), |batch| batch.base_offset());
            self.start = self.start.max(log.start()).max(next);
        }
    }

    fn release(&mut self, is_released: impl Fn(&Lock) -> bool) {
        for record in &mut self.records {
            if matches!(&record.state, RecordState::Acquired(lock) if is_released(lock)) {
                record.state = RecordState::Available;
            }
        }
    }

    /// Locks available records, and gives the batches that hold them.
    pub(super) fn acquire(
        &mut self,
        log: &Log,
        settings: ShareSettings,
        lock: &Lock,
        room: &mut Room,
    ) -> (Vec<u8>, Vec<AcquiredRecords>) {
        let (mut bytes, mut ranges) = (Vec::new(), Vec::<AcquiredRecords>::new());
        let (end, mut last) = (log.visible_end(settings.read_committed), 0);
        for batch in log.batches(self.start).take_while(|batch| batch.next_offset() <= end) {
            let first = (batch.base_offset().max(self.start) - self.start) as usize;
            if room.records == 0
                || room.bytes == 0
                || first >= MAX_IN_FLIGHT.max(self.records.len())
            {
                break;
            }
            // Compaction may have left a gap before the batch.
            let done = Record { deliveries: 0, state: RecordState::Done };
            self.records.resize(self.records.len().max(first), done.clone());
            let gone =
                self.records.range_mut(last..first).filter(|it| it.state == RecordState::Available);
            gone.for_each(|record| record.state = RecordState::Done);
            let is_hidden = settings.read_committed && log.is_aborted(&batch);
            last = (batch.next_offset() - self.start) as usize;
            let fresh = if is_hidden { done } else { Record::default() };
            self.records.resize(self.records.len().max(last), fresh);

            let records = (self.start + first as i64..).zip(self.records.range_mut(first..last));
            let available = records.filter(|(_, record)| record.state == RecordState::Available);
            let mut count = 0;
            for (offset, record) in
                available.take(if room.is_strict { room.records } else { usize::MAX })
            {
                (record.state, count) = (RecordState::Acquired(lock.clone()), count + 1);
                record.deliveries += 1;
                let delivery_count = record.deliveries;
                match ranges.last_mut() {
                    Some(it)
                        if (it.last_offset + 1, it.delivery_count) == (offset, delivery_count) =>
                    {
                        it.last_offset = offset;
                    }
                    _ => ranges.push(AcquiredRecords {
                        first_offset: offset,
                        last_offset: offset,
                        delivery_count,
                    }),
                }
            }
            if count > 0 {
                bytes.extend(batch.as_bytes());
                room.records = room.records.saturating_sub(count);
                room.bytes = room.bytes.saturating_sub(batch.as_bytes().len());
            }
        }
        (bytes, ranges)
    }

    /// Applies all of `batches` or none. A renewed record gets `lock`.
    pub(super) fn acknowledge(
        &mut self,
        batches: &[AcknowledgementBatch],
        lock: &Lock,
    ) -> Result<(), ErrorCode> {
        let mut records = self.records.clone();
        for AcknowledgementBatch { first_offset, last_offset, acknowledge_types: types } in batches
        {
            let span = last_offset
                .checked_sub(*first_offset)
                .filter(|span| *span >= 0 && *first_offset >= 0);
            if span.is_none() || (types.len() != 1 && span != Some(types.len() as i64 - 1)) {
                return Err(ErrorCode::INVALID_REQUEST);
            }
            // As in Kafka, what the whole group has passed is not checked.
            for offset in self.start.max(*first_offset)..=*last_offset {
                let record = records.get_mut((offset - self.start) as usize);
                let state = &mut record.ok_or(ErrorCode::INVALID_RECORD_STATE)?.state;
                if !matches!(state, RecordState::Acquired(held) if held.member == lock.member) {
                    return Err(ErrorCode::INVALID_RECORD_STATE);
                }
                *state = match types.get((offset - first_offset) as usize).or(types.first()) {
                    // A gap, an acceptance or a rejection.
                    Some(0 | 1 | 3) => RecordState::Done,
                    Some(2) => RecordState::Available,
                    Some(4) => RecordState::Acquired(lock.clone()),
                    _ => return Err(ErrorCode::INVALID_REQUEST),
                };
            }
        }
        self.records = records;
        Ok(())
    }
}
