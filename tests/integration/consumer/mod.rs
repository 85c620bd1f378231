//! The consumer on real Kafka, reading what other clients wrote and judged by their view of it.

mod commits;
mod concurrent;
mod exactly_once;
mod failover;
mod fetching;
mod hooks;
mod members;
mod membership;
mod mixed_groups;
mod positions;
mod progress;
mod tampering;
mod transactions;

use std::ops::Range;

use kajaq::client::{
    Batch, Config, Consumer, Error, MessageRef, OffsetReset, Position, TopicPartition,
};
use kajaq_testcontainers::{DEADLINE, Kafka, Record};

/// Settings under which a test does not spend its time waiting.
fn config(bootstrap: &str, properties: &[(&str, &str)]) -> Config {
    let quick = [
        ("heartbeat.interval.ms", "100"),
        ("fetch.wait.max.ms", "100"),
        ("fetch.error.backoff.ms", "50"),
        ("topic.metadata.refresh.interval.ms", "500"),
    ];
    let config = Config::new(bootstrap).offset_reset(OffsetReset::Earliest);
    quick
        .iter()
        .chain(properties)
        .fold(config, |config, (name, value)| config.set(name, value).unwrap())
}

async fn connect(properties: &[(&str, &str)]) -> Consumer {
    Consumer::connect(&config(&Kafka::shared().bootstrap(), properties)).await.unwrap()
}

fn at(topic: &str, partition: i32) -> TopicPartition {
    TopicPartition::new(topic, partition)
}

/// A consumer of the first `count` partitions, from their committed offsets or their beginnings.
async fn assigned(
    bootstrap: &str,
    topic: &str,
    count: i32,
    properties: &[(&str, &str)],
) -> Consumer {
    let consumer = Consumer::connect(&config(bootstrap, properties)).await.unwrap();
    consumer.assign((0..count).map(|index| (at(topic, index), Position::Committed))).unwrap();
    consumer
}

/// Records for one partition whose values are `numbers`.
fn numbered(partition: i32, numbers: Range<i64>) -> Vec<Record> {
    numbers.map(|number| Record::new(number.to_string()).partition(partition)).collect()
}

/// Writes `numbers` to each of the first `count` partitions.
fn fill(kafka: &Kafka, topic: &str, count: i32, numbers: Range<i64>) {
    let records: Vec<_> =
        (0..count).flat_map(|partition| numbered(partition, numbers.clone())).collect();
    kafka.java().produce(topic, &records);
}

fn copy(message: MessageRef<'_>) -> Record {
    let headers = message.headers().iter();
    Record {
        topic: message.topic().to_owned(),
        partition: message.partition(),
        offset: message.offset(),
        timestamp: message.timestamp(),
        key: message.key().map(<[u8]>::to_vec),
        value: message.value().map(<[u8]>::to_vec),
        headers: headers
            .map(|each| {
                (String::from_utf8_lossy(each.key()).into(), each.value().map(<[u8]>::to_vec))
            })
            .collect(),
    }
}

async fn in_time<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.expect("it ends before the deadline")
}

async fn next_batch(consumer: &Consumer) -> Batch {
    in_time(consumer.recv()).await.unwrap()
}

async fn next_error(consumer: &Consumer) -> Error {
    in_time(consumer.recv()).await.unwrap_err()
}

/// Reads at least `count` records, marks them as done, and orders them by partition.
async fn read(consumer: &Consumer, count: usize) -> Vec<Record> {
    let mut records = Vec::new();
    while records.len() < count {
        let batch = next_batch(consumer).await;
        records.extend(batch.iter().map(copy));
        batch.mark_done();
    }
    records.sort_by_key(|record| record.partition);
    records
}

fn offsets(records: &[Record]) -> Vec<i64> {
    records.iter().map(|record| record.offset).collect()
}

/// Keeps asking for records, of which there must be none, until `condition` holds.
async fn idle_until(consumer: &Consumer, mut condition: impl FnMut() -> bool) {
    let pause = std::time::Duration::from_millis(20);
    in_time(async {
        while !condition() {
            if let Ok(received) = tokio::time::timeout(pause, consumer.recv()).await {
                panic!("expected nothing, but received {received:?}");
            }
        }
    })
    .await;
}

/// The values of `group.protocol` that the cluster has.
fn protocols(kafka: &Kafka) -> &'static [&'static str] {
    if kafka.has_consumer_protocol() { &["classic", "consumer"] } else { &["classic"] }
}
