//! Several pipelines in one process, and reloading them.

use std::collections::HashSet;

use kajaq_testcontainers::{Kafka, Record, Scratch, unique, wait_until};
use serde_json::json;

use super::harness::{Job, Kajaq, command};

fn save(files: &Scratch, name: &str, job: &Job<'_>) {
    files.write(name, job.config.to_string());
}

/// Sends SIGHUP, and waits until the log has `text` once more.
fn reload(kajaq: &mut Kajaq, text: &str) {
    let before = kajaq.log().matches(text).count();
    kajaq.process.signal("HUP");
    wait_until(text, || kajaq.log().matches(text).count() > before);
}

/// Feeds one record, and gives all results once it is committed.
fn pass(job: &Job<'_>, value: &str) -> Vec<String> {
    job.feed_values(&[value]);
    job.await_no_lag();
    job.values()
}

#[test]
fn pipelines_share_threads_and_metrics_but_not_tables_or_failures() {
    let (kafka, files) = (Kafka::shared(), Scratch::new("several"));
    let [one, two] = ["one", "two"].map(|name| {
        let table = kafka.topic("table", 1);
        kafka.java().produce(&table, &[Record::new(format!("\"{name}\"")).key("k")]);
        let job = Job::new(1).query(r#"lookup("names"; "k") + ."#).set("pipeline/threads", 1);
        let job = job.set("tables/names/topic", table);
        save(&files, &format!("{name}.yaml"), &job);
        job
    });
    let mut kajaq = Kajaq::spawn(command().arg("run").arg(files.path()));
    pass(&one, r#""a""#);
    assert_eq!(pass(&two, r#""b""#), [r#""twob""#]);
    assert_eq!(pass(&one, r#""c""#), [r#""onea""#, r#""onec""#]);

    let threads = std::fs::read_dir(format!("/proc/{}/task", kajaq.process.id())).unwrap();
    let names = threads.flat_map(|it| std::fs::read_to_string(it.unwrap().path().join("comm")));
    assert_eq!(names.filter(|name| name.starts_with("kajaq-worker")).count(), 1);
    let (_, text) = kajaq.get("/metrics");
    for (name, count) in [("one", 2), ("two", 1)] {
        let line = format!("\nkajaq_input_records_total{{pipeline=\"{name}\"}} {count}\n");
        assert!(text.contains(&line), "{text}");
    }
    let (mut seen, mut family) = (HashSet::new(), "");
    for line in text.strip_suffix("# EOF\n").unwrap().lines() {
        assert!(seen.insert(line), "{line} is there twice");
        match line.strip_prefix("# ") {
            Some(comment) => family = comment.split(' ').nth(1).unwrap(),
            None => assert!(line.starts_with(family) && line.contains("pipeline=\""), "{line}"),
        }
    }

    wait_until("readiness", || kajaq.get("/ready").0 == 200);
    two.feed_values(&["1"]);
    wait_until("the failure", || kajaq.get("/ready") == (503, "two: failed\n".to_owned()));
    assert_eq!(pass(&one, r#""d""#).len(), 3);
    kajaq.process.signal("TERM");
    kajaq.ends(1).assert_logged("error: the pipeline two has failed");
}

#[test]
fn sighup_starts_replaces_and_stops_pipelines_and_leaves_the_others_alone() {
    let files = Scratch::new("reload");
    let (kept, added) = (Job::new(1), Job::new(1));
    let changed = Job::new(1).jq(json!({"query_file": files.write("query.jq", ". + 1")}));
    save(&files, "kept.yaml", &kept);
    save(&files, "changed.yaml", &changed);
    let mut kajaq = Kajaq::spawn(command().arg("run").arg(files.path()));
    assert_eq!((pass(&changed, "1"), pass(&kept, "1")), (vec!["2".into()], vec!["1".into()]));

    files.write("query.jq", ". * 100");
    save(&files, "added.yml", &added);
    reload(&mut kajaq, "1 record in");
    assert_eq!(pass(&changed, "2"), ["2", "200"]);
    assert_eq!(pass(&added, "3"), ["3"]);

    files.write("query.jq", ". * ");
    files.write("kept.yaml", "input: [");
    std::fs::remove_file(files.path().join("added.yml")).unwrap();
    reload(&mut kajaq, "its file is gone");
    kajaq.assert_logged("query.jq:1:");
    assert_eq!(pass(&changed, "3"), ["2", "200", "300"]);
    assert_eq!(pass(&kept, "2"), ["1", "2"]);
    wait_until("the stop", || !kajaq.get("/metrics").1.contains("pipeline=\"added\""));
    assert!(kajaq.get("/metrics").1.contains("kajaq_input_records_total{pipeline=\"kept\"} 2"));
    kajaq.stop();
}

#[test]
fn a_pipeline_that_cannot_start_gives_way_to_the_one_that_it_replaced() {
    let (files, job) = (Scratch::new("fallback"), Job::new(1));
    save(&files, "only.yaml", &job);
    let mut kajaq = Kajaq::spawn(command().arg("run").arg(files.path().join("only.yaml")));
    pass(&job, "1");
    let job = job
        .set("output/kafka/topic", unique("missing"))
        .set("output/kafka/properties/topic.metadata.propagation.max.ms", 100);
    save(&files, "only.yaml", &job);
    reload(&mut kajaq, "going back to the previous configuration");
    assert_eq!(pass(&job, "2"), ["1", "2"]);
    assert!(kajaq.get("/metrics").1.contains("\nkajaq_input_records_total 1\n"));
    kajaq.stop();
}

#[test]
fn pipelines_that_do_not_go_together_are_refused() {
    let files = Scratch::new("clash");
    let [one, two, same] = ["one.yaml", "two.yaml", "one.yml"]
        .map(|name| files.write(name, "input: {stdin: {}}\noutput: {stdout: {}}"));
    let run = |other| Kajaq::spawn(command().arg("run").args([&one, other]));
    run(&same).ends(2).assert_logged("another pipeline is also named one");
    run(&two).ends(1).assert_logged("only one pipeline can read standard input");
}
