//! Consumed records: in batches, borrowed, and owned.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use kajaq_protocol::batch::RecordRef;

use super::decode::Decoded;
use super::progress::{Activity, Progress};
use super::run::AssignmentId;
use crate::client::{Headers, Record, TopicPartition};

/// Consecutive records of one partition; never none, and `max.poll.records` at most. Clones share the bytes.
#[derive(Clone)]
pub struct Batch(pub(super) Arc<Contents>);

pub(super) struct Contents {
    pub partition: TopicPartition,
    pub assignment: AssignmentId,
    pub progress: Arc<Progress>,
    pub activity: Arc<Activity>,
    pub decoded: Arc<Decoded>,
    /// The part of `decoded` that is this batch.
    pub indices: Range<usize>,
    pub next_offset: i64,
}

impl Contents {
    /// Records whose marks, and whose being held, reach no consumer.
    fn detached(partition: TopicPartition, decoded: Arc<Decoded>, indices: Range<usize>) -> Self {
        Self {
            partition,
            assignment: AssignmentId::new(),
            progress: Arc::new(Progress::new(0)),
            activity: Arc::default(),
            next_offset: decoded.next_offset,
            decoded,
            indices,
        }
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        self.progress.held.fetch_sub(1, SeqCst);
        self.activity.changed.notify_waiters();
    }
}

impl Batch {
    pub(super) fn new(contents: Contents) -> Self {
        contents.progress.held.fetch_add(1, SeqCst);
        Self(Arc::new(contents))
    }

    /// A batch as a test may need one: copies of `records`, as if they were read from `partition`
    /// at `first_offset`. Their own topics and partitions play no part. It is `None` for no records.
    pub fn from_records<'a>(
        partition: TopicPartition,
        first_offset: i64,
        records: impl IntoIterator<Item = Record<'a>>,
    ) -> Option<Self> {
        let batch = Self::copy_of(partition, first_offset, records);
        (batch.len() > 0).then_some(batch)
    }

    fn copy_of<'a>(
        partition: TopicPartition,
        first_offset: i64,
        records: impl IntoIterator<Item = Record<'a>>,
    ) -> Self {
        let decoded = Arc::new(Decoded::copy_of(records, first_offset));
        let indices = 0..decoded.len();
        Self::new(Contents::detached(partition, decoded, indices))
    }

    /// The same records, whose marks have no effect.
    pub(super) fn detached_records(&self) -> BatchIntoIter {
        let Contents { partition, decoded, indices, .. } = &*self.0;
        Self::new(Contents::detached(partition.clone(), decoded.clone(), indices.clone()))
            .into_iter()
    }

    /// Where the records are from.
    pub fn partition(&self) -> &TopicPartition {
        &self.0.partition
    }

    /// The number of records.
    #[expect(clippy::len_without_is_empty, reason = "a batch is never empty")]
    #[inline]
    pub fn len(&self) -> usize {
        self.0.indices.len()
    }

    /// The records, borrowed. Iterating over the batch itself gives owned ones.
    #[inline]
    pub fn iter(&self) -> BatchIter<'_> {
        BatchIter { contents: &self.0, indices: self.0.indices.clone() }
    }

    /// The offset to commit once this batch is done.
    pub fn next_offset(&self) -> i64 {
        self.0.next_offset
    }

    /// Lets the next commit pass this batch, and with it every earlier record of its partition.
    ///
    /// It has no effect after the partition was revoked, lost or moved by a seek.
    pub fn mark_done(&self) {
        self.0.progress.mark(self.next_offset());
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Batch")
            .field("partition", self.partition())
            .field("len", &self.len())
            .field("next_offset", &self.next_offset())
            .finish()
    }
}

impl<'a> IntoIterator for &'a Batch {
    type Item = MessageRef<'a>;
    type IntoIter = BatchIter<'a>;

    #[inline]
    fn into_iter(self) -> BatchIter<'a> {
        self.iter()
    }
}

impl IntoIterator for Batch {
    type Item = Message;
    type IntoIter = BatchIntoIter;

    fn into_iter(self) -> BatchIntoIter {
        BatchIntoIter { indices: self.0.indices.clone(), batch: self }
    }
}

/// The records of a [`Batch`], borrowed.
#[derive(Clone)]
pub struct BatchIter<'a> {
    contents: &'a Contents,
    indices: Range<usize>,
}

impl<'a> Iterator for BatchIter<'a> {
    type Item = MessageRef<'a>;

    #[inline]
    fn next(&mut self) -> Option<MessageRef<'a>> {
        Some(MessageRef { contents: self.contents, index: self.indices.next()? })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl ExactSizeIterator for BatchIter<'_> {}

impl fmt::Debug for BatchIter<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.clone()).finish()
    }
}

/// The records of a [`Batch`], owned.
#[derive(Clone, Debug)]
pub struct BatchIntoIter {
    pub(super) batch: Batch,
    indices: Range<usize>,
}

impl Iterator for BatchIntoIter {
    type Item = Message;

    #[inline]
    fn next(&mut self) -> Option<Message> {
        let index = self.indices.next()?;
        Some(Message { contents: self.batch.0.clone(), index })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl ExactSizeIterator for BatchIntoIter {}

/// A record that borrows from its [`Batch`].
#[derive(Clone, Copy)]
pub struct MessageRef<'a> {
    contents: &'a Contents,
    index: usize,
}

/// A record that can be kept, or sent to another task. Nothing is copied: it keeps its whole
/// fetch in memory, so copy out the bytes that are to be kept for long.
#[derive(Clone)]
pub struct Message {
    pub(super) contents: Arc<Contents>,
    index: usize,
}

impl Message {
    /// A message as a test may need one: a copy of `record`, as if it was read at `offset`. Its
    /// partition and timestamp are 0 unless it has them.
    pub fn from_record(record: Record<'_>, offset: i64) -> Self {
        let partition = TopicPartition::new(record.topic, record.partition.unwrap_or(0));
        Self { contents: Batch::copy_of(partition, offset, [record]).0, index: 0 }
    }
}

/// Both kinds of record have the same methods, but for how long their results live.
macro_rules! accessors {
    ($type:ty, $life:lifetime $(, $generic:lifetime)?) => {
        impl$(<$generic>)? $type {
            #[inline(always)]
            fn record(&self) -> RecordRef<$life> {
                self.contents.decoded.record(self.index)
            }

            /// The topic that it was read from.
            #[inline]
            pub fn topic(&self) -> &$life str {
                self.contents.partition.topic()
            }

            /// The number of its partition.
            #[inline]
            pub fn partition(&self) -> i32 {
                self.contents.partition.partition()
            }

            /// Its topic and partition, as [`Consumer`](super::Consumer)'s methods and
            /// [`Commit`](crate::client::Commit) take them.
            #[inline]
            pub fn topic_partition(&self) -> &$life TopicPartition {
                &self.contents.partition
            }

            /// Its offset in the partition.
            #[inline]
            pub fn offset(&self) -> i64 {
                self.record().offset
            }

            /// Milliseconds since 1970: the broker's time on a `LogAppendTime` topic, else the producer's.
            #[inline]
            pub fn timestamp(&self) -> i64 {
                self.record().timestamp
            }

            /// The key, or `None` for null.
            #[inline]
            pub fn key(&self) -> Option<&$life [u8]> {
                self.record().key
            }

            /// The value, or `None` in a tombstone.
            #[inline]
            pub fn value(&self) -> Option<&$life [u8]> {
                self.record().value
            }

            /// The headers, in order.
            #[inline]
            pub fn headers(&self) -> Headers<$life> {
                Headers::from_wire(self.record().headers)
            }

            /// Lets the next commit pass this record, and with it every earlier one of its partition.
            ///
            /// It has no effect after the partition was revoked, lost or moved by a seek.
            #[inline]
            pub fn mark_done(&self) {
                self.contents.progress.mark(self.offset().saturating_add(1));
            }
        }

        impl$(<$generic>)? fmt::Debug for $type {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(formatter, "Message({} offset {})", self.contents.partition, self.offset())
            }
        }
    };
}

accessors!(MessageRef<'a>, 'a, 'a);
accessors!(Message, '_);
