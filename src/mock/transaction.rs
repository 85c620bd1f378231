//! The transaction coordinator. It is told the time, and does no I/O.
//!
//! Markers are written in the same step that ends a transaction, so Kafka's two `Prepare` states
//! never show.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kajaq_protocol::ErrorCode;

/// Kafka's default `transaction.max.timeout.ms`.
const MAX_TIMEOUT_MS: i32 = 900_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ProducerIdAndEpoch {
    pub(super) id: i64,
    pub(super) epoch: i16,
}

/// Something that a transaction writes to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Participant {
    Partition(String, i32),
    Group(String),
}

/// The end of a transaction, which its participants have yet to be told.
#[derive(Debug)]
pub(super) struct Markers {
    pub(super) producer: ProducerIdAndEpoch,
    pub(super) commit: bool,
    pub(super) participants: BTreeSet<Participant>,
}

#[derive(Default)]
pub(super) struct Transactions {
    by_id: BTreeMap<String, Transaction>,
    last_producer_id: i64,
    markers: Vec<Markers>,
}

pub(super) struct Transaction {
    pub(super) producer: ProducerIdAndEpoch,
    /// What the producer was before the last bump, by which a repeated request is recognised.
    previous: Option<ProducerIdAndEpoch>,
    pub(super) timeout: Duration,
    pub(super) status: Status,
}

pub(super) enum Status {
    Empty,
    Ongoing { started: Instant, participants: BTreeSet<Participant> },
    Complete { commit: bool },
}

impl Status {
    /// Kafka's name for it.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::Ongoing { .. } => "Ongoing",
            Self::Complete { commit: true } => "CompleteCommit",
            Self::Complete { commit: false } => "CompleteAbort",
        }
    }
}

impl Transactions {
    pub(super) fn by_id(&self) -> &BTreeMap<String, Transaction> {
        &self.by_id
    }

    pub(super) fn new_producer(&mut self) -> ProducerIdAndEpoch {
        allocate(&mut self.last_producer_id)
    }

    /// Starts a new epoch, which fences whoever holds the present one.
    pub(super) fn init(
        &mut self,
        id: &str,
        timeout_ms: i32,
        current: Option<ProducerIdAndEpoch>,
    ) -> Result<ProducerIdAndEpoch, ErrorCode> {
        if id.is_empty() {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        if !(1..=MAX_TIMEOUT_MS).contains(&timeout_ms) {
            return Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT);
        }
        let timeout = Duration::from_millis(timeout_ms as u64);
        let Some(transaction) = self.by_id.get_mut(id) else {
            let producer = self.new_producer();
            let first = Transaction { producer, previous: None, timeout, status: Status::Empty };
            self.by_id.insert(id.to_owned(), first);
            return Ok(producer);
        };
        let is_repeated = current.is_some() && current == transaction.previous;
        if !is_repeated && current.is_some_and(|current| current != transaction.producer) {
            return Err(ErrorCode::PRODUCER_FENCED);
        }
        if matches!(transaction.status, Status::Ongoing { .. }) {
            // As in Kafka, the client asks again once the open transaction is aborted.
            self.markers.push(transaction.complete(false, Some(&mut self.last_producer_id)));
            return Err(ErrorCode::CONCURRENT_TRANSACTIONS);
        }
        if !is_repeated {
            transaction.bump(&mut self.last_producer_id);
            transaction.previous = current;
        }
        (transaction.timeout, transaction.status) = (timeout, Status::Empty);
        Ok(transaction.producer)
    }

    /// Adds a participant, and so begins a transaction if none is open.
    pub(super) fn add(
        &mut self,
        id: &str,
        producer: ProducerIdAndEpoch,
        participant: Participant,
        now: Instant,
    ) -> Result<(), ErrorCode> {
        match &mut self.held_by(id, producer)?.status {
            Status::Ongoing { participants, .. } => drop(participants.insert(participant)),
            idle => *idle = Status::Ongoing { started: now, participants: [participant].into() },
        }
        Ok(())
    }

    /// Checks that a write belongs to the open transaction. Under version 2 of the protocol
    /// (KIP-890), the write itself adds its participant.
    pub(super) fn admit_write(
        &mut self,
        id: &str,
        producer: ProducerIdAndEpoch,
        participant: Participant,
        protocol: WriteProtocol,
        now: Instant,
    ) -> Result<(), ErrorCode> {
        let admitted = match protocol {
            WriteProtocol::Adds => self.add(id, producer, participant, now),
            WriteProtocol::Verified { refusal } => {
                self.held_by(id, producer).and_then(|transaction| match &transaction.status {
                    Status::Ongoing { participants, .. } if participants.contains(&participant) => {
                        Ok(())
                    }
                    _ => Err(refusal),
                })
            }
        };
        admitted.map_err(|code| fenced_as_of(code, false))
    }

    /// Ends the open transaction, and gives the producer's identity for the next. `bumps` is
    /// whether the request is of version 2 of the protocol.
    pub(super) fn end(
        &mut self,
        id: &str,
        producer: ProducerIdAndEpoch,
        commit: bool,
        bumps: bool,
    ) -> Result<ProducerIdAndEpoch, ErrorCode> {
        if let Some(transaction) = self.by_id.get(id).filter(|it| it.previous == Some(producer))
            && let (Status::Complete { commit: committed }, true) = (&transaction.status, bumps)
        {
            // It is a repeat, or else the transaction has timed out.
            let agrees = *committed == commit;
            return agrees.then_some(transaction.producer).ok_or(ErrorCode::INVALID_TXN_STATE);
        }
        self.held_by(id, producer)?;
        let Self { by_id, last_producer_id, markers } = self;
        let transaction = by_id.get_mut(id).ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING)?;
        match transaction.status {
            Status::Ongoing { .. } => {}
            // A client may abort without knowing whether any write got through.
            _ if bumps && !commit => {}
            Status::Complete { commit: same } if !bumps && same == commit => return Ok(producer),
            _ => return Err(ErrorCode::INVALID_TXN_STATE),
        }
        markers.push(transaction.complete(commit, bumps.then_some(last_producer_id)));
        Ok(transaction.producer)
    }

    /// Aborts the transactions that have timed out, and fences their producers.
    pub(super) fn tick(&mut self, now: Instant) {
        for transaction in self.by_id.values_mut() {
            if let Status::Ongoing { started, .. } = transaction.status
                && started + transaction.timeout <= now
            {
                self.markers.push(transaction.complete(false, Some(&mut self.last_producer_id)));
            }
        }
    }

    /// The markers that are due since the last call.
    pub(super) fn take_markers(&mut self) -> Vec<Markers> {
        std::mem::take(&mut self.markers)
    }

    fn held_by(
        &mut self,
        id: &str,
        producer: ProducerIdAndEpoch,
    ) -> Result<&mut Transaction, ErrorCode> {
        match self.by_id.get_mut(id) {
            Some(transaction) if transaction.producer == producer => Ok(transaction),
            Some(newer) if newer.producer.id == producer.id => Err(ErrorCode::PRODUCER_FENCED),
            _ => Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING),
        }
    }
}

/// How a version of Produce or TxnOffsetCommit comes to be part of a transaction.
#[derive(Clone, Copy)]
pub(super) enum WriteProtocol {
    Adds,
    /// An earlier request must have added the participant.
    Verified {
        refusal: ErrorCode,
    },
}

impl WriteProtocol {
    /// For an API that knows `TRANSACTION_ABORTABLE` from version `abortable`, and adds its
    /// participant from the next.
    pub(super) fn of(version: i16, abortable: i16) -> Self {
        match version.cmp(&abortable) {
            std::cmp::Ordering::Less => Self::Verified { refusal: ErrorCode::INVALID_TXN_STATE },
            std::cmp::Ordering::Equal => {
                Self::Verified { refusal: ErrorCode::TRANSACTION_ABORTABLE }
            }
            std::cmp::Ordering::Greater => Self::Adds,
        }
    }
}

impl Transaction {
    /// With `producer_ids`, the epoch is bumped, and the markers tell each partition so.
    fn complete(&mut self, commit: bool, producer_ids: Option<&mut i64>) -> Markers {
        let mut producer = self.producer;
        if let Some(producer_ids) = producer_ids {
            self.previous = Some(producer);
            self.bump(producer_ids);
            producer.epoch += 1;
        }
        let participants = match std::mem::replace(&mut self.status, Status::Complete { commit }) {
            Status::Ongoing { participants, .. } => participants,
            _ => BTreeSet::new(),
        };
        Markers { producer, commit, participants }
    }

    /// The highest epoch is kept for markers, so a producer that would reach it gets a new id.
    fn bump(&mut self, producer_ids: &mut i64) {
        self.producer.epoch += 1;
        if self.producer.epoch == i16::MAX {
            self.producer = allocate(producer_ids);
        }
    }
}

fn allocate(last_producer_id: &mut i64) -> ProducerIdAndEpoch {
    *last_producer_id += 1;
    ProducerIdAndEpoch { id: *last_producer_id, epoch: 0 }
}

/// Gives the older code for a fenced producer to a request that does not know the newer.
pub(super) fn fenced_as_of(code: ErrorCode, knows_producer_fenced: bool) -> ErrorCode {
    match code {
        ErrorCode::PRODUCER_FENCED if !knows_producer_fenced => ErrorCode::INVALID_PRODUCER_EPOCH,
        code => code,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_producer_that_runs_out_of_epochs_gets_a_new_id() {
        let (mut transactions, now) = (Transactions::default(), Instant::now());
        let first = transactions.init("writer", 1000, None).unwrap();
        let (mut producer, mut last) = (first, first);
        while producer.id == first.id {
            transactions.add("writer", producer, Participant::Group("group".into()), now).unwrap();
            (last, producer) =
                (producer, transactions.end("writer", producer, true, true).unwrap());
        }
        assert_eq!((last.epoch, producer.epoch), (i16::MAX - 1, 0));
        let marker = transactions.take_markers().pop().unwrap().producer;
        assert_eq!(marker, ProducerIdAndEpoch { id: first.id, epoch: i16::MAX });
        assert_eq!(transactions.end("writer", last, true, true), Ok(producer), "a repeated commit");
    }

    #[test]
    fn the_timeout_counts_from_the_first_participant() {
        let (mut transactions, start) = (Transactions::default(), Instant::now());
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        let producer = transactions.init("writer", 1000, None).unwrap();
        for (group, time) in [("one", 5000), ("other", 5900)] {
            transactions
                .add("writer", producer, Participant::Group(group.into()), at(time))
                .unwrap();
        }
        transactions.tick(at(5999));
        assert!(transactions.take_markers().is_empty());
        transactions.tick(at(6000));
        let markers = transactions.take_markers().pop().unwrap();
        assert_eq!((markers.commit, markers.participants.len()), (false, 2));
    }
}
