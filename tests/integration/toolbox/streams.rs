//! A standard error that is not read, and a standard output that is closed.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use kajaq_testcontainers::{Kafka, Process, Record, Scratch, unique, wait_for, wait_until};
use serde_json::{Value, json};

use super::{KAJAQ, Outcome, command, numbered, run};
use crate::pipeline::harness::Job;

/// Far more than a pipe and the log queue hold, for 1,000 records.
const NOISY: &str = r#"("x" * 10000 | debug | empty), ."#;

fn exit_status(process: &mut Process) -> Option<i32> {
    wait_for("kajaq to exit", || process.try_wait().unwrap()).code()
}

#[test]
fn a_pipeline_works_answers_and_stops_while_standard_error_is_full() {
    let job = Job::new(1).query(&format!("{NOISY} + 1")).set("errors/policy", "skip");
    job.feed_numbers(0..1000);
    let files = Scratch::new("streams");
    let mut kajaq = Command::new(KAJAQ);
    kajaq.arg("run").arg(files.write("pipeline.yaml", job.config.to_string()));
    let mut process = Process::spawn(kajaq.stderr(Stdio::piped()));
    let mut stderr = BufReader::new(process.stderr.take().unwrap());
    let address = (&mut stderr)
        .lines()
        .find_map(|line| Some(line.unwrap().split_once("/ping on http://")?.1.to_owned()));
    job.await_no_lag();
    job.feed_values(&[r#""a warning""#, "1000"]);
    job.await_no_lag();
    assert_eq!(job.numbers(), Vec::from_iter(1..=1001));

    let mut stream = std::net::TcpStream::connect(address.unwrap()).unwrap();
    std::io::Write::write_all(&mut stream, b"GET /ping HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
    assert!(std::io::read_to_string(stream).unwrap().ends_with("pong\n"));
    process.signal("TERM");
    assert_eq!(exit_status(&mut process), Some(0));
}

#[test]
fn dropped_lines_are_counted_and_the_final_error_is_kept() {
    let (kafka, files) = (Kafka::shared(), Scratch::new("streams"));
    let topic = kafka.topic("noisy", 1);
    kafka.kcat().produce(&topic, (0..10_000).map(|n| Record::new(n.to_string())));
    let mut consume =
        command(&format!("consume -t {topic} -G {topic} --skip-errors --log-format json"));
    consume.arg(r#"if . < 9999 then error("x" * 900) end"#);
    let mut process = Process::spawn(consume.stdout(files.create("out")).stderr(Stdio::piped()));
    wait_until("the last record", || files.read("out") == "9999\n");
    let mut stderr = process.stderr.take().unwrap();
    let reader = std::thread::spawn(move || {
        let mut log = String::new();
        stderr.read_to_string(&mut log).map(|_| log).unwrap()
    });
    process.signal("TERM");
    assert_eq!(exit_status(&mut process), Some(0));
    let log = reader.join().unwrap();
    let messages = Vec::from_iter(log.lines().map(|line| {
        serde_json::from_str::<Value>(line).unwrap()["message"].as_str().unwrap().to_owned()
    }));
    let count =
        |message: &String| message.split_once("keeping up: ")?.1.split(' ').next()?.parse().ok();
    let dropped: usize = messages.iter().filter_map(count).max().unwrap();
    assert_eq!(messages.iter().filter(|line| line.starts_with("skipped")).count() + dropped, 9999);

    // The error is queued while the queue is full, since nothing is read until the commit.
    let (topic, group) = (numbered(1000), unique("group"));
    let mut consume = command(&format!("consume -t {topic} -G {group}"));
    consume.arg(format!(r#"if . < 999 then {NOISY} else error("the last") end"#));
    let mut process = Process::spawn(consume.stdout(Stdio::null()).stderr(Stdio::piped()));
    wait_until("the commit", || kafka.admin().committed(&group, &topic) == [Some(999)]);
    let log = std::io::read_to_string(process.stderr.take().unwrap()).unwrap();
    assert!(log.contains("offset 999: the last") && log.contains("log lines dropped"));
    assert_eq!(exit_status(&mut process), Some(1));
}

fn in_shell(line: &str) -> Outcome {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"exec "$0" {line}"#), KAJAQ]);
    run(shell.env("KAJAQ_BROKERS", Kafka::shared().bootstrap()), b"")
}

#[test]
fn nothing_is_committed_with_standard_output_closed_unless_it_is_discarded_on_purpose() {
    let job = Job::new(1).set("output", json!({"stdout": {}}));
    let files = Scratch::new("streams");
    let config = files.write("pipeline.yaml", job.config.to_string());
    let (topic, group) = (&job.from, &job.group);
    for (round, line) in (0..).zip([
        format!("run -e {}", config.display()),
        format!("consume -e -t {topic} -G {group}"),
        format!("consume -e -t {topic} -o stored -X group.id={group}"),
    ]) {
        job.feed_values(&["1"]);
        in_shell(&format!("{line} >&-")).fails(1, &["standard output is closed"]);
        assert_eq!(job.committed()[0].unwrap_or(0), round, "{line}");
        in_shell(&format!("{line} >/dev/null")).bytes();
        assert_eq!(job.committed(), [Some(round + 1)], "{line}");
    }
    for line in [format!("consume -e -t {topic}"), "jq -n 1".to_owned()] {
        let outcome = in_shell(&format!("{line} >&-"));
        assert!(outcome.stderr.contains("standard output is closed"), "{line}");
        outcome.bytes();
    }
}
