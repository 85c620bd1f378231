//! Metrics by topic, processor and kind of error, and a record's place in JSON logs.

use kajaq_testcontainers::{Kafka, Record, wait_until};
use serde_json::{Value, json};

use super::harness::{Job, Kajaq};

#[test]
fn metrics_say_where_records_went_and_why_they_failed() {
    let other = Kafka::shared().topic("other", 1);
    let job = Job::new(1).set("errors/policy", "skip").set(
        "pipeline/processors",
        json!([
            {"label": "first \"one\"", "jq": {"query": "select(.n != 0) | .n + 1"}},
            {"dedupe": {"name": "seen", "by": "if . == 8 then null end", "within": "1h"}},
            {"jq": {"topic": format!(r#"if . > 5 then "{other}" else null end"#)}},
        ]),
    );
    let numbers = ["0", "1", "2", "2", "7", "99", "\"text\""].map(|n| format!("{{\"n\":{n}}}"));
    job.feed_values(&[&numbers.each_ref().map(String::as_str)[..], &["{", "}"]].concat());
    let kajaq = job.start();
    wait_until("the results", || kajaq.metric("kajaq_output_records_total") == 3.0);
    job.await_no_lag();
    let (_, text) = kajaq.get("/metrics");
    for line in [
        "kajaq_failed_records_total 4",
        &format!("kajaq_topic_output_records_total{{topic=\"{}\"}} 2", job.to),
        &format!("kajaq_topic_output_records_total{{topic=\"{other}\"}} 1"),
        &format!("kajaq_topic_output_bytes_total{{topic=\"{other}\"}} 3"),
        r#"kajaq_processor_records_total{processor="first \"one\""} 9"#,
        r#"kajaq_processor_records_total{processor="pipeline.processors[2].jq"} 3"#,
        r#"kajaq_errors_total{processor="first \"one\"",kind="decode"} 2"#,
        r#"kajaq_errors_total{processor="first \"one\"",kind="filter"} 1"#,
        r#"kajaq_errors_total{processor="seen",kind="invalid"} 1"#,
    ] {
        assert!(text.lines().any(|each| each == line), "{line} is not in\n{text}");
    }
    kajaq.stop();
}

#[test]
fn json_logs_name_a_bad_record_in_fields() {
    for (policy, status, level) in [("skip", 0, "WARN"), ("stop", 1, "ERROR")] {
        let job = Job::new(2).query(".a").set("errors/policy", policy);
        job.feed(&["{}", "{}", "1"].map(|value| Record::new(value).partition(1)));
        let flags = ["--until-end", "--log-format", "json"];
        let log = Kajaq::run(&job.config, &flags).ends(status).log();
        let mut lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let line = lines.find(|line| !line["offset"].is_null()).expect(&log);
        let fields = ["level", "topic", "partition", "offset"].map(|name| line[name].clone());
        assert_eq!(fields, [json!(level), json!(job.from), json!(1), json!(2)]);
    }
}

#[test]
fn the_hint_for_a_missing_partition_loses_no_data() {
    let kafka = Kafka::shared();
    let job = Job::between(kafka, kafka.topic("in", 4), kafka.topic("out", 2))
        .jq(json!({"partition": "$partition"}))
        .set("output/kafka/properties/topic.metadata.propagation.max.ms", 100);
    job.feed(&[Record::new("1").partition(3)]);
    let log = job.run(1).log();
    assert!(log.contains("add partitions") && !log.contains("skip"), "{log}");
}
