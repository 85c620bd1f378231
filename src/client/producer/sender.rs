//! One broker's produce requests: sealing batches, writing them in order, and reading the answers.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use kajaq_protocol::Uuid;
use kajaq_protocol::messages::produce::{
    PartitionProduceData, ProduceRequest, ProduceResponse, TopicProduceData,
};
use tokio::sync::mpsc;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::Instant;

use super::Shared;
use super::dispatch::{Parcel, Shipment};
use super::outcome::Outcome;
use crate::client::cluster::{BrokerId, Lane};
use crate::client::connection::{Environment, Pending};
use crate::client::{Acks, Compression, Error, ErrorKind};

/// Compressing less than this costs about as much as waking another thread.
const INLINE_BYTES: usize = 16 * 1024;

/// The least that is worth a thread of its own, beside the first.
const BYTES_PER_THREAD: usize = 256 * 1024;

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Sends one broker's shipments in the order of their numbers, without waiting for answers.
pub(super) async fn run(shared: Arc<Shared>, mut shipments: mpsc::UnboundedReceiver<Shipment>) {
    let mut answers = JoinSet::new();
    while let Some(mut shipment) = shipments.recv().await {
        while answers.try_join_next().is_some() {}
        match send(&shared, &mut shipment).await {
            Ok(pending) => drop(answers.spawn(receive(Arc::clone(&shared), shipment, pending))),
            Err(error) => {
                // Those that have queued up meanwhile would only wait for the same failure.
                let queued = std::iter::from_fn(|| shipments.try_recv().ok());
                for Shipment { broker, parcels, .. } in std::iter::once(shipment).chain(queued) {
                    let outcomes = vec![Outcome::NotWritten(error.clone()); parcels.len()];
                    report(&shared, broker, parcels, outcomes);
                }
            }
        }
    }
}

async fn send(shared: &Shared, shipment: &mut Shipment) -> Result<Pending<ProduceRequest>, Error> {
    let environment = shared.cluster.environment();
    let settings = &environment.settings;
    let connection = shared.cluster.connection(shipment.broker, Lane::Produce).await?;
    let mut batches = seal(&mut shipment.parcels, environment).await?.into_iter();
    let topics = shipment.parcels.chunk_by(|a, b| a.place.topic == b.place.topic).map(|parcels| {
        let partitions = parcels.iter().map(|parcel| PartitionProduceData {
            index: parcel.place.partition as i32,
            records: batches.next(),
        });
        TopicProduceData {
            name: parcels[0].topic.name.to_string(),
            topic_id: parcels[0].topic.id,
            partition_data: partitions.collect(),
        }
    });
    let request = ProduceRequest {
        transactional_id: settings.transactional_id.clone(),
        acks: match settings.acks {
            Acks::None => 0,
            Acks::Leader => 1,
            Acks::All => -1,
        },
        timeout_ms: settings.request_timeout.as_millis() as i32,
        topic_data: topics.collect(),
    };
    // Some compatible brokers offer version 13, which goes by topic id, and yet give no ids.
    let has_ids = request.topic_data.iter().all(|topic| topic.topic_id != Uuid::ZERO);
    let max_version = shipment.max_version.min(if has_ids { i16::MAX } else { 12 });
    let call = connection.request(&request).max_version(max_version);
    environment.counters.produce_requests.add(1);
    if settings.acks == Acks::None { call.send_unanswered() } else { call.send() }
}

/// Gives each parcel's bytes for the wire. Compression runs off the I/O threads.
async fn seal(
    parcels: &mut Vec<Parcel>,
    environment: &Arc<Environment>,
) -> Result<Vec<Bytes>, Error> {
    let bytes: usize = parcels.iter().map(|parcel| parcel.trip.payload.bytes().len()).sum();
    if environment.settings.compression != Compression::None && bytes > INLINE_BYTES {
        let share = parcels.len().div_ceil((bytes / BYTES_PER_THREAD).clamp(1, *CORES));
        let mut jobs = Vec::new();
        while !parcels.is_empty() {
            let mut own: Vec<_> = parcels.drain(..share.min(parcels.len())).collect();
            let environment = Arc::clone(environment);
            jobs.push(spawn_blocking(move || {
                // A failure shows again below.
                let _ = seal_here(&mut own, &environment);
                own
            }));
        }
        for job in jobs {
            parcels.append(&mut job.await.map_err(|_| Error::closed())?);
        }
    }
    seal_here(parcels, environment)
}

fn seal_here(parcels: &mut [Parcel], environment: &Environment) -> Result<Vec<Bytes>, Error> {
    let Environment { settings, pool, .. } = environment;
    let trips = parcels.iter_mut().map(|parcel| &mut parcel.trip);
    trips.map(|trip| trip.payload.seal(trip.stamp, settings.compression, pool)).collect()
}

async fn receive(shared: Arc<Shared>, shipment: Shipment, pending: Pending<ProduceRequest>) {
    let Shipment { broker, parcels, .. } = shipment;
    let outcomes = if shared.cluster.settings().acks == Acks::None {
        pending.written().await.map(|()| vec![Outcome::Written(None); parcels.len()])
    } else {
        pending.response().await.map(|response| outcomes(&parcels, &response))
    };
    let outcomes = outcomes.unwrap_or_else(|error| vec![Outcome::Unknown(error); parcels.len()]);
    report(&shared, broker, parcels, outcomes);
}

fn outcomes(parcels: &[Parcel], response: &ProduceResponse) -> Vec<Outcome> {
    let mut answers = HashMap::with_capacity(parcels.len());
    for topic in &response.responses {
        let is_named = |parcel: &&Parcel| match topic.topic_id {
            Uuid::ZERO => *parcel.topic.name == topic.name,
            id => parcel.topic.id == id,
        };
        if let Some(parcel) = parcels.iter().find(is_named) {
            let partitions = topic.partition_responses.iter();
            answers.extend(partitions.map(|answer| ((parcel.place.topic, answer.index), answer)));
        }
    }
    let outcome =
        |parcel: &Parcel| match answers.get(&(parcel.place.topic, parcel.place.partition as i32)) {
            Some(answer) => Outcome::of(answer),
            None => Outcome::Unknown(Error::new(ErrorKind::Protocol, "the response leaves it out")),
        };
    parcels.iter().map(outcome).collect()
}

fn report(shared: &Shared, broker: BrokerId, parcels: Vec<Parcel>, outcomes: Vec<Outcome>) {
    if let Some(error) = outcomes.iter().filter_map(Outcome::error).find(|e| e.is_retriable()) {
        shared.cluster.refresh();
        shared.log_outage(format_args!("cannot write to {broker}"), error);
    }
    let parcels = parcels.into_iter().zip(outcomes);
    shared.change(|state| state.arrive(broker, parcels, Instant::now()));
    shared.progress.notify_waiters();
}
