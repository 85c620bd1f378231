//! Benthos's three ways to fill every core, from their examples and combined.

use kajaq_testcontainers::Record;
use serde_json::json;

use super::harness::{Job, Kajaq, in_both_modes};

const COUNT: u32 = 1600;

/// Feeds reservations whose instance is named by a rising number.
fn feed(job: &Job<'_>) {
    let reservation = |n: u32| {
        let tags =
            json!([{"Key": "Team", "Values": ["x"]}, {"Key": "Name", "Values": [n, "other"]}]);
        let instance = json!({"type": "small", "state": {"name": "running"}, "tags": tags});
        Record::new(json!({"reservations": [{"instances": [instance]}]}).to_string())
            .key(n.to_string())
    };
    job.feed(&(0..COUNT).map(reservation).collect::<Vec<_>>());
}

/// Each output partition has the records of its input partition, once each and in order.
#[track_caller]
fn check(job: &Job<'_>) {
    let expected = job.kafka.kcat().consume(&job.from);
    let expected: Vec<_> = expected
        .iter()
        .map(|input| format!(r#"[[{},"small","running"]]"#, input.key_text()))
        .collect();
    assert_eq!(expected.len(), COUNT as usize);
    assert!(job.values() == expected);
}

#[test]
fn copies_are_members_of_the_group() {
    let job = Job::new(8);
    let kajaq = Kajaq::spawn(&mut job.example("many-consumers"));
    job.await_members(8);
    let group = job.kafka.admin().group(&job.group).unwrap();
    assert!(group.members.iter().all(|member| member.client_id == "lister"));
    feed(&job);
    job.await_no_lag();
    assert_eq!(kajaq.stop().log().matches("more consumers only cost speed").count(), 1);
    check(&job);
}

#[test]
fn split_batches_and_a_memory_buffer_keep_order() {
    for (example, notes) in [("batch-and-split", 2), ("memory-buffer", 0)] {
        let job = Job::new(2);
        feed(&job);
        let kajaq = Kajaq::spawn(job.example(example).arg("--until-end")).ends(0);
        assert_eq!(kajaq.log().matches("only cost speed").count(), notes);
        check(&job);
    }
}

#[test]
fn the_patterns_combine() {
    in_both_modes(|mode| {
        let job = Job::new(4).set("delivery", mode);
        let mut source = job.config["input"]["kafka"].clone();
        source["max_batch_count"] = 100.into();
        let first = json!({"jq": {"query": ".reservations[].instances[]"}});
        let member =
            json!({"kafka_balanced": source, "processors": [{"batch": {"count": 50}}, first]});
        let job = job
            .set("input", json!({"broker": {"count": 3, "inputs": [member]}, "processors": [{"split": {"size": 7}}]}))
            .set("buffer/memory/limit", 20_000)
            .set("pipeline/threads", 4)
            .query("[[.tags[1].Values[0], .type, .state.name]]");
        feed(&job);
        job.run(0);
        check(&job);
    });
}

#[test]
fn a_heavy_filter_with_many_results_keeps_the_order_of_one_batch() {
    let job = Job::new(1)
        .set("pipeline/threads", 4)
        .query(r#"(reduce range(2000) as $n (.; .) | tostring) + ("." * 20000)"#);
    job.feed_numbers(0..400);
    job.run(0);
    let numbers: Vec<u32> =
        job.values().iter().map(|value| value.trim_matches(['"', '.']).parse().unwrap()).collect();
    assert_eq!(numbers, (0..400).collect::<Vec<_>>());
}
