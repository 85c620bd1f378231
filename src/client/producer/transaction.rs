//! The state of a producer's transaction. No I/O.
//!
//! ```text
//! Unstarted → Ready → Open → Closing → Committing → Ready
//!                       ↓       ↓          ↓
//!                       └──→ Doomed ←──────┘      any → Fenced
//!          Open, Closing, Doomed → Aborting → Ready
//! ```
//!
//! Every step can be repeated, which makes the async calls around it cancel-safe.

use std::collections::HashSet;

use kajaq_protocol::ErrorCode;

use super::accumulator::Place;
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
enum Phase {
    #[default]
    Unstarted,
    Ready,
    Open,
    /// A commit waits for the records.
    Closing,
    /// The coordinator may have been told to commit, so that is the only way on.
    Committing,
    Doomed(Error),
    Aborting,
    Fenced(Error),
}

#[derive(Debug, Default)]
pub(super) struct Transaction {
    phase: Phase,
    pub(super) protocol: Protocol,
    /// Whether the coordinator may know of this transaction.
    started: bool,
    enrolled: HashSet<Place>,
    enrolling: bool,
    /// Offsets were given, and are not known to be part of the transaction.
    unconfirmed_offsets: bool,
    /// Some request of this epoch may still arrive late, or some sequence number went unused.
    epoch_is_spent: bool,
}

impl Transaction {
    /// Gives up whatever was going on, ahead of getting a new identity.
    pub(super) fn reset(&mut self) {
        self.phase = Phase::Unstarted;
    }

    pub(super) fn initialised(&mut self, protocol: Protocol) {
        *self = Self { phase: Phase::Ready, protocol, ..Self::default() };
    }

    /// Whether a new epoch has to shut out the last transaction's requests before the next begins.
    pub(super) fn needs_epoch(&self) -> Result<bool, Error> {
        match self.phase {
            Phase::Ready => Ok(self.epoch_is_spent),
            _ => Err(self.out_of_turn()),
        }
    }

    pub(super) fn begin(&mut self) {
        self.phase = Phase::Open;
    }

    /// Whether records and offsets may be added.
    pub(super) fn check_open(&self) -> Result<(), Error> {
        if matches!(self.phase, Phase::Open) { Ok(()) } else { Err(self.out_of_turn()) }
    }

    /// Whether those that were added may still be sent.
    pub(super) fn check_sendable(&self) -> Result<(), Error> {
        match self.phase {
            Phase::Open | Phase::Closing | Phase::Committing | Phase::Ready => Ok(()),
            Phase::Aborting | Phase::Unstarted => {
                Err(Error::new(ErrorKind::AbortRequired, "the transaction was aborted"))
            }
            Phase::Doomed(_) | Phase::Fenced(_) => Err(self.out_of_turn()),
        }
    }

    /// Those of `busy` that the coordinator has to hear of. One request is under way at a time.
    pub(super) fn start_enrolling(&mut self, busy: &[Place]) -> Vec<Place> {
        if self.enrolling || !matches!(self.phase, Phase::Open | Phase::Closing) {
            return Vec::new();
        }
        let new: Vec<_> = busy.iter().copied().filter(|place| !self.may_write(*place)).collect();
        self.enrolling = !new.is_empty();
        self.started |= self.enrolling;
        new
    }

    pub(super) fn finish_enrolling(&mut self, places: Vec<Place>, outcome: Result<(), Error>) {
        self.enrolling = false;
        match outcome {
            Ok(()) => self.enrolled.extend(places),
            Err(error) => drop(self.fail(error)),
        }
    }

    pub(super) fn is_enrolling(&self) -> bool {
        self.enrolling
    }

    pub(super) fn may_write(&self, place: Place) -> bool {
        self.protocol == Protocol::V2 || self.enrolled.contains(&place)
    }

    /// Notes that a produce request goes out, and gives its highest version.
    pub(super) fn start_write(&mut self) -> i16 {
        self.started = true;
        self.protocol.cap(11)
    }

    pub(super) fn start_offsets(&mut self) -> Result<(), Error> {
        self.doom_if_offsets_are_unconfirmed();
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

    fn doom_if_offsets_are_unconfirmed(&mut self) {
        if self.unconfirmed_offsets {
            self.doom(&Error::new(ErrorKind::Usage, "send_offsets was cancelled"));
        }
    }

    /// Notes a request that got no answer, and so may reach its broker during a later transaction.
    pub(super) fn note_straggler(&mut self) {
        self.epoch_is_spent = true;
    }

    /// Rules out a commit.
    pub(super) fn doom(&mut self, cause: &Error) {
        if matches!(self.phase, Phase::Open | Phase::Closing) {
            self.phase = Phase::Doomed(cause.clone());
        }
    }

    /// Takes a coordinator's refusal, and gives the error for the caller.
    pub(super) fn fail(&mut self, error: Error) -> Error {
        if error.kind() == ErrorKind::Fenced && !error.is(ErrorCode::FENCED_INSTANCE_ID)
            || error.is(ErrorCode::INVALID_PRODUCER_EPOCH)
        {
            let hint =
                "another producer has this transactional.id, or transaction.timeout.ms passed";
            self.phase = Phase::Fenced(error.with_kind(ErrorKind::Fenced).detail(Some(hint)));
            return self.out_of_turn();
        }
        self.doom(&error);
        if matches!(self.phase, Phase::Doomed(_)) { self.out_of_turn() } else { error }
    }

    /// Takes no more records.
    pub(super) fn start_commit(&mut self) -> Result<(), Error> {
        self.doom_if_offsets_are_unconfirmed();
        match self.phase {
            Phase::Open => self.phase = Phase::Closing,
            Phase::Closing | Phase::Committing => {}
            _ => return Err(self.out_of_turn()),
        }
        Ok(())
    }

    /// With every record settled: whether the coordinator has anything to commit.
    pub(super) fn decide_commit(&mut self) -> Result<bool, Error> {
        match self.phase {
            Phase::Closing => self.phase = Phase::Committing,
            // An earlier call has sent its request, and did not see it through.
            Phase::Committing => self.note_straggler(),
            _ => return Err(self.out_of_turn()),
        }
        Ok(self.started)
    }

    pub(super) fn start_abort(&mut self) -> Result<(), Error> {
        match self.phase {
            Phase::Open | Phase::Closing | Phase::Doomed(_) | Phase::Aborting => {}
            _ => return Err(self.out_of_turn()),
        }
        self.phase = Phase::Aborting;
        Ok(())
    }

    /// With no request under way: whether the coordinator has anything to abort.
    pub(super) fn decide_abort(&mut self) -> Result<bool, Error> {
        self.start_abort()?;
        self.epoch_is_spent |= self.started;
        Ok(self.started)
    }

    /// Takes the coordinator's verdict on the end: whether it gave a new epoch, or its error.
    pub(super) fn finish(&mut self, verdict: Result<bool, Error>) -> Result<(), Error> {
        let aborting = matches!(self.phase, Phase::Aborting);
        // The coordinator never heard of the transaction, or has forgotten the producer.
        let unknown = |error: &Error| {
            error.is(ErrorCode::INVALID_TXN_STATE)
                || error.is(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
        };
        let renewed = match verdict {
            Ok(renewed) => renewed,
            Err(error) if aborting && unknown(&error) => false,
            Err(error) => {
                let refused = unknown(&error) || error.kind() == ErrorKind::AbortRequired;
                if refused && !aborting {
                    self.phase = Phase::Doomed(error.clone());
                }
                return Err(self.fail(error));
            }
        };
        let epoch_is_spent = self.epoch_is_spent && !renewed;
        self.initialised(self.protocol);
        self.epoch_is_spent = epoch_is_spent;
        Ok(())
    }

    fn out_of_turn(&self) -> Error {
        let advice = match &self.phase {
            Phase::Fenced(error) => return error.clone(),
            Phase::Doomed(cause) => {
                return cause.clone().into_abortable().context("the transaction has to be aborted");
            }
            Phase::Unstarted => "call init_transactions first",
            Phase::Ready => "no transaction is open: call begin_transaction first",
            Phase::Open => "a transaction is already open",
            Phase::Closing | Phase::Committing => {
                "a commit is under way: call commit_transaction to finish it"
            }
            Phase::Aborting => "an abort is under way: call abort_transaction to finish it",
        };
        Error::new(ErrorKind::Usage, advice)
    }
}
