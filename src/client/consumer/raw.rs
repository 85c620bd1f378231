//! The consumer that gives rebalances and undecoded runs of records in one ordered sequence.

use std::fmt;
use std::sync::Arc;

use kajaq_protocol::Uuid;

use super::budget::Budget;
use super::core::ConsumerCore;
use super::event::Event;
use super::lifecycle::{self, CloseOnDrop};
use super::member::RebalanceListener;
use super::policy::Policies;
use super::queue::Item;
use super::run::AssignmentId;
use super::table::Table;
use super::{Position, Watermarks};
use crate::client::{Commit, Config, Error, GroupMetadata, TopicPartition};

/// A consumer for callers that decode records and track their progress themselves.
///
/// It never commits automatically or leaves the group for lack of polling, it retries outages
/// without limit, and an offset that is out of range is an error whatever `auto.offset.reset` says.
///
/// Cheap to clone. A method with the name of one of [`Consumer`](super::Consumer)'s does the same.
#[derive(Clone)]
pub(crate) struct RawConsumer {
    core: Arc<ConsumerCore>,
    _close_on_drop: Arc<CloseOnDrop>,
}

impl RawConsumer {
    /// Connects a consumer whose fetched records count against `budget`. Cancel-safe.
    pub(crate) async fn connect(config: &Config, budget: Budget) -> Result<Self, Error> {
        let listener = |_: &_| RebalanceListener::Queue;
        let (core, guard) =
            lifecycle::start(config.resolve()?, Policies::RAW, budget, listener).await?;
        Ok(Self { core, _close_on_drop: guard })
    }

    /// Waits for the next event. An error is not worth retrying. Cancel-safe.
    pub(crate) async fn next_event(&self) -> Result<Event, Error> {
        self.core.next_with(|| self.core.update(take_event)).await
    }

    /// Commits the offsets whose assignment is still current, and returns those. Calls take effect
    /// in order. If cancelled, it may still take effect.
    pub(crate) async fn commit_current(
        &self,
        offsets: Vec<(AssignmentId, Commit)>,
    ) -> Result<Vec<Commit>, Error> {
        let current = |table: &Table| {
            let current =
                offsets.iter().filter(|(id, commit)| table.is_current(&commit.partition, *id));
            Ok(current.map(|(id, commit)| (Some(*id), commit.clone())).collect())
        };
        self.core.commit(current).await
    }

    /// Whether no rebalance, seek or rewind has ended this assignment.
    pub(crate) fn is_current(&self, partition: &TopicPartition, id: AssignmentId) -> bool {
        self.core.table().is_current(partition, id)
    }

    /// The id of a topic as of the latest metadata, if the brokers have topic ids.
    pub(crate) fn topic_id(&self, topic: &str) -> Option<Uuid> {
        Some(self.core.cluster.metadata().topics.get(topic)?.id).filter(|id| *id != Uuid::ZERO)
    }

    /// The group metadata for a transaction, if every one of `assignments` is still current.
    pub(crate) fn group_metadata_for(
        &self,
        assignments: Vec<(TopicPartition, AssignmentId)>,
    ) -> Option<GroupMetadata> {
        self.core.group_metadata_for(assignments)
    }

    /// Starts every partition again from its committed offset, or else from where it first started.
    pub(crate) fn rewind(&self) {
        self.core.update(|table| {
            table.change_all(|each, context| each.restart(Position::Committed, context))
        });
    }

    /// The name of every topic that a pattern could match. Cancel-safe.
    pub(crate) async fn topics(&self) -> Result<Vec<String>, Error> {
        self.core.cluster.track_all();
        let metadata = self.core.cluster.fetch_metadata().await?;
        let topics = metadata.topics.values().filter(|topic| !topic.internal);
        Ok(topics.map(|topic| topic.name.to_string()).collect())
    }

    /// The end of what can be read of each partition, as of its latest fetch.
    pub(crate) fn end_offsets(&self) -> Vec<(TopicPartition, i64)> {
        let table = self.core.table();
        table.cursors().filter_map(|(name, cursor)| Some((name.clone(), cursor.end?))).collect()
    }

    pub(crate) fn subscribe(&self, topics: &[String]) -> Result<(), Error> {
        self.core.subscribe(topics.iter().cloned().collect())
    }

    pub(crate) fn subscribe_pattern(&self, regex: &str) -> Result<(), Error> {
        self.core.subscribe_pattern(regex)
    }

    pub(crate) fn assign(
        &self,
        partitions: impl IntoIterator<Item = (TopicPartition, Position)>,
    ) -> Result<(), Error> {
        self.core.assign(partitions.into_iter().collect())
    }

    pub(crate) fn assignment(&self) -> Vec<TopicPartition> {
        self.core.assignment()
    }

    pub(crate) fn seek(&self, partition: &TopicPartition, to: Position) -> Result<(), Error> {
        self.core.seek(partition, to)
    }

    pub(crate) fn pause(&self, partitions: &[TopicPartition]) {
        self.core.set_paused(partitions, true);
    }

    pub(crate) fn resume(&self, partitions: &[TopicPartition]) {
        self.core.set_paused(partitions, false);
    }

    pub(crate) async fn commit_offsets(&self, offsets: &[Commit]) -> Result<(), Error> {
        self.core.commit_offsets(offsets).await
    }

    pub(crate) async fn committed(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Option<Commit>>, Error> {
        self.core.committed(partitions).await
    }

    pub(crate) async fn watermarks(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Watermarks>, Error> {
        self.core.watermarks(partitions).await
    }

    pub(crate) async fn partitions(&self, topic: &str) -> Result<Vec<TopicPartition>, Error> {
        self.core.partitions(topic).await
    }

    pub(crate) async fn close(&self) -> Result<(), Error> {
        self.core.close().await
    }
}

impl fmt::Debug for RawConsumer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("RawConsumer")
            .field("group", &self.core.settings.group_id)
            .finish_non_exhaustive()
    }
}

pub(super) fn take_event(table: &mut Table) -> Option<Result<Event, Error>> {
    let event = match table.queue.pop()? {
        Item::Event(event) => event,
        Item::Error(_, error) => return Some(Err(error)),
    };
    if let Event::Run(run) = &event
        && let Some(cursor) = table.cursor(run.partition(), run.assignment())
    {
        cursor.deliver(run.next_offset(), None);
    }
    Some(Ok(event))
}
