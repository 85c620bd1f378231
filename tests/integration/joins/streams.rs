//! Two streams within a time, judged by an SQL query.

use std::collections::BTreeMap;

use kajaq_testcontainers::{Kafka, Record, sqlite, wait_for};
use serde_json::{Value, json};

use super::{Join, row, value};
use crate::pipeline::harness::side_by_side;

const PARTITIONS: [i32; 2] = [3, 2];
const START: i64 = 1_700_000_000_000;
const WITHIN: i64 = 300;
const GRACE: i64 = 200;

fn streams(kind: &str) -> Join<'static> {
    let side = json!({"by": ".user", "processors": [{"jq": {"timestamp": ".at"}}]});
    let [within, grace] = [WITHIN, GRACE].map(|millis| format!("{millis}ms"));
    let keys = json!({"type": kind, "within": within, "grace": grace, "left": side, "right": side});
    Join::new(Kafka::shared(), PARTITIONS, keys).set("delivery", "exactly_once")
}

/// Out of order, with times that often fall on a bound. Each partition's clock is a little off, and
/// its records come all at once. The closers make every other event expire.
fn feed(join: &Join<'_>, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    for (side, partitions) in PARTITIONS.into_iter().enumerate() {
        for partition in 0..partitions {
            let event = |(n, user, at): (i64, Value, i64)| {
                row(&format!("{partition}-{n}"), json!({"user": user, "at": at}))
                    .partition(partition)
            };
            let events = (0..300).map(|n| {
                let at = START + i64::from(partition) * 700 + 50 * (n - random.i64(0..7));
                (n, json!(Some(random.u8(..25)).filter(|user| *user > 0)), at)
            });
            let closer = (300, json!("closer"), START + 1_000_000 * (side as i64 + 1));
            join.feed(side, &events.chain([closer]).map(event).collect::<Vec<_>>());
        }
    }
}

fn expected(join: &Join<'_>, kind: &str) -> Vec<Value> {
    let script = include_str!("streams.sql")
        .replace(":grace", &GRACE.to_string())
        .replace(":within", &WITHIN.to_string())
        .replace(":is_left", &(kind == "left").to_string());
    sorted(sqlite(&script, &join.inputs()))
}

fn sorted(mut results: Vec<Value>) -> Vec<Value> {
    results.iter_mut().for_each(Value::sort_all_objects);
    results.sort_by_cached_key(Value::to_string);
    results
}

fn described(results: &[Record]) -> Vec<Value> {
    let describe =
        |it: &Record| json!({"key": it.key_text(), "timestamp": it.timestamp, "value": value(it)});
    sorted(results.iter().map(describe).collect())
}

#[test]
fn pairs_and_unmatched_events_are_those_of_sql_with_one_process_and_with_two() {
    side_by_side(&["inner", "left"], |kind| {
        let join = streams(kind);
        let running =
            Vec::from_iter((0..usize::from(kind == "left") * 2).map(|_| join.job.start()));
        if !running.is_empty() {
            join.job.await_members(2);
        }
        feed(&join, 3);
        let expected = expected(&join, kind);
        assert!(expected.len() > 200, "the input is too tame");
        assert_eq!(expected.iter().any(|it| it["value"]["right"].is_null()), kind == "left");
        if !running.is_empty() {
            let java = join.job.kafka.java();
            wait_for("the results", || {
                (java.consume(&join.job.to).len() >= expected.len()).then_some(())
            });
        }
        running.into_iter().for_each(|kajaq| drop(kajaq.stop()));
        let last = join.job.run(0);
        let found = described(&join.job.results());
        assert_eq!(found.iter().zip(&expected).find(|(one, other)| one != other), None);
        assert_eq!(found.len(), expected.len());
        assert_eq!(last.log().contains("late for join"), kind == "inner");
    });
}

#[test]
fn no_pair_is_late_for_a_window_after_the_join() {
    let count = json!({"name": "n", "by": "0", "window": {"size": "1s", "grace": "0s"}, "fields": {"n": "count"}});
    let processors = json!([{"jq": {"timestamp": ".left.at"}}, {"aggregate": count}]);
    let join = streams("left").set("pipeline/processors", processors);
    feed(&join, 4);
    join.job.run(0);
    let mut counts = BTreeMap::new();
    for pair in expected(&join, "left") {
        *counts.entry(pair["value"]["left"]["at"].as_i64().unwrap() / 1000 * 1000).or_insert(0) +=
            1;
    }
    let window = |result: Value| {
        (result["window"]["start"].as_i64().unwrap(), result["n"].as_i64().unwrap())
    };
    let found: Vec<_> = join.job.results().iter().map(value).map(window).collect();
    assert_eq!(found, Vec::from_iter(counts));
}

#[test]
fn an_unmatched_event_appears_when_the_input_goes_quiet() {
    let join = streams("left").set("time/idle", "500ms");
    join.feed(0, &[row("k", json!({"user": 1, "at": START}))]);
    let running = join.job.start();
    let results = wait_for("a result", || {
        Some(join.job.kafka.java().consume(&join.job.to)).filter(|all| !all.is_empty())
    });
    assert_eq!(value(&results[0]), json!({"left": {"user": 1, "at": START}, "right": null}));
    running.stop();
}
