//! The examples of Nexmark's queries, judged by the same queries in SQL.

use std::collections::BTreeMap;

use kajaq_testcontainers::{Kafka, Record, sqlite};
use serde_json::{Value, json};

use super::value;
use crate::pipeline::harness::{Job, Kajaq, side_by_side};

const PARTITIONS: i32 = 3;
/// Far past the other events, so that it closes their windows.
const CLOSING_TIME: i64 = 1_700_001_000_000;

/// Numbers are compared by value, since SQLite writes a whole price in euros as `908.0`.
fn sorted(results: impl IntoIterator<Item = Value>) -> Vec<String> {
    let text = |mut result: Value| {
        for field in result.as_object_mut().unwrap().values_mut() {
            if let Some(number) = field.as_f64() {
                *field = number.into();
            }
        }
        result.sort_all_objects();
        result.to_string()
    };
    let mut all: Vec<_> = results.into_iter().map(text).collect();
    all.sort_unstable();
    all
}

#[test]
fn every_example_gives_the_results_of_its_query_in_sql() {
    let kafka = Kafka::shared();
    let events = sqlite(include_str!("nexmark_events.sql"), &[]);
    let closers = [
        json!({"event_type": 1, "auction": {"id": 2, "seller": 1, "category": 1, "dateTime": CLOSING_TIME, "expires": CLOSING_TIME}}),
        json!({"event_type": 2, "bid": {"auction": 1, "bidder": 1, "price": 1, "dateTime": CLOSING_TIME + 1, "extra": ""}}),
    ];
    let closers = closers.iter().flat_map(|closer| [closer; PARTITIONS as usize]);
    let all: Vec<_> = events.iter().chain(closers).cloned().collect();
    let record =
        |(n, event): (i32, &Value)| Record::new(event.to_string()).partition(n % PARTITIONS);
    let input = kafka.topic("nexmark", PARTITIONS);
    kafka.java().produce(&input, &Vec::from_iter((0..).zip(&all).map(record)));

    // The closers' own windows stay open.
    let [of_all, of_closed] = [&all, &events].map(|rows| sqlite(include_str!("nexmark.sql"), rows));
    side_by_side(&["q0", "q1", "q2", "q3", "q4", "q5", "q7", "q8", "q11"], |query| {
        let job = Job::between(kafka, input.clone(), kafka.topic(query, 2));
        Kajaq::spawn(job.example(&format!("nexmark/{query}")).arg("--until-end")).ends(0);
        let mut found: Vec<_> = job.results().iter().map(value).collect();
        if query == "q4" {
            let latest = found.into_iter().map(|update| (update["id"].as_u64(), update));
            found = latest.collect::<BTreeMap<_, _>>().into_values().collect();
        }
        let rows = if matches!(query, "q5" | "q7" | "q8" | "q11") { &of_closed } else { &of_all };
        let expected = rows.iter().filter(|row| row["query"] == query);
        let expected = sorted(expected.map(|row| row["value"].clone()));
        assert!(expected.len() >= 3, "the input is too tame");
        assert_eq!(sorted(found), expected);
    });
}
