//! The outputs that are not Kafka, and the `http` processor, each on a real server.

mod custom;
mod http_client;
mod http_processor;
mod postgres;
mod rolling;
mod switch;

use std::collections::BTreeMap;
use std::ops::Range;

use kajaq_testcontainers::{Record, wait_until};
use serde_json::{Value, json};

use crate::pipeline::harness::{Job, Kajaq, header};

/// Event `n` has the key `n % KEYS`.
const KEYS: u64 = 20;

/// A job whose next process gets the partitions of a killed one at once.
fn job(partitions: i32) -> Job<'static> {
    let job = Job::new(partitions).set("input/kafka/instance_id", "only");
    job.set("input/kafka/commit_period", "100ms")
}

/// Feeds `{"n": n}` for each number.
fn feed_events(job: &Job<'_>, numbers: Range<u64>) {
    let event = |n: u64| Record::new(json!({"n": n}).to_string()).key((n % KEYS).to_string());
    job.feed(&Vec::from_iter(numbers.map(event)));
}

fn number(json: &str) -> u64 {
    serde_json::from_str::<Value>(json).unwrap()["n"].as_u64().unwrap()
}

/// Every event up to `count` is there, and those of a key first came in order.
#[track_caller]
fn assert_all_in_order(delivered: impl IntoIterator<Item = u64>, count: u64) {
    let mut next: BTreeMap<_, _> = (0..KEYS).map(|key| (key, key)).collect();
    for n in delivered {
        let expected = next.get_mut(&(n % KEYS)).unwrap();
        assert!(n <= *expected, "{n} came before {expected}");
        *expected += if n == *expected { KEYS } else { 0 };
    }
    assert!(next.values().all(|n| (count..count + KEYS).contains(n)), "it ends at {next:?}");
}

fn committed(job: &Job<'_>) -> u64 {
    job.committed().iter().flatten().sum::<i64>() as u64
}

fn kill_when(mut kajaq: Kajaq, what: &str, condition: impl FnMut() -> bool) {
    wait_until(what, condition);
    kajaq.process.signal("KILL");
    kajaq.process.wait().unwrap();
}

/// The offset and the error of each dead letter, in order of offset.
fn dead_letters(job: &Job<'_>, topic: &str) -> Vec<(u64, String)> {
    let read = |letter: &Record| {
        let text = |name| header(letter, &format!("kajaq.dead_letter.{name}")).unwrap();
        (text("offset").parse().unwrap(), text("error").to_owned())
    };
    let mut letters = Vec::from_iter(job.kafka.kcat().consume(topic).iter().map(read));
    letters.sort();
    letters
}

/// What `kajaq run` says of a configuration that it refuses.
#[track_caller]
fn refusal(config: &Value) -> String {
    Kajaq::run(config, &[]).ends(2).log()
}

/// A processor with state, which drops the events that come again. It needs no repartitioning, so
/// the input's offsets wait for the output.
fn dedupe() -> Value {
    let update = "{n: ([.n, $state.n] | max), is_new: (.n > $state.n)}";
    let extract = "select($state.is_new)";
    json!({"foreach": {"name": "latest", "by": "$key", "update": update, "extract": extract}})
}
