//! Exactly-once makes progress although the output is too slow for `transaction.timeout.ms`.

use std::time::Duration;

use kajaq_testcontainers::{Action, Fault, Record, api, unique, wait_until};

use super::harness::{Job, Kajaq};

const TIMEOUT: &str = "transaction.timeout.ms";

fn job() -> Job<'static> {
    Job::new(1).set("delivery", "exactly_once")
}

fn with_timeout(job: Job<'_>, millis: u32) -> Job<'_> {
    job.set(&format!("output/kafka/properties/{TIMEOUT}"), millis)
}

/// A job whose output the broker holds to 200 kB a second.
fn throttled() -> Job<'static> {
    let (job, client) = (job(), unique("throttled"));
    job.kafka.admin().set_quota(&client, "producer_byte_rate", 200_000.0);
    job.set("output/kafka/client_id", client)
}

/// Copies `count` records of 1 kB, and checks that each arrives once and in order.
#[track_caller]
fn copy_backlog(job: &Job<'_>, count: u32) -> Kajaq {
    let values: Vec<_> = (0..count).map(|number| format!("{number:1000}")).collect();
    job.kafka.kcat().produce(&job.from, values.iter().map(|value| Record::new(&**value)));
    let kajaq = Kajaq::run(&job.config, &["--until-end"]);
    job.await_no_lag();
    let kajaq = kajaq.ends(0);
    let results = job.values();
    assert!(results == values, "{} results for {count} records", results.len());
    kajaq
}

#[test]
fn transactions_shrink_until_a_slow_output_can_commit_them() {
    // 100 kB a second. A quota would first let ten seconds' worth through at once.
    let (job, proxy) = with_timeout(job(), 1000).proxied();
    let job = job.set("output/kafka/properties/batch.num.messages", 10);
    let delay = Action::Delay(Duration::from_millis(100));
    let _slow = proxy.inject(Fault::request(api::PRODUCE).always(), delay);
    copy_backlog(&job, 300).assert_logged(TIMEOUT);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_transactions_shrink_until_they_fit_a_quota() {
    copy_backlog(&with_timeout(throttled(), 3000), 5000).assert_logged(TIMEOUT);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_a_backlog_under_a_quota_finishes_with_the_default_timeout() {
    let job = throttled();
    copy_backlog(&job, 9000);
    // A pipeline that keeps timing out also finishes in the end, when the quota allows a burst.
    let written = job.kafka.kcat().set("isolation.level", "read_uncommitted").consume(&job.to);
    assert_eq!(written.len(), 9000, "transactions were aborted");
}

/// Holds `fault` until the broker has aborted the transaction.
fn time_out_at(fault: Fault) {
    let (job, proxy) = with_timeout(job(), 1000).proxied();
    let kajaq = job.start();
    job.await_first_commit();
    let held = proxy.inject(fault, Action::Hold);
    job.feed_numbers(0..10);
    held.await_hit();
    wait_until("the abort marker", || job.kafka.admin().stable_offsets(&job.to)[0] > 0);
    drop(held);
    job.await_no_lag();
    kajaq.stop().assert_logged(TIMEOUT);
    assert_eq!(job.numbers(), (0..10).collect::<Vec<_>>());
}

#[test]
fn a_timeout_before_the_offsets_are_sent_is_named_in_the_log() {
    time_out_at(Fault::response(api::PRODUCE));
}

#[test]
fn a_timeout_before_the_commit_arrives_is_named_in_the_log() {
    time_out_at(Fault::request(api::END_TXN));
}
