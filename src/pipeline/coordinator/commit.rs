//! Committing the end of each partition's finished prefix, by itself or in a transaction.
//!
//! ```text
//! Open → Draining → (Checkpointing) → Committing → Open
//! ```
//!
//! A rewind leads back to Open, but never from Committing before the verdict has come.
//!
//! A transaction coordinator that crashes and restarts at once can write COMMIT markers to some
//! partitions for a commit that its successor does not know of. Repeating the commit completes
//! it. An abort would tear the transaction, so a commit that was sent is never given up.

use std::time::{Duration, Instant};

use super::sizing::TransactionSize;
use super::write::SinkState;
use super::{Command, Coordinator, Failure, Offset, Results, Settings, Unit};
use crate::client::internal::Backoff;
use crate::pipeline::error::{Error, ErrorKind};

pub(super) struct Commits {
    due: Instant,
    /// By source, the offsets whose commit is under way.
    in_flight: Vec<Vec<Offset>>,
    /// By source, when its idle partitions were last committed.
    idle_committed: Vec<Instant>,
    phase: Phase,
    size: TransactionSize,
    /// Keeps a transaction that fails every time from spinning.
    backoff: Backoff,
}

enum Phase {
    /// Takes results. Without transactions, it is the only phase.
    Open,
    /// Waits until every write is acknowledged, so that the transaction holds whole units.
    Draining,
    /// The same, while tasks give the changes to their state.
    Checkpointing,
    Committing {
        /// Why the partitions must start again once the verdict has come.
        rewind: Option<String>,
    },
}

impl Commits {
    pub(super) fn new(now: Instant, settings: &Settings) -> Self {
        Self {
            due: now + settings.commit_period,
            in_flight: vec![Vec::new(); settings.sources.len()],
            idle_committed: vec![now; settings.sources.len()],
            phase: Phase::Open,
            size: TransactionSize::new(settings.transaction_timeout),
            backoff: Backoff::new(Duration::from_millis(20), Duration::from_secs(5)),
        }
    }

    pub(super) fn accepts_writes(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }

    pub(super) fn is_checkpointing(&self) -> bool {
        matches!(self.phase, Phase::Checkpointing)
    }

    pub(super) fn awaits_verdict(&self) -> bool {
        matches!(self.phase, Phase::Committing { .. })
    }

    pub(super) fn is_rewind_pending(&self) -> bool {
        matches!(self.phase, Phase::Committing { rewind: Some(_) })
    }

    /// The most that the results of one unit should take.
    pub(super) fn max_bytes(&self) -> usize {
        self.size.limit()
    }

    pub(super) fn note_write(&mut self, now: Instant, bytes: usize) {
        self.size.add(now, bytes);
        if self.size.is_full() && self.accepts_writes() {
            self.phase = Phase::Draining;
        }
    }
}

impl<U: Unit, R: Results> Coordinator<U, R> {
    pub(super) fn review_commits(&mut self, now: Instant, is_urgent: bool) {
        let is_due = is_urgent || now >= self.commits.due;
        if !is_due || !self.sink.is_open || !self.commits.accepts_writes() || self.tasks.is_broken {
            return;
        }
        self.expire_idle_commits(now);
        if self.partitions().all(|partition| partition.is_committed()) {
            return;
        }
        self.commits.due = now + self.settings.commit_period;
        if self.is_transactional() {
            self.commits.phase = Phase::Draining;
            return self.commands.push_back(Command::Flush);
        }
        // Each source commits by itself: one may be waiting for a rebalance that waits for another.
        for (source, offsets) in self.uncommitted().into_iter().enumerate() {
            if !offsets.is_empty() && self.commits.in_flight[source].is_empty() {
                self.commits.in_flight[source] = offsets.clone();
                self.commands.push_back(Command::CommitOffsets { source, offsets });
            }
        }
    }

    fn expire_idle_commits(&mut self, now: Instant) {
        for (source, info) in self.settings.sources.iter().enumerate() {
            let last = self.commits.idle_committed[source];
            if self.is_draining() || info.idle_commit_period.is_none_or(|it| now < last + it) {
                continue;
            }
            self.commits.idle_committed[source] = now;
            for partition in self.schedule.partitions_mut().filter(|it| it.state.source == source) {
                let end = self.health.readable_end(source, &partition.state.name);
                if partition.progress.finished() >= end.max(partition.progress.admitted()) {
                    partition.progress.expire_commit();
                }
            }
        }
    }

    pub(super) fn begin_checkpoint(&mut self) {
        let is_draining =
            self.settings.is_stateful && matches!(self.commits.phase, Phase::Draining);
        if is_draining && !self.tasks.has_steps() && !self.tasks.is_broken {
            self.commits.phase = Phase::Checkpointing;
            self.queue_checkpoints();
        }
    }

    pub(super) fn poll_transaction(&mut self) -> Option<Command<U, R>> {
        let is_complete = match self.commits.phase {
            Phase::Draining => !self.settings.is_stateful,
            Phase::Checkpointing => self.tasks.is_idle() && !self.tasks.is_broken,
            Phase::Open | Phase::Committing { .. } => false,
        };
        if !is_complete || !self.sink.is_idle() {
            return None;
        }
        self.commits.phase = Phase::Committing { rewind: None };
        self.commits.in_flight = self.uncommitted();
        Some(Command::CommitTransaction(self.commits.in_flight.clone()))
    }

    /// By source.
    fn uncommitted(&self) -> Vec<Vec<Offset>> {
        let mut offsets = vec![Vec::new(); self.settings.sources.len()];
        for (id, each) in self.schedule.partitions().filter(|(_, each)| !each.is_committed()) {
            let (partition, offset) = (each.state.name.clone(), each.progress.finished());
            offsets[each.state.source].push(Offset { id, partition, offset });
        }
        offsets
    }

    pub(super) fn handle_offsets_committed(&mut self, now: Instant, source: usize) {
        self.note_committed(source);
        if self.is_draining() {
            self.review(now);
        }
    }

    pub(super) fn handle_transaction_ended(&mut self, now: Instant, verdict: Result<(), Failure>) {
        let phase = std::mem::replace(&mut self.commits.phase, Phase::Open);
        if let Err(failure) = verdict {
            return self.handle_failure(now, failure);
        }
        self.commits.size.committed(now);
        self.wake_tasks();
        // Counting from here leaves time to write, however long commits take.
        self.commits.due = now + self.settings.commit_period;
        (0..self.settings.sources.len()).for_each(|source| self.note_committed(source));
        if let Phase::Committing { rewind: Some(cause) } = phase
            && self.shutdown.allows_rewind()
        {
            tracing::info!("{cause} during a commit, which succeeded; reading resumes after it");
            self.restart();
        } else if self.is_draining() {
            self.review(now);
        }
    }

    fn note_committed(&mut self, source: usize) {
        self.commits.backoff.reset();
        self.health.clear_rewind_cause();
        for Offset { id, offset, .. } in std::mem::take(&mut self.commits.in_flight[source]) {
            if let Some(partition) = self.schedule.partition(id) {
                partition.progress.commit(offset);
                partition.state.in_transaction = false;
            }
        }
    }

    /// Discards all that is in flight, and starts every partition again from its committed offset.
    pub(super) fn rewind(&mut self, now: Instant, cause: &str) {
        if let Phase::Committing { rewind } = &mut self.commits.phase {
            rewind.get_or_insert_with(|| cause.to_owned());
            return;
        }
        let cause = match self.commits.size.aborted(now) {
            Some(timed_out) => format!("the transaction is aborted: {timed_out} ({cause})"),
            None if self.is_transactional() => format!("the transaction is aborted: {cause}"),
            None => format!("the output failed: {cause}"),
        };
        if !self.shutdown.allows_rewind() {
            let message = format_args!("{cause}; what is not committed will be read again");
            return self.exit(Some(Error::new(ErrorKind::Unfinished, message)));
        }
        tracing::warn!("{cause}; reading resumes at the committed offsets");
        self.health.note_rewind(cause);
        self.restart();
    }

    fn restart(&mut self) {
        self.schedule.cancel(|_, _| true);
        self.tasks.clear();
        self.sink = SinkState::CLOSED;
        self.commits.phase = Phase::Open;
        self.commits.in_flight.iter_mut().for_each(Vec::clear);
        self.commands.push_back(Command::Rewind { delay: self.commits.backoff.next() });
    }
}
