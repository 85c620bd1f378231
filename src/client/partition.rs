//! Partitions, and positions within them.

use std::fmt;
use std::sync::Arc;

/// The last version of OffsetCommit and OffsetFetch that names topics rather than their ids.
pub(super) const LAST_OFFSETS_WITH_NAMES: i16 = 9;

/// One partition of a topic. Cheap to clone, and shown as `orders[3]`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    pub(crate) topic: Arc<str>,
    pub(crate) partition: i32,
}

impl TopicPartition {
    /// The partition numbered `partition` of `topic`.
    pub fn new(topic: impl Into<Arc<str>>, partition: i32) -> Self {
        Self { topic: topic.into(), partition }
    }

    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The partition's number, from zero.
    pub fn partition(&self) -> i32 {
        self.partition
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}[{}]", self.topic, self.partition)
    }
}

impl fmt::Debug for TopicPartition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// How far a group has read one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub(crate) partition: TopicPartition,
    pub(crate) offset: i64,
    /// The leader epoch of the last record read, or -1.
    pub(crate) leader_epoch: i32,
    pub(crate) metadata: String,
}

impl Commit {
    /// `offset` is that of the next record to read: one past the last that is done.
    pub fn new(partition: TopicPartition, offset: i64) -> Self {
        Self { partition, offset, leader_epoch: -1, metadata: String::new() }
    }

    /// Stores `metadata` with the offset. Brokers take 4 KB of it by default.
    pub fn with_metadata(self, metadata: impl Into<String>) -> Self {
        Self { metadata: metadata.into(), ..self }
    }

    /// The partition.
    pub fn partition(&self) -> &TopicPartition {
        &self.partition
    }

    /// The offset of the next record to read.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// The text stored with the offset.
    pub fn metadata(&self) -> &str {
        &self.metadata
    }
}

/// Gathers `items` by topic, as requests nest them, keeping the order within each topic.
pub(crate) fn by_topic<'a, T>(
    items: impl IntoIterator<Item = (&'a TopicPartition, T)>,
) -> impl Iterator<Item = (&'a str, Vec<T>)> {
    let mut topics = std::collections::BTreeMap::<_, Vec<T>>::new();
    for (partition, item) in items {
        topics.entry(partition.topic()).or_default().push(item);
    }
    topics.into_iter()
}
