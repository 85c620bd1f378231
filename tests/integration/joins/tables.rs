//! Two tables under seeded changes, judged by an SQL query.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use kajaq_testcontainers::{DEADLINE, Kafka, sqlite, wait_until};
use serde_json::{Value, json};

use super::{Join, latest, row};
use crate::pipeline::harness::{Kajaq, side_by_side};

/// They differ, and so does the partitioner from Kafka's.
const PARTITIONS: [i32; 2] = [3, 2];

/// Which sides are matched on the field `ref`, not on their keys.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub by: [bool; 2],
    pub kind: &'static str,
}

pub struct Tables<'a> {
    pub join: Join<'a>,
    shape: Shape,
    /// How many each table has. Half of them are referred to.
    pub keys: i32,
}

impl<'a> Tables<'a> {
    pub fn new(kafka: &'a Kafka, shape: Shape, mode: &str) -> Self {
        let [left, right] = shape.by.map(|by| {
            json!({"by": by.then_some(".ref"), "processors": [{"jq": {"query": "select(.hidden | not)"}}]})
        });
        let keys = json!({"type": shape.kind, "left": left, "right": right});
        Self { join: Join::new(kafka, PARTITIONS, keys).set("delivery", mode), shape, keys: 60 }
    }

    /// Makes the broker notice a dead process within these many milliseconds.
    pub fn with_timeouts(self, session: u64, transaction: u64) -> Self {
        let is_exactly_once = self.join.job.config["delivery"] == "exactly_once";
        let side = if is_exactly_once { "output/kafka" } else { "input/join" };
        let join = self.join.set("input/join/properties/session.timeout.ms", session);
        let join = join.set(&format!("{side}/properties/transaction.timeout.ms"), transaction);
        Self { join, ..self }
    }

    /// Its inputs, its output and its internal topics.
    pub fn topics(&self) -> Vec<String> {
        let Join { job, right } = &self.join;
        let internal =
            job.kafka.admin().topics().into_iter().filter(|it| it.starts_with(&job.group));
        internal.chain([&job.from, right, &job.to].map(String::clone)).collect()
    }

    /// Rows come, go, move, lose their `ref`, and stop passing the filter.
    pub fn change(&self, random: &mut fastrand::Rng, count: usize) {
        for (side, partitions) in PARTITIONS.into_iter().enumerate() {
            let change = |_| {
                let (key, reference) = (random.i32(0..self.keys), random.i32(0..self.keys / 2));
                let value = json!({
                    "ref": (random.u8(..8) > 0).then_some(reference), "n": random.u32(..),
                    "hidden": random.u8(..10) == 0,
                });
                let value = if random.u8(..5) == 0 { Value::Null } else { value };
                row(&key.to_string(), value).partition(key % partitions)
            };
            self.join.feed(side, &(0..count).map(change).collect::<Vec<_>>());
        }
    }

    fn expected(&self) -> BTreeMap<String, Value> {
        let Shape { by: [left_by, right_by], kind } = self.shape;
        let flags = [(":left_by", left_by), (":right_by", right_by), (":is_left", kind == "left")];
        let fill = |text: String, (name, flag): (&str, bool)| text.replace(name, &flag.to_string());
        let script = flags.into_iter().fold(include_str!("tables.sql").to_owned(), fill);
        let result = |found: Value| {
            let mut rows: Vec<(String, Value)> =
                serde_json::from_value(found["right"].clone()).unwrap();
            rows.sort_by(|(one, _), (other, _)| one.cmp(other));
            let mut rows = rows.into_iter().map(|(_, value)| value);
            let right = if right_by { rows.collect() } else { rows.next().unwrap_or_default() };
            (
                found["key"].as_str().unwrap().to_owned(),
                json!({"left": found["left"], "right": right}),
            )
        };
        sqlite(&script, &self.join.inputs()).into_iter().map(result).collect()
    }

    /// Waits for the results, stops the processes, and gives the number of rows. It panics unless they
    /// are those of the SQL query, and stay so once the internal topics are drained.
    pub fn judge(&self, mut processes: Vec<Kajaq>) -> usize {
        let (expected, job, waiting) = (self.expected(), &self.join.job, Instant::now());
        assert!(expected.len() > 5, "the input is too tame");
        job.await_no_lag();
        while latest(&job.kafka.java().consume(&job.to)) != expected && waiting.elapsed() < DEADLINE
        {
            sleep(Duration::from_millis(200));
        }
        assert_eq!(latest(&job.results()), expected, "{:?}", self.shape);
        processes.iter_mut().for_each(|kajaq| kajaq.process.signal("TERM"));
        processes.into_iter().for_each(|kajaq| drop(kajaq.ends(0)));
        job.run(0);
        assert_eq!(latest(&job.results()), expected, "{:?}, after a restart", self.shape);
        expected.len()
    }
}

#[test]
fn every_shape_of_join_equals_sql_after_each_run() {
    let shapes = ["10 inner", "10 left", "01 inner", "01 left", "11 inner", "00 left"];
    side_by_side(&shapes, |name| {
        let kind = if name.ends_with("left") { "left" } else { "inner" };
        let shape = Shape { by: [0, 1].map(|side| name.as_bytes()[side] == b'1'), kind };
        let tables = Tables::new(Kafka::shared(), shape, "at_least_once");
        let mut random = fastrand::Rng::with_seed(7);
        for count in [300, 40] {
            tables.change(&mut random, count);
            tables.join.job.run(0);
            assert_eq!(latest(&tables.join.job.results()), tables.expected());
        }
    });
}

#[test]
fn a_join_converges_through_a_rebalance_and_a_kill() {
    side_by_side(&["at_least_once", "exactly_once"], |mode| {
        let shape = match mode {
            "exactly_once" => Shape { by: [true, true], kind: "left" },
            _ => Shape { by: [true, false], kind: "inner" },
        };
        let tables = Tables::new(Kafka::shared(), shape, mode).with_timeouts(3000, 5000);
        let (job, mut random) = (&tables.join.job, fastrand::Rng::with_seed(8));
        let first = job.start();
        tables.change(&mut random, 200);
        job.await_no_lag();
        let second = job.start();
        wait_until("both to have partitions", || {
            tables.change(&mut random, 20);
            second.log().contains("assigned")
        });
        tables.change(&mut random, 200);
        drop(first);
        tables.change(&mut random, 30);
        tables.judge(vec![second]);
    });
}

#[test]
fn deleted_rows_leave_no_state_and_an_aggregate_takes_them_back() {
    let tables =
        Tables::new(Kafka::shared(), Shape { by: [true, true], kind: "left" }, "exactly_once");
    let count = json!({"aggregate": {"name": "all", "by": "0", "fields": {"matches": {"sum": ".right | length"}}}});
    let tables = Tables { join: tables.join.set("pipeline/processors", json!([count])), ..tables };
    let (job, running) = (&tables.join.job, tables.join.job.start());
    tables.change(&mut fastrand::Rng::with_seed(9), 200);
    let matches: usize =
        tables.expected().values().map(|it| it["right"].as_array().unwrap().len()).sum();
    let total = || latest(&job.kafka.java().consume(&job.to)).remove("0");
    wait_until("the total", || total() == Some(json!({"key": 0, "matches": matches})));
    assert!(running.metric("kajaq_state_keys") > 200.0);

    for (side, partitions) in PARTITIONS.into_iter().enumerate() {
        let delete = |key: i32| row(&key.to_string(), Value::Null).partition(key % partitions);
        tables.join.feed(side, &(0..tables.keys).map(delete).collect::<Vec<_>>());
    }
    wait_until("the total to go", || total().is_none());
    // Each partition of `join-left` and of `join` keeps a counter.
    wait_until("the state to go", || running.metric("kajaq_state_keys") <= 6.0);
}
