//! The tests of kajaq's own client, which were written for real Kafka, run again on the embedded one.

use std::process::Command;

use kajaq::mock::Broker;

const SUITES: &[&str] = &[
    "admin::faults",
    "admin::groups",
    "admin::offsets",
    "admin::replicas",
    "admin::topics",
    "admin::transactions",
    "consumer::commits",
    "consumer::concurrent",
    "consumer::exactly_once",
    "consumer::fetching",
    "consumer::hooks",
    "consumer::membership",
    "consumer::mixed_groups",
    "consumer::positions",
    "consumer::progress",
    "consumer::tampering",
    "consumer::transactions",
    "conversions",
    "producer::batching",
    "producer::clones",
    "producer::properties",
    "producer::queueing",
    "producer::refusals",
    "producer::retries",
    "producer::transactions",
    "runtimes",
    "share::failures",
    "share::queueing",
];

/// Parts of the names of tests that need what the embedded broker lacks, or a cluster of their own.
const NOT_APPLICABLE: &[&str] = &[
    "a_brokers_configuration",
    "a_denied_change",
    "a_quota",
    "broker_defaults",
    "reading_never_creates",
    "compaction",
    "denied_access",
    "java_sees_the_member_come_and_go",
    "idle_partitions_add_nothing", // Fetch sessions.
];

#[test]
#[ignore = "long: run by .ci/full"]
fn long_the_client_tests_pass_on_the_embedded_broker() {
    run(3, SUITES);
    // These expect errors that name the only broker.
    run(1, &["producer::connections"]);
}

fn run(brokers: u16, suites: &[&str]) {
    let broker = Broker::builder().brokers(brokers).auto_create_topics(false).start().unwrap();
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.env("KAJAQ_TEST_BROKERS", broker.bootstrap()).args(suites);
    let output = tests.args(NOT_APPLICABLE.iter().flat_map(|name| ["--skip", name])).output();
    let output = output.unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    println!("{report}");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    for suite in suites {
        assert!(report.contains(&format!("test {suite}::")), "no test of {suite} ran");
    }
}
