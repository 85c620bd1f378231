//! Files, standard input and standard output.

use std::fs::File;

use kajaq_testcontainers::{Record, Scratch};
use serde_json::{Value, json};

use super::harness::{Job, Kajaq, command, project_file};

#[test]
fn the_stdin_example_shows_whole_records() {
    let files = Scratch::new("stdin");
    let input = files
        .write("in", "\u{feff}{\"id\":7,\"kind\":\"refund\",\"total\":12.50}\r\n\r\n{\"total\":1}");
    let mut command = command();
    let kajaq = Kajaq::spawn(
        command
            .args(["run", &project_file("examples/stdin.yaml")])
            .stdin(File::open(input).unwrap()),
    )
    .ends(0);
    let mut shown: Value = serde_json::from_str(&kajaq.output()).unwrap();
    assert!(shown.as_object_mut().unwrap().remove("timestamp").unwrap().is_i64());
    let value = r#"{"id":7,"kind":"refund","total":12.50}"#;
    assert_eq!(shown, json!({"topic": "orders.refund", "key": "7", "headers": [], "value": value}));
    kajaq.assert_logged("2 records in, 1 out, 1 filtered");
}

#[test]
fn files_keep_their_order_and_a_bad_line_is_named() {
    let files = Scratch::new("files");
    let lines =
        |range: std::ops::Range<u32>| range.map(|n| format!("{n:20}\n")).collect::<String>();
    let paths = [
        files.write("a", lines(0..40_000)),
        files.write("b", lines(40_000..40_002) + "\noops\n1\n"),
    ];
    let config = json!({
        "input": {"file": {"paths": paths}},
        "pipeline": {"threads": 4, "processors": [{"jq": {"query": "."}}]},
        "output": {"file": {"path": files.path().join("out")}},
    });
    Kajaq::run(config, &[]).ends(1).assert_logged(&format!("{} line 4: ", paths[1].display()));
    assert!(files.read("out") == lines(0..40_002).replace(' ', ""));
}

#[test]
fn only_a_pipeline_with_a_cluster_is_pointed_to_dead_letters() {
    let files = Scratch::new("files");
    let input = json!({"file": {"path": files.write("in", "oops\n")}});
    let job = Job::new(1).query(".").set("input", input);
    job.start().ends(1).assert_logged("set errors.policy to dead_letter");
    let job = job.set("output", json!({"stdout": {}}));
    let log = job.start().ends(1).log();
    assert!(log.contains("fix the record") && !log.contains("errors.policy"), "{log}");
}

#[test]
fn a_missing_file_is_named() {
    let files = Scratch::new("files");
    let config =
        json!({"input": {"file": {"path": files.path().join("absent")}}, "output": {"stdout": {}}});
    Kajaq::run(config, &[]).ends(1).assert_logged("absent");
}

#[test]
fn a_file_goes_to_a_topic_and_a_topic_to_standard_output() {
    let files = Scratch::new("files");
    let job = Job::new(1);
    let dead = job.kafka.topic("dead", 1);
    let from = job.from.clone();
    let loading = Job::between(job.kafka, String::new(), from)
        .set("input", json!({"file": {"path": files.write("in", "1\noops\n3")}}));
    loading.start().ends(0);
    job.feed(&[Record::tombstone().key("k")]);
    let job = job.query(". * 2").set("output", json!({"stdout": {}})).dead_letters(&dead);
    assert_eq!(job.run(0).output(), "2\n6\n\n");
    assert_eq!(job.committed(), [Some(4)]);
    assert_eq!(job.kafka.kcat().consume(&dead)[0].text(), "oops");
}

#[test]
fn a_reader_that_has_gone_ends_the_run_quietly_with_nothing_committed() {
    let files = Scratch::new("files");
    let job = Job::new(1).set("output", json!({"stdout": {}}));
    job.feed_numbers(0..10);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = command();
    command.arg("run").arg(files.write("pipeline.yaml", job.config.to_string()));
    let ended = command.stdout(writer).output().unwrap();
    assert!(ended.status.success(), "{ended:?}");
    assert_eq!(job.committed()[0].unwrap_or(0), 0);
}
