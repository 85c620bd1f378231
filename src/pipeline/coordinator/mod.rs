//! The pipeline's state machine: assignments, order, commits, transactions and shutdown.
//!
//! It does no I/O and reads no clock. The runtime gives it each [`Event`] with the time, and then
//! carries out commands until [`Coordinator::poll`] has none. Work that grows with the number of
//! partitions waits for [`Event::Tick`], unless something is waiting for partitions to drain.

mod commit;
mod health;
mod progress;
mod protocol;
mod rebalance;
mod schedule;
mod shutdown;
#[cfg(test)]
mod simulation;
mod sizing;
mod targets;
mod tasks;
#[cfg(test)]
mod tests;
mod write;

use std::collections::VecDeque;
use std::time::Instant;

use self::commit::Commits;
use self::health::Health;
pub(crate) use self::health::Report;
pub(crate) use self::protocol::{
    Command, EndOffsets, Event, Failure, Offset, Results, RevocationId, Settings, SourceEvent,
    SourceInfo, Step, Stepped, Target, Unit,
};
use self::rebalance::Revocation;
pub(crate) use self::schedule::Work;
use self::schedule::{Partition, Schedule};
use self::shutdown::Shutdown;
use self::targets::Targets;
use self::tasks::{TaskState, Tasks};
use self::write::SinkState;
use super::delivery::Delivery;
use crate::client::TopicPartition;
use crate::client::internal::AssignmentId;

/// The bytes of results that may wait for the sink, per worker thread and two more.
const WINDOW_PER_THREAD: usize = 1 << 20;

pub(crate) struct Coordinator<U, R> {
    settings: Settings,
    schedule: Schedule<PartitionState, U, R>,
    tasks: Tasks<R>,
    sink: SinkState,
    commits: Commits,
    revocations: Vec<Revocation>,
    targets: Targets,
    health: Health,
    shutdown: Shutdown,
    commands: VecDeque<Command<U, R>>,
}

/// What the coordinator keeps on a partition, beside its progress.
struct PartitionState {
    source: usize,
    name: TopicPartition,
    /// Whether its source has a group, so that it can be committed and read again.
    is_replayable: bool,
    /// Whether the open transaction holds results of it, or its state has changed.
    in_transaction: bool,
    task: TaskState,
}

impl PartitionState {
    fn is(&self, source: usize, name: &TopicPartition) -> bool {
        self.source == source && self.name == *name
    }
}

impl<R> Partition<PartitionState, R> {
    /// Whether the group holds all that is finished.
    fn is_committed(&self) -> bool {
        let has_no_offset = !self.state.is_replayable || self.state.task.is_restoring;
        !self.state.in_transaction && (has_no_offset || self.progress.uncommitted().is_none())
    }
}

impl<U: Unit, R: Results> Coordinator<U, R> {
    /// Starts with an open sink and no partitions.
    pub(crate) fn new(now: Instant, settings: Settings) -> Self {
        let threads = settings.threads;
        Self {
            schedule: Schedule::new(2 * threads, (threads + 2) * WINDOW_PER_THREAD),
            tasks: Tasks::new(),
            sink: SinkState::OPEN,
            commits: Commits::new(now, &settings),
            revocations: Vec::new(),
            targets: Targets::default(),
            health: Health::new(&settings),
            shutdown: Shutdown::new(&settings),
            commands: VecDeque::new(),
            settings,
        }
    }

    pub(crate) fn handle(&mut self, now: Instant, event: Event<U, R>) {
        if self.shutdown.has_exited() {
            return;
        }
        match event {
            Event::Source(source, event) => self.handle_source(now, source, event),
            Event::Fetched(unit) => self.admit(unit),
            Event::Processed { results, rest } => self.schedule.processed(results, rest),
            Event::Resumed(unit) => self.schedule.resume(unit),
            Event::Restored(id) => {
                if let Some(partition) = self.schedule.partition(id) {
                    partition.state.task.is_restoring = false;
                }
            }
            Event::Stepped(stepped) => self.handle_stepped(now, stepped),
            Event::Accepted => self.handle_accepted(),
            Event::Advanced(range) => {
                if let Some(partition) = self.schedule.partition(range.id) {
                    partition.progress.finish(range.offsets);
                }
            }
            Event::Acknowledged { finished, failure } => {
                self.handle_acknowledged(now, finished, failure);
            }
            Event::OffsetsCommitted { source, outcome: Ok(()) } => {
                self.handle_offsets_committed(now, source);
            }
            Event::TransactionEnded(verdict) => self.handle_transaction_ended(now, verdict),
            Event::SinkReopened(Ok(())) => self.sink = SinkState::OPEN,
            Event::Stop => self.stop(now, None),
            Event::Failed(error) => self.stop(now, Some(error)),
            Event::OffsetsCommitted { outcome: Err(error), .. }
            | Event::SinkReopened(Err(error))
            | Event::Crashed(error) => self.exit(Some(error)),
            Event::Tick => {
                self.review(now);
                self.review_tasks(now);
            }
        }
    }

    pub(crate) fn poll(&mut self, now: Instant) -> Option<Command<U, R>> {
        if self.shutdown.has_exited() {
            // The exit is first in the queue, and voids whatever was added after it.
            return std::mem::take(&mut self.commands).pop_front();
        }
        if !self.commands.is_empty() {
            return self.commands.pop_front();
        }
        match self.schedule.next_unit() {
            Some(unit) => Some(Command::Process { unit, max_bytes: self.commits.max_bytes() }),
            None => {
                self.begin_checkpoint();
                self.poll_step()
                    .or_else(|| self.poll_transaction())
                    .or_else(|| self.poll_write(now))
            }
        }
    }

    /// The source, the partition and the committed offset of an assignment that is not over.
    pub(crate) fn assignment(
        &mut self,
        id: AssignmentId,
    ) -> Option<(usize, &TopicPartition, Option<i64>)> {
        let Partition { state, progress, .. } = self.schedule.partition(id)?;
        Some((state.source, &state.name, progress.committed()))
    }

    fn handle_source(&mut self, now: Instant, source: usize, event: SourceEvent) {
        self.health.observe(now, source, &event);
        match event {
            SourceEvent::Started { id, partition, offset, committed, metadata } => {
                self.handle_started(
                    now,
                    source,
                    id,
                    partition,
                    offset,
                    committed.map(|it| (it, metadata)),
                );
            }
            SourceEvent::Revoked(id, partitions) => {
                self.handle_revoked(now, source, id, partitions)
            }
            SourceEvent::Lost(partitions) => self.handle_lost(now, source, partitions),
            SourceEvent::Targets(targets) => {
                self.targets.update(&self.settings.sources[source], targets);
            }
            SourceEvent::Ended => self.handle_source_ended(now, source),
            SourceEvent::EndOffsetsRequested => self.handle_ends_requested(now, source),
            SourceEvent::EndOffsets(ends) => self.handle_ends(source, &ends),
            SourceEvent::Assigned(_) | SourceEvent::FetchedEnds(_) | SourceEvent::Problem(_) => {}
        }
    }

    fn admit(&mut self, mut unit: U) {
        let range = unit.range().clone();
        let Some(partition) = self.schedule.partition(range.id) else { return };
        let end = range.offsets.end.min(self.shutdown.read_limit(&partition.state));
        if range.offsets.start < end {
            unit.truncate(end);
            self.schedule.admit(unit);
        }
    }

    /// Looks at every partition, to see what is due.
    fn review(&mut self, now: Instant) {
        self.review_ending(now);
        let is_urgent =
            self.review_revocations(now) | self.review_shutdown(now) | self.has_reached_targets();
        if !self.shutdown.has_exited() {
            self.review_commits(now, is_urgent);
        }
    }

    /// Whether something is waiting for partitions to drain.
    fn is_draining(&self) -> bool {
        self.shutdown.has_begun() || !self.revocations.is_empty() || self.tasks.is_ending()
    }

    /// Whether commits are transactions. State that ends with the process has them in name only.
    fn is_transactional(&self) -> bool {
        self.settings.delivery == Delivery::ExactlyOnce || self.settings.is_stateful
    }

    fn partitions(&self) -> impl Iterator<Item = &Partition<PartitionState, R>> {
        self.schedule.partitions().map(|(_, partition)| partition)
    }
}
