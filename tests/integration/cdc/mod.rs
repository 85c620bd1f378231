//! Avro, change events, lookups, joins and MongoDB, through the binary and on real servers.

mod avro;
mod changes;
mod configurations;
mod debezium;
mod joins;
mod lookups;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(feature = "mongodb")]
mod mongodb;
mod registry;
mod stand_in;

use std::collections::BTreeMap;

use kajaq_testcontainers::Record;
use serde_json::Value;

/// Each record as `key=value`, or a tombstone as `key deleted`.
fn summary(records: &[Record]) -> Vec<String> {
    let line = |record: &Record| match record.value {
        Some(_) => format!("{}={}", record.key_text(), record.text()),
        None => format!("{} deleted", record.key_text()),
    };
    records.iter().map(line).collect()
}

/// What compaction would leave of `records`, whose values are JSON.
fn latest(records: &[Record]) -> BTreeMap<String, Value> {
    let mut rows = BTreeMap::new();
    for record in records {
        match &record.value {
            Some(json) => {
                rows.insert(record.key_text().to_owned(), serde_json::from_slice(json).unwrap())
            }
            None => rows.remove(record.key_text()),
        };
    }
    rows
}

/// A record with this key and value, or a tombstone if the value is empty.
fn row(key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Record {
    let value = Some(value.into()).filter(|value| !value.is_empty());
    Record { value, ..Record::tombstone().key(key) }
}

/// `body` behind the id of its schema.
fn framed(id: u8, body: &[u8]) -> Vec<u8> {
    [&[0, 0, 0, 0, id], body].concat()
}

fn unhex(hex: &Value) -> Vec<u8> {
    kajaq_testcontainers::unhex(hex.as_str().unwrap())
}
