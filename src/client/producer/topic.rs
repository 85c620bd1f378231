//! One topic's partitions as the producer sees them, and the batches that they are filling.

use std::sync::Arc;

use kajaq_protocol::batch::BatchBuilder;
use tokio::time::Instant;

use super::completions::Completions;
use super::payload::Payload;
use super::queue::{Batch, Queue};
use crate::client::Error;
use crate::client::cluster::{self, BrokerId};
use crate::client::config::Settings;
use crate::client::pool::Pool;

pub(super) struct Topic {
    /// The latest metadata that had this topic.
    pub(super) metadata: Arc<cluster::Topic>,
    /// Since when, and why, metadata no longer has it.
    pub(super) missing: Option<(Instant, Error)>,
    /// Never shrinks, even if the topic is recreated with fewer.
    pub(super) partitions: Vec<Partition>,
    /// `batch.size`, or less once the broker has refused a batch as too large.
    pub(super) batch_bytes: usize,
    /// Where records with no key go, until its batch is closed.
    sticky: usize,
}

pub(super) struct Partition {
    pub(super) open: Option<OpenBatch>,
    pub(super) queue: Queue,
    /// Whether the accumulator lists it as having records.
    pub(super) listed: bool,
    /// The bytes and records of the largest recent batch.
    usual_batch: (usize, usize),
}

pub(super) struct OpenBatch {
    pub(super) serial: u64,
    pub(super) created: Instant,
    pub(super) builder: BatchBuilder,
    pub(super) completions: Completions,
}

impl Topic {
    pub(super) fn new(metadata: Arc<cluster::Topic>, settings: &Settings) -> Self {
        let mut topic = Self {
            metadata: Arc::clone(&metadata),
            missing: None,
            partitions: Vec::new(),
            batch_bytes: settings.batch_bytes.min(settings.max_record_bytes),
            sticky: fastrand::usize(..metadata.partitions.len()),
        };
        topic.update_metadata(metadata, settings);
        topic
    }

    pub(super) fn update_metadata(&mut self, metadata: Arc<cluster::Topic>, settings: &Settings) {
        let count = metadata.partitions.len();
        self.partitions.resize_with(count.max(self.partitions.len()), || Partition {
            open: None,
            queue: Queue::new(settings),
            listed: false,
            usual_batch: (0, 0),
        });
        self.sticky %= count;
        (self.metadata, self.missing) = (metadata, None);
    }

    pub(super) fn leader(&self, partition: usize) -> Option<BrokerId> {
        self.metadata.partitions.get(partition).filter(|_| self.missing.is_none())?.leader
    }

    /// The partition for a record of `size` bytes that may go anywhere.
    #[inline]
    pub(super) fn any_partition(&mut self, size: usize) -> usize {
        if !self.partitions[self.sticky].fits(size, self.batch_bytes) {
            let count = self.metadata.partitions.len();
            let mut others = (1..=count).map(|step| (self.sticky + step) % count);
            let led = others.find(|partition| self.leader(*partition).is_some());
            self.sticky = led.unwrap_or((self.sticky + 1) % count);
        }
        self.sticky
    }
}

impl Partition {
    #[inline]
    pub(super) fn fits(&self, size: usize, limit: usize) -> bool {
        self.open.as_ref().is_some_and(|open| open.builder.len() + size <= limit)
    }

    /// Closes the open batch, if there is one, and opens another.
    pub(super) fn reopen(&mut self, serial: u64, now: Instant, pool: &Pool) -> &mut OpenBatch {
        self.close();
        let (bytes, records) = self.usual_batch;
        let builder = BatchBuilder::new(pool.take(bytes));
        let completions = Completions::with_capacity(records);
        self.open.insert(OpenBatch { serial, created: now, builder, completions })
    }

    pub(super) fn close(&mut self) {
        let Some(OpenBatch { serial, created, builder, completions }) = self.open.take() else {
            return;
        };
        // Forgetting slowly keeps buffers of one size, which the pool can reuse and which need not grow.
        let (bytes, records) = self.usual_batch;
        self.usual_batch =
            (builder.len().max(bytes - bytes / 16), builder.count().max(records - records / 16));
        self.queue.push(Batch {
            serial,
            created,
            payload: Payload::Plain(builder.finish()),
            completions,
        });
    }

    /// The serial number and age of the oldest batch whose senders still wait.
    pub(super) fn oldest(&self) -> Option<(u64, Instant)> {
        self.queue.oldest().or(self.open.as_ref().map(|open| (open.serial, open.created)))
    }
}
