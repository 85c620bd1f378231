//! Which batches go to which broker, and when. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kajaq_protocol::ErrorCode;
use tokio::time::Instant;

use super::accumulator::{Accumulator, PartitionId};
use super::outcome::Outcome;
use super::queue::InFlightBatch;
use super::sequence::{EpochsExhausted, Sequencing};
use crate::client::cluster::{self, BrokerId};
use crate::client::{Error, ErrorKind};

/// The batches of one produce request, one per partition.
pub(super) struct PlannedRequest {
    pub(super) broker: BrokerId,
    pub(super) batches: Vec<PartitionBatch>,
    /// Lower than usual under the first transaction protocol.
    pub(super) max_version: i16,
}

pub(super) struct PartitionBatch {
    pub(super) partition_id: PartitionId,
    pub(super) topic: Arc<cluster::Topic>,
    pub(super) in_flight: InFlightBatch,
}

/// What the driver has to do now.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) requests: Vec<PlannedRequest>,
    /// Partitions to add to the transaction before they are written.
    pub(super) add_to_transaction: Vec<PartitionId>,
    pub(super) needs_producer_id: bool,
    pub(super) needs_metadata: bool,
}

impl Accumulator {
    /// Expires what is overdue, hands out what is ready, and sets `wake_at`.
    pub(super) fn dispatch(&mut self, now: Instant) -> Plan {
        let mut plan = Plan::default();
        self.expire(now, &mut plan);
        if let Some(error) = self.transaction.as_ref().and_then(|open| open.check_sendable().err())
        {
            self.fail_all(&error);
        }
        self.busy.retain(|partition_id| {
            let partition = &mut self.topics[partition_id.topic].partitions[partition_id.partition];
            partition.listed = partition.open.is_some() || !partition.queue.is_empty();
            partition.listed
        });
        if let Some(transaction) = &mut self.transaction {
            plan.add_to_transaction = transaction.start_adding_partitions(&self.busy);
        }
        while let Some(sequencing) = self.sequencing() {
            let before = plan.requests.len();
            self.plan_requests(sequencing, now, &mut plan.requests);
            if plan.requests.len() == before {
                break;
            }
        }
        plan.needs_producer_id = self.transaction.is_none() && self.sequencing().is_none();
        self.wake_at = self
            .busy
            .iter()
            .filter_map(|partition_id| self.next_deadline(*partition_id, now))
            .min();
        self.urgent = false;
        plan
    }

    fn sequencing(&self) -> Option<Sequencing> {
        match (&self.transaction, self.environment.settings.idempotent()) {
            (Some(_), _) => self.id_and_epoch.map(Sequencing::Transactional),
            (None, true) => self.id_and_epoch.map(Sequencing::Idempotent),
            (None, false) => Some(Sequencing::Off),
        }
    }

    fn expire(&mut self, now: Instant, plan: &mut Plan) {
        let settings = Arc::clone(&self.environment.settings);
        let limit = settings.delivery_timeout;
        let cutoff = now.checked_sub(limit).filter(|_| !limit.is_zero());
        for index in 0..self.busy.len() {
            let partition_id = self.busy[index];
            let topic = &self.topics[partition_id.topic];
            let partition = &topic.partitions[partition_id.partition];
            let Some((_, created)) = partition.oldest() else { continue };
            plan.needs_metadata |= topic.leader(partition_id.partition).is_none();
            if let Some((since, error)) = &topic.missing
                && (!error.is_retriable()
                    || error.kind() == ErrorKind::UnknownTopic
                        && *since + settings.topic_wait <= now)
            {
                self.fail_batches(partition_id, None, &error.clone());
            } else if partition_id.partition >= topic.metadata.partitions.len() {
                let gone = "the topic was created anew, without this partition";
                self.fail_batches(partition_id, None, &Error::new(ErrorKind::UnknownTopic, gone));
            } else if cutoff.is_some_and(|cutoff| created <= cutoff) {
                let late = format_args!("not acknowledged within {limit:?} (message.timeout.ms)");
                let leaderless = topic.leader(partition_id.partition).is_none();
                let error = Error::new(ErrorKind::Timeout, late)
                    .detail(leaderless.then_some("the partition has no leader"))
                    .detail(partition.queue.last_error.as_ref());
                self.fail_batches(partition_id, cutoff, &error);
            }
        }
    }

    /// The leader of a partition that could send a batch now, and whether one is due.
    fn candidate(&self, partition_id: PartitionId, now: Instant) -> Option<(BrokerId, bool)> {
        let settings = &self.environment.settings;
        let topic = &self.topics[partition_id.topic];
        let partition = &topic.partitions[partition_id.partition];
        let leader = topic.leader(partition_id.partition)?;
        let requests = self.requests_in_flight.get(&leader).copied().unwrap_or(0);
        let allowed = self.transaction.as_ref().is_none_or(|open| open.may_write(partition_id));
        if !allowed || requests >= settings.max_in_flight || !partition.queue.has_room(leader, now)
        {
            return None;
        }
        if partition.queue.next_size().is_some() {
            return Some((leader, true));
        }
        // With the buffer full, no more records come to fill a batch.
        let open = partition.open.as_ref()?;
        Some((leader, open.created + settings.linger <= now || self.is_full()))
    }

    /// Makes one request for each broker that has a batch due. It takes the other batches too.
    fn plan_requests(
        &mut self,
        sequencing: Sequencing,
        now: Instant,
        requests: &mut Vec<PlannedRequest>,
    ) {
        let mut candidates = BTreeMap::<BrokerId, Vec<PartitionId>>::new();
        let mut due = BTreeSet::new();
        for partition_id in &self.busy {
            let Some((leader, is_due)) = self.candidate(*partition_id, now) else { continue };
            candidates.entry(leader).or_default().push(*partition_id);
            due.extend(is_due.then_some(leader));
        }
        for (broker, mut partition_ids) in candidates.into_iter().filter(|(id, _)| due.contains(id))
        {
            // Oldest first, so that none starves when a request cannot take them all.
            partition_ids.sort_by_key(|at| self.topics[at.topic].partitions[at.partition].oldest());
            let mut batches = self.take_batches(broker, &partition_ids, sequencing);
            if batches.is_empty() {
                continue;
            }
            batches.sort_by_key(|batch| batch.partition_id);
            *self.requests_in_flight.entry(broker).or_default() += 1;
            let max_version = self.transaction.as_mut().map_or(i16::MAX, |open| open.start_write());
            requests.push(PlannedRequest { broker, batches, max_version });
        }
    }

    fn take_batches(
        &mut self,
        broker: BrokerId,
        partition_ids: &[PartitionId],
        sequencing: Sequencing,
    ) -> Vec<PartitionBatch> {
        let mut batches = Vec::with_capacity(partition_ids.len());
        let mut bytes = 0;
        for partition_id in partition_ids {
            let topic = &mut self.topics[partition_id.topic];
            let partition = &mut topic.partitions[partition_id.partition];
            if partition.queue.next_size().is_none() {
                partition.close();
            }
            bytes += partition.queue.next_size().unwrap_or(0);
            if bytes > self.environment.settings.max_record_bytes && !batches.is_empty() {
                break;
            }
            match partition.queue.start_send(broker, sequencing) {
                Ok(in_flight) => batches.extend(in_flight.map(|in_flight| PartitionBatch {
                    partition_id: *partition_id,
                    topic: Arc::clone(&topic.metadata),
                    in_flight,
                })),
                Err(EpochsExhausted) => self.id_and_epoch = None,
            }
        }
        batches
    }

    /// The next time at which something changes for this partition by time alone.
    fn next_deadline(&self, partition_id: PartitionId, now: Instant) -> Option<Instant> {
        let settings = &self.environment.settings;
        let topic = &self.topics[partition_id.topic];
        let partition = &topic.partitions[partition_id.partition];
        let expires = partition.oldest().filter(|_| !settings.delivery_timeout.is_zero());
        let deadlines = [
            partition.open.as_ref().map(|open| open.created + settings.linger),
            partition.queue.retry_at,
            expires.map(|(_, created)| created + settings.delivery_timeout),
            topic.missing.as_ref().map(|(since, _)| *since + settings.topic_wait),
        ];
        deadlines.into_iter().flatten().filter(|deadline| *deadline > now).min()
    }

    /// Completes a request's batches, each with its outcome.
    pub(super) fn complete_send(
        &mut self,
        broker: BrokerId,
        batches: impl Iterator<Item = (PartitionBatch, Outcome)>,
        now: Instant,
    ) {
        *self.requests_in_flight.entry(broker).or_insert(1) -= 1;
        for (PartitionBatch { partition_id, in_flight, .. }, outcome) in batches {
            let failed = outcome.error().is_some();
            let too_large = outcome.error().is_some_and(|error| {
                error.is(ErrorCode::MESSAGE_TOO_LARGE) || error.is(ErrorCode::RECORD_LIST_TOO_LARGE)
            });
            if let (Some(transaction), Outcome::Unknown(_)) = (&mut self.transaction, &outcome) {
                transaction.note_unanswered_request();
            }
            let topic = &mut self.topics[partition_id.topic];
            let mut settled = Vec::new();
            let split = topic.partitions[partition_id.partition].queue.complete_send(
                in_flight,
                outcome,
                now,
                &mut settled,
            );
            if let Some(size) = split.filter(|_| too_large) {
                topic.batch_bytes = topic.batch_bytes.min(size / 2);
            }
            if failed && settled.is_empty() {
                self.environment.counters.produce_retries.add(1);
            }
            self.settle(partition_id, settled);
        }
        self.urgent = true;
    }

    /// Whether no request is under way.
    pub(super) fn is_idle(&self) -> bool {
        self.requests_in_flight.values().all(|count| *count == 0)
            && self.transaction.as_ref().is_none_or(|open| !open.is_adding_partitions())
    }
}
