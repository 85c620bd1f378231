//! A consumer that gives rebalances and undecoded runs of records in one ordered sequence.

use super::{AssignmentId, Budget, Event};
use crate::client::{
    Commit, Config, Consumer, Error, GroupMetadata, Position, TopicPartition, Watermarks,
};

/// It never commits by itself or leaves the group for lack of polling, it retries outages without
/// limit, and an offset that is out of range is an error whatever `auto.offset.reset` says.
///
/// Cheap to clone. A method with the name of one of [`Consumer`]'s does the same.
#[derive(Clone, Debug)]
pub(crate) struct RawConsumer(Consumer);

impl RawConsumer {
    /// Connects a consumer whose fetched records count against `budget`. Cancel-safe.
    pub(crate) async fn connect(config: &Config, budget: Budget) -> Result<Self, Error> {
        Consumer::connect_raw(config, budget).await.map(Self)
    }

    /// Waits for the next event. An error is not worth retrying. Cancel-safe.
    pub(crate) async fn next_event(&self) -> Result<Event, Error> {
        self.0.next_event().await
    }

    /// Commits the offsets whose assignment is still current, and returns those. Calls take effect
    /// in order. If cancelled, it may still take effect.
    pub(crate) async fn commit_current(
        &self,
        offsets: Vec<(AssignmentId, Commit)>,
    ) -> Result<Vec<Commit>, Error> {
        self.0.commit_current(offsets).await
    }

    /// The group metadata for a transaction, if every one of `assignments` is still current.
    pub(crate) fn group_metadata_for(
        &self,
        assignments: &[(TopicPartition, AssignmentId)],
    ) -> Option<GroupMetadata> {
        self.0.group_metadata_for(assignments)
    }

    /// Starts every partition again from its committed offset, or else from where it first started.
    pub(crate) fn rewind(&self) {
        self.0.rewind();
    }

    /// The name of every topic that a pattern could match. Cancel-safe.
    pub(crate) async fn topics(&self) -> Result<Vec<String>, Error> {
        self.0.topics().await
    }

    /// The end of what can be read of each partition, as of its latest fetch.
    pub(crate) fn end_offsets(&self) -> Vec<(TopicPartition, i64)> {
        self.0.end_offsets()
    }

    pub(crate) fn subscribe(&self, topics: &[String]) -> Result<(), Error> {
        self.0.subscribe(topics)
    }

    pub(crate) fn subscribe_pattern(&self, regex: &str) -> Result<(), Error> {
        self.0.subscribe_pattern(regex)
    }

    pub(crate) fn assign(
        &self,
        partitions: impl IntoIterator<Item = (TopicPartition, Position)>,
    ) -> Result<(), Error> {
        self.0.assign(partitions)
    }

    pub(crate) fn assignment(&self) -> Vec<TopicPartition> {
        self.0.assignment()
    }

    pub(crate) fn seek(&self, partition: &TopicPartition, to: Position) -> Result<(), Error> {
        self.0.seek(partition, to)
    }

    pub(crate) fn pause(&self, partitions: &[TopicPartition]) {
        self.0.pause(partitions);
    }

    pub(crate) async fn commit_offsets(&self, offsets: &[Commit]) -> Result<(), Error> {
        self.0.commit_offsets(offsets).await
    }

    pub(crate) async fn committed(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Option<Commit>>, Error> {
        self.0.committed(partitions).await
    }

    pub(crate) async fn watermarks(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Watermarks>, Error> {
        self.0.watermarks(partitions).await
    }

    pub(crate) async fn partitions(&self, topic: &str) -> Result<Vec<TopicPartition>, Error> {
        self.0.partitions(topic).await
    }

    pub(crate) async fn close(&self) -> Result<(), Error> {
        self.0.close().await
    }
}
