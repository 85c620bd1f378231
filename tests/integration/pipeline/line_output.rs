//! A file and standard output have one line for each record.

use kajaq_testcontainers::Scratch;
use serde_json::{Value, json};

use super::harness::{Job, Kajaq, side_by_side};

/// Values that would take several lines, and that are not one JSON value.
const BROKEN: [&str; 3] = ["two\nlines", "1\n2", "\"in a\nstring\""];

/// Copies a topic to a file or to standard output.
struct Dump {
    job: Job<'static>,
    files: Scratch,
}

impl Dump {
    fn new(kind: &str, values: &[&str]) -> Self {
        let files = Scratch::new("files");
        let settings = match kind {
            "file" => json!({"path": files.path().join("out")}),
            _ => json!({}),
        };
        let job = Job::new(1).set("output", json!({kind: settings}));
        job.feed_values(values);
        Self { job, files }
    }

    fn set(self, path: &str, value: impl Into<Value>) -> Self {
        Self { job: self.job.set(path, value), ..self }
    }

    /// Runs to an end with `status`, and gives what was written.
    #[track_caller]
    fn run(&self, status: i32) -> (Kajaq, String) {
        let kajaq = self.job.run(status);
        let written = self.files.read("out") + &kajaq.output();
        (kajaq, written)
    }
}

fn to_both_outputs(test: impl Fn(&str) + Sync) {
    side_by_side(&["file", "stdout"], test);
}

#[test]
fn a_torn_last_line_is_ended_before_anything_is_appended() {
    for (before, after) in
        [("", "3\n"), ("1\n", "1\n3\n"), ("1\n{\"torn\":", "1\n{\"torn\":\n3\n"), ("2", "2\n3\n")]
    {
        let files = Scratch::new("files");
        let config = json!({
            "input": {"file": {"path": files.write("in", "3\n")}},
            "output": {"file": {"path": files.write("out", before)}},
        });
        Kajaq::run(config, &[]).ends(0);
        assert_eq!(files.read("out"), after);
    }
}

#[test]
fn json_with_line_breaks_becomes_one_compact_line() {
    let (values, lines): (Vec<_>, Vec<_>) = [
        ("{\n  \"b\": [1, 2.50],\n  \"a\": \"x \\\" y\\n\"\n}", r#"{"b":[1,2.50],"a":"x \" y\n"}"#),
        ("[\r\n\t12345678901234567890123\r\n]", "[12345678901234567890123]"),
        ("7\n", "7"),
        (r#"{ "one": "line" }"#, r#"{ "one": "line" }"#),
        ("not JSON", "not JSON"),
    ]
    .into_iter()
    .unzip();
    to_both_outputs(|kind| assert_eq!(Dump::new(kind, &values).run(0).1, lines.join("\n") + "\n"));
}

#[test]
fn any_other_value_with_a_line_break_stops_the_pipeline() {
    to_both_outputs(|kind| {
        let dump = Dump::new(kind, &["first", BROKEN[0], "last"]);
        let (kajaq, written) = dump.run(1);
        kajaq.assert_logged(&format!("error: {}[0] offset 1: ", dump.job.from));
        let log = kajaq.log();
        assert!(log.split_once("hint:").is_some_and(|(_, hint)| hint.contains("envelope")));
        assert_eq!((&*written, dump.job.committed()), ("first\n", vec![Some(1)]));
    });
}

#[test]
fn any_other_value_with_a_line_break_can_be_dead_lettered() {
    to_both_outputs(|kind| {
        let dump = Dump::new(kind, &[&["first"][..], &BROKEN, &["last"]].concat());
        let dead = dump.job.kafka.topic("dead", 1);
        let dump = dump.set("errors", json!({"policy": "dead_letter", "topic": dead}));
        assert_eq!(dump.run(0).1, "first\nlast\n");
        let letters = dump.job.kafka.kcat().consume(&dead);
        assert_eq!(Vec::from_iter(letters.iter().map(|letter| letter.text())), BROKEN);
    });
}

#[test]
fn a_line_break_at_the_end_of_a_value_ends_its_line() {
    to_both_outputs(|kind| {
        assert_eq!(Dump::new(kind, &["first\n", "last"]).run(0).1, "first\nlast\n");
    });
}

#[test]
fn a_raw_result_with_a_line_break_can_be_skipped() {
    to_both_outputs(|kind| {
        let dump = Dump::new(kind, &[r#""first""#, r#""two\nlines""#, r#""last""#])
            .set("pipeline/processors", json!([{"jq": {"query": ".", "output_raw": true}}]))
            .set("errors/policy", "skip");
        let (kajaq, written) = dump.run(0);
        assert_eq!(written, "first\nlast\n");
        kajaq.assert_logged("3 records in, 2 out, 0 filtered, 1 failed");
    });
}

#[test]
fn an_envelope_keeps_line_breaks() {
    let values = [&BROKEN[..], &["{\n}"]].concat();
    to_both_outputs(|kind| {
        let (_, written) =
            Dump::new(kind, &values).set(&format!("output/{kind}/envelope"), true).run(0);
        let value = |line| serde_json::from_str::<Value>(line).unwrap()["value"].take();
        assert_eq!(Vec::from_iter(written.lines().map(value)), values);
    });
}
