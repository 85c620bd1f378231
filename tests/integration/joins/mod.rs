//! Joins on the state store, on real Kafka.

mod nexmark;
mod rows;
mod streams;
pub mod tables;
mod takeover;

use std::collections::BTreeMap;

use kajaq_testcontainers::{Kafka, Record};
use serde_json::{Value, json};

use crate::pipeline::harness::Job;

/// A job whose `from` is the left topic.
pub struct Join<'a> {
    pub job: Job<'a>,
    pub right: String,
}

impl<'a> Join<'a> {
    /// `keys` are added to the `join` block, and its `left` and `right` to the sides.
    pub fn new(kafka: &'a Kafka, partitions: [i32; 2], mut keys: Value) -> Self {
        let [left, right] = partitions.map(|count| kafka.topic("side", count));
        let job = Job::between(kafka, left.clone(), kafka.topic("joined", 2));
        keys["left"]["topic"] = left.into();
        keys["right"]["topic"] = right.clone().into();
        let job = job
            .set("input", json!({"join": keys}))
            .set("input/join/addresses", kafka.bootstrap())
            .set("input/join/commit_period", "50ms")
            .set(
                "input/join/properties",
                json!({"session.timeout.ms": 3000, "heartbeat.interval.ms": 200}),
            )
            .set("time/idle", "1h");
        let group = job.group.clone();
        Self { job: job.set("input/join/consumer_group", group), right }
    }

    pub fn set(self, path: &str, value: impl Into<Value>) -> Self {
        Self { job: self.job.set(path, value), ..self }
    }

    pub fn topic(&self, side: usize) -> &str {
        [&self.job.from, &self.right][side]
    }

    pub fn feed(&self, side: usize, records: &[Record]) {
        self.job.kafka.java().produce(self.topic(side), records);
    }

    /// Every record of both topics, as a row for SQLite.
    fn inputs(&self) -> Vec<Value> {
        let of = |side: usize| {
            self.job.kafka.kcat().consume(self.topic(side)).into_iter().map(move |record| {
                json!({
                    "side": side, "partition": record.partition, "offset": record.offset,
                    "timestamp": record.timestamp, "key": record.key_text(), "value": value(&record),
                })
            })
        };
        of(0).chain(of(1)).collect()
    }
}

/// Null for a tombstone.
fn value(record: &Record) -> Value {
    record.value.as_ref().map_or(Value::Null, |json| serde_json::from_slice(json).unwrap())
}

/// A record with this key and value, or a tombstone if the value is null.
fn row(key: &str, value: Value) -> Record {
    let value = (!value.is_null()).then(|| value.to_string().into_bytes());
    Record { value, ..Record::tombstone().key(key) }
}

/// What compaction would leave of `records`.
fn latest(records: &[Record]) -> BTreeMap<String, Value> {
    let mut rows: BTreeMap<_, _> =
        records.iter().map(|record| (record.key_text().to_owned(), value(record))).collect();
    rows.retain(|_, value| !value.is_null());
    rows
}
