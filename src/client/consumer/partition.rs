//! The state of one assigned partition, with no I/O and no clock.

use std::time::Instant;

use kajaq_protocol::{ErrorCode, Uuid};

use super::Position;
use super::cursor::Cursor;
use super::event::Event;
use super::policy::{DeliveryPolicy, Policies, ResetPolicy};
use super::queue::Queue;
use super::run::AssignmentId;
use super::session::{Answer, Want};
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
pub(super) enum Hold {
    /// The application has yet to finish with the assignment.
    Arriving,
    Owned,
    /// Revoked, but still open to commits.
    Leaving,
}

/// Something that a partition must learn before it can be fetched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Question {
    /// What offset is this?
    Offset(Position),
    /// Where does this leader epoch end in the new leader's log?
    EpochEnd(i32),
}

/// A question, and all that makes its answer stale by changing.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Inquiry {
    pub partition: TopicPartition,
    pub question: Question,
    pub leader: Leader,
    assignment: AssignmentId,
}

#[derive(Debug)]
pub(super) enum Finding {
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
    pub hold: Hold,
    paused: bool,
    pub topic_id: Uuid,
    pub leader: Option<Leader>,
    /// The follower that the leader sent this consumer to, and until when.
    replica: Option<(BrokerId, Instant)>,
    retry_at: Option<Instant>,
    /// Since the last successful fetch.
    failures: u64,
    /// Where this assignment is to begin, and the latest offset at which it may.
    goal: (Position, i64),
    /// Where the first assignment began, which stands in for a missing commit after a rewind.
    origin: Option<i64>,
    /// Absent until the goal's offset is known.
    pub cursor: Option<Cursor>,
    /// The leader epoch whose log is known to agree with what was fetched.
    agreed_with: i32,
    /// The inquiry under way.
    asked: Option<Inquiry>,
}

impl Partition {
    pub fn new(name: TopicPartition, hold: Hold) -> Self {
        Self {
            name,
            assignment: AssignmentId::new(),
            hold,
            paused: false,
            topic_id: Uuid::ZERO,
            leader: None,
            replica: None,
            retry_at: None,
            failures: 0,
            goal: (Position::Committed, i64::MAX),
            origin: None,
            cursor: None,
            agreed_with: -1,
            asked: None,
        }
    }

    /// Begins a new assignment, which makes every reply and mark of the old one void.
    pub fn restart(&mut self, to: Position, context: &mut Context<'_>) {
        context.queue.forget(&self.name);
        context.changed = true;
        self.assignment = AssignmentId::new();
        self.goal = (to, i64::MAX);
        (self.cursor, self.retry_at, self.agreed_with) = (None, None, -1);
        if let Position::Offset(offset) = to {
            self.begin(offset, None, context);
        }
    }

    fn begin(&mut self, offset: i64, committed: Option<Commit>, context: &mut Context<'_>) {
        let start = offset.min(self.goal.1);
        let committed = committed.filter(|_| start == offset);
        let leader_epoch = committed.as_ref().map_or(-1, |commit| commit.leader_epoch);
        // Without this commit, a successor would start at an even later end and skip records.
        let commit_start = self.goal.0 == Position::End;
        self.cursor = Some(Cursor::new(start, leader_epoch, commit_start));
        self.origin.get_or_insert(start);
        context.changed = true;
        if context.policies.delivery == DeliveryPolicy::RecordsAndStarts
            && self.hold != Hold::Leaving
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
    pub fn step_back(&mut self, offset: i64, context: &mut Context<'_>) {
        context.queue.discard(&self.name);
        context.changed = true;
        let flowing = self.is_flowing();
        if let Some(cursor) = &mut self.cursor {
            cursor.step_back(offset);
            cursor.progress.set_flowing(flowing);
        }
    }

    /// A paused partition holds no runs: they would keep the others from their budget.
    pub fn set_paused(&mut self, paused: bool, context: &mut Context<'_>) {
        if std::mem::replace(&mut self.paused, paused) != paused {
            self.step_back(i64::MAX, context);
        }
    }

    fn is_flowing(&self) -> bool {
        self.hold == Hold::Owned && !self.paused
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
        let may_pass = error.is(ErrorCode::UNKNOWN_SERVER_ERROR)
            || (error.is_retriable() && !error.is(ErrorCode::CORRUPT_MESSAGE));
        if !may_pass {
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
                self.restart(if was_read { Position::Beginning } else { self.goal.0 }, context);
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
            && metadata.refused.get(self.name.topic()).is_some_and(|code| !code.is_retriable())
            && let Err(error) = metadata.topic(self.name.topic())
        {
            self.fail(error, context);
        }
    }

    /// When [`observe`](Self::observe) next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        self.retry_at.into_iter().chain(self.replica.map(|(_, until)| until)).min()
    }

    fn inquiry(&self) -> Option<Inquiry> {
        let leader = self.leader?;
        let question = match &self.cursor {
            None => Question::Offset(self.goal.0),
            Some(cursor) => {
                // A new leader may lack records that the old one served (KIP-320).
                let last = cursor.leader_epoch_before(cursor.fetched);
                let is_doubtful =
                    (0..leader.epoch).contains(&last) && self.agreed_with != leader.epoch;
                is_doubtful.then_some(Question::EpochEnd(last))?
            }
        };
        Some(Inquiry {
            partition: self.name.clone(),
            question,
            leader,
            assignment: self.assignment,
        })
    }

    /// The question to ask now, if there is one that has not been asked.
    pub fn poll_inquiry(&mut self) -> Option<Inquiry> {
        let inquiry =
            self.inquiry().filter(|_| self.hold == Hold::Owned && self.retry_at.is_none())?;
        (self.asked.replace(inquiry.clone()).as_ref() != Some(&inquiry)).then_some(inquiry)
    }

    pub fn handle_finding(
        &mut self,
        inquiry: &Inquiry,
        finding: Result<Finding, Error>,
        context: &mut Context<'_>,
    ) {
        if self.asked.take_if(|asked| asked == inquiry).is_none() {
            return;
        }
        context.changed = true;
        if self.inquiry().as_ref() != Some(inquiry) {
            return;
        }
        match finding {
            Ok(Finding::Offset(offset)) => self.begin(offset, None, context),
            Ok(Finding::Committed(Some(commit))) => {
                self.begin(commit.offset, Some(commit), context)
            }
            Ok(Finding::Committed(None)) => match (self.origin, reset_position(context.settings)) {
                (Some(origin), _) if context.policies.reset == ResetPolicy::NeverSkip => {
                    self.begin(origin, None, context)
                }
                (_, Some(position)) => self.goal.0 = position,
                (_, None) => {
                    let message = format!(
                        "{} has no committed offset, and auto.offset.reset is error",
                        self.name
                    );
                    self.fail(Error::new(ErrorKind::OffsetOutOfRange, message), context);
                }
            },
            Ok(Finding::EpochEnd(end)) => self.check_truncation(end, inquiry.leader, context),
            Err(error) => self.fail(error, context),
        }
    }

    fn check_truncation(&mut self, end: i64, leader: Leader, context: &mut Context<'_>) {
        let Some(cursor) = &self.cursor else { return };
        if end < 0 || end >= cursor.fetched {
            self.agreed_with = leader.epoch;
            return;
        }
        let message = format!(
            "the log of {} was cut back to offset {end} after {} was read",
            self.name,
            cursor.fetched - 1
        );
        if end >= cursor.delivered {
            tracing::warn!("{message}");
            return self.step_back(i64::MAX, context);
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
        self.restart(restart_at, context);
        self.goal.1 = end;
    }

    /// The broker to fetch from now, and what to ask it.
    pub fn want(&self) -> Option<(BrokerId, Want)> {
        let (cursor, leader) = (self.cursor.as_ref()?, self.leader?);
        if !self.is_flowing() || self.retry_at.is_some() || self.inquiry().is_some() {
            return None;
        }
        let want = Want {
            topic_id: self.topic_id,
            assignment: self.assignment,
            offset: cursor.fetched,
            leader_epoch: leader.epoch,
        };
        Some((self.replica.map_or(leader.broker, |(broker, _)| broker), want))
    }

    /// Takes a broker's answer, unless it is to something that is no longer wanted.
    pub fn handle_answer(&mut self, broker: BrokerId, answer: Answer, context: &mut Context<'_>) {
        if self.want() != Some((broker, answer.want)) {
            return;
        }
        let Some(cursor) = &mut self.cursor else { return };
        let run = match answer.run {
            Ok(run) => run,
            Err(error) if error.is(ErrorCode::OFFSET_OUT_OF_RANGE) => {
                return self.handle_out_of_range(context);
            }
            Err(error) => return self.fail(error, context),
        };
        if let Some(replica) = answer.replica.filter(|replica| *replica != broker) {
            self.replica = Some((replica, context.now + context.settings.metadata_max_age));
            context.changed = true;
            return;
        }
        cursor.end = Some(answer.end);
        self.failures = 0;
        self.agreed_with = answer.want.leader_epoch;
        for (offset, leader_epoch) in answer.leader_epochs {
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
            // A follower may just be behind, so only the leader's word counts.
            context.changed = true;
            return;
        }
        if cursor.delivered < cursor.fetched {
            // A reset would drop queued records that the log may no longer have.
            return self.back_off(context);
        }
        if self.goal.0 == Position::Beginning && cursor.fetched == cursor.start {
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
    pub fn avoid(&mut self, broker: BrokerId, context: &mut Context<'_>) {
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
