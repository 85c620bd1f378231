//! A topic of documents, the tasks on it, and the check of what a contender did.

use std::collections::HashMap;

use kajaq_testcontainers::{Record, unique};

use crate::contenders::Client;
use crate::documents::{Documents, digest};
use crate::dump::{self, Stored};
use crate::job::{Job, Task};
use crate::measure::Usage;
use crate::site::Site;

/// Ten seconds' worth.
const TIMED_RECORDS: usize = 100_000;

/// Each record is keyed by its number.
pub struct Workload<'a> {
    site: &'a Site<'a>,
    documents: &'a Documents,
    codec: &'a str,
    topic: String,
    partitions: i32,
    /// By number: the partition and the timestamp.
    places: Vec<(usize, i64)>,
}

impl<'a> Workload<'a> {
    pub fn write(
        site: &'a Site<'a>,
        documents: &'a Documents,
        codec: &'a str,
        records: usize,
        partitions: i32,
    ) -> Self {
        eprintln!("{codec}: writing {records} records to {partitions} partitions");
        let kafka = site.kafka;
        let topic = kafka.topic("peers-input", partitions);
        let keyed = (0..records).map(|at| Record::new(documents.text(at)).key(at.to_string()));
        // A long linger makes full batches, however slowly the posts come.
        kafka.kcat().set("compression.codec", codec).set("linger.ms", 500).produce(&topic, keyed);
        let mut places = vec![(0, 0); records];
        dump::for_each(kafka, &topic, records, |record| {
            places[number(record)] = (record.partition, record.timestamp);
        });
        Self { site, documents, codec, topic, partitions, places }
    }

    /// A task with a new group and, if it writes, a new output topic.
    pub fn task(&self, job: Job) -> Task {
        let (partitions, records) = match job {
            Job::Latency => (1, TIMED_RECORDS),
            _ => (self.partitions, self.places.len()),
        };
        let input = match job {
            Job::Produce | Job::Latency => self.documents.file().display().to_string(),
            _ => self.topic.clone(),
        };
        let (brokers, codec) = (self.site.brokers.clone(), self.codec.to_owned());
        let output = match job {
            Job::Consume => "-".to_owned(),
            _ => self.site.kafka.topic("peers-output", partitions),
        };
        let ca_file = self.site.ca_file.clone();
        Task { job, brokers, ca_file, input, output, group: unique("peers"), codec, records }
    }

    /// Has `client` do `job` once through `perform`, and panics unless it was done right.
    pub fn run(&self, job: Job, client: Client, perform: impl FnOnce(&Task) -> Usage) -> Usage {
        let task = self.task(job);
        let usage = perform(&task);
        match job {
            Job::Pipeline | Job::Events => self.check_results(&task, client),
            Job::Stages => self.check_rekeyed(&task, client),
            Job::Produce => self.check_sent(&task, client),
            Job::Consume => {
                let bytes: usize = (0..task.records).map(|at| self.documents.text(at).len()).sum();
                assert_eq!(usage.reported("bytes"), bytes as f64, "the bytes that were read");
            }
            Job::Latency => {}
        }
        if matches!(job, Job::Consume | Job::Latency) {
            assert_eq!(usage.reported("records"), task.records as f64, "the records read");
        }
        if !matches!(job, Job::Produce | Job::Latency) && client != Client::Rskafka {
            self.check_commits(&task.group);
        }
        if job != Job::Consume {
            self.site.kafka.admin().delete_topic(&task.output);
        }
        usage
    }

    /// Each record must be there once, in order, on its key's partition, and equal to jq's result.
    fn check_results(&self, task: &Task, client: Client) {
        let mut latest = vec![None; self.partitions as usize];
        self.read_back(task, client, |record| {
            let (partition, timestamp) = self.places[number(record)];
            assert!(self.documents.is_result(number(record), record.value), "wrong: {record:?}");
            assert!(record.partition == partition, "misplaced: {record:?}");
            assert!(
                record.timestamp == timestamp || !client.keeps_timestamps(),
                "mistimed: {record:?}"
            );
            let previous = latest[partition].replace(number(record));
            assert!(previous < Some(number(record)), "repeated or out of order: {record:?}");
        });
    }

    /// Each of jq's results must be there as often as its post, with the key and the timestamp of
    /// `stages.yaml`, and each key on one partition. No key tells a record's place in the input.
    fn check_rekeyed(&self, task: &Task, client: Client) {
        let (mut sum, mut partitions) = (0, HashMap::new());
        self.read_back(task, client, |record| {
            sum += digest((record.key, record.timestamp, record.value));
            let partition = *partitions.entry(number(record)).or_insert(record.partition);
            assert!(record.partition == partition, "misplaced: {record:?}");
        });
        let expected = self.documents.sum_of_results(task.records, |result| {
            let parsed: serde_json::Value = serde_json::from_str(result).expect("jq writes JSON");
            let seconds = parsed["content"]["created_at"].as_i64().expect("a post has its time");
            digest((seconds.to_string().as_bytes(), seconds * 1000, result.as_bytes()))
        });
        assert_eq!(sum, expected, "the keys, timestamps and values that were written");
    }

    fn check_sent(&self, task: &Task, client: Client) {
        let mut sum = 0;
        self.read_back(task, client, |record| sum += digest(record.value));
        assert_eq!(sum, self.documents.sent(task.records), "the values that were written");
    }

    /// Also checks that the settings took effect.
    fn read_back(&self, task: &Task, client: Client, mut visit: impl FnMut(&Stored)) {
        let mut in_codec = 0;
        dump::for_each(self.site.kafka, &task.output, task.records, |record| {
            assert!(record.is_idempotent || client == Client::Rskafka, "no producer id");
            in_codec += usize::from(record.codec == self.codec);
            visit(record);
        });
        // Clients send a tiny batch as it is, if compressing would enlarge it.
        assert!(in_codec >= task.records / 100 * 99, "only {in_codec} records are {}", self.codec);
    }

    fn check_commits(&self, group: &str) {
        let admin = self.site.kafka.admin();
        let committed = admin.committed(group, &self.topic).into_iter().map(|at| at.unwrap_or(0));
        assert_eq!(Vec::from_iter(committed), admin.end_offsets(&self.topic), "the commits");
    }
}

impl Drop for Workload<'_> {
    fn drop(&mut self) {
        self.site.kafka.admin().delete_topic(&self.topic);
    }
}

fn number(record: &Stored) -> usize {
    str::from_utf8(record.key).ok().and_then(|key| key.parse().ok()).expect("the key is a number")
}
