//! All of a producer's records, from `send` until their senders are told. No I/O.
//!
//! This file takes records in and settles them; `dispatch` decides what goes out, and when.

use std::collections::HashMap;
use std::sync::Arc;

use kajaq_protocol::batch::record_size_bound;
use tokio::time::Instant;

use super::claims::Origin;
use super::delivery::{DeliveryError, Receipt};
use super::queue::Settled;
use super::sequence::Identity;
use super::topic::Topic;
use super::transaction::Transaction;
use super::{Record, partitioner};
use crate::client::cluster::{self, BrokerId, Metadata};
use crate::client::connection::Environment;
use crate::client::{Error, ErrorKind, TopicPartition};

/// A partition, by its place in `Accumulator::topics`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place {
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
pub(super) enum Obstacle {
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
    pub(super) busy: Vec<Place>,
    pub(super) requests_in_flight: HashMap<BrokerId, usize>,
    pub(super) identity: Option<Identity>,
    pub(super) transaction: Option<Transaction>,
    pub(super) buffered_records: usize,
    buffered_bytes: usize,
    next_serial: u64,
    /// When dispatch runs next, unless it is woken.
    pub(super) wake_at: Option<Instant>,
    /// Whether it has to run before that.
    pub(super) urgent: bool,
    /// The first failure since the last flush.
    pub(super) unreported: Option<DeliveryError>,
    pub(super) closed: bool,
    header_scratch: Vec<u8>,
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
            identity: None,
            buffered_records: 0,
            buffered_bytes: 0,
            next_serial: 0,
            wake_at: None,
            urgent: false,
            unreported: None,
            closed: false,
            header_scratch: Vec::new(),
        }
    }

    pub(super) fn knows(&self, topic: &str) -> bool {
        self.by_name.contains_key(topic)
    }

    /// The partition count of `topic`, if a record for it and `partition` needs no metadata first.
    pub(super) fn partition_count(&self, topic: &str, partition: Option<i32>) -> Option<usize> {
        let topic = &self.topics[*self.by_name.get(topic)?];
        let exists = partition.is_none_or(|number| topic.described.has_partition(number));
        (exists && topic.missing.is_none()).then_some(topic.described.partitions.len())
    }

    /// Adds a topic, or brings it up to date.
    pub(super) fn learn(&mut self, described: Arc<cluster::Topic>) {
        let settings = &self.environment.settings;
        match self.by_name.get(&described.name) {
            Some(index) => self.topics[*index].describe(described, settings),
            None => {
                self.by_name.insert(Arc::clone(&described.name), self.topics.len());
                self.topics.push(Topic::new(described, settings));
            }
        }
    }

    pub(super) fn update(&mut self, metadata: &Metadata, now: Instant) {
        for topic in &mut self.topics {
            match metadata.topic(&topic.described.name) {
                Ok(described) => topic.describe(Arc::clone(described), &self.environment.settings),
                Err(error) => {
                    let since = topic.missing.as_ref().map_or(now, |(since, _)| *since);
                    topic.missing = Some((since, error));
                }
            }
        }
    }

    /// Whether records may be appended at all.
    pub(super) fn check_open(&self) -> Result<(), Error> {
        if self.closed {
            return Err(Error::closed());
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
    ) -> Result<(), Obstacle> {
        if self.is_full() {
            self.urgent = true;
            return Err(Obstacle::Full);
        }
        if self.topics.get(self.recent).is_none_or(|topic| *topic.described.name != *record.topic) {
            self.recent = *self.by_name.get(record.topic).ok_or(Obstacle::Unknown)?;
        }
        let Environment { settings, pool, .. } = &*self.environment;
        let headers = record.headers.to_wire(&mut self.header_scratch);
        let size = record_size_bound(record.key, record.value, headers);
        if size > settings.max_record_bytes {
            return Err(too_large(record, size, settings.max_record_bytes));
        }
        let topic = &mut self.topics[self.recent];
        if topic.missing.is_some() {
            return Err(Obstacle::Unknown);
        }
        let count = topic.described.partitions.len();
        let number = match record.partition.map(usize::try_from) {
            Some(chosen) => {
                chosen.ok().filter(|number| *number < count).ok_or(Obstacle::Unknown)?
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
                    self.busy.push(Place { topic: self.recent, partition: number });
                }
                self.next_serial += 1;
                partition.reopen(self.next_serial, now.instant, pool)
            }
        };
        let timestamp = record.timestamp.unwrap_or(now.unix_millis);
        open.builder.append(timestamp, record.key, record.value, headers);
        open.claims.add(origin, size);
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

    /// Closes every open batch, and gives the serial number of the newest.
    pub(super) fn close_batches(&mut self) -> u64 {
        for place in &self.busy {
            self.topics[place.topic].partitions[place.partition].close();
        }
        self.urgent = true;
        self.next_serial
    }

    /// Whether the senders of every batch up to `serial` have been told.
    pub(super) fn is_settled_through(&self, serial: u64) -> bool {
        self.busy.iter().all(|place| {
            let oldest = self.topics[place.topic].partitions[place.partition].oldest();
            oldest.is_none_or(|(oldest, _)| oldest > serial)
        })
    }

    /// Fails a partition's batches: those made up to `cutoff`, or all.
    pub(super) fn give_up(&mut self, place: Place, cutoff: Option<Instant>, error: &Error) {
        let partition = &mut self.topics[place.topic].partitions[place.partition];
        if partition.open.as_ref().is_some_and(|open| cutoff.is_none_or(|at| open.created <= at)) {
            partition.close();
        }
        let mut settled = Vec::new();
        partition.queue.give_up(cutoff, error, &mut settled);
        self.settle(place, settled);
    }

    pub(super) fn give_up_all(&mut self, error: &Error) {
        for place in self.busy.clone() {
            self.give_up(place, None, error);
        }
    }

    /// Frees the records' share of the buffer, and tells their senders.
    pub(super) fn settle(&mut self, place: Place, settled: Vec<Settled>) {
        for (claims, outcome) in settled {
            self.buffered_bytes -= claims.bytes;
            self.buffered_records -= claims.count();
            let partition = place.partition as i32;
            let outcome = outcome.map(|offset| Receipt { partition, offset }).map_err(|error| {
                let cause = error.cause().clone().context(self.name(place));
                DeliveryError::new(cause, error.may_be_written())
            });
            match &outcome {
                Ok(_) => {
                    self.environment.counters.batches_produced.add(1);
                    self.environment.counters.records_produced.add(claims.count());
                }
                Err(error) => self.note_failure(error, claims.count(), error.is_refusal()),
            }
            claims.settle(&outcome);
        }
    }

    /// `own_fault`: the records themselves were the cause, and are certainly not in the log.
    pub(super) fn note_failure(&mut self, error: &DeliveryError, records: usize, own_fault: bool) {
        self.environment.counters.records_failed.add(records);
        if own_fault && self.environment.settings.extras.tolerate_refusals {
            return;
        }
        match &mut self.transaction {
            Some(transaction) => {
                transaction.doom(error.cause());
                self.urgent = true;
            }
            None => drop(self.unreported.get_or_insert_with(|| error.clone())),
        }
    }

    pub(super) fn name(&self, place: Place) -> TopicPartition {
        let topic = Arc::clone(&self.topics[place.topic].described.name);
        TopicPartition::new(topic, place.partition as i32)
    }
}

#[cold]
fn too_large(record: &Record<'_>, size: usize, limit: usize) -> Obstacle {
    let message = format!(
        "topic {:?}: a record of about {size} bytes is over message.max.bytes, which is {limit}",
        record.topic
    );
    Obstacle::Refused(Error::new(ErrorKind::InvalidRecord, message))
}
