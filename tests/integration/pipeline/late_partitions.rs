//! `start_from_oldest: false` skips what is there at first, but nothing of what appears later.

use kajaq_testcontainers::{Kafka, Record, unique, wait_until};

use super::harness::{Job, Kajaq, in_both_modes};

const OLD: std::ops::Range<u32> = 1000..1010;
const NEW: std::ops::Range<u32> = 0..300;

fn from_latest<'a>(job: Job<'a>, mode: &str) -> Job<'a> {
    job.set("delivery", mode).set("input/kafka/start_from_oldest", false).with_fresh_metadata()
}

/// A job whose input has one partition, with records that it must skip.
fn with_old_records(mode: &str) -> Job<'static> {
    let job = from_latest(Job::new(1), mode);
    job.feed_numbers(OLD);
    job
}

/// The same, with a pattern that also matches any longer name.
fn with_pattern(mode: &str) -> Job<'static> {
    let job = with_old_records(mode);
    let pattern = format!("{}.*", job.from);
    job.matching(&pattern)
}

fn add_partitions(job: &mut Job<'_>) {
    job.kafka.admin().add_partitions(&job.from, 3);
    let records = NEW.map(|number| Record::new(number.to_string()).partition(number as i32 % 3));
    job.feed(&records.collect::<Vec<_>>());
}

fn create_input(job: &mut Job<'_>) {
    job.kafka.admin().create_topic(&job.from, 2, None, &[]);
    job.feed_numbers(NEW);
}

fn add_topic(job: &mut Job<'_>) {
    job.from += "-later";
    create_input(job);
}

#[track_caller]
fn assert_only_new_records(job: &Job<'_>) {
    job.await_no_lag();
    let numbers = job.numbers();
    assert!(numbers == Vec::from_iter(NEW), "{} results for {NEW:?}", numbers.len());
}

/// Freezes the process meanwhile, so that the records are there before it sees their partitions.
fn grow_under(mut kajaq: Kajaq, mut job: Job<'_>, grow: fn(&mut Job<'_>)) {
    kajaq.process.signal("STOP");
    grow(&mut job);
    kajaq.process.signal("CONT");
    assert_only_new_records(&job);
}

fn grow_while_running(job: Job<'_>, grow: fn(&mut Job<'_>)) {
    let kajaq = job.start();
    job.await_first_commit();
    grow_under(kajaq, job, grow);
}

fn grow_while_stopped(mut job: Job<'_>, grow: fn(&mut Job<'_>)) {
    job.run(0);
    grow(&mut job);
    let _kajaq = job.run(0);
    assert_only_new_records(&job);
}

#[test]
fn partitions_added_while_it_runs_are_read_from_their_beginning() {
    in_both_modes(|mode| grow_while_running(with_old_records(mode), add_partitions));
}

#[test]
fn partitions_added_while_it_is_stopped_are_read_from_their_beginning() {
    in_both_modes(|mode| grow_while_stopped(with_old_records(mode), add_partitions));
}

#[test]
fn a_topic_that_comes_to_match_while_it_runs_is_read_from_its_beginning() {
    in_both_modes(|mode| grow_while_running(with_pattern(mode), add_topic));
}

#[test]
fn a_topic_that_comes_to_match_while_it_is_stopped_is_read_from_its_beginning() {
    in_both_modes(|mode| grow_while_stopped(with_pattern(mode), add_topic));
}

#[test]
fn a_topic_that_was_waited_for_is_read_from_its_beginning() {
    let kafka = Kafka::shared();
    let job =
        from_latest(Job::between(kafka, unique("in"), kafka.topic("out", 1)), "at_least_once");
    let kajaq = job.start();
    wait_until("it to join", || {
        kafka.admin().group(&job.group).is_some_and(|group| group.state == "Stable")
    });
    grow_under(kajaq, job, create_input);
}

#[test]
fn an_old_partition_that_another_member_held_at_first_is_still_skipped() {
    let job = from_latest(Job::new(2), "at_least_once");
    job.feed(&[0, 1].map(|partition| Record::new(OLD.start.to_string()).partition(partition)));
    let assignor = "org.apache.kafka.clients.consumer.CooperativeStickyAssignor";
    let java = job.kafka.java().set("partition.assignment.strategy", assignor);
    let mut idler = java.set("enable.auto.commit", false).join(&job.group, &[&job.from]);
    wait_until("the other member", || !idler.assignment().is_empty());
    let _kajaq = job.start();
    wait_until("a commit of its own share", || job.committed().iter().any(Option::is_some));
    idler.leave();
    job.await_first_commit();
    job.feed_numbers(NEW);
    assert_only_new_records(&job);
}
