//! All of a producer's records, from `send` until their senders are told. No I/O.
//!
//! This file takes records in and settles them; `dispatch` decides what goes out, and when.

use std::collections::HashMap;
use std::sync::Arc;

use kajaq_protocol::batch::record_size_bound;
use tokio::time::Instant;

use super::completions::Origin;
use super::delivery::{DeliveryError, Receipt};
use super::failure_log::{FailureLog, SenderId};
use super::queue::Settled;
use super::sequence::ProducerIdAndEpoch;
use super::topic::Topic;
use super::transaction::Transaction;
use super::unrouted::Unrouted;
use super::{Record, partitioner};
use crate::client::cluster::{self, BrokerId, Metadata};
use crate::client::connection::Environment;
use crate::client::{Error, ErrorKind, TopicPartition};
use crate::plural::quantity;

/// A partition, by its index in `Accumulator::topics`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PartitionId {
    pub(super) topic: usize,
    pub(super) partition: usize,
}

/// The time, for linger and for records that bring none.
#[derive(Clone, Copy)]
pub(super) struct Now {
    pub(super) instant: Instant,
    pub(super) unix_millis: i64,
}

/// Why a record was not taken.
#[derive(Debug)]
pub(super) enum AppendError {
    /// The buffer is full.
    Full,
    /// Its topic or partition is not known.
    Unknown,
    /// This record can never be sent.
    Refused(Error),
}

pub(super) struct Accumulator {
    pub(super) environment: Arc<Environment>,
    pub(super) topics: Vec<Topic>,
    by_name: HashMap<Arc<str>, usize>,
    /// The topic of the last record, which is nearly always that of the next.
    recent: usize,
    /// The partitions that have batches.
    pub(super) busy: Vec<PartitionId>,
    pub(super) requests_in_flight: HashMap<BrokerId, usize>,
    pub(super) id_and_epoch: Option<ProducerIdAndEpoch>,
    pub(super) transaction: Option<Transaction>,
    pub(super) buffered_records: usize,
    pub(super) buffered_bytes: usize,
    /// Records whose topic is still being looked up, by topic. They count as buffered.
    pub(super) unrouted: HashMap<String, Vec<Unrouted>>,
    next_serial: u64,
    /// When dispatch runs next, unless it is woken.
    pub(super) wake_at: Option<Instant>,
    /// Whether it has to run before that.
    pub(super) urgent: bool,
    pub(super) failures: FailureLog,
    /// Why it takes no more records.
    pub(super) closed: Option<Error>,
    pub(super) header_scratch: Vec<u8>,
}

impl Accumulator {
    pub(super) fn new(environment: Arc<Environment>) -> Self {
        Self {
            transaction: environment.settings.transactional_id.is_some().then(Transaction::default),
            environment,
            topics: Vec::new(),
            by_name: HashMap::new(),
            recent: 0,
            busy: Vec::new(),
            requests_in_flight: HashMap::new(),
            id_and_epoch: None,
            buffered_records: 0,
            buffered_bytes: 0,
            next_serial: 0,
            wake_at: None,
            urgent: false,
            unrouted: HashMap::new(),
            failures: FailureLog::default(),
            closed: None,
            header_scratch: Vec::new(),
        }
    }

    pub(super) fn knows(&self, topic: &str) -> bool {
        self.by_name.contains_key(topic)
    }

    /// The partition count of `topic`, if a record for it and `partition` needs no metadata first.
    pub(super) fn partition_count(&self, topic: &str, partition: Option<i32>) -> Option<usize> {
        let topic = &self.topics[*self.by_name.get(topic)?];
        let exists = partition.is_none_or(|number| topic.metadata.has_partition(number));
        (exists && topic.missing.is_none()).then_some(topic.metadata.partitions.len())
    }

    /// Adds a topic, or brings it up to date.
    pub(super) fn add_topic(&mut self, metadata: Arc<cluster::Topic>) {
        let settings = &self.environment.settings;
        match self.by_name.get(&metadata.name) {
            Some(index) => self.topics[*index].update_metadata(metadata, settings),
            None => {
                let name = Arc::clone(&metadata.name);
                self.by_name.insert(Arc::clone(&name), self.topics.len());
                self.topics.push(Topic::new(metadata, settings));
                self.route(&name);
            }
        }
    }

    pub(super) fn update(&mut self, metadata: &Metadata, now: Instant) {
        for topic in &mut self.topics {
            match metadata.topic(&topic.metadata.name) {
                Ok(current) => {
                    topic.update_metadata(Arc::clone(current), &self.environment.settings)
                }
                Err(error) => {
                    let since = topic.missing.as_ref().map_or(now, |(since, _)| *since);
                    topic.missing = Some((since, error));
                }
            }
        }
    }

    /// Whether records may be appended at all.
    pub(super) fn check_open(&self) -> Result<(), Error> {
        if let Some(reason) = &self.closed {
            return Err(reason.clone());
        }
        self.transaction.as_ref().map_or(Ok(()), Transaction::check_open)
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        let settings = &self.environment.settings;
        self.buffered_bytes >= settings.buffer_bytes
            || (settings.buffer_records > 0 && self.buffered_records >= settings.buffer_records)
    }

    /// Copies a record into its partition's open batch.
    #[inline]
    pub(super) fn append(
        &mut self,
        record: &Record<'_>,
        origin: Origin<'_>,
        now: Now,
    ) -> Result<(), AppendError> {
        if self.is_full() {
            self.urgent = true;
            return Err(AppendError::Full);
        }
        self.append_admitted(record, origin, now)
    }

    /// The same, for a record that has its room in the buffer.
    #[inline]
    pub(super) fn append_admitted(
        &mut self,
        record: &Record<'_>,
        origin: Origin<'_>,
        now: Now,
    ) -> Result<(), AppendError> {
        if self.topics.get(self.recent).is_none_or(|topic| *topic.metadata.name != *record.topic) {
            self.recent = *self.by_name.get(record.topic).ok_or(AppendError::Unknown)?;
        }
        let Environment { settings, pool, .. } = &*self.environment;
        let headers = record.headers.to_wire(&mut self.header_scratch);
        let size = record_size_bound(record.key, record.value, headers);
        if size > settings.max_record_bytes {
            return Err(too_large(record, size, settings.max_record_bytes));
        }
        let topic = &mut self.topics[self.recent];
        if topic.missing.is_some() {
            return Err(AppendError::Unknown);
        }
        let count = topic.metadata.partitions.len();
        let chosen = match (record.partition, &settings.extras.partitioner) {
            (None, Some(custom)) => custom
                .choose(record.topic, record.key, count as i32)
                .map_err(AppendError::Refused)?,
            (named, _) => named,
        };
        let number = match chosen.map(usize::try_from) {
            Some(chosen) => {
                chosen.ok().filter(|number| *number < count).ok_or(AppendError::Unknown)?
            }
            None => partitioner::by_key(settings.partitioner, record.key, count)
                .unwrap_or_else(|| topic.any_partition(size)),
        };

        let partition = &mut topic.partitions[number];
        let fits = partition.fits(size, topic.batch_bytes);
        let open = match &mut partition.open {
            Some(open) if fits => open,
            other => {
                let due = now.instant + settings.linger;
                self.urgent |= other.is_some() || self.wake_at.is_none_or(|wake| due < wake);
                if !std::mem::replace(&mut partition.listed, true) {
                    self.busy.push(PartitionId { topic: self.recent, partition: number });
                }
                self.next_serial += 1;
                partition.reopen(self.next_serial, now.instant, pool)
            }
        };
        let timestamp = record.timestamp.unwrap_or(now.unix_millis);
        open.builder.append(timestamp, record.key, record.value, headers);
        open.completions.add(origin, size);
        self.buffered_bytes += size;
        self.buffered_records += 1;
        // A batch that has no room for another record like this one is as full as it will get.
        if open.builder.count() >= settings.batch_records
            || open.builder.len() + size > topic.batch_bytes
        {
            partition.close();
            self.urgent = true;
        }
        Ok(())
    }

    /// Closes every open batch, and returns the serial number of the newest.
    pub(super) fn close_batches(&mut self) -> u64 {
        for partition_id in &self.busy {
            self.topics[partition_id.topic].partitions[partition_id.partition].close();
        }
        self.urgent = true;
        self.next_serial
    }

    /// Whether the senders of every batch up to `serial` have been told.
    pub(super) fn is_settled_through(&self, serial: u64) -> bool {
        self.busy.iter().all(|partition_id| {
            let oldest =
                self.topics[partition_id.topic].partitions[partition_id.partition].oldest();
            oldest.is_none_or(|(oldest, _)| oldest > serial)
        })
    }

    /// Fails a partition's batches: those made up to `cutoff`, or all.
    pub(super) fn fail_batches(
        &mut self,
        partition_id: PartitionId,
        cutoff: Option<Instant>,
        error: &Error,
    ) {
        let partition = &mut self.topics[partition_id.topic].partitions[partition_id.partition];
        if partition.open.as_ref().is_some_and(|open| cutoff.is_none_or(|at| open.created <= at)) {
            partition.close();
        }
        let mut settled = Vec::new();
        partition.queue.fail_batches(cutoff, error, &mut settled);
        self.settle(partition_id, settled);
    }

    pub(super) fn fail_all(&mut self, error: &Error) {
        for partition_id in self.busy.clone() {
            self.fail_batches(partition_id, None, error);
        }
        for topic in self.unrouted.keys().cloned().collect::<Vec<_>>() {
            self.fail_unrouted(&topic, error);
        }
    }

    /// Frees the records' share of the buffer, and tells their senders.
    pub(super) fn settle(&mut self, partition_id: PartitionId, settled: Vec<Settled>) {
        for (completions, outcome) in settled {
            self.buffered_bytes -= completions.bytes;
            self.buffered_records -= completions.count();
            let partition = partition_id.partition as i32;
            let outcome = outcome.map(|offset| Receipt { partition, offset }).map_err(|error| {
                let cause = error.cause().clone().context(self.name(partition_id));
                DeliveryError::new(cause, error.may_be_written())
            });
            let counters = &self.environment.counters;
            if outcome.is_ok() {
                counters.batches_produced.add(1);
                counters.records_produced.add(completions.count());
            } else {
                counters.records_failed.add(completions.count());
            }
            completions.settle(&outcome, |sender, error| {
                self.note_failure(sender, error, error.cause().is_refusal(false))
            });
        }
    }

    /// Fails a record that never got into a batch, and returns the error for its future.
    pub(super) fn fail_record(&mut self, sender: SenderId, cause: Error) -> DeliveryError {
        self.environment.counters.records_failed.add(1);
        let error = DeliveryError::new(cause, false);
        let is_bad_record = error.cause().is_refusal(true);
        self.note_failure(sender, &error, is_bad_record)
    }

    /// Returns the error for the future of the call whose records have failed.
    ///
    /// `is_bad_record`: the records themselves were the cause, and are certainly not in the log.
    fn note_failure(
        &mut self,
        sender: SenderId,
        error: &DeliveryError,
        is_bad_record: bool,
    ) -> DeliveryError {
        match &mut self.transaction {
            _ if is_bad_record && self.environment.settings.extras.tolerate_refusals => {}
            Some(transaction) => {
                transaction.require_abort(error.cause());
                self.urgent = true;
            }
            None => return self.failures.push(sender, error),
        }
        error.clone()
    }

    /// The error for a record that was not taken, and whose sender cannot wait.
    pub(super) fn explain(&self, error: AppendError, record: &Record<'_>) -> Error {
        let topic = self.by_name.get(record.topic).map(|index| &self.topics[*index]);
        match (error, topic) {
            (AppendError::Refused(error), _) => error,
            (AppendError::Unknown, Some(Topic { missing: Some((_, error)), .. })) => error.clone(),
            (AppendError::Unknown, topic) => {
                let count = topic.map_or(0, |topic| topic.metadata.partitions.len());
                no_partition(record.topic, record.partition.unwrap_or_default(), count)
            }
            (AppendError::Full, _) => {
                let limits = "queue.buffering.max.kbytes or queue.buffering.max.messages";
                Error::new(ErrorKind::QueueFull, format_args!("the producer has reached {limits}"))
            }
        }
    }

    pub(super) fn name(&self, partition_id: PartitionId) -> TopicPartition {
        let topic = Arc::clone(&self.topics[partition_id.topic].metadata.name);
        TopicPartition::new(topic, partition_id.partition as i32)
    }
}

#[cold]
fn too_large(record: &Record<'_>, size: usize, limit: usize) -> AppendError {
    let message = format!(
        "topic {:?}: a record of about {size} bytes is over message.max.bytes, which is {limit}",
        record.topic
    );
    AppendError::Refused(Error::new(ErrorKind::InvalidRecord, message))
}

#[cold]
pub(super) fn no_partition(topic: &str, number: i32, count: usize) -> Error {
    let message = format!("{topic}[{number}]: the topic has {}", quantity(count, "partition"));
    Error::new(ErrorKind::InvalidRecord, message)
}
