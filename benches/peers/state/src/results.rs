//! Reads a contender's committed results with kcat.

use std::fmt::Debug;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use kajaq_testcontainers::{Kafka, Process};
use serde::Deserialize;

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

/// kcat, printing each value on a line.
pub fn kcat(kafka: &Kafka, topic: &str) -> Command {
    let mut command = Command::new("kcat");
    command.args(["-C", "-q", "-b", &kafka.bootstrap(), "-t", topic, "-o", "beginning"]);
    command.args(["-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=20"]);
    // It sleeps for a second whenever its queue is full.
    command.args([
        "-X",
        "queued.min.messages=10000000",
        "-X",
        "queued.max.messages.kbytes=1000000",
    ]);
    command.stdin(Stdio::null());
    command
}

/// Each line has its line break.
pub fn for_each_line(kafka: &Kafka, topic: &str, mut visit: impl FnMut(&[u8])) {
    let mut kcat = Process::spawn(kcat(kafka, topic).arg("-e").stdout(Stdio::piped()));
    let mut output = BufReader::new(kcat.stdout.take().expect("the output is piped"));
    let mut line = Vec::new();
    while output.read_until(b'\n', &mut line).expect("a pipe can be read") > 0 {
        visit(&line);
        line.clear();
    }
    assert!(kcat.wait().is_ok_and(|status| status.success()), "kcat failed");
}

/// Those of one user are in the order in which they were written.
pub fn aggregates(kafka: &Kafka, topic: &str) -> Vec<Aggregate> {
    let mut all = Vec::new();
    for_each_line(kafka, topic, |line| {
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
