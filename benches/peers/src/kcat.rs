//! Reads the committed values of a topic with kcat.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use kajaq_testcontainers::{Kafka, Process};

/// kcat, printing each value on a line.
pub fn command(kafka: &Kafka, topic: &str) -> Command {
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
    let mut kcat = Process::spawn(command(kafka, topic).arg("-e").stdout(Stdio::piped()));
    let mut output = BufReader::new(kcat.stdout.take().expect("the output is piped"));
    let mut line = Vec::new();
    while output.read_until(b'\n', &mut line).expect("a pipe can be read") > 0 {
        visit(&line);
        line.clear();
    }
    assert!(kcat.wait().is_ok_and(|status| status.success()), "kcat failed");
}
