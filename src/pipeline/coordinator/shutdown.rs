//! Stopping: take no more input, finish what is on its way to the sink, commit it, and exit.

use std::time::Instant;

use super::{Command, Coordinator, PartitionState, Results, Settings, Unit};
use crate::client::TopicPartition;
use crate::client::internal::AssignmentId;
use crate::pipeline::error::{Error, ErrorKind};

pub(super) struct Shutdown {
    phase: Phase,
    /// The first failure, which becomes the outcome.
    error: Option<Error>,
    /// The record that `error` names, if it names one.
    failed_record: Option<FailedRecord>,
    /// By source.
    has_ended: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    /// With transactions, an abort may yet undo the records before the failed one. So the sources
    /// keep running, and that partition is read again up to the record if need be.
    ReachingRecord {
        deadline: Instant,
    },
    Draining {
        deadline: Instant,
    },
    Exited,
}

struct FailedRecord {
    source: usize,
    partition: TopicPartition,
    offset: i64,
}

impl Shutdown {
    pub(super) fn new(settings: &Settings) -> Self {
        let has_ended = vec![false; settings.sources.len()];
        Self { phase: Phase::Running, error: None, failed_record: None, has_ended }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.phase != Phase::Running
    }

    pub(super) fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    pub(super) fn has_exited(&self) -> bool {
        self.phase == Phase::Exited
    }

    pub(super) fn allows_rewind(&self) -> bool {
        matches!(self.phase, Phase::Running | Phase::ReachingRecord { .. })
    }

    /// The offset before which records of `partition` are still wanted.
    pub(super) fn read_limit(&self, partition: &PartitionState) -> i64 {
        match self.record_to_reach() {
            Some(record) if partition.is(record.source, &record.partition) => record.offset,
            _ if self.keeps_reading(partition) => i64::MAX,
            _ => i64::MIN,
        }
    }

    /// What has been read from a stream cannot be read again, so only a failure drops it.
    fn keeps_reading(&self, partition: &PartitionState) -> bool {
        !self.has_begun() || !partition.is_replayable && self.error.is_none()
    }

    fn record_to_reach(&self) -> Option<&FailedRecord> {
        self.failed_record.as_ref().filter(|_| matches!(self.phase, Phase::ReachingRecord { .. }))
    }

    /// Gives up on reaching the failed record, if it is in one of these partitions.
    pub(super) fn forget(&mut self, source: usize, partitions: &[TopicPartition]) {
        if self.record_to_reach().is_some() {
            self.failed_record
                .take_if(|it| it.source == source && partitions.contains(&it.partition));
        }
    }

    fn deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::ReachingRecord { deadline } | Phase::Draining { deadline } => Some(deadline),
            Phase::Running | Phase::Exited => None,
        }
    }
}

impl<U: Unit, R: Results> Coordinator<U, R> {
    pub(super) fn stop(&mut self, now: Instant, error: Option<Error>) {
        let shutdown = &mut self.shutdown;
        let deadline = shutdown.deadline().unwrap_or(now + self.settings.shutdown_timeout);
        shutdown.error = shutdown.error.take().or(error);
        if shutdown.allows_rewind() {
            shutdown.phase = Phase::Draining { deadline };
            self.commands.push_back(Command::StopSources);
        }
        self.freeze();
    }

    /// Stops so that the commit of the record's partition ends at `offset`.
    pub(super) fn stop_at_record(
        &mut self,
        now: Instant,
        id: AssignmentId,
        offset: i64,
        error: Error,
    ) {
        let Some(PartitionState { source, name, .. }) =
            self.schedule.partition(id).map(|it| &it.state)
        else {
            return self.stop(now, Some(error));
        };
        let record = FailedRecord { source: *source, partition: name.clone(), offset };
        let can_be_undone = self.is_transactional() && self.settings.is_replayable();
        let shutdown = &mut self.shutdown;
        // The sink may reject a record before the one that is named, and the commit ends there.
        let is_earlier = shutdown.failed_record.as_ref().is_some_and(|named| {
            (named.source, &named.partition) == (record.source, &record.partition)
                && offset < named.offset
        });
        if shutdown.error.is_none() || is_earlier {
            (shutdown.error, shutdown.failed_record) = (Some(error), Some(record));
        }
        if !can_be_undone {
            return self.stop(now, None);
        }
        if !shutdown.has_begun() {
            shutdown.phase =
                Phase::ReachingRecord { deadline: now + self.settings.shutdown_timeout };
        }
        self.freeze();
    }

    fn freeze(&mut self) {
        let ends = |_, partition: &PartitionState| !self.shutdown.keeps_reading(partition);
        match self.settings.drops_waiting_results() {
            true => self.schedule.abandon(ends),
            false => self.schedule.freeze(ends),
        }
        self.commands.push_back(Command::Flush);
    }

    pub(super) fn handle_source_ended(&mut self, now: Instant, source: usize) {
        self.shutdown.has_ended[source] = true;
        if self.shutdown.has_ended.iter().all(|has_ended| *has_ended) {
            // Closing the windows of a file is no stop yet, and has no deadline.
            if !self.begin_ending() {
                self.stop(now, None);
            }
            self.review(now);
        }
    }

    /// Exits if nothing is left to wait for. Returns whether only a commit is.
    pub(super) fn review_shutdown(&mut self, now: Instant) -> bool {
        let Some(deadline) = self.shutdown.deadline() else { return false };
        let is_drained = self.has_all_input() && self.partitions().all(|each| each.is_drained());
        let is_committed = self.partitions().all(|partition| partition.is_committed());
        let is_broken =
            self.tasks.is_broken && self.tasks.outputs.is_empty() && self.sink.is_idle();
        if (is_broken || is_drained && is_committed) && !self.commits.awaits_verdict() {
            self.exit(None);
        } else if now >= deadline {
            let what = if is_drained { "the last commit" } else { "the output" };
            let fate = match self.partitions().all(|it| it.state.is_replayable || it.is_drained()) {
                true => "what is not committed will be read again",
                false => "some lines that were read are not delivered",
            };
            let timeout = self.settings.shutdown_timeout;
            let message = format_args!("gave up waiting for {what} after {timeout:?}; {fate}");
            self.exit(Some(Error::new(ErrorKind::Unfinished, message)));
        }
        is_drained
    }

    /// Whether a bounded source has yet to end.
    pub(super) fn has_unread_input(&self) -> bool {
        let mut sources = self.settings.sources.iter().zip(&self.shutdown.has_ended);
        sources.any(|(source, has_ended)| source.is_bounded && !*has_ended)
    }

    fn has_all_input(&self) -> bool {
        let Shutdown { error, has_ended, .. } = &self.shutdown;
        if let Some(record) = self.shutdown.record_to_reach() {
            return self.partitions().any(|partition| {
                partition.state.is(record.source, &record.partition)
                    && partition.progress.finished() >= record.offset
            });
        }
        let mut sources = self.settings.sources.iter().zip(has_ended);
        let has_all = sources.all(|(source, has_ended)| source.group.is_some() || *has_ended);
        error.is_some() || has_all && !self.has_open_windows()
    }

    /// Ends at once, committing nothing more.
    pub(super) fn exit(&mut self, error: Option<Error>) {
        if std::mem::replace(&mut self.shutdown.phase, Phase::Exited) == Phase::Exited {
            return;
        }
        let outcome = self.shutdown.error.take().or(error).map_or(Ok(()), Err);
        let may_be_open = !self.sink.is_open || outcome.is_err();
        let abort = self.is_transactional() && may_be_open && !self.commits.awaits_verdict();
        self.commands = [Command::Exit { outcome, abort }].into();
    }
}
