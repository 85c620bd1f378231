//! The embedded broker, judged by clients that we did not write and by real Kafka's answers.

mod client_suite;
mod clients;
#[cfg(feature = "cli")]
mod command;
mod parity;
mod tools;
mod transactions;
mod wire;

use kajaq::mock::Broker;
use kajaq_testcontainers::Kafka;

/// An embedded broker with a topic `orders`, and the independent clients for it.
fn start(partitions: i32) -> (Broker, Kafka) {
    let broker = Broker::start().unwrap();
    broker.create_topic("orders", partitions).unwrap();
    let kafka = Kafka::external(&broker.bootstrap());
    (broker, kafka)
}
