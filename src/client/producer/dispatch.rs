//! Which batches go to which broker, and when. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kajaq_protocol::ErrorCode;
use tokio::time::Instant;

use super::accumulator::{Accumulator, Place};
use super::outcome::Outcome;
use super::queue::Trip;
use super::sequence::{Exhausted, Numbering};
use crate::client::cluster::{self, BrokerId};
use crate::client::{Error, ErrorKind};

/// The batches of one produce request, one per partition.
pub(super) struct Shipment {
    pub(super) broker: BrokerId,
    pub(super) parcels: Vec<Parcel>,
    /// Lower than usual under the first transaction protocol.
    pub(super) max_version: i16,
}

pub(super) struct Parcel {
    pub(super) place: Place,
    pub(super) topic: Arc<cluster::Topic>,
    pub(super) trip: Trip,
}

/// What the driver has to do now.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) shipments: Vec<Shipment>,
    /// Partitions to add to the transaction before they are written.
    pub(super) enrol: Vec<Place>,
    pub(super) needs_identity: bool,
    pub(super) needs_metadata: bool,
}

impl Accumulator {
    /// Expires what is overdue, hands out what is ready, and sets `wake_at`.
    pub(super) fn dispatch(&mut self, now: Instant) -> Plan {
        let mut plan = Plan::default();
        self.expire(now, &mut plan);
        if let Some(error) = self.transaction.as_ref().and_then(|open| open.check_sendable().err())
        {
            self.give_up_all(&error);
        }
        self.busy.retain(|place| {
            let partition = &mut self.topics[place.topic].partitions[place.partition];
            partition.listed = partition.open.is_some() || !partition.queue.is_empty();
            partition.listed
        });
        if let Some(transaction) = &mut self.transaction {
            plan.enrol = transaction.start_enrolling(&self.busy);
        }
        while let Some(numbering) = self.numbering() {
            let before = plan.shipments.len();
            self.ship(numbering, now, &mut plan.shipments);
            if plan.shipments.len() == before {
                break;
            }
        }
        plan.needs_identity = self.transaction.is_none() && self.numbering().is_none();
        self.wake_at = self.busy.iter().filter_map(|place| self.next_deadline(*place, now)).min();
        self.urgent = false;
        plan
    }

    fn numbering(&self) -> Option<Numbering> {
        match (&self.transaction, self.environment.settings.idempotent()) {
            (Some(_), _) => self.identity.map(Numbering::Transactional),
            (None, true) => self.identity.map(Numbering::Idempotent),
            (None, false) => Some(Numbering::Off),
        }
    }

    fn expire(&mut self, now: Instant, plan: &mut Plan) {
        let settings = Arc::clone(&self.environment.settings);
        let limit = settings.delivery_timeout;
        let cutoff = now.checked_sub(limit).filter(|_| !limit.is_zero());
        for index in 0..self.busy.len() {
            let place = self.busy[index];
            let topic = &self.topics[place.topic];
            let partition = &topic.partitions[place.partition];
            let Some((_, created)) = partition.oldest() else { continue };
            plan.needs_metadata |= topic.leader(place.partition).is_none();
            if let Some((since, error)) = &topic.missing
                && (!error.is_retriable()
                    || error.kind() == ErrorKind::UnknownTopic
                        && *since + settings.topic_wait <= now)
            {
                self.give_up(place, None, &error.clone());
            } else if place.partition >= topic.described.partitions.len() {
                let gone = "the topic was created anew, without this partition";
                self.give_up(place, None, &Error::new(ErrorKind::UnknownTopic, gone));
            } else if cutoff.is_some_and(|cutoff| created <= cutoff) {
                let late = format_args!("not acknowledged within {limit:?} (message.timeout.ms)");
                let leaderless = topic.leader(place.partition).is_none();
                let error = Error::new(ErrorKind::Timeout, late)
                    .detail(leaderless.then_some("the partition has no leader"))
                    .detail(partition.queue.last_error.as_ref());
                self.give_up(place, cutoff, &error);
            }
        }
    }

    /// The leader of a partition that could send a batch now, and whether one is due.
    fn candidate(&self, place: Place, now: Instant) -> Option<(BrokerId, bool)> {
        let settings = &self.environment.settings;
        let topic = &self.topics[place.topic];
        let partition = &topic.partitions[place.partition];
        let leader = topic.leader(place.partition)?;
        let in_flight = self.requests_in_flight.get(&leader).copied().unwrap_or(0);
        let allowed = self.transaction.as_ref().is_none_or(|open| open.may_write(place));
        if !allowed || in_flight >= settings.max_in_flight || !partition.queue.has_room(leader, now)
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

    /// Makes one request for each broker that has a batch due. Its other batches ride along.
    fn ship(&mut self, numbering: Numbering, now: Instant, shipments: &mut Vec<Shipment>) {
        let mut candidates = BTreeMap::<BrokerId, Vec<Place>>::new();
        let mut due = BTreeSet::new();
        for place in &self.busy {
            let Some((leader, is_due)) = self.candidate(*place, now) else { continue };
            candidates.entry(leader).or_default().push(*place);
            due.extend(is_due.then_some(leader));
        }
        for (broker, mut places) in candidates.into_iter().filter(|(id, _)| due.contains(id)) {
            // Oldest first, so that none starves when a request cannot take them all.
            places.sort_by_key(|at| self.topics[at.topic].partitions[at.partition].oldest());
            let mut parcels = self.pack(broker, &places, numbering);
            if parcels.is_empty() {
                continue;
            }
            parcels.sort_by_key(|parcel| parcel.place);
            *self.requests_in_flight.entry(broker).or_default() += 1;
            let max_version = self.transaction.as_mut().map_or(i16::MAX, |open| open.start_write());
            shipments.push(Shipment { broker, parcels, max_version });
        }
    }

    fn pack(&mut self, broker: BrokerId, places: &[Place], numbering: Numbering) -> Vec<Parcel> {
        let mut parcels = Vec::with_capacity(places.len());
        let mut bytes = 0;
        for place in places {
            let topic = &mut self.topics[place.topic];
            let partition = &mut topic.partitions[place.partition];
            if partition.queue.next_size().is_none() {
                partition.close();
            }
            bytes += partition.queue.next_size().unwrap_or(0);
            if bytes > self.environment.settings.max_record_bytes && !parcels.is_empty() {
                break;
            }
            match partition.queue.depart(broker, numbering) {
                Ok(trip) => parcels.extend(trip.map(|trip| Parcel {
                    place: *place,
                    topic: Arc::clone(&topic.described),
                    trip,
                })),
                Err(Exhausted) => self.identity = None,
            }
        }
        parcels
    }

    /// The next time at which something changes for this partition by time alone.
    fn next_deadline(&self, place: Place, now: Instant) -> Option<Instant> {
        let settings = &self.environment.settings;
        let topic = &self.topics[place.topic];
        let partition = &topic.partitions[place.partition];
        let expires = partition.oldest().filter(|_| !settings.delivery_timeout.is_zero());
        let deadlines = [
            partition.open.as_ref().map(|open| open.created + settings.linger),
            partition.queue.retry_at,
            expires.map(|(_, created)| created + settings.delivery_timeout),
            topic.missing.as_ref().map(|(since, _)| *since + settings.topic_wait),
        ];
        deadlines.into_iter().flatten().filter(|deadline| *deadline > now).min()
    }

    /// Takes back a request's batches, each with its outcome.
    pub(super) fn arrive(
        &mut self,
        broker: BrokerId,
        parcels: impl Iterator<Item = (Parcel, Outcome)>,
        now: Instant,
    ) {
        *self.requests_in_flight.entry(broker).or_insert(1) -= 1;
        for (Parcel { place, trip, .. }, outcome) in parcels {
            let failed = outcome.error().is_some();
            let too_large = outcome.error().is_some_and(|error| {
                error.is(ErrorCode::MESSAGE_TOO_LARGE) || error.is(ErrorCode::RECORD_LIST_TOO_LARGE)
            });
            if let (Some(transaction), Outcome::Unknown(_)) = (&mut self.transaction, &outcome) {
                transaction.note_straggler();
            }
            let topic = &mut self.topics[place.topic];
            let mut settled = Vec::new();
            let split =
                topic.partitions[place.partition].queue.arrive(trip, outcome, now, &mut settled);
            if let Some(size) = split.filter(|_| too_large) {
                topic.batch_bytes = topic.batch_bytes.min(size / 2);
            }
            if failed && settled.is_empty() {
                self.environment.counters.produce_retries.add(1);
            }
            self.settle(place, settled);
        }
        self.urgent = true;
    }

    /// Whether no request is under way.
    pub(super) fn is_quiet(&self) -> bool {
        self.requests_in_flight.values().all(|count| *count == 0)
            && self.transaction.as_ref().is_none_or(|open| !open.is_enrolling())
    }
}
