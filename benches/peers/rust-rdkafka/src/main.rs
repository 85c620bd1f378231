//! Consumes, reshapes and produces at least once, as fast as rust-rdkafka allows.
//!
//! Arguments: `BROKERS FROM TO GROUP CODEC RECORDS [PROPERTY=VALUE...]`.

mod social;

use std::error::Error;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedHeaders;
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext, Message};

const PATIENCE: Duration = Duration::from_secs(60);
const COMMIT_INTERVAL: Duration = Duration::from_secs(5);

/// Ends the process on a failed delivery, before its offset can be committed.
struct StopOnFailure;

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

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [brokers, from, to, group, codec, records, overrides @ ..] = &arguments[..] else {
        return Err("usage: BROKERS FROM TO GROUP CODEC RECORDS [PROPERTY=VALUE...]".into());
    };
    let config = |settings: &[(&str, &str)]| {
        let overrides = overrides.iter().filter_map(|pair| pair.split_once('='));
        let all =
            settings.iter().copied().chain([("bootstrap.servers", &**brokers)]).chain(overrides);
        all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect::<ClientConfig>()
    };
    let consumer: BaseConsumer = config(&[
        ("group.id", group),
        ("auto.offset.reset", "earliest"),
        ("enable.auto.commit", "false"),
        ("isolation.level", "read_committed"),
        ("check.crcs", "true"),
        // By default it sleeps for a second whenever its queue fills.
        ("fetch.queue.backoff.ms", "2"),
        ("fetch.wait.max.ms", "100"),
    ])
    .create()?;
    let producer: ThreadedProducer<_> = config(&[
        ("acks", "all"),
        ("enable.idempotence", "true"),
        ("partitioner", "murmur2_random"),
        ("compression.codec", codec),
        ("linger.ms", "5"),
        ("batch.size", "1000000"),
        ("delivery.report.only.error", "true"),
    ])
    .create_with_context(StopOnFailure)?;
    consumer.subscribe(&[from])?;

    let total: u64 = records.parse()?;
    let (mut output, mut last_commit) = (Vec::new(), Instant::now());
    for count in 1..=total {
        // A poll also comes back empty after each rebalance event.
        let message = (0..5).find_map(|_| consumer.poll(PATIENCE)).ok_or("no record came")??;
        social::reshape(message.payload().unwrap_or_default(), &mut output)?;
        let mut record = BaseRecord::to(to).payload(&output[..]);
        record.key = message.key();
        record.timestamp = message.timestamp().to_millis();
        record.headers = message.headers().map(BorrowedHeaders::detach);
        while let Err((error, returned)) = producer.send(record) {
            if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
                return Err(error.into());
            }
            record = returned;
            std::thread::sleep(Duration::from_millis(1));
        }
        if count == total || (count % 4096 == 0 && last_commit.elapsed() > COMMIT_INTERVAL) {
            producer.flush(PATIENCE)?;
            consumer.commit_consumer_state(CommitMode::Sync)?;
            last_commit = Instant::now();
        }
    }
    // Dropping the clients would only add their polling intervals to the time.
    std::process::exit(0)
}
