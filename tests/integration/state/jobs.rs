//! Small stateful jobs on the shared broker.

use kajaq_testcontainers::{Record, wait_for};
use serde_json::{Value, json};

use crate::pipeline::harness::Job;

pub fn job(partitions: i32, processors: Value) -> Job<'static> {
    Job::new(partitions)
        .set("pipeline/processors", processors)
        .set("input/kafka/commit_period", "50ms")
        .set("input/kafka/properties/session.timeout.ms", 3000)
        .set("time/idle", "1h")
}

/// Counts records in windows of a second, with no grace.
pub fn windows(by: &str) -> Value {
    json!({"aggregate": {"name": "n", "by": by, "window": {"size": "1s", "grace": "0s"}, "fields": {"n": "count"}}})
}

/// Gives each record the number of those with its key so far. The value 0 clears that.
pub fn counter() -> Value {
    json!({"foreach": {"name": "n", "update": "if . == 0 then null else $state + 1 end"}})
}

/// A record whose key is `a`, and whose value is `{"k": "a"}`.
pub fn event(partition: i32, timestamp: i64) -> Record {
    Record::new(r#"{"k":"a"}"#).key("a").partition(partition).timestamp(timestamp)
}

pub fn keyed(key: &str, value: impl ToString) -> Record {
    Record::new(value.to_string()).key(key)
}

pub fn internal(job: &Job<'_>, suffix: &str) -> String {
    format!("{}-{suffix}", job.group)
}

/// The start and the count of each result of [`windows`], in order of start.
pub fn counts(job: &Job<'_>) -> Vec<(i64, i64)> {
    let number = |json: &Value| json.as_i64().unwrap();
    let results =
        job.values().into_iter().map(|text| serde_json::from_str::<Value>(&text).unwrap());
    let mut counts: Vec<_> =
        results.map(|it| (number(&it["window"]["start"]), number(&it["n"]))).collect();
    counts.sort_unstable();
    counts
}

#[track_caller]
pub fn await_results(job: &Job<'_>, count: usize) -> Vec<Record> {
    wait_for("results", || Some(job.kafka.kcat().consume(&job.to)).filter(|all| all.len() >= count))
}
