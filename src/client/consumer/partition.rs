//! The state of one assigned partition, with no I/O and no clock.

use std::ops::Range;
use std::time::Instant;

use kajaq_protocol::{ErrorCode, Uuid};

use super::Position;
use super::cursor::Cursor;
use super::event::Event;
use super::policy::{DeliveryPolicy, Policies, ResetPolicy};
use super::queue::Queue;
use super::run::AssignmentId;
use super::session::{FetchPosition, PartitionResponse};
use crate::client::cluster::{BrokerId, Metadata};
use crate::client::config::Settings;
use crate::client::{Commit, Error, ErrorKind, OffsetReset, TopicPartition};

/// A few failures in a row are normal when a leader moves.
const FAILURES_BEFORE_WARNING: u64 = 10;
const FAILURES_PER_WARNING: u64 = 60;

/// What a partition's transitions read and write, besides the partition.
pub(super) struct Context<'a> {
    pub settings: &'a Settings,
    pub queue: &'a mut Queue,
    pub policies: &'a Policies,
    pub now: Instant,
    /// Set when what is to be fetched or looked up has changed, other than by advancing.
    pub changed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AssignmentState {
    /// The application has yet to finish with the assignment.
    Assigning,
    Owned,
    /// Revoked, but still open to commits.
    Revoking,
}

/// What a partition must look up before it can be fetched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LookupKind {
    /// The offset of a position, by OffsetFetch or ListOffsets.
    Offset(Position),
    /// Where this leader epoch ends in the new leader's log, by OffsetForLeaderEpoch.
    EpochEnd(i32),
}

/// A lookup, with everything whose change makes its result stale.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct OffsetLookup {
    pub partition: TopicPartition,
    pub kind: LookupKind,
    pub leader: Leader,
    assignment: AssignmentId,
}

#[derive(Debug)]
pub(super) enum LookupResult {
    Committed(Option<Commit>),
    Offset(i64),
    /// Negative if the leader does not know the epoch.
    EpochEnd(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Leader {
    pub broker: BrokerId,
    pub epoch: i32,
}

#[derive(Debug)]
pub(super) struct Partition {
    name: TopicPartition,
    pub assignment: AssignmentId,
    pub state: AssignmentState,
    pub paused: bool,
    pub topic_id: Uuid,
    pub leader: Option<Leader>,
    /// The follower that the leader sent this consumer to, and until when.
    replica: Option<(BrokerId, Instant)>,
    retry_at: Option<Instant>,
    /// Since the last successful fetch.
    failures: u64,
    /// Where this assignment is to begin, and the latest offset at which it may.
    start: (Position, i64),
    /// Where the first assignment began, which stands in for a missing commit after a rewind.
    origin: Option<i64>,
    /// Absent until the start offset is known.
    pub cursor: Option<Cursor>,
    /// The offsets that were marked before a seek, and are yet to be committed.
    marked_before_seek: Range<i64>,
    /// The leader epoch whose log has been validated against what was fetched.
    validated_epoch: i32,
    /// The lookup whose request is in flight.
    in_flight: Option<OffsetLookup>,
}

impl Partition {
    pub fn new(name: TopicPartition, state: AssignmentState) -> Self {
        Self {
            name,
            assignment: AssignmentId::new(),
            state,
            paused: false,
            topic_id: Uuid::ZERO,
            leader: None,
            replica: None,
            retry_at: None,
            failures: 0,
            start: (Position::Committed, i64::MAX),
            origin: None,
            cursor: None,
            marked_before_seek: 0..0,
            validated_epoch: -1,
            in_flight: None,
        }
    }

    /// Restarts at `to`. The marks so far still count, as far as they lie before it.
    pub fn seek(&mut self, to: Position, context: &mut Context<'_>) {
        let mut marked = self.marked_before_seek.clone();
        if let Some(cursor) = &self.cursor
            && cursor.progress.done() > cursor.committed()
        {
            let start = if marked.is_empty() { cursor.committed() } else { marked.start };
            marked = start..cursor.progress.done();
        }
        self.restart(to, context);
        self.marked_before_seek = match to {
            Position::Committed | Position::Beginning => 0..0,
            Position::Offset(offset) => marked.start..marked.end.min(offset),
            _ => marked,
        };
    }

    /// The end of the marks from before a seek, if they are yet to be committed.
    pub fn marked_before_seek(&self) -> Option<i64> {
        (!self.marked_before_seek.is_empty()).then_some(self.marked_before_seek.end)
    }

    /// The offset that the application's marks allow, if it is yet to be committed.
    pub fn uncommitted(&self) -> Option<i64> {
        self.cursor.as_ref().and_then(Cursor::uncommitted).or(self.marked_before_seek())
    }

    pub fn note_commit(&mut self, offset: i64) {
        self.marked_before_seek.start = self.marked_before_seek.start.max(offset);
        if let Some(cursor) = &mut self.cursor {
            cursor.note_commit(offset);
        }
    }

    /// Begins a new assignment, which makes every reply and mark of the old one void.
    pub fn restart(&mut self, to: Position, context: &mut Context<'_>) {
        self.marked_before_seek = 0..0;
        context.queue.forget(&self.name);
        context.changed = true;
        self.assignment = AssignmentId::new();
        self.start = (to, i64::MAX);
        (self.cursor, self.retry_at, self.validated_epoch) = (None, None, -1);
        if let Position::Offset(offset) = to {
            self.begin(offset, None, context);
        }
    }

    fn begin(&mut self, offset: i64, committed: Option<Commit>, context: &mut Context<'_>) {
        let start = offset.min(self.start.1);
        let committed = committed.filter(|_| start == offset);
        let leader_epoch = committed.as_ref().map_or(-1, |commit| commit.leader_epoch);
        // Without this commit, a successor would start at an even later end and skip records.
        let commit_start = self.start.0 == Position::End;
        self.cursor = Some(Cursor::new(start, leader_epoch, commit_start));
        self.marked_before_seek.end = self.marked_before_seek.end.min(start);
        self.origin.get_or_insert(start);
        context.changed = true;
        if context.policies.delivery == DeliveryPolicy::RecordsAndStarts
            && self.state != AssignmentState::Revoking
        {
            let partition = self.name.clone();
            context.queue.push(Event::Started {
                partition,
                assignment: self.assignment,
                offset: start,
                committed,
            });
        }
    }

    /// Drops what is queued, and fetches again from `offset` or the first that was not handed out.
    pub fn refetch_from(&mut self, offset: i64, context: &mut Context<'_>) {
        context.queue.discard(&self.name);
        context.changed = true;
        let fetchable = self.is_fetchable();
        if let Some(cursor) = &mut self.cursor {
            cursor.refetch_from(offset);
            cursor.progress.set_fetchable(fetchable);
        }
    }

    /// A paused partition holds no runs: they would keep the others from their budget.
    pub fn set_paused(&mut self, paused: bool, context: &mut Context<'_>) {
        if std::mem::replace(&mut self.paused, paused) != paused {
            self.refetch_from(i64::MAX, context);
        }
    }

    fn is_fetchable(&self) -> bool {
        self.state == AssignmentState::Owned && !self.paused
    }

    pub fn back_off(&mut self, context: &mut Context<'_>) {
        self.replica = None;
        self.retry_at = Some(context.now + context.settings.fetch_error_backoff);
        context.changed = true;
    }

    /// Tries again later, and tells the application unless that alone may help.
    fn fail(&mut self, error: Error, context: &mut Context<'_>) {
        self.back_off(context);
        // Kafka calls corruption retriable for a producer's sake; on a disk it stays.
        let is_transient = error.is(ErrorCode::UNKNOWN_SERVER_ERROR)
            || (error.is_retriable() && !error.is(ErrorCode::CORRUPT_MESSAGE));
        if !is_transient {
            return context.queue.report(Some(&self.name), error.with_retriable(false));
        }
        self.failures += 1;
        if self.failures % FAILURES_PER_WARNING == FAILURES_BEFORE_WARNING {
            tracing::warn!("{} keeps failing, and is being retried: {error}", self.name);
        } else {
            tracing::debug!(partition = %self.name, "will retry: {error}");
        }
    }

    /// Follows the metadata and the time.
    pub fn observe(&mut self, metadata: &Metadata, context: &mut Context<'_>) {
        let now = context.now;
        context.changed |= self.retry_at.take_if(|at| *at <= now).is_some();
        context.changed |= self.replica.take_if(|(_, until)| *until <= now).is_some();

        let topic_id = metadata.topics.get(self.name.topic()).map_or(Uuid::ZERO, |topic| topic.id);
        if topic_id != Uuid::ZERO && topic_id != self.topic_id {
            context.changed = true;
            if std::mem::replace(&mut self.topic_id, topic_id) != Uuid::ZERO {
                tracing::warn!(partition = %self.name, "the topic was deleted and created again");
                // All of the new topic is later than what was read of the old one.
                let was_read = self.cursor.as_ref().is_some_and(|cursor| cursor.end.is_some());
                (self.origin, self.replica) = (None, None);
                self.restart(if was_read { Position::Beginning } else { self.start.0 }, context);
            }
        }

        let described = metadata.partition(&self.name);
        let leader = described
            .and_then(|each| Some(Leader { broker: each.leader?, epoch: each.leader_epoch }));
        if leader != self.leader {
            (self.leader, self.replica, self.retry_at) = (leader, None, None);
            context.changed = true;
        }
        if self.retry_at.is_none()
            && metadata.topic_errors.get(self.name.topic()).is_some_and(|code| !code.is_retriable())
            && let Err(error) = metadata.topic(self.name.topic())
        {
            self.fail(error, context);
        }
    }

    /// When [`observe`](Self::observe) next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        self.retry_at.into_iter().chain(self.replica.map(|(_, until)| until)).min()
    }

    fn lookup(&self) -> Option<OffsetLookup> {
        let leader = self.leader?;
        let kind = match &self.cursor {
            None => LookupKind::Offset(self.start.0),
            Some(cursor) => {
                // A new leader may lack records that the old one served (KIP-320).
                let last = cursor.leader_epoch_before(cursor.fetched);
                let needs_validation =
                    (0..leader.epoch).contains(&last) && self.validated_epoch != leader.epoch;
                needs_validation.then_some(LookupKind::EpochEnd(last))?
            }
        };
        Some(OffsetLookup {
            partition: self.name.clone(),
            kind,
            leader,
            assignment: self.assignment,
        })
    }

    /// The lookup to send now, unless there is none or it is already in flight.
    pub fn poll_lookup(&mut self) -> Option<OffsetLookup> {
        let lookup = self
            .lookup()
            .filter(|_| self.state == AssignmentState::Owned && self.retry_at.is_none())?;
        (self.in_flight.replace(lookup.clone()).as_ref() != Some(&lookup)).then_some(lookup)
    }

    pub fn handle_lookup(
        &mut self,
        lookup: &OffsetLookup,
        result: Result<LookupResult, Error>,
        context: &mut Context<'_>,
    ) {
        if self.in_flight.take_if(|sent| sent == lookup).is_none() {
            return;
        }
        context.changed = true;
        if self.lookup().as_ref() != Some(lookup) {
            return;
        }
        match result {
            Ok(LookupResult::Offset(offset)) => self.begin(offset, None, context),
            Ok(LookupResult::Committed(Some(commit))) => {
                self.begin(commit.offset, Some(commit), context)
            }
            Ok(LookupResult::Committed(None)) => {
                match (self.origin, reset_position(context.settings)) {
                    (Some(origin), _) if context.policies.reset == ResetPolicy::NeverSkip => {
                        self.begin(origin, None, context)
                    }
                    (_, Some(position)) => self.start.0 = position,
                    (_, None) => {
                        let message = format!(
                            "{} has no committed offset, and auto.offset.reset is error",
                            self.name
                        );
                        self.fail(Error::new(ErrorKind::OffsetOutOfRange, message), context);
                    }
                }
            }
            Ok(LookupResult::EpochEnd(end)) => self.check_truncation(end, lookup.leader, context),
            Err(error) => self.fail(error, context),
        }
    }

    fn check_truncation(&mut self, end: i64, leader: Leader, context: &mut Context<'_>) {
        let Some(cursor) = &self.cursor else { return };
        if end < 0 || end >= cursor.fetched {
            self.validated_epoch = leader.epoch;
            return;
        }
        let message = format!(
            "the log of {} was truncated to offset {end} after {} was read",
            self.name,
            cursor.fetched - 1
        );
        if end >= cursor.delivered {
            tracing::warn!("{message}");
            return self.refetch_from(i64::MAX, context);
        }
        let restart_at = match (context.policies.reset, context.settings.offset_reset) {
            // A restart cancels the runs under way, so it must not begin after any of them.
            (ResetPolicy::NeverSkip, _) => Position::Committed,
            (ResetPolicy::AutoOffsetReset, OffsetReset::Error) => {
                return self.fail(Error::new(ErrorKind::OffsetOutOfRange, message), context);
            }
            (ResetPolicy::AutoOffsetReset, _) => Position::Offset(end),
        };
        tracing::warn!("{message}; reading on from there");
        self.seek(restart_at, context);
        self.start.1 = end;
    }

    /// The broker to fetch from now, and the position to fetch.
    pub fn fetch_position(&self) -> Option<(BrokerId, FetchPosition)> {
        let (cursor, leader) = (self.cursor.as_ref()?, self.leader?);
        if !self.is_fetchable() || self.retry_at.is_some() || self.lookup().is_some() {
            return None;
        }
        let position = FetchPosition {
            topic_id: self.topic_id,
            assignment: self.assignment,
            offset: cursor.fetched,
            leader_epoch: leader.epoch,
        };
        Some((self.replica.map_or(leader.broker, |(broker, _)| broker), position))
    }

    /// Takes a broker's response, unless the fetch position has changed meanwhile.
    pub fn handle_fetch(
        &mut self,
        broker: BrokerId,
        response: PartitionResponse,
        context: &mut Context<'_>,
    ) {
        if self.fetch_position() != Some((broker, response.position)) {
            return;
        }
        let Some(cursor) = &mut self.cursor else { return };
        let run = match response.run {
            Ok(run) => run,
            Err(error) if error.is(ErrorCode::OFFSET_OUT_OF_RANGE) => {
                return self.handle_out_of_range(context);
            }
            Err(error) => return self.fail(error, context),
        };
        if let Some(replica) = response.replica.filter(|replica| *replica != broker) {
            self.replica = Some((replica, context.now + context.settings.metadata_max_age));
            context.changed = true;
            return;
        }
        cursor.end = Some(response.end);
        self.failures = 0;
        self.validated_epoch = response.position.leader_epoch;
        for (offset, leader_epoch) in response.leader_epochs {
            cursor.note_leader_epoch(offset, leader_epoch);
        }
        if let Some(run) = run {
            cursor.fetched = run.next_offset();
            context.queue.push(Event::Run(run));
        }
    }

    fn handle_out_of_range(&mut self, context: &mut Context<'_>) {
        let Some(cursor) = &self.cursor else { return };
        if self.replica.take().is_some() {
            // A follower may just be behind, so only the leader's error counts.
            context.changed = true;
            return;
        }
        if cursor.delivered < cursor.fetched {
            // A reset would drop queued records that the log may no longer have.
            return self.back_off(context);
        }
        if self.start.0 == Position::Beginning && cursor.fetched == cursor.start {
            // Retention moved the beginning between finding and fetching it.
            self.origin = None;
            self.restart(Position::Beginning, context);
            return self.back_off(context);
        }
        let place = format!("cannot read {} at offset {}", self.name, cursor.fetched);
        match reset_position(context.settings)
            .filter(|_| context.policies.reset == ResetPolicy::AutoOffsetReset)
        {
            Some(position) => {
                tracing::warn!(
                    "{place}, which is not in the log; auto.offset.reset moves on to {position:?}"
                );
                self.restart(position, context);
            }
            None => {
                let hint = "retention has removed it, or it lies past the end; seek, or reset the group's offsets";
                self.fail(
                    Error::broker(ErrorCode::OFFSET_OUT_OF_RANGE, place).detail(Some(hint)),
                    context,
                );
            }
        }
    }

    /// Goes back to the leader after `broker` failed, if that was a follower.
    pub fn handle_broker_failure(&mut self, broker: BrokerId, context: &mut Context<'_>) {
        if self.replica.is_some_and(|(replica, _)| replica == broker) {
            self.back_off(context);
        }
    }
}

fn reset_position(settings: &Settings) -> Option<Position> {
    match settings.offset_reset {
        OffsetReset::Earliest => Some(Position::Beginning),
        OffsetReset::Latest => Some(Position::End),
        OffsetReset::Error => None,
    }
}
