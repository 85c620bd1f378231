//! One partition's closed batches, from first send to settlement. No I/O.
//!
//! The invariants:
//!
//! - A batch gets its sequence when it is first sent, and keeps it while it may be in the log.
//! - Only the first five are sent, because a broker recognises duplicates of its last five.
//! - Several are in flight only while the broker is known to hold this producer's state. Without
//!   it, a broker takes any sequence, so a later batch could overtake one that failed.
//! - Nothing is sent behind a batch that expired in flight, since its outcome would be unknown too.
//! - After a failure all in flight complete, and then the first is sent alone. Only its result
//!   counts, since the others' may merely follow from it.

use std::collections::VecDeque;
use std::time::Duration;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::batch::Stamp;
use tokio::time::Instant;

use super::completions::Completions;
use super::delivery::DeliveryError;
use super::outcome::Outcome;
use super::payload::Payload;
use super::sequence::{EpochsExhausted, Sequencer, Sequencing, advance};
use crate::client::backoff::Backoff;
use crate::client::cluster::BrokerId;
use crate::client::config::Settings;
use crate::client::{Error, ErrorKind};

const MAX_IN_FLIGHT: usize = 5;

/// How long an acknowledgement shows that the broker still holds this producer's state.
const PRODUCER_STATE_TTL: Duration = Duration::from_secs(10);

/// Records that are done with: their first offset, or their error.
pub(super) type Settled = (Completions, Result<Option<i64>, DeliveryError>);

/// A batch that takes no more records.
pub(super) struct Batch {
    /// Rises with each batch of the producer.
    pub(super) serial: u64,
    pub(super) created: Instant,
    pub(super) payload: Payload,
    pub(super) completions: Completions,
}

struct Slot {
    serial: u64,
    created: Instant,
    records: usize,
    /// Before compression.
    size: usize,
    /// Away while the batch is in flight.
    payload: Payload,
    /// Gone once the senders are told.
    completions: Option<Completions>,
    stamp: Option<Stamp>,
    status: Status,
    attempts: usize,
    may_be_written: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Waiting,
    InFlight { send_id: u64, alone: bool },
    Written,
}

/// A batch with a sequence failed, so the broker may wait for a sequence that never comes.
#[derive(Clone, Copy, PartialEq)]
enum Gap {
    /// That batch will never be in the log.
    Certain,
    /// It may be there, or arrive late, and so may those behind it.
    Possible,
}

/// A batch whose produce request has not completed.
pub(super) struct InFlightBatch {
    id: u64,
    pub(super) stamp: Stamp,
    pub(super) payload: Payload,
}

pub(super) struct Queue {
    slots: VecDeque<Slot>,
    sequencer: Sequencer,
    gap: Option<Gap>,
    last_send_id: u64,
    in_flight: usize,
    destination: Option<BrokerId>,
    state_known_until: Option<Instant>,
    backoff: Backoff,
    pub(super) retry_at: Option<Instant>,
    pub(super) last_error: Option<Error>,
    max_retries: usize,
    transactional: bool,
}

impl Queue {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            slots: VecDeque::new(),
            sequencer: Sequencer::default(),
            gap: None,
            last_send_id: 0,
            in_flight: 0,
            destination: None,
            state_known_until: None,
            backoff: Backoff::for_retries(settings),
            retry_at: None,
            last_error: None,
            max_retries: settings.max_retries,
            transactional: settings.transactional_id.is_some(),
        }
    }

    pub(super) fn push(&mut self, batch: Batch) {
        self.slots.push_back(Slot::new(batch));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// The serial number and age of the oldest batch whose senders still wait.
    pub(super) fn oldest(&self) -> Option<(u64, Instant)> {
        let slot = self.slots.iter().find(|slot| slot.completions.is_some())?;
        Some((slot.serial, slot.created))
    }

    /// The size of the batch that [`Queue::start_send`] would take.
    pub(super) fn next_size(&self) -> Option<usize> {
        self.slots.get(self.in_flight).map(|slot| slot.size)
    }

    /// Whether one more batch may go to `leader` now.
    pub(super) fn has_room(&self, leader: BrokerId, now: Instant) -> bool {
        if self.in_flight == 0 {
            return self.retry_at.is_none_or(|at| at <= now);
        }
        let is_awaited = |slot: &Slot| {
            matches!(slot.status, Status::InFlight { .. }) && slot.completions.is_some()
        };
        self.in_flight < MAX_IN_FLIGHT
            && self.destination == Some(leader)
            && self.state_known_until.is_some_and(|until| now < until)
            && self.slots.iter().take(self.in_flight).all(is_awaited)
            && self.slots.get(self.in_flight).is_none_or(Slot::wants_sending)
    }

    /// Assigns the next batch its sequence and returns it. The caller has checked [`Queue::has_room`].
    pub(super) fn start_send(
        &mut self,
        leader: BrokerId,
        sequencing: Sequencing,
    ) -> Result<Option<InFlightBatch>, EpochsExhausted> {
        if self.sequencer.follow(sequencing) {
            self.reset_sequences();
        } else if self.gap.is_some() && self.in_flight == 0 && self.may_reset_sequences() {
            self.sequencer.close_gap(sequencing)?;
            self.reset_sequences();
        }
        let Some(slot) = self.slots.get_mut(self.in_flight) else { return Ok(None) };
        let stamp =
            *slot.stamp.get_or_insert_with(|| self.sequencer.stamp(sequencing, slot.records));
        self.last_send_id += 1;
        slot.status = Status::InFlight { send_id: self.last_send_id, alone: self.in_flight == 0 };
        slot.attempts += 1;
        self.in_flight += 1;
        self.destination = Some(leader);
        self.retry_at = None;
        Ok(Some(InFlightBatch {
            id: self.last_send_id,
            stamp,
            payload: std::mem::take(&mut slot.payload),
        }))
    }

    fn may_reset_sequences(&self) -> bool {
        // A new epoch fences late copies, and nothing passes a first batch that is not written.
        // A transaction keeps its epoch, so there no batch may have a late copy.
        let checked = if self.transactional { self.slots.len() } else { 1 };
        !self.slots.iter().take(checked).any(|slot| slot.may_be_written)
    }

    fn reset_sequences(&mut self) {
        (self.gap, self.state_known_until) = (None, None);
        for slot in self.slots.iter_mut().take_while(|slot| slot.stamp.is_some()) {
            (slot.stamp, slot.may_be_written) = (None, false);
        }
    }

    /// Completes an in-flight batch. If it had to be split, this returns the rejected size.
    pub(super) fn complete_send(
        &mut self,
        batch: InFlightBatch,
        outcome: Outcome,
        now: Instant,
        settled: &mut Vec<Settled>,
    ) -> Option<usize> {
        let (index, alone) =
            self.slots.iter().enumerate().find_map(|(index, slot)| match slot.status {
                Status::InFlight { send_id: id, alone } if id == batch.id => Some((index, alone)),
                _ => None,
            })?;
        self.in_flight -= 1;
        let slot = &mut self.slots[index];
        slot.may_be_written |= matches!(outcome, Outcome::Unknown(_));
        let mut refused_size = None;
        match outcome {
            Outcome::Written(offset) => {
                slot.status = Status::Written;
                settled
                    .extend(slot.completions.take().map(|completions| (completions, Ok(offset))));
                if index == 0 {
                    self.state_known_until =
                        (batch.stamp != Stamp::NONE).then(|| now + PRODUCER_STATE_TTL);
                    self.last_error = None;
                    self.backoff.reset();
                }
            }
            Outcome::NotWritten(error) | Outcome::Unknown(error) => {
                (slot.status, slot.payload) = (Status::Waiting, batch.payload);
                self.state_known_until = None;
                if index == 0 && slot.completions.is_some() {
                    refused_size = self.handle_first_failure(error, alone, now, settled);
                }
            }
        }
        self.remove_completed();
        refused_size
    }

    /// Decides what follows from the first batch's failure.
    fn handle_first_failure(
        &mut self,
        error: Error,
        alone: bool,
        now: Instant,
        settled: &mut Vec<Settled>,
    ) -> Option<usize> {
        let first = &mut self.slots[0];
        let forgotten = error.is(ErrorCode::UNKNOWN_PRODUCER_ID);
        if error.kind() == ErrorKind::InvalidRecord {
            let size = first.size;
            if self.split_first() {
                return Some(size);
            }
            // The broker has refused this same record every time.
            self.slots[0].may_be_written = false;
            self.slots[0].fail(&error, settled);
        } else if forgotten || error.is(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER) {
            if !alone {
                return None;
            }
            let is_in_doubt =
                first.may_be_written && (forgotten || self.gap == Some(Gap::Possible));
            let starts_epoch = first.stamp.is_some_and(|stamp| stamp.base_sequence == 0);
            if is_in_doubt || self.transactional {
                first.fail(&error, settled);
            } else {
                (first.may_be_written, self.gap) = (false, Some(Gap::Certain));
                // A broker that refuses even a fresh epoch must not be asked in a tight loop.
                self.retry_at = starts_epoch.then(|| now + self.backoff.next());
            }
        } else if error.is_retriable() && first.attempts <= self.max_retries {
            self.retry_at = Some(now + self.backoff.next());
        } else {
            first.fail(&error, settled);
        }
        self.last_error = Some(error);
        None
    }

    /// The halves keep the batch's sequence numbers, so that the batches behind them keep theirs.
    fn split_first(&mut self) -> bool {
        let first = &mut self.slots[0];
        let at = first.records / 2;
        let halves = (at > 0).then(|| first.payload.halves(at, first.size)).flatten();
        let (Some([front, back]), Some(completions)) = (halves, &mut first.completions) else {
            return false;
        };
        let completions = completions.split_off(at);
        let (serial, created) = (first.serial, first.created);
        let mut second = Slot::new(Batch { serial, created, payload: back, completions });
        second.stamp = first.stamp.map(|stamp| match stamp {
            Stamp::NONE => stamp,
            _ => Stamp { base_sequence: advance(stamp.base_sequence, at), ..stamp },
        });
        second.may_be_written = first.may_be_written;
        (first.records, first.size, first.attempts) = (at, front.bytes().len(), 0);
        first.payload = front;
        if first.may_be_written {
            // A broker that has the whole does not recognise a half as a duplicate.
            self.gap = Some(Gap::Possible);
        }
        self.slots.insert(1, second);
        true
    }

    /// Fails the batches created up to `cutoff`, or all. One in flight stays until it completes.
    pub(super) fn fail_batches(
        &mut self,
        cutoff: Option<Instant>,
        error: &Error,
        settled: &mut Vec<Settled>,
    ) {
        let due = |slot: &&mut Slot| cutoff.is_none_or(|cutoff| slot.created <= cutoff);
        self.slots.iter_mut().take_while(due).for_each(|slot| slot.fail(error, settled));
        self.remove_completed();
    }

    /// Removes the leading batches that are done with.
    fn remove_completed(&mut self) {
        let done = |slot: &mut Slot| {
            slot.completions.is_none() && !matches!(slot.status, Status::InFlight { .. })
        };
        while let Some(slot) = self.slots.pop_front_if(done) {
            let Some(stamp) = slot.stamp else { continue };
            if slot.status == Status::Written {
                self.sequencer.confirm(stamp, slot.records);
                self.gap = None;
            } else {
                self.gap = Some(if slot.may_be_written { Gap::Possible } else { Gap::Certain });
                self.state_known_until = None;
            }
        }
    }
}

impl Slot {
    fn new(batch: Batch) -> Self {
        Self {
            serial: batch.serial,
            created: batch.created,
            records: batch.completions.count(),
            size: batch.payload.bytes().len(),
            payload: batch.payload,
            completions: Some(batch.completions),
            stamp: None,
            status: Status::Waiting,
            attempts: 0,
            may_be_written: false,
        }
    }

    fn wants_sending(&self) -> bool {
        self.status == Status::Waiting && self.completions.is_some()
    }

    fn fail(&mut self, error: &Error, settled: &mut Vec<Settled>) {
        let Some(completions) = self.completions.take() else { return };
        let may_be_written = self.may_be_written || self.status != Status::Waiting;
        settled.push((completions, Err(DeliveryError::new(error.clone(), may_be_written))));
    }
}
