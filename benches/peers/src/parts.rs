//! The parts of the benchmark, and who competes in each. A peer's entry for a job is one more row.

use crate::contenders::Client;
use crate::job::Job;

/// Its name on the command line is also its mark in the page.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    /// Every job on the social posts, beside the other clients.
    Peers,
    /// The social pipeline beside Bento.
    Bento,
    /// What a key, a timestamp and a second processor add, and the busiest thread but the workers.
    Stages,
    /// A pipeline that reads five fields of 2 kB events.
    Events,
    /// The social pipeline over TLS.
    Tls,
    /// Three brokers behind a round trip of 20 ms, beside franz-go.
    RoundTrip,
}

/// A job, a client, the name of its row, and the client properties that it is tuned with.
pub type Entry = (Job, Client, &'static str, &'static [&'static str]);

/// A partition gives only this much in each round trip.
const LARGE_FETCHES: &[&str] = &["max.partition.fetch.bytes=4194304"];

impl Part {
    /// The first row of a job is the one that the others are compared with.
    pub fn entries(self) -> &'static [Entry] {
        match self {
            Self::Peers => &[
                (Job::Pipeline, Client::Kajaq, "kajaq", &[]),
                (Job::Pipeline, Client::RustRdkafka, "rust-rdkafka, serde structs", &[]),
                (Job::Pipeline, Client::Krafka, "krafka, serde structs", &[]),
                (Job::Pipeline, Client::FranzGo, "franz-go, go-json structs", &[]),
                (Job::Pipeline, Client::Java, "Kafka Streams, Jackson", &[]),
                (Job::Pipeline, Client::Kcat, "kcat, jq, kcat", &[]),
                (Job::Produce, Client::Kajaq, "kajaq", &[]),
                (Job::Produce, Client::RustRdkafka, "rust-rdkafka", &[]),
                (Job::Produce, Client::Krafka, "krafka", &[]),
                (Job::Produce, Client::Rskafka, "rskafka", &[]),
                (Job::Produce, Client::FranzGo, "franz-go", &[]),
                (Job::Produce, Client::Java, "Java", &[]),
                (Job::Consume, Client::Kajaq, "kajaq", &[]),
                (Job::Consume, Client::RustRdkafka, "rust-rdkafka", &[]),
                (Job::Consume, Client::Krafka, "krafka", &[]),
                (Job::Consume, Client::Rskafka, "rskafka", &[]),
                (Job::Consume, Client::FranzGo, "franz-go", &[]),
                (Job::Consume, Client::Java, "Java", &[]),
                (Job::Latency, Client::Kajaq, "kajaq", &[]),
                (Job::Latency, Client::RustRdkafka, "rust-rdkafka", &[]),
            ],
            Self::Bento => &[
                (Job::Pipeline, Client::Kajaq, "kajaq", &[]),
                (Job::Pipeline, Client::Bento, "Bento", &[]),
            ],
            Self::Stages => &[
                (Job::Pipeline, Client::Kajaq, "kajaq", &[]),
                (Job::Stages, Client::Kajaq, "kajaq, with `key`, `timestamp` and a `select`", &[]),
            ],
            Self::Events => &[
                (Job::Events, Client::Kajaq, "kajaq", &[]),
                (Job::Events, Client::RustRdkafka, "rust-rdkafka, serde structs", &[]),
                (Job::Events, Client::Krafka, "krafka, serde structs", &[]),
                (Job::Events, Client::FranzGo, "franz-go, go-json structs", &[]),
            ],
            Self::Tls => &[
                (Job::Pipeline, Client::Kajaq, "kajaq", &[]),
                (Job::Pipeline, Client::Krafka, "krafka, serde structs", &[]),
                (Job::Pipeline, Client::FranzGo, "franz-go, go-json structs", &[]),
            ],
            Self::RoundTrip => &[
                (Job::Pipeline, Client::Kajaq, "kajaq", &[]),
                (Job::Pipeline, Client::FranzGo, "franz-go, go-json structs", LARGE_FETCHES),
                (Job::Produce, Client::Kajaq, "kajaq", &[]),
                (Job::Produce, Client::FranzGo, "franz-go", &[]),
                (Job::Consume, Client::Kajaq, "kajaq", &[]),
                (Job::Consume, Client::FranzGo, "franz-go", LARGE_FETCHES),
            ],
        }
    }
}
