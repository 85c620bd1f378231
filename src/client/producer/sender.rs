//! One broker's produce requests: sealing batches, writing them in order, and reading the responses.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use kajaq_protocol::messages::produce::{
    PartitionProduceData, ProduceRequest, ProduceResponse, TopicProduceData,
};
use kajaq_protocol::{ErrorCode, Uuid};
use tokio::sync::mpsc;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::Instant;

use super::ProducerCore;
use super::dispatch::{PartitionBatch, PlannedRequest};
use super::outcome::Outcome;
use crate::client::cluster::{BrokerId, ConnectionKind};
use crate::client::connection::{Environment, Pending};
use crate::client::{Acks, Compression, Error, ErrorKind};

/// Compressing less than this costs about as much as waking another thread.
const INLINE_BYTES: usize = 16 * 1024;

/// The least that is worth a thread of its own, beside the first.
const BYTES_PER_THREAD: usize = 256 * 1024;

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Sends one broker's requests in sequence order, without waiting for responses.
pub(super) async fn run(
    core: Arc<ProducerCore>,
    mut requests: mpsc::UnboundedReceiver<PlannedRequest>,
) {
    let mut responses = JoinSet::new();
    while let Some(mut planned) = requests.recv().await {
        while responses.try_join_next().is_some() {}
        match send(&core, &mut planned).await {
            Ok(pending) => drop(responses.spawn(receive(Arc::clone(&core), planned, pending))),
            Err(error) => {
                // Those that have queued up meanwhile would only wait for the same failure.
                let queued = std::iter::from_fn(|| requests.try_recv().ok());
                for PlannedRequest { broker, batches, .. } in std::iter::once(planned).chain(queued)
                {
                    let outcomes = vec![Outcome::NotWritten(error.clone()); batches.len()];
                    report(&core, broker, batches, outcomes);
                }
            }
        }
    }
}

async fn send(
    core: &ProducerCore,
    planned: &mut PlannedRequest,
) -> Result<Pending<ProduceRequest>, Error> {
    let environment = core.cluster.environment();
    let settings = &environment.settings;
    let connection = core.cluster.connection(planned.broker, ConnectionKind::Produce).await?;
    let mut sealed = seal(&mut planned.batches, environment).await?.into_iter();
    let topics = planned.batches.chunk_by(|a, b| a.partition_id.topic == b.partition_id.topic).map(
        |batches| {
            let partitions = batches.iter().map(|batch| PartitionProduceData {
                index: batch.partition_id.partition as i32,
                records: sealed.next(),
            });
            TopicProduceData {
                name: batches[0].topic.name.to_string(),
                topic_id: batches[0].topic.id,
                partition_data: partitions.collect(),
            }
        },
    );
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
    let max_version = planned.max_version.min(if has_ids { i16::MAX } else { 12 });
    let call = connection.request(&request).max_version(max_version);
    environment.counters.produce_requests.add(1);
    if settings.acks == Acks::None { call.send_unanswered() } else { call.send() }
}

/// Returns each batch's bytes for the wire. Compression runs off the I/O threads.
async fn seal(
    batches: &mut Vec<PartitionBatch>,
    environment: &Arc<Environment>,
) -> Result<Vec<Bytes>, Error> {
    let bytes: usize = batches.iter().map(|batch| batch.in_flight.payload.bytes().len()).sum();
    if environment.settings.compression != Compression::None && bytes > INLINE_BYTES {
        let share = batches.len().div_ceil((bytes / BYTES_PER_THREAD).clamp(1, *CORES));
        let mut jobs = Vec::new();
        while !batches.is_empty() {
            let mut own: Vec<_> = batches.drain(..share.min(batches.len())).collect();
            let environment = Arc::clone(environment);
            jobs.push(spawn_blocking(move || {
                // A failure shows again below.
                let _ = seal_here(&mut own, &environment);
                own
            }));
        }
        for job in jobs {
            batches.append(&mut job.await.map_err(|_| Error::closed())?);
        }
    }
    seal_here(batches, environment)
}

fn seal_here(
    batches: &mut [PartitionBatch],
    environment: &Environment,
) -> Result<Vec<Bytes>, Error> {
    let Environment { settings, pool, .. } = environment;
    let compression = (settings.compression, settings.compression_level());
    let in_flight = batches.iter_mut().map(|batch| &mut batch.in_flight);
    in_flight.map(|in_flight| in_flight.payload.seal(in_flight.stamp, compression, pool)).collect()
}

async fn receive(
    core: Arc<ProducerCore>,
    planned: PlannedRequest,
    pending: Pending<ProduceRequest>,
) {
    let PlannedRequest { broker, batches, .. } = planned;
    let outcomes = if core.cluster.settings().acks == Acks::None {
        pending.written().await.map(|()| vec![Outcome::Written(None); batches.len()])
    } else {
        pending.response().await.map(|response| outcomes(&batches, &response))
    };
    let outcomes = outcomes.unwrap_or_else(|error| vec![Outcome::Unknown(error); batches.len()]);
    report(&core, broker, batches, outcomes);
}

fn outcomes(batches: &[PartitionBatch], response: &ProduceResponse) -> Vec<Outcome> {
    let mut by_partition = HashMap::with_capacity(batches.len());
    for topic in &response.responses {
        let is_named = |batch: &&PartitionBatch| match topic.topic_id {
            Uuid::ZERO => *batch.topic.name == topic.name,
            id => batch.topic.id == id,
        };
        if let Some(batch) = batches.iter().find(is_named) {
            let partitions = topic.partition_responses.iter();
            by_partition.extend(
                partitions
                    .map(|partition| ((batch.partition_id.topic, partition.index), partition)),
            );
        }
    }
    let outcome = |batch: &PartitionBatch| match by_partition
        .get(&(batch.partition_id.topic, batch.partition_id.partition as i32))
    {
        Some(partition) => Outcome::of(partition),
        None => Outcome::Unknown(Error::new(ErrorKind::Protocol, "the response leaves it out")),
    };
    batches.iter().map(outcome).collect()
}

fn report(
    core: &ProducerCore,
    broker: BrokerId,
    batches: Vec<PartitionBatch>,
    outcomes: Vec<Outcome>,
) {
    if let Some(error) = outcomes.iter().filter_map(Outcome::error).find(|e| e.is_retriable()) {
        core.cluster.refresh();
        // The markers of the last transaction are often still being written.
        if !error.is(ErrorCode::CONCURRENT_TRANSACTIONS) {
            core.log_outage(format_args!("cannot write to {broker}"), error);
        }
    }
    let batches = batches.into_iter().zip(outcomes);
    core.change(|state| state.complete_send(broker, batches, Instant::now()));
    core.progress.notify_waiters();
}
