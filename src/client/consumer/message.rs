//! Consumed records: in batches, borrowed, and owned.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use kajaq_protocol::batch::RecordRef;

use super::decode::Decoded;
use super::progress::{Activity, Progress};
use super::run::AssignmentId;
use crate::client::{Headers, TopicPartition};

/// Consecutive records of one partition; never none. Clones share the bytes.
#[derive(Clone)]
pub struct Batch(pub(super) Arc<Contents>);

pub(super) struct Contents {
    pub partition: TopicPartition,
    pub assignment: AssignmentId,
    pub progress: Arc<Progress>,
    decoded: Decoded,
    activity: Arc<Activity>,
}

impl Drop for Contents {
    fn drop(&mut self) {
        self.progress.held.fetch_sub(1, SeqCst);
        self.activity.changed.notify_waiters();
    }
}

impl Batch {
    pub(super) fn new(
        partition: TopicPartition,
        assignment: AssignmentId,
        decoded: Decoded,
        progress: Arc<Progress>,
        activity: Arc<Activity>,
    ) -> Self {
        progress.held.fetch_add(1, SeqCst);
        Self(Arc::new(Contents { partition, assignment, progress, decoded, activity }))
    }

    /// Where the records are from.
    pub fn partition(&self) -> &TopicPartition {
        &self.0.partition
    }

    /// The number of records.
    #[expect(clippy::len_without_is_empty, reason = "a batch is never empty")]
    #[inline]
    pub fn len(&self) -> usize {
        self.0.decoded.len()
    }

    /// The records, borrowed. Iterating over the batch itself gives owned ones.
    #[inline]
    pub fn iter(&self) -> BatchIter<'_> {
        BatchIter { contents: &self.0, indices: 0..self.len() }
    }

    /// The offset to commit once this batch is done.
    pub fn next_offset(&self) -> i64 {
        self.0.decoded.next_offset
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
        BatchIntoIter { indices: 0..self.len(), batch: self }
    }
}

/// The records of a [`Batch`], borrowed.
#[derive(Clone)]
pub struct BatchIter<'a> {
    contents: &'a Contents,
    indices: std::ops::Range<usize>,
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
    indices: std::ops::Range<usize>,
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
    contents: Arc<Contents>,
    index: usize,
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
                self.contents.progress.mark(self.offset() + 1);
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
