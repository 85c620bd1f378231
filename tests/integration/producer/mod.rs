//! The producer on real Kafka, read back by clients that we did not write.

mod batching;
mod clones;
mod connections;
mod outages;
mod properties;
mod queueing;
mod refusals;
mod retries;
mod transactions;

use std::ops::Range;

use kajaq::client::{Config, Delivery, Producer, Record};
use kajaq_testcontainers::{DEADLINE, Kafka};

async fn connect(brokers: &str, properties: &[(&str, &str)]) -> Producer {
    Producer::connect(&config(brokers, properties)).await.unwrap()
}

fn config(brokers: &str, properties: &[(&str, &str)]) -> Config {
    let set = |config: Config, (name, value): &(&str, &str)| config.set(name, value).unwrap();
    properties.iter().fold(Config::new(brokers), set)
}

/// Fails the test rather than letting it hang.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.expect("it should have finished")
}

/// Queues one record per number, for partition 0.
async fn queue(producer: &Producer, topic: &str, numbers: Range<u32>) -> Vec<Delivery> {
    let mut deliveries = Vec::new();
    for number in numbers {
        let value = number.to_string();
        deliveries
            .push(producer.send(Record::new(topic).partition(0).value(&value)).await.unwrap());
    }
    deliveries
}

async fn offsets(deliveries: Vec<Delivery>) -> Vec<i64> {
    let mut offsets = Vec::new();
    for delivery in deliveries {
        offsets.push(soon(delivery).await.unwrap().offset.unwrap());
    }
    offsets
}

/// Writes the numbers, and gives their offsets.
async fn write(producer: &Producer, topic: &str, numbers: Range<u32>) -> Vec<i64> {
    offsets(queue(producer, topic, numbers).await).await
}

/// The committed numbers in a topic, as librdkafka reads them.
fn numbers(kafka: &Kafka, topic: &str) -> Vec<u32> {
    kafka.librdkafka().consume(topic).iter().map(|record| record.text().parse().unwrap()).collect()
}
