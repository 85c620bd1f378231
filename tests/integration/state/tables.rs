//! Aggregates that take back what a replaced row had added.

use std::collections::BTreeMap;

use kajaq_testcontainers::{Record, wait_until};
use serde_json::{Value, json};

use super::jobs::{await_results, job, keyed};
use crate::pipeline::harness::Job;

fn sums(by: &str) -> Value {
    json!({"aggregate": {"name": "sums", "by": by, "fields": {"n": "count", "sum": {"sum": ".x"}}}})
}

/// The last value of each key, with `null` for a tombstone.
fn latest(job: &Job<'_>) -> Value {
    let value = |record: &Record| {
        serde_json::from_slice(record.value.as_deref().unwrap_or(b"null")).unwrap()
    };
    json!(BTreeMap::<_, Value>::from_iter(
        job.results().iter().map(|it| (it.key_text(), value(it)))
    ))
}

#[test]
fn no_total_is_shown_that_was_not_true_even_after_a_crash() {
    let job = job(2, json!([sums("0")]))
        .set("input/kafka/table", true)
        .set("input/kafka/commit_period", "1ms");
    let job = job.set("input/kafka/max_batch_count", 5).set("input/kafka/instance_id", "only");
    let row = |n: u32| keyed(&(n % 4).to_string(), json!({"x": 0.1, "version": n}));
    job.feed(&Vec::from_iter((0..4).map(row)));
    job.run(0);
    let settled = job.values().len();
    job.feed(&Vec::from_iter((4..3000).map(row)));
    let crashing = job.start();
    await_results(&job, settled + 2);
    drop(crashing);
    job.run(0);
    assert!(
        job.values()[settled - 1..].iter().all(|total| total == r#"{"key":0,"n":4,"sum":0.4}"#)
    );
}

#[test]
fn a_row_leaves_its_total_when_it_moves_is_filtered_out_or_is_deleted() {
    let processors = json!([{"jq": {"query": "select(.group) | .x //= now"}}, sums(".group")]);
    let job = job(2, processors).set("input/kafka/table", true);
    let row =
        |key, group: Option<&str>, x: Option<u32>| keyed(key, json!({"group": group, "x": x}));
    let [a, b, c] = ["a", "b", "c"].map(Some);
    job.feed(&[
        row("1", a, Some(1)),
        row("2", a, None),
        row("3", b, Some(4)),
        row("4", c, Some(8)),
        row("5", None, Some(16)),
    ]);
    job.run(0);
    job.feed(&[
        row("2", None, None),
        row("3", a, Some(4)),
        Record::tombstone().key("4"),
        row("5", b, Some(16)),
    ]);
    job.run(0);
    let expected = json!({"a": {"key": "a", "n": 2, "sum": 5}, "b": {"key": "b", "n": 1, "sum": 16}, "c": null});
    assert_eq!(latest(&job), expected);
}

#[test]
fn an_aggregate_of_updates_counts_each_group_once() {
    let histogram = json!({"aggregate": {"name": "histogram", "by": ".n", "fields": {"users": {"distinct": ".key"}}}});
    let job = job(2, json!([sums(".user"), histogram]));
    let visits = |users: &str| {
        Vec::from_iter(users.chars().map(|user| Record::new(json!({"user": user}).to_string())))
    };
    job.feed(&visits("abc"));
    job.run(0);
    job.feed(&visits("abcc"));
    job.run(0);
    let expected =
        json!({"1": null, "2": {"key": 2, "users": ["a", "b"]}, "3": {"key": 3, "users": ["c"]}});
    assert_eq!(latest(&job), expected);
}

#[test]
fn a_list_keeps_the_equal_values_of_rows_that_have_the_same_timestamp() {
    let all =
        json!({"aggregate": {"name": "all", "by": "0", "fields": {"sums": {"list": ".sum"}}}});
    let job = job(1, json!([sums("$key"), all]));
    let row = |key| keyed(key, json!({"x": 7})).timestamp(1000);
    job.feed(&["a", "b", "c"].map(row));
    job.run(0);
    assert_eq!(latest(&job)["0"]["sums"], json!([7, 7, 7]));
    job.feed(&[row("b").timestamp(2000)]);
    job.run(0);
    assert_eq!(latest(&job)["0"]["sums"], json!([7, 7, 14]));
}

#[test]
fn keys_meet_whichever_partitioner_and_topic_they_come_from() {
    let job = job(3, json!([sums("$key")]));
    let other = job.kafka.topic("in", 2);
    let topics = json!([job.from, other]);
    let job = job.set("input/kafka/topics", topics);
    let records = Vec::from_iter((0..20).map(|key| keyed(&key.to_string(), json!({"x": 1}))));
    job.feed(&records);
    job.kafka.kcat().set("partitioner", "consistent").produce(&other, &records);
    job.run(0);
    let totals = latest(&job);
    assert!((0..20).all(|key| totals[key.to_string()]["n"] == 2), "{totals}");
}

#[test]
fn the_results_of_a_join_are_a_table() {
    let job = job(2, json!([{"jq": {"query": "{group: .right, x: .left}"}}, sums(".group")]));
    let right = job.kafka.topic("right", 2);
    let join = json!({"join": {
        "addresses": job.kafka.bootstrap(), "consumer_group": job.group, "commit_period": "50ms",
        "left": {"topic": job.from}, "right": {"topic": right},
    }});
    let job = job.set("input", join);
    job.feed(&[keyed("1", 1), keyed("2", 2), keyed("3", 4)]);
    job.kafka.java().produce(&right, &["1", "2", "3"].map(|key| keyed(key, r#""a""#)));
    job.run(0);
    job.kafka.java().produce(&right, &[keyed("1", r#""b""#), Record::tombstone().key("2")]);
    job.feed(&[keyed("3", 8)]);
    let _kajaq = job.start();
    let expected =
        json!({"a": {"key": "a", "n": 1, "sum": 8}, "b": {"key": "b", "n": 1, "sum": 1}});
    wait_until("the totals to follow", || latest(&job) == expected);
}
