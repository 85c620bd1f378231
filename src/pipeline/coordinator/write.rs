//! Handing results to the sink, and what follows from its answers.

use std::time::Instant;

use super::{Command, Coordinator, Failure, Results, Unit};
use crate::client::internal::AssignmentId;
use crate::pipeline::records::OffsetRange;

/// The sink bounds the bytes that are unacknowledged, and this the bookkeeping.
const MAX_UNACKNOWLEDGED: usize = 4096;

pub(super) struct SinkState {
    pub(super) is_open: bool,
    /// The partition of the write that is not accepted yet. One at a time keeps the order.
    pub(super) writing: Option<AssignmentId>,
    unacknowledged: usize,
}

impl SinkState {
    pub(super) const OPEN: Self = Self { is_open: true, writing: None, unacknowledged: 0 };
    pub(super) const CLOSED: Self = Self { is_open: false, ..Self::OPEN };

    pub(super) fn is_idle(&self) -> bool {
        self.is_open && self.writing.is_none() && self.unacknowledged == 0
    }

    fn has_room(&self) -> bool {
        self.is_open && self.writing.is_none() && self.unacknowledged < MAX_UNACKNOWLEDGED
    }
}

impl<U: Unit, R: Results> Coordinator<U, R> {
    pub(super) fn poll_write(&mut self, now: Instant) -> Option<Command<U, R>> {
        let mut results = match self.settings.is_stateful {
            _ if !self.sink.has_room() => return None,
            true => self.tasks.outputs.pop_front()?,
            false if self.commits.accepts_writes() => self.schedule.next_results()?,
            false => return None,
        };
        let range = results.range().clone();
        if self.is_transactional() && results.size() > 0 {
            self.schedule.partition(range.id)?.state.in_transaction = true;
            self.commits.note_write(now, results.size());
        }
        if let Some(error) = results.take_failure() {
            self.stop_at_record(now, range.id, range.offsets.end, error);
        }
        self.sink.writing = Some(range.id);
        Some(Command::Write(results))
    }

    pub(super) fn handle_accepted(&mut self) {
        self.sink.writing = None;
        self.sink.unacknowledged += 1;
        if self.is_draining() || !self.commits.accepts_writes() {
            self.commands.push_back(Command::Flush);
        }
    }

    pub(super) fn handle_acknowledged(
        &mut self,
        now: Instant,
        finished: OffsetRange,
        failure: Option<Failure>,
    ) {
        self.sink.unacknowledged -= 1;
        let (id, end) = (finished.id, finished.offsets.end);
        self.schedule.acknowledged(finished);
        if let Some(failure) = failure {
            if let (Failure::Rejected(error), false) = (&failure, self.settings.is_stateful) {
                self.stop_at_record(now, id, end, error.clone());
            }
            self.handle_failure(now, failure);
        }
        if self.is_draining() && self.sink.unacknowledged == 0 && !self.shutdown.has_exited() {
            self.review(now);
        }
    }

    pub(super) fn handle_failure(&mut self, now: Instant, failure: Failure) {
        match failure {
            Failure::Abortable(error) if self.settings.is_replayable() => {
                self.rewind(now, &error.to_string())
            }
            // The state holds later records, and no offset stands for a result of many.
            Failure::Rejected(error) if self.settings.is_stateful => self.exit(Some(error)),
            // The transaction holds results of later records, so the earlier ones are redone.
            Failure::Rejected(_) if self.is_transactional() => {
                self.rewind(now, "the output rejected a record");
            }
            Failure::Abortable(error) | Failure::Fatal(error) if self.is_transactional() => {
                self.exit(Some(error));
            }
            Failure::Rejected(error) | Failure::Abortable(error) | Failure::Fatal(error) => {
                // Anything written now would overtake the records that failed.
                self.schedule.abandon(|_, _| true);
                self.stop(now, Some(error));
            }
        }
    }
}
