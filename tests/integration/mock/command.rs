//! `kajaq broker`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use kajaq::mock::Broker;
use kajaq_testcontainers::{Kcat, Process, Record};

fn broker(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kajaq"));
    command.arg("broker").args(arguments);
    command
}

#[test]
fn it_prints_its_address_serves_kcat_and_ends_on_a_signal() {
    let mut command = broker(&["--port", "0", "--topic", "orders:3"]);
    let mut process = Process::spawn(command.stdout(Stdio::piped()).stderr(Stdio::null()));
    let address = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(address.starts_with("127.0.0.1:"));
    Kcat::new(&address).produce("orders", [Record::new("pear").partition(2)]);
    let read = Kcat::new(&address).consume("orders");
    assert_eq!((read.len(), read[0].partition, read[0].text()), (1, 2, "pear"));
    process.signal("TERM");
    assert_eq!(process.wait().unwrap().code(), Some(0));
}

#[test]
fn bad_arguments_and_a_taken_port_are_explained() {
    let other = Broker::start().unwrap();
    let taken = other.bootstrap().replace("127.0.0.1:", "");
    for (port, topic, status, expected) in [
        ("0", "orders:many", 2, "\"many\" is not a partition count"),
        ("0", "orders:0", 2, "topic orders needs more than 0 partitions"),
        ("0", "orders:2000000000", 2, "over 100000 partitions"),
        ("0", "no spaces", 2, "\"no spaces\" is not a topic name"),
        (&taken, "orders", 1, "choose another port with --port"),
    ] {
        let output = broker(&["--port", port, "--topic", topic]).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(expected), "{message}");
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(status), &b""[..]));
    }
}
