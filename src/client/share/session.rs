//! The share session with one broker: its epoch, its locks and their acknowledgements. It is told
//! the time, and does no I/O.
//!
//! A broker answers "no error" for a record that the group has already passed, whoever finished it.
//! So an acknowledgement succeeds only if its lock is also known to have lasted until the answer.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use kajaq_protocol::Uuid;
use kajaq_protocol::messages::share_acknowledge::{
    AcknowledgePartition, AcknowledgeTopic, AcknowledgementBatch, ShareAcknowledgeRequest,
    ShareAcknowledgeResponse,
};
use kajaq_protocol::messages::share_fetch::{
    FetchPartition, FetchTopic, ForgottenTopic, ShareFetchRequest,
};

use super::acknowledgement::Reply;
use crate::client::{Error, ErrorKind, TopicPartition};

const OPEN: i32 = 0;
const CLOSE: i32 = -1;
/// An acknowledgement has to wait for the fetch before it, so fetches are short while any may come.
const SHORT_WAIT: Duration = Duration::from_millis(100);

/// A topic's id and a partition's number.
pub(super) type PartitionId = (Uuid, i32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AcknowledgeType {
    Gap = 0,
    Accept = 1,
    Release = 2,
    Reject = 3,
}

/// One delivery of one record.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lock {
    pub(super) partition: PartitionId,
    pub(super) offset: i64,
    /// The number of the fetch that acquired it.
    pub(super) fetch: u64,
    /// It lasts at least until then, for it is counted from when the fetch was sent.
    pub(super) until: Instant,
}

struct Queued {
    partition: PartitionId,
    offsets: RangeInclusive<i64>,
    kind: AcknowledgeType,
    until: Instant,
    reply: Option<Reply>,
}

pub(super) enum Step {
    Acknowledge(ShareAcknowledgeRequest),
    Fetch(ShareFetchRequest),
    /// Until something changes, or this time.
    Wait(Option<Instant>),
    Stop,
}

#[derive(Default)]
pub(super) struct Session {
    /// The assigned partitions that the broker leads.
    pub(super) wanted: BTreeMap<PartitionId, TopicPartition>,
    /// No fetch is sent before then.
    pub(super) backoff_until: Option<Instant>,
    /// That of the next request.
    epoch: i32,
    /// The partitions that the broker's side of the session has.
    registered: BTreeMap<PartitionId, TopicPartition>,
    /// The fetch that last acquired each record that is not yet acknowledged.
    held: HashMap<(PartitionId, i64), u64>,
    fetches: u64,
    lock_timeout: Option<Duration>,
    queued: Vec<Queued>,
    in_flight: Vec<Queued>,
}

impl Session {
    fn is_open(&self) -> bool {
        self.epoch != OPEN
    }

    /// What to do next. `wait` is how long to wait for records, if any are wanted. The requests
    /// lack what does not depend on the session.
    pub(super) fn next(&mut self, wait: Option<Duration>, is_closing: bool, now: Instant) -> Step {
        // One that is too late would fail the others of its partition.
        for late in self.queued.extract_if(.., |it| it.until <= now) {
            late.resolve(Err(expired()));
        }
        if !self.queued.is_empty() {
            return Step::Acknowledge(self.acknowledge_request());
        }
        if self.is_open() && (is_closing || (self.wanted.is_empty() && self.held.is_empty())) {
            self.reset(&Error::closed());
            return Step::Acknowledge(ShareAcknowledgeRequest {
                share_session_epoch: CLOSE,
                ..Default::default()
            });
        }
        self.backoff_until.take_if(|until| *until <= now);
        match wait.filter(|_| !self.wanted.is_empty() && self.backoff_until.is_none()) {
            _ if is_closing => Step::Stop,
            Some(wait) => Step::Fetch(self.fetch_request(wait)),
            None => Step::Wait(self.backoff_until),
        }
    }

    fn next_epoch(&mut self) -> i32 {
        let next = self.epoch.checked_add(1).unwrap_or(1);
        std::mem::replace(&mut self.epoch, next)
    }

    fn fetch_request(&mut self, wait: Duration) -> ShareFetchRequest {
        // The wait is taken off the time that a lock is known to last.
        let longest = self.lock_timeout.map_or(SHORT_WAIT, |timeout| timeout / 10);
        let longest = if self.held.is_empty() { longest } else { longest.min(SHORT_WAIT) };
        let before = std::mem::replace(&mut self.registered, self.wanted.clone());
        let added = by_topic(self.registered.keys().filter(|it| !before.contains_key(it)).copied())
            .map(|(topic_id, numbers)| {
                let partitions = numbers.into_iter().map(|partition_index| FetchPartition {
                    partition_index,
                    ..Default::default()
                });
                FetchTopic { topic_id, partitions: partitions.collect() }
            });
        let forgotten =
            by_topic(before.keys().filter(|it| !self.registered.contains_key(it)).copied());
        ShareFetchRequest {
            max_wait_ms: wait.min(longest).as_millis() as i32,
            topics: added.collect(),
            forgotten_topics_data: forgotten
                .map(|(topic_id, partitions)| ForgottenTopic { topic_id, partitions })
                .collect(),
            share_session_epoch: self.next_epoch(),
            ..Default::default()
        }
    }

    /// Notes the response to a fetch, and gives for each of its partitions the name, and the lock
    /// that its records get.
    pub(super) fn fetched(
        &mut self,
        sent: Instant,
        lock_timeout_ms: i32,
    ) -> BTreeMap<PartitionId, (TopicPartition, Lock)> {
        // A response without records may leave it out.
        if lock_timeout_ms > 0 {
            self.lock_timeout = Some(Duration::from_millis(lock_timeout_ms as u64));
        }
        self.fetches += 1;
        let (fetch, until) = (self.fetches, sent + self.lock_timeout.unwrap_or_default());
        let lock = |partition| Lock { partition, offset: 0, fetch, until };
        self.registered.iter().map(|(id, name)| (*id, (name.clone(), lock(*id)))).collect()
    }

    pub(super) fn hold(&mut self, lock: &Lock) {
        self.held.insert((lock.partition, lock.offset), lock.fetch);
    }

    /// Checks that a lock still lasts, and forgets it if not.
    pub(super) fn check(&mut self, lock: &Lock, now: Instant) -> Result<(), Error> {
        let key = (lock.partition, lock.offset);
        let is_held = self.held.get(&key) == Some(&lock.fetch);
        if lock.until <= now {
            if is_held {
                self.held.remove(&key);
            }
            return Err(expired());
        }
        let message = "the record's lock was lost with its connection or its partition's leader";
        is_held.then_some(()).ok_or_else(|| Error::new(ErrorKind::NotAssigned, message))
    }

    pub(super) fn acknowledge(
        &mut self,
        lock: &Lock,
        kind: AcknowledgeType,
        reply: Option<Reply>,
        now: Instant,
    ) {
        let Lock { partition, offset, until, .. } = *lock;
        let queued = Queued { partition, offsets: offset..=offset, kind, until, reply };
        match self.check(lock, now) {
            Ok(()) => {
                self.held.remove(&(partition, offset));
                self.queued.push(queued);
            }
            Err(error) => queued.resolve(Err(error)),
        }
    }

    /// Acknowledges offsets that were acquired with `lock`, and that the application never sees.
    pub(super) fn acknowledge_unseen(
        &mut self,
        lock: &Lock,
        offsets: RangeInclusive<i64>,
        kind: AcknowledgeType,
    ) {
        self.queued.push(Queued {
            partition: lock.partition,
            offsets,
            kind,
            until: lock.until,
            reply: None,
        });
    }

    fn acknowledge_request(&mut self) -> ShareAcknowledgeRequest {
        self.in_flight = std::mem::take(&mut self.queued);
        self.in_flight.sort_by_key(|it| (it.partition, *it.offsets.start()));
        let partitions = self.in_flight.chunk_by(|a, b| a.partition == b.partition).map(|all| {
            let follows = |a: &Queued, b: &Queued| {
                a.kind == b.kind && *a.offsets.end() == b.offsets.start() - 1
            };
            let batches = all.chunk_by(follows).map(|run| AcknowledgementBatch {
                first_offset: *run[0].offsets.start(),
                last_offset: *run[run.len() - 1].offsets.end(),
                acknowledge_types: vec![run[0].kind as i8],
            });
            let (topic_id, partition_index) = all[0].partition;
            (
                topic_id,
                AcknowledgePartition {
                    partition_index,
                    acknowledgement_batches: batches.collect(),
                },
            )
        });
        let topics = by_topic(partitions)
            .map(|(topic_id, partitions)| AcknowledgeTopic { topic_id, partitions });
        ShareAcknowledgeRequest {
            topics: topics.collect(),
            share_session_epoch: self.next_epoch(),
            ..Default::default()
        }
    }

    /// Resolves the acknowledgements in flight, by a response that has no error as a whole.
    pub(super) fn acknowledged(&mut self, response: &ShareAcknowledgeResponse, now: Instant) {
        let results = response.responses.iter().flat_map(|topic| {
            topic.partitions.iter().map(|result| ((topic.topic_id, result.partition_index), result))
        });
        let results = HashMap::<_, _>::from_iter(results);
        for sent in self.in_flight.drain(..) {
            let outcome = match results.get(&sent.partition) {
                None => Err(Error::new(ErrorKind::Protocol, "the response leaves it out")),
                Some(result) if !result.error_code.is_ok() => {
                    Err(Error::broker(result.error_code, "the broker refused")
                        .detail(result.error_message.as_ref()))
                }
                Some(_) if sent.until <= now => Err(expired()),
                Some(_) => Ok(()),
            };
            sent.resolve(outcome);
        }
    }

    /// The broker no longer leads a partition, and so has dropped its locks.
    pub(super) fn lose_partition(&mut self, partition: PartitionId) {
        self.held.retain(|(held, _), _| *held != partition);
    }

    /// The session is over, and with it every lock. The next fetch opens another.
    pub(super) fn reset(&mut self, cause: &Error) {
        self.epoch = OPEN;
        self.registered.clear();
        self.held.clear();
        for unconfirmed in self.in_flight.drain(..).chain(self.queued.drain(..)) {
            unconfirmed.resolve(Err(cause.clone()));
        }
    }
}

impl Queued {
    fn resolve(self, outcome: Result<(), Error>) {
        if let Some(reply) = self.reply {
            reply.send(outcome);
        }
    }
}

fn expired() -> Error {
    let hint = "lower max.poll.records, or raise the group's share.record.lock.duration.ms";
    Error::new(ErrorKind::Timeout, "the record's lock has run out").detail(Some(hint))
}

fn by_topic<T>(items: impl Iterator<Item = (Uuid, T)>) -> impl Iterator<Item = (Uuid, Vec<T>)> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    items.for_each(|(topic_id, item)| topics.entry(topic_id).or_default().push(item));
    topics.into_iter()
}
