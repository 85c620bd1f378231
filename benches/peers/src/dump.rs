//! Reads a topic back through franz-go, in the format that `franz-go/dump.go` describes.

use std::io::{BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use kajaq_testcontainers::{Kafka, Process};

use crate::contenders::Client;

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| Client::FranzGo.build());

#[derive(Debug)]
pub struct Stored<'a> {
    pub partition: usize,
    pub timestamp: i64,
    pub codec: &'static str,
    pub is_idempotent: bool,
    pub key: &'a [u8],
    pub value: &'a [u8],
}

/// Panics unless the topic holds exactly so many `records`.
pub fn for_each(kafka: &Kafka, topic: &str, records: usize, mut visit: impl FnMut(&Stored)) {
    let held: i64 = kafka.admin().end_offsets(topic).iter().sum();
    assert_eq!(held, records as i64, "the records in {topic}");
    let mut command = Command::new(&*PROGRAM);
    command.args(["dump", &kafka.bootstrap(), topic, "-", "-", "-", &records.to_string()]);
    let mut process = Process::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()));
    let mut input = BufReader::with_capacity(1 << 16, process.stdout.take().expect("it is piped"));
    let (mut head, mut bytes) = ([[0; 8]; 6], Vec::new());
    for _ in 0..records {
        input.read_exact(head.as_flattened_mut()).expect("the dump has another record");
        let [partition, timestamp, codec, producer, key, value] = head.map(i64::from_le_bytes);
        bytes.resize((key + value) as usize, 0);
        input.read_exact(&mut bytes).expect("the record is whole");
        let (key, value) = bytes.split_at(key as usize);
        let codec = ["none", "gzip", "snappy", "lz4", "zstd"][codec as usize];
        let (partition, is_idempotent) = (partition as usize, producer >= 0);
        visit(&Stored { partition, timestamp, codec, is_idempotent, key, value });
    }
}
