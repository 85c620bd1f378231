//! `--until-end` neither hangs nor claims success when the records that it waits for are gone.

use kajaq_testcontainers::{Action, Fault, Record, api, unique};
use serde_json::Value;

use super::harness::{Job, Kajaq, in_both_modes};

/// A job with 100 records in its first partition, of which 10 are committed.
fn partly_read(partitions: i32) -> Job<'static> {
    let job = Job::new(partitions).with_fresh_metadata();
    job.feed(&vec![Record::new("1").partition(0); 100]);
    job.kafka.admin().commit(&job.group, &job.from, 0, 10);
    job
}

#[test]
fn it_fails_when_retention_has_removed_every_unread_record() {
    in_both_modes(|mode| {
        let job = partly_read(1).set("delivery", mode);
        job.kafka.admin().delete_records(&job.from, 0, 100);
        job.run(1).assert_logged("retention");
        assert_eq!(job.committed(), [Some(10)]);
    });
}

#[test]
fn it_fails_when_retention_has_emptied_one_partition_of_two() {
    let job = partly_read(2);
    job.feed(&[Record::new("2").partition(1)]);
    job.kafka.admin().delete_records(&job.from, 0, 100);
    job.run(1).assert_logged("retention");
    assert_eq!(job.committed()[0], Some(10));
}

#[test]
fn it_succeeds_when_retention_has_removed_only_what_was_read() {
    let job = partly_read(1);
    job.kafka.admin().commit(&job.group, &job.from, 0, 100);
    job.kafka.admin().delete_records(&job.from, 0, 100);
    job.run(0).assert_logged("0 records in");
}

/// Makes `change` after the process has noted the end offsets, and before it has read a record.
#[track_caller]
fn fails_after(job: Job<'_>, message: &str, change: impl Fn(&Job<'_>)) {
    let (job, proxy) = job.proxied();
    let held = proxy.inject(Fault::request(api::FETCH).always(), Action::Hold);
    let mut kajaq = Kajaq::run(&job.config, &["--until-end"]);
    held.await_hit();
    // Frozen, it sees the whole change at once.
    kajaq.process.signal("STOP");
    change(&job);
    drop(held);
    kajaq.process.signal("CONT");
    kajaq.ends(1).assert_logged(message);
}

fn recreate(job: &Job<'_>, records: u32) {
    job.kafka.admin().delete_topic(&job.from);
    job.kafka.admin().create_topic(&job.from, 1, None, &[]);
    job.feed_numbers(0..records);
}

#[test]
fn it_fails_when_retention_removes_the_unread_records_in_mid_run() {
    fails_after(partly_read(1), "retention", |job| {
        job.kafka.admin().delete_records(&job.from, 0, 100);
    });
}

#[test]
fn it_fails_when_the_input_is_deleted() {
    fails_after(partly_read(1), "recreated", |job| job.kafka.admin().delete_topic(&job.from));
}

#[test]
fn it_fails_when_the_input_is_recreated_shorter_than_its_position() {
    in_both_modes(|mode| {
        fails_after(partly_read(1).set("delivery", mode), "recreated", |job| recreate(job, 3));
    });
}

#[test]
fn it_fails_when_the_input_is_recreated_shorter_than_its_end() {
    in_both_modes(|mode| {
        fails_after(partly_read(1).set("delivery", mode), "recreated", |job| recreate(job, 50));
    });
}

#[test]
fn it_warns_when_a_pattern_matches_no_topic() {
    let job = Job::new(1).matching(&format!("{}.*", unique("missing")));
    let kajaq = Kajaq::run(&job.config, &["--until-end", "--log-format", "json"]).ends(0);
    let log = kajaq.log();
    let line = log.lines().find(|line| line.contains("matches no topic"));
    let line: Value = serde_json::from_str(line.expect("the pattern is mentioned")).unwrap();
    assert_eq!(line["level"], "WARN");
}
