//! The state of a producer's transaction. No I/O.
//!
//! ```text
//! Uninitialized → Ready → Open → Flushing → Committing → Ready
//!                           ↓        ↓           ↓
//!                           └→ AbortableError ←──┘      any → Fenced
//!      Open, Flushing, AbortableError → Aborting → Ready
//! ```
//!
//! Every step can be repeated, which makes the async calls around it cancel-safe.

use std::collections::HashSet;

use kajaq_protocol::ErrorCode;

use super::accumulator::PartitionId;
use crate::client::{Error, ErrorKind};

/// Which transaction protocol the cluster runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Protocol {
    /// The client adds partitions and groups to a transaction, and the epoch stays.
    #[default]
    V1,
    /// KIP-890: the brokers add them, and each transaction has an epoch of its own.
    V2,
}

impl Protocol {
    /// The version of a request tells the broker which protocol the client follows.
    pub(super) fn cap(self, last_under_v1: i16) -> i16 {
        if self == Self::V1 { last_under_v1 } else { i16::MAX }
    }
}

#[derive(Clone, Debug, Default)]
enum State {
    #[default]
    Uninitialized,
    Ready,
    Open,
    /// A commit waits for the records.
    Flushing,
    /// The coordinator may have been told to commit, so that is the only way on.
    Committing,
    AbortableError(Error),
    Aborting,
    Fenced(Error),
}

#[derive(Debug, Default)]
pub(super) struct Transaction {
    state: State,
    pub(super) protocol: Protocol,
    /// Whether the coordinator may know of this transaction.
    started: bool,
    added_partitions: HashSet<PartitionId>,
    is_adding: bool,
    /// Offsets were given, and are not known to be part of the transaction.
    unconfirmed_offsets: bool,
    /// Some request of this epoch may still arrive late, or some sequence number went unused.
    needs_epoch_bump: bool,
}

impl Transaction {
    /// Abandons any transaction, ahead of InitProducerId.
    pub(super) fn reset(&mut self) {
        self.state = State::Uninitialized;
    }

    pub(super) fn initialised(&mut self, protocol: Protocol) {
        *self = Self { state: State::Ready, protocol, ..Self::default() };
    }

    /// Whether a new epoch has to fence the last transaction's requests before the next begins.
    pub(super) fn needs_epoch_bump(&self) -> Result<bool, Error> {
        match self.state {
            State::Ready => Ok(self.needs_epoch_bump),
            _ => Err(self.state_error()),
        }
    }

    pub(super) fn begin(&mut self) {
        self.state = State::Open;
    }

    /// Whether records and offsets may be added.
    pub(super) fn check_open(&self) -> Result<(), Error> {
        if matches!(self.state, State::Open) { Ok(()) } else { Err(self.state_error()) }
    }

    /// Whether those that were added may still be sent.
    pub(super) fn check_sendable(&self) -> Result<(), Error> {
        match self.state {
            State::Open | State::Flushing | State::Committing | State::Ready => Ok(()),
            State::Aborting | State::Uninitialized => {
                Err(Error::new(ErrorKind::AbortRequired, "the transaction was aborted"))
            }
            State::AbortableError(_) | State::Fenced(_) => Err(self.state_error()),
        }
    }

    /// Those of `busy` that need AddPartitionsToTxn. One such request is in flight at a time.
    pub(super) fn start_adding_partitions(&mut self, busy: &[PartitionId]) -> Vec<PartitionId> {
        if self.is_adding || !matches!(self.state, State::Open | State::Flushing) {
            return Vec::new();
        }
        let new: Vec<_> =
            busy.iter().copied().filter(|partition_id| !self.may_write(*partition_id)).collect();
        self.is_adding = !new.is_empty();
        self.started |= self.is_adding;
        new
    }

    pub(super) fn finish_adding_partitions(
        &mut self,
        partition_ids: Vec<PartitionId>,
        outcome: Result<(), Error>,
    ) {
        self.is_adding = false;
        match outcome {
            Ok(()) => self.added_partitions.extend(partition_ids),
            Err(error) => drop(self.fail(error)),
        }
    }

    pub(super) fn is_adding_partitions(&self) -> bool {
        self.is_adding
    }

    pub(super) fn may_write(&self, partition_id: PartitionId) -> bool {
        self.protocol == Protocol::V2 || self.added_partitions.contains(&partition_id)
    }

    /// Notes that a produce request goes out, and returns its highest version.
    pub(super) fn start_write(&mut self) -> i16 {
        self.started = true;
        self.protocol.cap(11)
    }

    pub(super) fn start_offsets(&mut self) -> Result<(), Error> {
        self.require_abort_if_offsets_are_unconfirmed();
        self.check_open()?;
        (self.started, self.unconfirmed_offsets) = (true, true);
        Ok(())
    }

    pub(super) fn finish_offsets(&mut self, outcome: Result<(), Error>) -> Result<(), Error> {
        self.unconfirmed_offsets = false;
        outcome.map_err(|error| {
            let reported = self.fail(error.clone());
            // The transaction cannot commit either way, but the next would fare no better.
            if error.kind() == ErrorKind::Unsupported { error } else { reported }
        })
    }

    fn require_abort_if_offsets_are_unconfirmed(&mut self) {
        if self.unconfirmed_offsets {
            self.require_abort(&Error::new(ErrorKind::Usage, "send_offsets was cancelled"));
        }
    }

    /// Notes a request that got no response, and so may reach its broker during a later transaction.
    pub(super) fn note_unanswered_request(&mut self) {
        self.needs_epoch_bump = true;
    }

    /// Moves to the abortable error state, which rules out a commit.
    pub(super) fn require_abort(&mut self, cause: &Error) {
        if matches!(self.state, State::Open | State::Flushing) {
            self.state = State::AbortableError(cause.clone());
        }
    }

    /// Takes a coordinator's error response, and returns the error for the caller.
    pub(super) fn fail(&mut self, error: Error) -> Error {
        if error.kind() == ErrorKind::Fenced && !error.is(ErrorCode::FENCED_INSTANCE_ID)
            || error.is(ErrorCode::INVALID_PRODUCER_EPOCH)
        {
            let hint =
                "another producer has this transactional.id, or transaction.timeout.ms passed";
            self.state = State::Fenced(error.with_kind(ErrorKind::Fenced).detail(Some(hint)));
            return self.state_error();
        }
        self.require_abort(&error);
        if matches!(self.state, State::AbortableError(_)) { self.state_error() } else { error }
    }

    /// Takes no more records.
    pub(super) fn start_commit(&mut self) -> Result<(), Error> {
        self.require_abort_if_offsets_are_unconfirmed();
        match self.state {
            State::Open => self.state = State::Flushing,
            State::Flushing | State::Committing => {}
            _ => return Err(self.state_error()),
        }
        Ok(())
    }

    /// With every record settled: whether the coordinator has anything to commit.
    pub(super) fn decide_commit(&mut self) -> Result<bool, Error> {
        match self.state {
            State::Flushing => self.state = State::Committing,
            // An earlier call has sent its request, and did not see it through.
            State::Committing => self.note_unanswered_request(),
            _ => return Err(self.state_error()),
        }
        Ok(self.started)
    }

    pub(super) fn start_abort(&mut self) -> Result<(), Error> {
        match self.state {
            State::Open | State::Flushing | State::AbortableError(_) | State::Aborting => {}
            _ => return Err(self.state_error()),
        }
        self.state = State::Aborting;
        Ok(())
    }

    /// With no request under way: whether the coordinator has anything to abort.
    pub(super) fn decide_abort(&mut self) -> Result<bool, Error> {
        self.start_abort()?;
        self.needs_epoch_bump |= self.started;
        Ok(self.started)
    }

    /// Takes the result of EndTxn: whether it gave a new epoch, or its error.
    pub(super) fn finish(&mut self, result: Result<bool, Error>) -> Result<(), Error> {
        let aborting = matches!(self.state, State::Aborting);
        // The coordinator never heard of the transaction, or has forgotten the producer.
        let unknown = |error: &Error| {
            error.is(ErrorCode::INVALID_TXN_STATE)
                || error.is(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
        };
        let renewed = match result {
            Ok(renewed) => renewed,
            Err(error) if aborting && unknown(&error) => false,
            Err(error) => {
                let refused = unknown(&error) || error.kind() == ErrorKind::AbortRequired;
                if refused && !aborting {
                    self.state = State::AbortableError(error.clone());
                }
                return Err(self.fail(error));
            }
        };
        let needs_epoch_bump = self.needs_epoch_bump && !renewed;
        self.initialised(self.protocol);
        self.needs_epoch_bump = needs_epoch_bump;
        Ok(())
    }

    fn state_error(&self) -> Error {
        let advice = match &self.state {
            State::Fenced(error) => return error.clone(),
            State::AbortableError(cause) => {
                return cause.clone().into_abortable().context("the transaction has to be aborted");
            }
            State::Uninitialized => "call init_transactions first",
            State::Ready => "no transaction is open: call begin_transaction first",
            State::Open => "a transaction is already open",
            State::Flushing | State::Committing => {
                "a commit is under way: call commit_transaction to finish it"
            }
            State::Aborting => "an abort is under way: call abort_transaction to finish it",
        };
        Error::new(ErrorKind::Usage, advice)
    }
}
