//! The `memory_limit` of tables and joins, against the peak RSS in Linux's `/proc`.

use kajaq_testcontainers::{Kafka, Record, wait_for};
use serde_json::json;

use super::row;
use crate::pipeline::harness::Job;

const LIMIT: usize = 30_000_000;

/// Runs `job` until it exceeds its limit. Returns the peak RSS, and the offset that did not fit.
fn run_until_full(job: &Job<'_>) -> (usize, usize) {
    let (mut kajaq, mut peak) = (job.start(), 0);
    let path = format!("/proc/{}/status", kajaq.process.id());
    wait_for("the limit to be exceeded", || {
        for _ in 0..100 {
            let status = std::fs::read_to_string(&path).unwrap();
            // A process that has exited has no such line.
            let Some(line) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) else {
                return kajaq.process.try_wait().unwrap();
            };
            peak = line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() * 1024;
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        None
    });
    let log = kajaq.ends(1).log();
    let error = log.lines().find(|line| line.contains("limit of")).unwrap();
    (peak, error.split_once(" offset ").unwrap().1.split_once(':').unwrap().0.parse().unwrap())
}

/// Checks what the rows add to the peak of a process that stops after a few of them.
fn stays_within_the_limit(job: Job<'_>, key: &str, fewest_rows: usize) {
    let job = job.set(key, 1_000_000);
    let (base, _) = run_until_full(&job);
    let (peak, rows) = run_until_full(&job.set(key, 1_000_000 + LIMIT));
    println!("{key}: {rows} rows took the peak from {base} to {peak} bytes");
    // The consumer's buffers fill only in the longer run.
    assert!(peak < base + LIMIT + 8_000_000, "from {base} to {peak} bytes");
    assert!(rows > fewest_rows, "{rows} rows");
}

fn topic_of_small_rows() -> String {
    let topic = Kafka::shared().topic("rows", 1);
    let record =
        |n: usize| -> Record { row(format!("k{n}"), format!(r#"{{"id":{n},"pair":{}}}"#, n / 2)) };
    Kafka::shared().kcat().produce(&topic, (0..400_000).map(record));
    topic
}

#[test]
fn a_table_and_its_indexes_stay_within_the_memory_limit() {
    let topic = topic_of_small_rows();
    for (index, fewest_rows) in [("id", 100_000), ("pair", 80_000)] {
        let job = Job::new(1).set("tables/t", json!({"topic": topic, "indexes": [index]}));
        stays_within_the_limit(job, "tables/t/memory_limit", fewest_rows);
    }
}

#[test]
fn the_rows_of_a_join_stay_within_the_memory_limit() {
    let kafka = Kafka::shared();
    let job = Job::between(kafka, topic_of_small_rows(), kafka.topic("joined", 1));
    // With a committed offset the rows are restored, so no results are in flight.
    kafka.admin().commit(&job.group, &job.from, 0, 400_000);
    let input = json!({"join": {
        "addresses": kafka.bootstrap(), "consumer_group": job.group,
        "left": {"topic": job.from}, "right": {"topic": kafka.topic("right", 1)},
    }});
    stays_within_the_limit(job.set("input", input), "input/join/memory_limit", 150_000);
}
