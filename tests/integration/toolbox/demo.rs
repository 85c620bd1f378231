use std::process::Command;

use kajaq_testcontainers::Kafka;

use super::{KAJAQ, kajaq, run};

fn assert_shown(output: &str) {
    let result = r#""entities":[{"name":"ferry","sentiment":"negative"}],"#;
    let window = r#""window":{"start":1524598800000,"end":1524599400000},"posts":"#;
    for words in
        [result, "records/s", "Verified 3,000 results", window, "closed windows", "kajaq pipe"]
    {
        assert!(output.contains(words), "{words} not in: {output}");
    }
    assert!(!output.contains('\x1b'));
}

#[test]
fn it_needs_no_server_and_leaves_the_usual_one_alone() {
    let proxy = Kafka::shared().proxy();
    let mut command = Command::new(KAJAQ);
    command.args(["demo", "--records", "3000"]).env_clear().env("KAJAQ_BROKERS", proxy.bootstrap());
    assert_shown(&run(&mut command, b"").text());
    assert!(proxy.requests().is_empty());
}

#[test]
fn it_runs_on_real_kafka_and_tidies_up() {
    let kafka = Kafka::shared();
    let output = kajaq(&format!("demo --records 3000 -b {}", kafka.bootstrap())).text();
    assert_shown(&output);
    assert!(!output.contains("in memory"));
    assert!(!kafka.admin().topics().iter().any(|topic| topic.starts_with("kajaq-demo-")));
}
