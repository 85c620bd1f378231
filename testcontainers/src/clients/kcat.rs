//! kcat, the command-line client on librdkafka.

use std::borrow::Borrow;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::{Process, Record, Scratch};

const LOG: &str = "kcat.log";
// Neither is valid in JSON text.
const KEY_END: u8 = 0x1f;
const RECORD_END: u8 = 0x1e;

/// The settings with which kcat is run.
///
/// Unless told otherwise it partitions by murmur2, is idempotent, checks CRCs and reads only what
/// is committed.
#[derive(Clone, Debug)]
pub struct Kcat {
    arguments: Vec<String>,
}

impl Kcat {
    /// kcat for any cluster.
    pub fn new(bootstrap: &str) -> Self {
        Self { arguments: vec!["-b".to_owned(), bootstrap.to_owned()] }
    }

    /// Sets a librdkafka property, such as `compression.codec`.
    #[must_use]
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.arguments.extend(["-X".to_owned(), format!("{name}={}", value.to_string())]);
        self
    }

    /// Writes `records`, in order.
    ///
    /// kcat takes headers and the partition as arguments, so each change in them costs a process.
    /// It cannot set a timestamp, or write an empty key or value, a keyless tombstone or the bytes
    /// 0x1e and 0x1f: such a record panics. [`Client`](crate::Client) can write any record.
    pub fn produce(&self, topic: &str, records: impl IntoIterator<Item = impl Borrow<Record>>) {
        let mut records = records.into_iter().peekable();
        while let Some(first) = records.peek() {
            let Record { partition, headers, .. } = first.borrow().clone();
            let mut command =
                self.command(&["partitioner=murmur2_random", "enable.idempotence=true"]);
            command.args(["-P", "-Z", "-t", topic, "-p", &partition.to_string()]);
            command.arg(format!("-K{}", char::from(KEY_END)));
            command.arg(format!("-D{}", char::from(RECORD_END)));
            for (name, value) in &headers {
                let value = value.as_deref().map(|v| str::from_utf8(v).expect("a header is UTF-8"));
                command.arg("-H").arg(value.map_or(name.clone(), |v| format!("{name}={v}")));
            }
            run(command.stdin(Stdio::piped()), |kcat| {
                let mut input = BufWriter::new(kcat.stdin.take().expect("the input is piped"));
                let alike = |next: &Record| next.partition == partition && next.headers == headers;
                while let Some(record) = records.next_if(|next| alike(next.borrow())) {
                    input.write_all(&delimit(record.borrow()))?;
                }
                input.flush()
            });
        }
    }

    /// Reads all that `topic` holds, ordered by partition and then offset.
    pub fn consume(&self, topic: &str) -> Vec<Record> {
        let mut records = Vec::new();
        self.for_each(topic, |record| records.push(record));
        records.sort_by_key(|record| record.partition);
        records
    }

    /// Reads all that `topic` holds without keeping it. Partitions are interleaved.
    pub fn for_each(&self, topic: &str, mut visit: impl FnMut(Record)) {
        let mut command = self.command(&["check.crcs=true", "fetch.wait.max.ms=20"]);
        command.args(["-C", "-J", "-e", "-q", "-o", "beginning", "-t", topic]);
        run(command.stdin(Stdio::null()).stdout(Stdio::piped()), |kcat| {
            let output = BufReader::new(kcat.stdout.take().expect("the output is piped"));
            for line in output.split(b'\n') {
                // kcat copies bytes into its JSON as they are, so each is read as one character.
                let line: String = line?.into_iter().map(char::from).collect();
                visit(serde_json::from_str::<Envelope>(&line)?.into());
            }
            Ok(())
        });
    }

    fn command(&self, defaults: &[&str]) -> Command {
        let mut command = Command::new("kcat");
        command.args(["-m", "60"]).args(defaults.iter().flat_map(|property| ["-X", property]));
        command.args(&self.arguments);
        command
    }
}

fn run(command: &mut Command, talk: impl FnOnce(&mut Process) -> std::io::Result<()>) {
    let directory = Scratch::new("kcat");
    let mut kcat = Process::spawn(command.stderr(directory.create(LOG)));
    let outcome = talk(&mut kcat).and_then(|()| kcat.wait());
    let succeeded = outcome.as_ref().is_ok_and(|status| status.success());
    assert!(succeeded, "{command:?} failed, {outcome:?}:\n{}", directory.tail(LOG));
}

fn delimit(record: &Record) -> Vec<u8> {
    let fits = |part: &Vec<u8>| {
        !part.is_empty() && !part.contains(&KEY_END) && !part.contains(&RECORD_END)
    };
    let parts = || record.key.iter().chain(&record.value);
    let writable = record.timestamp == -1 && parts().count() > 0 && parts().all(fits);
    assert!(writable, "kcat cannot write {record:?}; use Kafka::java() or Kafka::librdkafka()");
    let value = record.value.as_deref().unwrap_or_default();
    match &record.key {
        Some(key) => [key, &[KEY_END][..], value, &[RECORD_END]].concat(),
        None => [value, &[RECORD_END]].concat(),
    }
}

/// A line of `kcat -J`.
#[derive(Deserialize)]
struct Envelope {
    topic: String,
    partition: i32,
    offset: i64,
    ts: i64,
    key: Option<String>,
    payload: Option<String>,
    /// Names and values, alternating.
    #[serde(default)]
    headers: Vec<Option<String>>,
}

impl From<Envelope> for Record {
    fn from(envelope: Envelope) -> Self {
        let bytes = |text: &Option<String>| -> Option<Vec<u8>> {
            text.as_ref().map(|text| text.chars().map(|character| character as u8).collect())
        };
        let header = |pair: &[Option<String>]| {
            let name = String::from_utf8(bytes(&pair[0]).unwrap_or_default());
            (name.expect("a header's name is UTF-8"), bytes(&pair[1]))
        };
        Self {
            partition: envelope.partition,
            offset: envelope.offset,
            timestamp: envelope.ts,
            key: bytes(&envelope.key),
            value: bytes(&envelope.payload),
            headers: envelope.headers.chunks_exact(2).map(header).collect(),
            topic: envelope.topic,
        }
    }
}
