//! Reads a contender's committed results with kcat.

use std::fmt::Debug;

use kajaq_testcontainers::Kafka;
use serde::Deserialize;

use crate::kcat;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Aggregate {
    pub user: u32,
    pub window: Option<(i64, i64)>,
    pub count: u64,
    pub cents: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Json<'a> {
    key: &'a str,
    window: Option<Bounds>,
    count: u64,
    cents: Option<u64>,
}

#[derive(Deserialize)]
struct Bounds {
    start: i64,
    end: i64,
}

/// Those of one user are in the order in which they were written.
pub fn aggregates(kafka: &Kafka, topic: &str) -> Vec<Aggregate> {
    let mut all = Vec::new();
    kcat::for_each_line(kafka, topic, |line| {
        let parse = || {
            let Json { key, window, count, cents } = serde_json::from_slice(line).ok()?;
            let user = key.strip_prefix("user-")?.parse().ok()?;
            Some(Aggregate { user, window: window.map(|own| (own.start, own.end)), count, cents })
        };
        all.push(parse().unwrap_or_else(|| panic!("a stray result: {}", line.escape_ascii())));
    });
    all
}

/// `expected` is sorted.
pub fn assert_same<T: Ord + Debug>(mut actual: Vec<T>, expected: &[T]) {
    assert!(!expected.is_empty(), "no result is expected, so none is checked");
    actual.sort_unstable();
    actual.iter().zip(expected).for_each(|(actual, expected)| assert_eq!(actual, expected));
    assert_eq!(actual.len(), expected.len(), "the number of results is wrong");
}
