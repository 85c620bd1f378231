//! Kafka's console tools against the embedded broker.

use std::io::Write;
use std::process::Stdio;

use kajaq::mock::Broker;
use kajaq_testcontainers::{Process, Scratch};

#[test]
fn kafkas_console_tools_work() {
    let broker = Broker::start().unwrap();
    let run_with = |tool: &str, arguments: &str, input: &str| {
        let directory = Scratch::new("tool");
        let mut command = kajaq_testcontainers::java();
        command.arg(format!("org.apache.kafka.tools.{tool}"));
        command.args(["--bootstrap-server", &broker.bootstrap()]).args(arguments.split(' '));
        command.stdout(directory.create("out")).stderr(directory.create("log"));
        let mut process = Process::spawn(command.stdin(Stdio::piped()));
        process.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        assert!(process.wait().unwrap().success(), "{tool}: {}", directory.tail("log"));
        directory.read("out").split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let expect = |tool: &str, arguments: &str, expected: &str| {
        let output = run_with(tool, arguments, "");
        assert!(output.contains(expected), "{tool} {arguments}: {output}");
    };
    let groups = "consumer.group.ConsumerGroupCommand";

    expect("TopicCommand", "--create --topic fruit --config retention.ms=5000", "Created");
    let description = "PartitionCount: 1 ReplicationFactor: 1 Configs: retention.ms=5000";
    expect("TopicCommand", "--describe", description);
    run_with("ConsoleProducer", "--topic fruit", "pear\nplum\nfig\n");
    let reading = "--topic fruit --group eaters --from-beginning --max-messages 2";
    expect("consumer.ConsoleConsumer", reading, "pear plum");
    expect(groups, "--describe --all-groups", "eaters fruit 0 2 3 1");
    expect(groups, "--delete --group eaters", "successful");
}
