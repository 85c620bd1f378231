//! The toolbox commands, run as a user runs them against real Kafka.

mod acls;
mod admin;
mod bench;
mod consume;
mod dead_letters;
mod demo;
mod dump;
mod on_call;
mod picking;
mod produce;
mod share;
#[cfg(target_os = "linux")]
mod signals;
#[cfg(all(target_os = "linux", target_arch = "x86_64", feature = "tls"))]
mod standalone;
#[cfg(unix)]
mod streams;
#[cfg(unix)]
mod terminal;
mod usage;

use std::fs::File;
use std::process::Command;

use kajaq_testcontainers::{Kafka, Process, Record, Scratch, wait_for};
use serde_json::Value;

const KAJAQ: &str = env!("CARGO_BIN_EXE_kajaq");

/// `kajaq` with the words of `line` as arguments, pointed at the shared broker.
fn command(line: &str) -> Command {
    let mut command = Command::new(KAJAQ);
    command.args(line.split_whitespace()).env("KAJAQ_BROKERS", Kafka::shared().bootstrap());
    command
}

fn kajaq(line: &str) -> Outcome {
    feed(line, "")
}

fn feed(line: &str, input: impl AsRef<[u8]>) -> Outcome {
    run(&mut command(line), input.as_ref())
}

/// As [`kajaq`], with one more argument that may hold spaces.
fn kajaq_with(line: &str, last: &str) -> Outcome {
    run(command(line).arg(last), b"")
}

fn run(command: &mut Command, input: &[u8]) -> Outcome {
    let files = Scratch::new("toolbox");
    command.stdin(File::open(files.write("stdin", input)).unwrap());
    Running::start(command, files).finish()
}

/// A process whose output goes to files.
struct Running {
    process: Process,
    files: Scratch,
    shown: String,
}

impl Running {
    fn start(command: &mut Command, files: Scratch) -> Self {
        command.stdout(files.create("stdout")).stderr(files.create("stderr"));
        Self { process: Process::spawn(command), files, shown: format!("{command:?}") }
    }

    fn finish(mut self) -> Outcome {
        let status = wait_for(&self.shown, || self.process.try_wait().unwrap());
        let stdout = std::fs::read(self.files.path().join("stdout")).unwrap();
        Outcome {
            status: status.code(),
            stdout,
            stderr: self.files.read("stderr"),
            shown: self.shown,
        }
    }
}

#[must_use]
struct Outcome {
    status: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
    shown: String,
}

impl Outcome {
    /// The output of a command that must have succeeded.
    #[track_caller]
    fn bytes(self) -> Vec<u8> {
        assert_eq!(self.status, Some(0), "{}:\n{}", self.shown, self.stderr);
        self.stdout
    }

    #[track_caller]
    fn text(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    #[track_caller]
    fn json(self) -> Value {
        serde_json::from_slice(&self.bytes()).unwrap()
    }

    /// Checks for one error with each of `words` in it, and gives what was printed before.
    #[track_caller]
    fn fails(self, status: i32, words: &[&str]) -> String {
        let Self { shown, stderr, .. } = &self;
        assert_eq!(self.status, Some(status), "{shown}:\n{stderr}");
        assert_eq!(
            stderr.lines().filter(|line| line.starts_with("error: ")).count(),
            1,
            "{stderr}"
        );
        assert!(words.iter().all(|word| stderr.contains(word)), "{words:?} not in: {stderr}");
        String::from_utf8(self.stdout).unwrap()
    }
}

fn has_row(table: &str, cells: &[&str]) -> bool {
    table.lines().any(|line| line.split_whitespace().eq(cells.iter().copied()))
}

/// Whether a line of `table` starts with the words of `start`.
fn has_row_starting(table: &str, start: &str) -> bool {
    let start = Vec::from_iter(start.split_whitespace());
    table.lines().any(|line| Vec::from_iter(line.split_whitespace()).starts_with(&start))
}

fn now_in_millis() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// The values of `topic` as kcat reads them.
fn values(topic: &str) -> Vec<String> {
    let records = Kafka::shared().kcat().consume(topic);
    records.iter().map(|record| record.text().to_owned()).collect()
}

/// A topic of one partition with the values `0` to `count - 1`, a second apart from 1,000 ms on.
fn numbered(count: i64) -> String {
    let topic = Kafka::shared().topic("numbered", 1);
    let record = |number: i64| Record::new(number.to_string()).timestamp((number + 1) * 1000);
    Kafka::shared().java().produce(&topic, &(0..count).map(record).collect::<Vec<_>>());
    topic
}
