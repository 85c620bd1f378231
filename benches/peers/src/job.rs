//! The work that contenders do, and the check of what they did.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};

use kajaq_testcontainers::{Kafka, Process, Record, Scratch, jq, social, unique};

const PARTITIONS: i32 = 8;
const SEED: u64 = 1;

/// A kind of work.
#[derive(Clone, Copy, PartialEq)]
pub enum Job {
    /// Consume as a group, apply the social filter, produce with key and timestamp, and commit.
    Pipeline,
}

impl Job {
    pub fn title(self) -> &'static str {
        match self {
            Self::Pipeline => "Consume, reshape, produce",
        }
    }
}

/// What one run is to do.
pub struct Task<'a> {
    pub brokers: String,
    pub input: &'a str,
    pub output: String,
    pub group: String,
    pub codec: &'a str,
    pub records: u32,
}

/// A topic of social posts, each keyed by its number.
pub struct Workload<'a> {
    kafka: &'a Kafka,
    codec: &'a str,
    topic: String,
    /// By number: a digest of the post's partition and timestamp, and of what jq makes of it.
    reshaped: Vec<u64>,
}

impl<'a> Workload<'a> {
    pub fn write(kafka: &'a Kafka, codec: &'a str, records: u32) -> Self {
        eprintln!("{codec}: writing {records} records, and running jq on them");
        let topic = kafka.topic("peers-input", PARTITIONS);
        let posts = || social::Posts::new(SEED).take(records as usize);
        let keyed =
            posts().enumerate().map(|(number, post)| Record::new(post).key(number.to_string()));
        // A long linger makes full batches, however slowly the posts are generated.
        kafka.kcat().set("compression.codec", codec).set("linger.ms", 500).produce(&topic, keyed);
        let mut reshaped = digests_by_jq(posts());
        assert_eq!(reshaped.len(), records as usize, "jq gives one result for each post");
        kafka.kcat().for_each(&topic, |record| {
            let slot = &mut reshaped[number(&record)];
            *slot = placed(*slot, &record);
        });
        Self { kafka, codec, topic, reshaped }
    }

    /// Has `perform` do `job` once, and panics unless it was done right.
    pub fn run<T>(&self, job: Job, perform: impl FnOnce(&Task) -> T) -> T {
        let task = Task {
            brokers: self.kafka.bootstrap(),
            input: &self.topic,
            output: self.kafka.topic("peers-output", PARTITIONS),
            group: unique("peers"),
            codec: self.codec,
            records: self.reshaped.len() as u32,
        };
        let outcome = perform(&task);
        match job {
            Job::Pipeline => {
                self.check_output(&task.output);
                self.check_commits(&task.group);
            }
        }
        self.kafka.admin().delete_topic(&task.output);
        outcome
    }

    /// Each record must be there once, in order, on its key's partition, and equal to jq's result.
    fn check_output(&self, topic: &str) {
        let (mut latest, mut count) = ([None; PARTITIONS as usize], 0);
        self.kafka.kcat().for_each(topic, |record| {
            let value = digest(record.value.as_deref().unwrap_or_default());
            assert!(placed(value, &record) == self.reshaped[number(&record)], "wrong: {record:?}");
            let previous = latest[record.partition as usize].replace(number(&record));
            assert!(previous < Some(number(&record)), "repeated or out of order: {record:?}");
            count += 1;
        });
        assert_eq!(count, self.reshaped.len(), "records are missing");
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

fn digests_by_jq(posts: impl Iterator<Item = String>) -> Vec<u64> {
    let directory = Scratch::new("jq");
    let mut command = Command::new(jq());
    command.args(["-c", social::FILTER]).stdin(Stdio::piped()).stdout(directory.create("results"));
    let mut process = Process::spawn(&mut command);
    let mut input = BufWriter::new(process.stdin.take().expect("the input is piped"));
    posts.for_each(|post| writeln!(input, "{post}").expect("jq takes its input"));
    drop(input);
    assert!(process.wait().is_ok_and(|status| status.success()), "jq failed");
    let results = BufReader::new(File::open(directory.path().join("results")).expect("it exists"));
    results.split(b'\n').map(|line| digest(&line.expect("it can be read")[..])).collect()
}

fn number(record: &Record) -> usize {
    record.key_text().parse().expect("the key is a number")
}

fn placed(value: u64, record: &Record) -> u64 {
    digest((value, record.partition, record.timestamp))
}

fn digest(item: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(item)
}
