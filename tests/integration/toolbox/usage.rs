//! Help, and the messages for the most common usage errors.

use std::net::TcpListener;
use std::process::Command;

use kajaq_testcontainers::{Kafka, unique};

use super::{feed, kajaq, numbered, run};
use crate::security::secure_kafka;

const READERS: [&str; 6] = [
    "consume -t",
    "consume -G readers -X allow.auto.create.topics=true -t",
    "topics describe",
    "groups reset readers --to end -t",
    "bench consume -t",
    "bench latency -t",
];

#[test]
fn a_missing_topic_is_named_and_reading_does_not_create_it() {
    let (kafka, topic) = (secure_kafka(), unique("missing"));
    for reader in READERS {
        kajaq(&format!("{reader} {topic} -b {}", kafka.bootstrap()))
            .fails(1, &[&topic, "topics list"]);
    }
    // This broker creates topics in order, so a later one shows that none is still on its way.
    feed(&format!("produce -t {} -b {}", unique("later"), kafka.bootstrap()), "a\n").bytes();
    assert!(!kafka.admin().topics().contains(&topic));
    let line = format!("produce -t {topic} -X topic.metadata.propagation.max.ms=100");
    feed(&line, "a\nb\n").fails(1, &[&topic, "topics create"]);
    assert!(!Kafka::shared().admin().topics().contains(&topic));
}

#[test]
fn an_unreachable_broker_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let hurry = "-X socket.connection.setup.timeout.ms=200";
    for line in READERS.into_iter().chain(["produce -t", "bench produce -t", "groups describe"]) {
        kajaq(&format!("{line} name -b {address} {hurry}")).fails(1, &[&address, "hint:"]);
    }
}

#[test]
fn bad_usage_has_status_2_and_says_what_is_allowed() {
    let topic = numbered(1);
    for (line, words) in [
        ("consume -f %x", "%s %S"),
        (r"consume -D \q", r"\xNN"),
        ("consume -o yesterday", "s@TIME"),
        ("consume -o s@2026-03-01T09:00", "with its zone"),
        ("consume -o 1 -o 2", "one start"),
        ("consume -o stored", "needs a group"),
        ("consume -G group -p 0", "cannot be used with"),
        ("consume --dump .", "cannot be used with"),
        ("consume .a|", "^"),
        ("produce -z brotli", "lz4"),
        ("produce -X linger=5", "linger.ms"),
        ("groups reset group", "--to"),
    ] {
        assert_eq!(kajaq(&format!("{line} -t {topic}")).fails(2, &[words]), "");
    }
    kajaq(&format!("consume -p 1 -t {topic}")).fails(1, &["has 1 partition\n"]);
}

#[test]
fn flags_take_the_sizes_and_durations_of_yaml_and_bare_seconds() {
    for duration in ["1m30s", "7d", "1.5d", "90", ".5"] {
        kajaq(&format!("files receive -t t --expire {duration}")).fails(2, &["--out"]);
    }
    kajaq("files receive -t t --expire 1m30").fails(2, &["expected a duration"]);
    for (size, bytes) in [("1k", "1024 bytes"), ("1_500", "1500 bytes"), ("1.5kB", "1500 bytes")] {
        kajaq(&format!("jq -n --max-size {size} [range(1000)]")).fails(1, &[bytes]);
    }
}

#[test]
fn help_has_examples_and_bash_completes_commands() {
    for name in "produce,consume,topics,groups reset,bench,demo,completions,run,pipe,jq,cluster,acls,top,dead-letters".split(',') {
        assert!(kajaq(&format!("{name} --help")).text().contains("Examples:\n"), "{name}");
    }
    let ask = r#"COMP_WORDS=(kajaq groups res); COMP_CWORD=2; _kajaq kajaq res groups; echo "${COMPREPLY[@]}""#;
    let script = kajaq("completions bash").text() + ask;
    assert_eq!(run(&mut Command::new("bash"), script.as_bytes()).text(), "reset\n");
}
