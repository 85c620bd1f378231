//! The tests of kajaq's own client, which were written for real Kafka, run again on the embedded one.

use std::process::Command;

use kajaq::mock::Broker;

const SUITES: &[&str] = &[
    "admin::groups",
    "admin::offsets",
    "admin::replicas",
    "admin::topics",
    "admin::transactions",
    "consumer::commits",
    "consumer::fetching",
    "consumer::membership",
    "consumer::mixed_groups",
    "consumer::positions",
    "consumer::tampering",
    "consumer::transactions",
    "producer::batching",
    "producer::connections",
    "producer::refusals",
    "producer::retries",
    "producer::transactions",
];

/// Parts of the names of tests that need what the embedded broker lacks.
const NOT_APPLICABLE: &[&str] = &[
    "a_brokers_configuration",
    "a_quota",
    "compaction",
    "denied_access",
    "log_directories",
    "idle_partitions_add_nothing", // Fetch sessions.
];

#[test]
#[ignore = "long: run by .ci/full"]
fn long_the_client_tests_pass_on_the_embedded_broker() {
    let broker = Broker::builder().brokers(3).auto_create_topics(false).start().unwrap();
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.env("KAJAQ_TEST_BROKERS", broker.bootstrap()).args(SUITES);
    let output = tests.args(NOT_APPLICABLE.iter().flat_map(|name| ["--skip", name])).output();
    let output = output.unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    println!("{report}");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    for suite in SUITES {
        assert!(report.contains(&format!("test {suite}::")), "no test of {suite} ran");
    }
}
