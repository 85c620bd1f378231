//! A topic of posts, the tasks on it, and the check of what a contender did.

use kajaq_testcontainers::{Kafka, Record, unique};

use crate::contenders::Client;
use crate::dump::{self, Stored};
use crate::job::{Job, Task};
use crate::measure::Usage;
use crate::posts::{Posts, digest};

/// Ten seconds' worth.
const TIMED_RECORDS: usize = 100_000;

/// Each record is keyed by its number.
pub struct Workload<'a> {
    kafka: &'a Kafka,
    posts: &'a Posts,
    codec: &'a str,
    topic: String,
    partitions: i32,
    /// By number: the partition and the timestamp.
    places: Vec<(usize, i64)>,
}

impl<'a> Workload<'a> {
    pub fn write(
        kafka: &'a Kafka,
        posts: &'a Posts,
        codec: &'a str,
        records: usize,
        partitions: i32,
    ) -> Self {
        eprintln!("{codec}: writing {records} records to {partitions} partitions");
        let topic = kafka.topic("peers-input", partitions);
        let keyed = (0..records).map(|at| Record::new(posts.text(at)).key(at.to_string()));
        // A long linger makes full batches, however slowly the posts come.
        kafka.kcat().set("compression.codec", codec).set("linger.ms", 500).produce(&topic, keyed);
        let mut places = vec![(0, 0); records];
        dump::for_each(kafka, &topic, records, |record| {
            places[number(record)] = (record.partition, record.timestamp);
        });
        Self { kafka, posts, codec, topic, partitions, places }
    }

    /// A task with a new group and a new output topic.
    pub fn task(&self, job: Job) -> Task {
        let (partitions, records) = match job {
            Job::Latency => (1, TIMED_RECORDS),
            _ => (self.partitions, self.places.len()),
        };
        let input = match job {
            Job::Pipeline | Job::Consume => self.topic.clone(),
            Job::Produce | Job::Latency => self.posts.file().display().to_string(),
        };
        let (brokers, codec) = (self.kafka.bootstrap(), self.codec.to_owned());
        let output = self.kafka.topic("peers-output", partitions);
        Task { job, brokers, input, output, group: unique("peers"), codec, records }
    }

    /// Has `client` do `job` once through `perform`, and panics unless it was done right.
    pub fn run(&self, job: Job, client: Client, perform: impl FnOnce(&Task) -> Usage) -> Usage {
        let task = self.task(job);
        let usage = perform(&task);
        match job {
            Job::Pipeline => self.check_results(&task, client),
            Job::Produce => self.check_sent(&task, client),
            Job::Consume => {
                let bytes: usize = (0..task.records).map(|at| self.posts.text(at).len()).sum();
                assert_eq!(usage.reported("bytes"), bytes as f64, "the bytes that were read");
            }
            Job::Latency => {}
        }
        if matches!(job, Job::Consume | Job::Latency) {
            assert_eq!(usage.reported("records"), task.records as f64, "the records read");
        }
        if matches!(job, Job::Pipeline | Job::Consume) && client != Client::Rskafka {
            self.check_commits(&task.group);
        }
        self.kafka.admin().delete_topic(&task.output);
        usage
    }

    /// Each record must be there once, in order, on its key's partition, and equal to jq's result.
    fn check_results(&self, task: &Task, client: Client) {
        let mut latest = vec![None; self.partitions as usize];
        self.read_back(task, client, |record| {
            let (partition, timestamp) = self.places[number(record)];
            assert!(self.posts.is_result(number(record), record.value), "wrong: {record:?}");
            assert!(record.partition == partition, "misplaced: {record:?}");
            assert!(
                record.timestamp == timestamp || client == Client::Kcat,
                "mistimed: {record:?}"
            );
            let previous = latest[partition].replace(number(record));
            assert!(previous < Some(number(record)), "repeated or out of order: {record:?}");
        });
    }

    fn check_sent(&self, task: &Task, client: Client) {
        let mut sum = 0;
        self.read_back(task, client, |record| sum += digest(record.value));
        assert_eq!(sum, self.posts.sent(task.records), "the values that were written");
    }

    /// Also checks that the settings took effect.
    fn read_back(&self, task: &Task, client: Client, mut visit: impl FnMut(&Stored)) {
        let mut in_codec = 0;
        dump::for_each(self.kafka, &task.output, task.records, |record| {
            assert!(record.is_idempotent || client == Client::Rskafka, "no producer id");
            in_codec += usize::from(record.codec == self.codec);
            visit(record);
        });
        // Clients send a tiny batch as it is, if compressing would enlarge it.
        assert!(in_codec >= task.records / 100 * 99, "only {in_codec} records are {}", self.codec);
    }

    fn check_commits(&self, group: &str) {
        let admin = self.kafka.admin();
        let committed = admin.committed(group, &self.topic).into_iter().map(|at| at.unwrap_or(0));
        assert_eq!(Vec::from_iter(committed), admin.end_offsets(&self.topic), "the commits");
    }
}

impl Drop for Workload<'_> {
    fn drop(&mut self) {
        self.kafka.admin().delete_topic(&self.topic);
    }
}

fn number(record: &Stored) -> usize {
    str::from_utf8(record.key).ok().and_then(|key| key.parse().ok()).expect("the key is a number")
}
