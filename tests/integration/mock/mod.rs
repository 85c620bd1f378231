//! The embedded broker, judged by clients that we did not write and by real Kafka's answers.

mod client_suite;
mod clients;
mod cluster;
#[cfg(feature = "cli")]
mod command;
mod consumer_groups;
mod faults;
mod parity;
mod tools;
mod transactions;
mod wire;

use kajaq::mock::{Broker, Builder};
use kajaq_testcontainers::Kafka;

/// An embedded broker with a topic `orders`, and the independent clients for it.
fn start(partitions: i32) -> (Broker, Kafka) {
    start_with(Broker::builder(), partitions)
}

fn start_with(builder: Builder, partitions: i32) -> (Broker, Kafka) {
    let broker = builder.start().unwrap();
    broker.create_topic("orders", partitions).unwrap();
    let kafka = Kafka::external(&broker.bootstrap());
    (broker, kafka)
}
