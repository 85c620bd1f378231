//! The producer and the consumer, with their best settings.

use std::time::Duration;

use peer_common::{BATCH_BYTES, Outcome, PATIENCE, Task};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext};

pub type Writer = ThreadedProducer<StopOnFailure>;

/// Ends the process on a failed delivery, before its offset can be committed.
pub struct StopOnFailure;

impl ClientContext for StopOnFailure {}

impl ProducerContext for StopOnFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            eprintln!("a delivery failed: {error}");
            std::process::exit(1);
        }
    }
}

pub fn producer(task: &Task, linger_ms: &str) -> KafkaResult<Writer> {
    let settings = [
        ("acks", "all"),
        ("enable.idempotence", "true"),
        ("partitioner", "murmur2_random"),
        ("compression.codec", &task.codec),
        ("linger.ms", linger_ms),
        ("batch.size", &BATCH_BYTES.to_string()),
        ("delivery.report.only.error", "true"),
    ];
    let producer: Writer = config(task, &settings).create_with_context(StopOnFailure)?;
    // Otherwise the first records wait for a timer to ask about their topic.
    producer.client().fetch_metadata(Some(&task.output), PATIENCE)?;
    Ok(producer)
}

pub fn consumer(task: &Task) -> KafkaResult<BaseConsumer> {
    let settings = [
        ("group.id", &*task.group),
        ("auto.offset.reset", "earliest"),
        ("enable.auto.commit", "false"),
        ("enable.auto.offset.store", "false"),
        ("isolation.level", "read_committed"),
        ("check.crcs", "true"),
        // By default it sleeps for a second whenever its queue fills.
        ("fetch.queue.backoff.ms", "2"),
        ("fetch.wait.max.ms", "100"),
    ];
    config(task, &settings).create()
}

fn config(task: &Task, settings: &[(&str, &str)]) -> ClientConfig {
    let common = [("bootstrap.servers", &*task.brokers), ("socket.nagle.disable", "true")];
    let overrides = task.properties.iter().filter_map(|pair| pair.split_once('='));
    let all = settings.iter().copied().chain(common).chain(overrides);
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// Waits while the queue is full.
pub fn send(producer: &Writer, mut record: BaseRecord<[u8], [u8]>) -> KafkaResult<()> {
    while let Err((error, returned)) = producer.send(record) {
        if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
            return Err(error);
        }
        record = returned;
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

pub fn receive(consumer: &BaseConsumer) -> Outcome<BorrowedMessage<'_>> {
    // A poll also comes back empty after each rebalance event.
    Ok((0..5).find_map(|_| consumer.poll(PATIENCE)).ok_or("no record came")??)
}

/// Commits all that has been received.
pub fn commit(consumer: &BaseConsumer) -> KafkaResult<()> {
    consumer.commit(&consumer.position()?, CommitMode::Sync)
}
