//! The consumer.
//!
//! [`Consumer`] and `RawConsumer` are two interfaces to one [`ConsumerCore`], and
//! [`Policies`] lists where they differ.
//!
//! One [`table::Table`] holds the state of every partition and the queue of fetched runs. It does
//! no I/O, and is locked per fetch or batch, never per record. Tasks drive it: the `locator` finds
//! leaders and offsets, a `fetcher` per broker fills the queue, and the `member` takes part in
//! the group.

mod budget;
mod commit;
mod concurrent;
mod coordinator;
mod core;
mod cursor;
mod decode;
mod event;
mod fetcher;
mod former;
mod hooks;
mod lag;
mod legacy;
mod lifecycle;
mod locator;
mod member;
mod message;
mod operations;
mod outage;
mod partition;
mod policy;
mod progress;
mod queue;
#[allow(dead_code, reason = "each feature of the crate uses a part of the internal API")]
mod raw;
mod receive;
mod run;
mod schedule;
mod session;
mod stream;
mod table;
#[cfg(test)]
mod tests;
mod transactional;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use tokio::time::timeout;

pub(crate) use self::budget::{Budget, Permit};
pub use self::concurrent::Concurrency;
use self::core::ConsumerCore;
pub(crate) use self::event::{Event, Rebalance};
pub use self::hooks::RebalanceHooks;
use self::lifecycle::CloseOnDrop;
use self::member::Command;
pub use self::message::{Batch, BatchIntoIter, BatchIter, Message, MessageRef};
use self::policy::Policies;
pub(crate) use self::raw::RawConsumer;
pub(crate) use self::run::{AssignmentId, BatchReader, Run};
pub use self::stream::MessageStream;
use self::table::Source;
use super::group_metadata::ConsumerLink;
use super::sync::OnDrop;
use super::topic_name::IntoTopicName;
use super::{Commit, Config, Error, ErrorKind, GroupMetadata, Statistics, TopicPartition};

/// A position in a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// The group's committed offset, or else where `auto.offset.reset` says.
    Committed,
    /// The oldest record.
    Beginning,
    /// The next record to be written.
    End,
    /// This offset.
    Offset(i64),
    /// This many offsets before the end, or else the beginning.
    BeforeEnd(u64),
    /// The first record at or after this many milliseconds since 1970, or else the end.
    Time(i64),
}

impl Position {
    fn check(self) -> Result<Self, Error> {
        match self {
            Self::Offset(offset @ ..0) => {
                Err(Error::new(ErrorKind::Usage, format_args!("offset {offset} is negative")))
            }
            position => Ok(position),
        }
    }
}

/// The ends of a partition's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Watermarks {
    /// The offset of the oldest record.
    pub low: i64,
    /// The offset after the last record that is fully replicated.
    pub high: i64,
    /// Where `read_committed` ends: the start of the oldest open transaction, or else `high`.
    pub stable: i64,
}

impl Watermarks {
    /// Watermarks, as a test may need them.
    pub fn new(low: i64, high: i64, stable: i64) -> Self {
        Self { low, high, stable }
    }
}

/// Reads records, as a member of a group or from partitions of its own choice.
///
/// It is cheap to clone, and every clone is the same consumer. Dropping the last one closes it
/// in the background; [`close`](Self::close) waits for that, and reports how it went.
///
/// ```no_run
/// # use kajaq::client::{Config, Consumer};
/// # async fn example() -> Result<(), kajaq::client::Error> {
/// let consumer = Consumer::connect(&Config::new("localhost:9092").group_id("billing")).await?;
/// consumer.subscribe(["orders"])?;
/// loop {
///     let batch = consumer.recv().await?;
///     for order in &batch {
///         println!("{}: {:?}", order.offset(), order.value());
///     }
///     batch.mark_done();
/// }
/// # }
/// ```
#[derive(Clone)]
pub struct Consumer {
    core: Arc<ConsumerCore>,
    /// Absent in the handle that hooks get, which must not keep the consumer open.
    _close_on_drop: Option<Arc<CloseOnDrop>>,
}

impl Consumer {
    /// Connects to the cluster, with one attempt at each bootstrap address. Cancel-safe.
    pub async fn connect(config: &Config) -> Result<Self, Error> {
        Self::start(config, hooks::NoHooks, false).await
    }

    /// As [`connect`](Self::connect), with `hooks` to be called in rebalances.
    pub async fn connect_with(config: &Config, hooks: impl RebalanceHooks) -> Result<Self, Error> {
        Self::start(config, hooks, true).await
    }

    async fn start(
        config: &Config,
        hooks: impl RebalanceHooks,
        has_hooks: bool,
    ) -> Result<Self, Error> {
        let settings = config.resolve()?;
        let (policies, budget) =
            (Policies::from_settings(&settings, has_hooks), Budget::new(settings.queued_bytes));
        let listener = |core: &_| hooks::spawn(core, hooks);
        let (core, guard) = lifecycle::start(settings, policies, budget, listener).await?;
        Ok(Self { core, _close_on_drop: Some(guard) })
    }

    /// Joins the group `group.id` to read `topics`, in place of any earlier subscription. A topic
    /// that does not exist is waited for.
    pub fn subscribe<Kind>(
        &self,
        topics: impl IntoIterator<Item = impl IntoTopicName<Kind>>,
    ) -> Result<(), Error> {
        self.core.subscribe(topics.into_iter().map(IntoTopicName::into_topic_name).collect())
    }

    /// As [`subscribe`](Self::subscribe), to every topic whose whole name matches `regex`, but for
    /// Kafka's internal ones. New topics are noticed within `topic.metadata.refresh.interval.ms`.
    pub fn subscribe_pattern(&self, regex: &str) -> Result<(), Error> {
        self.core.subscribe_pattern(regex)
    }

    /// Reads these partitions from these positions, in place of any that were assigned before,
    /// without joining a group. With `group.id` set it can still commit, and should before it calls
    /// this again.
    pub fn assign(
        &self,
        partitions: impl IntoIterator<Item = (TopicPartition, Position)>,
    ) -> Result<(), Error> {
        self.core.assign(partitions.into_iter().collect())
    }

    /// Gives up every partition as in a rebalance, and leaves the group if it is in one. It waits
    /// for the hooks, so they must not call it. If cancelled, it may still take effect.
    pub async fn unsubscribe(&self) {
        let core = &self.core;
        // The caller may hold a batch, which the revocation must not wait for.
        core.activity.unsubscribing.fetch_add(1, SeqCst);
        let _done = OnDrop(|| _ = core.activity.unsubscribing.fetch_sub(1, SeqCst));
        core.activity.changed.notify_waiters();
        let limit = core.settings.api_timeout;
        let leave = async {
            if timeout(limit, core.leave(Command::Leave)).await.is_err() {
                let _ = timeout(limit, core.leave(Command::Abandon)).await;
            }
            Ok(())
        };
        // A consumer that is closed has left.
        let _ = core.cluster.in_runtime(leave).await;
        core.commit_before_revoking().await;
        core.update(|table| {
            if table.source == Source::Assigned {
                table.remove_all();
                table.source = Source::None;
            }
        });
    }

    /// The partitions that it holds now, in order.
    pub fn assignment(&self) -> Vec<TopicPartition> {
        self.core.assignment()
    }

    /// Waits for the next records, `max.poll.records` at most. They are checked and decompressed
    /// in this call. Cancel-safe.
    ///
    /// Outages are retried inside. An error means that something needs attention, such as a lack
    /// of access or a corrupt batch: it comes again until that is fixed, other partitions go on
    /// meanwhile, and no record is skipped.
    pub async fn recv(&self) -> Result<Batch, Error> {
        let core = &self.core;
        let take = || {
            if core.activity.is_dispatching() {
                return Some(Err(concurrent::already_dispatching()));
            }
            core.activity.note_poll();
            self.take_batch(core.settings.max_poll_records)
        };
        core.next_with(take).await
    }

    /// The same records as [`recv`](Self::recv) gives, one at a time.
    pub fn stream(&self) -> MessageStream {
        MessageStream::new(self.clone())
    }

    /// Moves an assigned partition. No record that was fetched before is handed out afterwards.
    ///
    /// The marks so far are still committed, as far as they lie before the new position. A seek to
    /// [`Position::Committed`] or [`Position::Beginning`] discards them.
    pub fn seek(&self, partition: &TopicPartition, to: Position) -> Result<(), Error> {
        self.core.seek(partition, to)
    }

    /// Hands out no more records of `partitions` until they are resumed or reassigned. Those
    /// that are not assigned are ignored.
    pub fn pause(&self, partitions: &[TopicPartition]) {
        self.core.set_paused(partitions, true);
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self, partitions: &[TopicPartition]) {
        self.core.set_paused(partitions, false);
    }

    /// The next offset that [`recv`](Self::recv) hands out, once that is known.
    pub fn position(&self, partition: &TopicPartition) -> Option<i64> {
        Some(self.core.table().partitions.get(partition)?.cursor.as_ref()?.delivered)
    }

    /// How many offsets lie between each partition's position and its end, with no I/O. The end
    /// is that of the latest fetch, or while there are none, is looked up every
    /// `fetch.wait.max.ms`. A partition is left out until both are known.
    pub fn lag(&self) -> Vec<(TopicPartition, i64)> {
        let table = self.core.table();
        table
            .cursors()
            .filter_map(|(name, at)| {
                Some((name.clone(), at.end?.saturating_sub(at.delivered).max(0)))
            })
            .collect()
    }

    /// Commits what has been marked as done. If cancelled, it may still take effect.
    ///
    /// If marks went uncommitted with a partition that was revoked or lost, and the group has not
    /// passed them since, it commits the others and fails, once, as [`ErrorKind::NotAssigned`].
    pub async fn commit(&self) -> Result<(), Error> {
        self.core.commit_marks().await?;
        self.core.check_lost_marks(self.core.settings.request_timeout).await
    }

    /// Commits these offsets, whatever has been marked. A subscriber must hold their partitions.
    /// If cancelled, it may still take effect.
    pub async fn commit_offsets(&self, offsets: &[Commit]) -> Result<(), Error> {
        self.core.commit_offsets(offsets).await
    }

    /// The group's offsets for any `partitions`, in their order. It waits for transactions that
    /// may change them. Cancel-safe.
    pub async fn committed(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Option<Commit>>, Error> {
        self.core.committed(partitions).await
    }

    /// The ends of any `partitions`, in their order. Cancel-safe.
    pub async fn watermarks(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Watermarks>, Error> {
        self.core.watermarks(partitions).await
    }

    /// The offset of the first record at or after `millis` since 1970, if there is one, in each
    /// of any `partitions`. Cancel-safe.
    pub async fn offsets_for_time(
        &self,
        partitions: &[TopicPartition],
        millis: i64,
    ) -> Result<Vec<Option<i64>>, Error> {
        let offsets = self
            .core
            .list_offsets(partitions, millis.max(0), self.core.settings.read_committed)
            .await?;
        Ok(offsets.into_iter().map(|offset| (offset >= 0).then_some(offset)).collect())
    }

    /// The partitions that `topic` has now. Cancel-safe.
    pub async fn partitions(&self, topic: &str) -> Result<Vec<TopicPartition>, Error> {
        self.core.partitions(topic).await
    }

    /// What a transaction needs to commit this consumer's offsets. There is none without a
    /// `group.id`, or while a subscriber is out of its group.
    pub fn group_metadata(&self) -> Option<GroupMetadata> {
        let table = self.core.table();
        let mut metadata = self.core.group_metadata(&table)?;
        // A former member's metadata names no member, so the broker would accept any offsets.
        if table.source == Source::Group || table.was_subscribed {
            metadata.consumer = ConsumerLink::checking(Arc::downgrade(&self.core));
        }
        Some(metadata)
    }

    /// What it has done since it connected.
    pub fn statistics(&self) -> Statistics {
        let queued_records = self.core.table().queue.records() as u64;
        let queued_bytes = self.core.budget.used() as u64;
        Statistics { queued_records, queued_bytes, ..self.core.cluster.statistics() }
    }

    /// Runs the `revoked` hook, commits what is marked as done if `enable.auto.commit` is on, and
    /// leaves the group. This ends every clone, within `request.timeout.ms` and two seconds.
    ///
    /// An error means that a hook has failed or did not end in time, or that marks are not
    /// committed. If cancelled, closing goes on in the background.
    pub async fn close(&self) -> Result<(), Error> {
        self.core.close().await
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Consumer")
            .field("group", &self.core.settings.group_id)
            .finish_non_exhaustive()
    }
}
