//! The `join` input.

use std::time::{Duration, Instant};

use kajaq_testcontainers::{Kafka, Record, wait_until};
use serde_json::{Value, json};

use super::stand_in::StandIn;
use super::{framed, latest, row, summary};
use crate::pipeline::harness::{Job, in_both_modes};

/// A job whose `from` is the left topic.
struct Join {
    job: Job<'static>,
    right: String,
}

impl Join {
    fn new(kind: &str, partitions: [i32; 2]) -> Self {
        let kafka = Kafka::shared();
        let [left, right] = partitions
            .map(|count| kafka.topic_with("side", count, &[("cleanup.policy", "compact")]));
        let job = Job::between(kafka, left.clone(), kafka.topic("joined", partitions[0]));
        let input = json!({"join": {
            "addresses": kafka.bootstrap(), "consumer_group": job.group, "type": kind,
            "left": {"topic": left}, "right": {"topic": right},
            "commit_period": "100ms", "properties": {"session.timeout.ms": 3000},
        }});
        Self { job: job.set("input", input), right }
    }

    fn set(self, path: &str, value: impl Into<Value>) -> Self {
        Self { job: self.job.set(path, value), ..self }
    }

    fn feed(&self, side: usize, records: &[Record]) {
        self.job.kafka.java().produce([&self.job.from, &self.right][side], records);
    }

    fn await_no_lag(&self) {
        let admin = self.job.kafka.admin();
        for topic in [&self.job.from, &self.right] {
            let ends = admin.end_offsets(topic);
            wait_until("the join to catch up", || {
                admin
                    .committed(&self.job.group, topic)
                    .iter()
                    .map(|offset| offset.unwrap_or(0))
                    .eq(ends.clone())
            });
        }
    }
}

#[test]
fn either_side_triggers_and_a_restart_rebuilds_without_emitting() {
    let inner = ["k=[1,2]", "k=[3,2]", "k deleted", "k deleted", "k=[5,4]", "k deleted"];
    let left =
        ["k=[1,null]", "k=[1,2]", "k=[3,2]", "k=[3,null]", "k deleted", "k=[5,4]", "k deleted"];
    for (kind, expected) in [("inner", &inner[..]), ("left", &left[..])] {
        let filter = json!([{"jq": {"query": "select(.left != 6) | [.left, .right]", "tombstones": "drop"}}]);
        let join = Join::new(kind, [1, 1]).set("pipeline/processors", filter);
        for steps in
            [&[(0, "1"), (1, "2")][..], &[(0, "3"), (1, ""), (0, ""), (1, "4"), (0, "5"), (0, "6")]]
        {
            let running = join.job.start();
            for (side, value) in steps {
                join.feed(*side, &[row("k", *value)]);
                join.await_no_lag();
            }
            running.stop();
        }
        assert_eq!(summary(&join.job.results()), expected, "{kind}");
    }
}

#[test]
fn two_processes_converge_through_a_rebalance_and_a_kill() {
    in_both_modes(|mode| {
        let kind = if mode == "exactly_once" { "left" } else { "inner" };
        let join = Join::new(kind, [4, 4]).set("delivery", mode).set("pipeline/threads", 3);
        let join = join.set("output/kafka/properties", json!({"transaction.timeout.ms": 5000}));
        let (mut random, mut logs) = (fastrand::Rng::with_seed(5), [Vec::new(), Vec::new()]);
        let mut change = |rounds: usize| {
            for side in (0..2).cycle().take(2 * rounds) {
                let value = |random: &mut fastrand::Rng| {
                    if random.u8(..4) == 0 { String::new() } else { random.u32(..).to_string() }
                };
                let rows: Vec<_> = (0..150)
                    .map(|_| row(random.u8(..200).to_string(), value(&mut random)))
                    .collect();
                join.feed(side, &rows);
                logs[side].extend(rows);
            }
        };
        change(2);
        let (victim, survivor) = (join.job.start(), join.job.start());
        change(2);
        join.job.await_members(2);
        change(3);
        drop(victim);
        change(1);
        join.await_no_lag();
        survivor.stop();

        let [left, right] = logs.map(|log| latest(&log));
        let pairs = left.into_iter().filter(|(key, _)| kind == "left" || right.contains_key(key));
        let expected =
            pairs.map(|(key, left)| (key.clone(), json!({"left": left, "right": right.get(&key)})));
        assert_eq!(latest(&join.job.results()), expected.collect());
    });
}

#[test]
fn unequal_partition_counts_are_refused_and_so_is_too_much_state() {
    Join::new("inner", [2, 3]).job.run(1).assert_logged("which has 2 partitions");

    let join = Join::new("inner", [1, 1]).set("input/join/memory_limit", 1000);
    join.feed(0, &[row("k", "1".repeat(1000))]);
    join.job.run(1).assert_logged("raise the join's memory_limit");
}

#[test]
fn avro_rows_are_joined_but_keys_of_two_schemas_are_refused() {
    let registry = StandIn::with(&[r#""int""#, r#""long""#]);
    let mut join = Join::new("inner", [1, 1]).set("schema_registry/url", &*registry.url);
    for path in ["key_format", "left/value_format", "right/value_format"] {
        join = join.set(&format!("input/join/{path}"), "avro");
    }
    join.feed(0, &[row(framed(1, &[14]), framed(2, &[2]))]);
    join.feed(1, &[row(framed(1, &[14]), [4]).header("__value_schema_id", framed(1, &[]))]);
    join.job.run(0);
    assert_eq!(summary(&join.job.results()), [r#"7={"left":1,"right":2}"#]);

    join.feed(1, &[row(framed(2, &[14]), framed(1, &[6]))]);
    join.job.run(1).assert_logged("rekey both topics");
}

#[test]
fn resuming_after_longer_than_tombstones_are_kept_is_refused() {
    let join = Join::new("left", [1, 1]);
    join.feed(0, &[row("k", "1")]);
    join.job.run(0);
    join.job.kafka.admin().set_topic_config(&join.job.from, "delete.retention.ms", "1");
    // Nothing was written meanwhile, so nothing can have been missed.
    let running = join.job.start();
    join.job.await_members(1);
    running.stop();
    join.feed(0, &[row("k", "")]);
    join.job.run(1).assert_logged("longer than its delete.retention.ms of 1,");
    assert_eq!(join.job.results().len(), 1);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_a_join_that_was_only_idle_may_resume() {
    let join = Join::new("left", [1, 1]);
    join.job.kafka.admin().set_topic_config(&join.job.from, "delete.retention.ms", "25000");
    join.feed(0, &[row("k", "1")]);
    let running = join.job.start();
    join.await_no_lag();
    let idle = Instant::now();
    wait_until("the retention to pass", || idle.elapsed() > Duration::from_secs(26));
    running.stop();
    join.feed(0, &[row("k", "")]);
    join.job.run(0);
    assert!(latest(&join.job.results()).is_empty());
}

#[test]
fn a_placeholder_takes_the_earlier_value_or_is_bad_data() {
    let placeholder = "__debezium_unavailable_value";
    let registry = StandIn::with(&[r#"{"type":"record","name":"R","fields":[
        {"name":"n","type":"int"},{"name":"body","type":"string"}]}"#]);
    let avro =
        |n: u8, body: &str| framed(1, &[&[n * 2, body.len() as u8 * 2], body.as_bytes()].concat());
    let join = (Join::new("left", [1, 1]).set("schema_registry/url", &*registry.url))
        .set("input/join/left/value_format", "avro")
        .set(
            "pipeline/processors",
            json!([{"jq": {"query": "[.left.n, .left.body, .right.body]"}}]),
        );
    join.feed(0, &[row("k", avro(1, "long")), row("k", avro(2, placeholder))]);
    join.job.run(0);
    join.feed(0, &[row("k", avro(3, placeholder))]);
    join.job.run(0);
    join.feed(1, &["large", placeholder].map(|body| row("k", json!({"body": body}).to_string())));
    join.job.run(0);
    let [one, two, three] = [1, 2, 3].map(|n| format!(r#"[{n},"long",null]"#));
    let both = r#"[3,"long","large"]"#;
    assert_eq!(join.job.values(), [&one, &two, &three, both, both]);

    join.feed(0, &[row("k", ""), row("k", avro(4, placeholder))]);
    join.job.run(1).assert_logged("for the unchanged value of .left.body");
}
