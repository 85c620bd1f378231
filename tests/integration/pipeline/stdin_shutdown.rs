//! Standard input cannot be read again, so a stop delivers all that has been taken from it.

use std::fs::File;
use std::io::{Seek, Write, pipe, read_to_string};
use std::thread::sleep;
use std::time::Duration;

use kajaq_testcontainers::{Scratch, wait_until};
use serde_json::{Value, json};

use super::harness::Kajaq;

const BUFFER: u64 = 600_000;

fn config() -> Value {
    json!({
        "input": {"stdin": {}},
        "output": {"stdout": {}},
        "pipeline": {"threads": 1},
        "buffer": {"memory": {"limit": BUFFER}},
        "shutdown_timeout": "2m",
    })
}

/// Far more input than the buffer holds. The process shares the file's position, which so tells
/// how much it has taken.
struct Backlog {
    text: String,
    file: File,
    _files: Scratch,
}

impl Backlog {
    fn new() -> Self {
        // With the padding behind it, any beginning of a line is a number too.
        let text: String = (0..10_000).map(|number| format!("{number:<999}\n")).collect();
        let files = Scratch::new("stdin");
        Self { file: File::open(files.write("in", &text)).unwrap(), text, _files: files }
    }

    fn stdin(&self) -> File {
        self.file.try_clone().unwrap()
    }

    fn taken(&self) -> u64 {
        (&self.file).stream_position().unwrap()
    }

    fn stop_once_buffered(&self, kajaq: &mut Kajaq) {
        wait_until("the buffer to fill", || self.taken() >= BUFFER / 2);
        kajaq.process.signal("TERM");
        kajaq.await_log("stopping");
    }

    #[track_caller]
    fn assert_delivered(&self, output: &str) {
        let taken = &self.text[..self.taken() as usize];
        assert!(taken.len() < self.text.len(), "the stop came after the end of the input");
        let [read, written] =
            [taken, output].map(|text| Vec::from_iter(text.lines().map(str::trim)));
        assert!(read == written, "{} lines were read and {} written", read.len(), written.len());
    }
}

#[test]
fn a_stop_delivers_what_waits_for_a_blocked_output() {
    let (backlog, (reader, writer)) = (Backlog::new(), pipe().unwrap());
    let mut kajaq =
        Kajaq::run_redirected(config(), |command| command.stdin(backlog.stdin()).stdout(writer));
    backlog.stop_once_buffered(&mut kajaq);
    let output = std::thread::spawn(|| read_to_string(reader).unwrap());
    let _kajaq = kajaq.ends(0);
    backlog.assert_delivered(&output.join().unwrap());
}

#[test]
fn a_stop_delivers_what_waits_for_a_slow_filter() {
    let (backlog, mut config) = (Backlog::new(), config());
    config["pipeline"]["processors"] =
        json!([{"jq": {"query": "reduce range(5000) as $n (.; .)"}}]);
    let mut kajaq = Kajaq::run_redirected(config, |command| command.stdin(backlog.stdin()));
    backlog.stop_once_buffered(&mut kajaq);
    backlog.assert_delivered(&kajaq.ends(0).output());
}

#[test]
fn a_stop_delivers_a_last_line_that_has_no_newline_yet() {
    let (reader, mut writer) = pipe().unwrap();
    // One read takes all of this, and the pipe stays open.
    writer.write_all(b"1\n2\n3").unwrap();
    let kajaq = Kajaq::run_redirected(config(), |command| command.stdin(reader));
    wait_until("the whole lines", || kajaq.output() == "1\n2\n");
    assert_eq!(kajaq.stop().output(), "1\n2\n3\n");
}

#[test]
fn a_line_that_comes_long_after_the_stop_costs_none_that_wait() {
    let ((stdin, mut feed), (reader, stdout)) = (pipe().unwrap(), pipe().unwrap());
    let mut config = config();
    config["buffer"]["memory"]["limit"] = "16MB".into();
    let mut kajaq = Kajaq::run_redirected(config, |command| command.stdin(stdin).stdout(stdout));
    // More than the output's pipe holds. The sleeps let the process take all of it, and then give
    // up on more: it shows neither.
    let lines = "1234567\n".repeat(50_000);
    feed.write_all(lines.as_bytes()).unwrap();
    sleep(Duration::from_secs(1));
    kajaq.process.signal("TERM");
    kajaq.await_log("stopping");
    sleep(Duration::from_secs(2));
    feed.write_all(b"late\n").unwrap();
    let output = std::thread::spawn(|| read_to_string(reader).unwrap());
    let _kajaq = kajaq.ends(0);
    assert!(output.join().unwrap().starts_with(&lines));
}
