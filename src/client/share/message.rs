//! A record that is locked for this member.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use kajaq_protocol::batch::WireHeaders;

use super::acknowledgement::{Acknowledgement, Reply};
use super::core::ShareCore;
use super::records::Acquired;
use super::session::AcknowledgeType;
use crate::client::{Headers, TopicPartition};

/// A record that no other member of the share group gets while its lock lasts: 30 s, unless the
/// group's `share.record.lock.duration.ms` says otherwise.
///
/// It can be sent to another task. Dropping it releases the record.
pub struct ShareMessage {
    record: Acquired,
    core: Arc<ShareCore>,
    is_acknowledged: bool,
}

impl ShareMessage {
    pub(super) fn new(record: Acquired, core: Arc<ShareCore>) -> Self {
        Self { record, core, is_acknowledged: false }
    }

    /// The record was processed, and the group is done with it.
    pub fn accept(self) -> Acknowledgement {
        self.acknowledge("accepting", AcknowledgeType::Accept)
    }

    /// The record is to be delivered again, unless it has reached the group's limit of deliveries.
    pub fn release(self) -> Acknowledgement {
        self.acknowledge("releasing", AcknowledgeType::Release)
    }

    /// The record cannot be processed, and is not to be delivered again.
    pub fn reject(self) -> Acknowledgement {
        self.acknowledge("rejecting", AcknowledgeType::Reject)
    }

    fn acknowledge(mut self, doing: &'static str, kind: AcknowledgeType) -> Acknowledgement {
        let partition = self.record.partition.clone();
        let (reply, acknowledgement) =
            Reply::new(doing, partition, self.offset(), &self.core.failures);
        self.queue(kind, Some(reply));
        acknowledgement
    }

    fn queue(&mut self, kind: AcknowledgeType, reply: Option<Reply>) {
        self.is_acknowledged = true;
        let mut state = self.core.state();
        // Otherwise the reply is dropped, which fails it.
        if !state.is_closing
            && let Some(session) = state.sessions.get_mut(&self.record.broker)
        {
            session.acknowledge(&self.record.lock, kind, reply, Instant::now());
        }
        self.core.work.notify_waiters();
    }

    /// How many times the group has been given the record, this time included.
    pub fn delivery_count(&self) -> u16 {
        self.record.delivery_count
    }

    /// The topic that it was read from.
    pub fn topic(&self) -> &str {
        self.record.partition.topic()
    }

    /// The number of its partition.
    pub fn partition(&self) -> i32 {
        self.record.partition.partition()
    }

    /// Its topic and partition.
    pub fn topic_partition(&self) -> &TopicPartition {
        &self.record.partition
    }

    /// Its offset in the partition.
    pub fn offset(&self) -> i64 {
        self.record.lock.offset
    }

    /// Milliseconds since 1970: the broker's time on a `LogAppendTime` topic, else the producer's.
    pub fn timestamp(&self) -> i64 {
        self.record.timestamp
    }

    /// The key, or `None` for null.
    pub fn key(&self) -> Option<&[u8]> {
        self.record.key.as_deref()
    }

    /// The value, or `None` in a tombstone.
    pub fn value(&self) -> Option<&[u8]> {
        self.record.value.as_deref()
    }

    /// The headers, in order.
    pub fn headers(&self) -> Headers<'_> {
        Headers::from_wire(WireHeaders::from_parts(self.record.header_count, &self.record.headers))
    }
}

impl Drop for ShareMessage {
    fn drop(&mut self) {
        if !self.is_acknowledged {
            self.queue(AcknowledgeType::Release, None);
        }
    }
}

impl fmt::Debug for ShareMessage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "ShareMessage({} offset {})", self.record.partition, self.offset())
    }
}
