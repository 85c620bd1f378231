//! Processes that run one [`Query`] as a group, each with a state directory of its own.

use std::thread::sleep;
use std::time::{Duration, Instant};

use kajaq_testcontainers::{DEADLINE, Kafka};

use super::directory::Directory;
use super::oracle::{Query, Verdict};
use crate::pipeline::harness::{Job, Kajaq};

/// Less than the state needs, so that some of it is only on disk.
const MEMORY: &str = "64KiB";

/// A job that reads [`orders`](super::orders) from the topic `from`.
pub fn job<'a>(kafka: &'a Kafka, from: &str, query: Query, mode: &str) -> Job<'a> {
    Job::between(kafka, from.to_owned(), kafka.topic("regions", 2))
        .set("pipeline/processors", query.processors())
        .set("delivery", mode)
        // Idleness is the one thing that lets the clock change a result.
        .set("time/idle", "1h")
}

/// Makes the broker notice a dead process within these many milliseconds.
pub fn with_timeouts(job: Job<'_>, session: u64, transaction: u64) -> Job<'_> {
    let side = if job.config["delivery"] == "exactly_once" { "output" } else { "input" };
    job.set("input/kafka/properties/session.timeout.ms", session)
        .set(&format!("{side}/kafka/properties/transaction.timeout.ms"), transaction)
}

pub struct Fleet<'a> {
    pub job: Job<'a>,
    query: Query,
    pub processes: Vec<Kajaq>,
    pub directories: Vec<Directory>,
}

impl<'a> Fleet<'a> {
    pub fn start(job: Job<'a>, query: Query, count: usize) -> Self {
        let directories: Vec<_> = (0..count).map(|_| Directory::new()).collect();
        let processes = directories.iter().map(|directory| start_in(&job, directory)).collect();
        Self { job, query, processes, directories }
    }

    /// The repartition and changelog topics.
    pub fn internal_topics(&self) -> Vec<String> {
        let topics = |name| {
            ["repartition", "changelog"].map(|kind| format!("{}-{name}-{kind}", self.job.group))
        };
        self.query.names().iter().flat_map(topics).collect()
    }

    pub fn assert_alive(&mut self) {
        self.processes.iter_mut().for_each(Kajaq::assert_alive);
    }

    /// Once the input has its closing records: waits for the results, stops the processes, and
    /// panics unless the results are those of the SQL query.
    pub fn judge(mut self) -> Verdict {
        let (kafka, query) = (self.job.kafka, self.query);
        let mode = self.job.config["delivery"].as_str().unwrap().to_owned();
        let expected = query.expect(&kafka.kcat().consume(&self.job.from));
        self.job.await_no_lag();
        let waiting = Instant::now();
        let verdict = loop {
            self.assert_alive();
            let verdict = expected.check(&kafka.java().consume(&self.job.to));
            if verdict.lost == 0 || verdict.wrong > 0 || waiting.elapsed() > DEADLINE {
                break verdict;
            }
            sleep(Duration::from_millis(500));
        };
        assert!(verdict.keeps(&mode), "{query:?}, {mode}: {verdict}");
        for topic in self.internal_topics() {
            assert!(
                kafka.admin().end_offsets(&topic).iter().any(|end| *end > 0),
                "{topic} is unused"
            );
        }

        // Nothing more may come, whether from the stop or from what the internal topics still hold.
        self.processes.iter_mut().for_each(|kajaq| kajaq.process.signal("TERM"));
        self.processes.drain(..).for_each(|kajaq| drop(kajaq.ends(0)));
        self.job.run(0);
        let verdict = expected.check(&self.job.results());
        assert!(verdict.keeps(&mode), "{query:?}, {mode}, after a restart: {verdict}");
        verdict
    }
}

pub fn start_in(job: &Job<'_>, directory: &Directory) -> Kajaq {
    let mut config = job.config.clone();
    config["state"] = serde_json::json!({"directory": directory.path(), "memory": MEMORY});
    Kajaq::run(config, &[])
}
