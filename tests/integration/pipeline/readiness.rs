//! `/ready` and `kajaq_lag` judge by committed progress, and `/ready` names the reason.

use std::fmt::Debug;

use kajaq_testcontainers::{Action, Fault, Kafka, Record, api, unique, wait_until};
use serde_json::json;

use super::harness::{Job, Kajaq, in_both_modes};

fn watched(job: Job<'_>) -> Job<'_> {
    job.set("http/stall_timeout", "1s")
        .set("input/kafka/commit_period", "100ms")
        .with_fresh_metadata()
}

/// A job whose input topic has not been created.
fn without_input() -> Job<'static> {
    let kafka = Kafka::shared();
    watched(Job::between(kafka, unique("in"), kafka.topic("out", 1)))
}

/// Waits for a state, and prints those on the way, which a failing test then shows.
#[track_caller]
fn await_state<T: Debug + PartialEq>(
    what: &str,
    probe: impl Fn() -> T,
    is_it: impl Fn(&T) -> bool,
) {
    let mut last = None;
    wait_until(what, || {
        let state = probe();
        if last.as_ref() != Some(&state) {
            println!("waiting for {what}: {state:?}");
        }
        is_it(last.insert(state))
    });
}

fn health(kajaq: &Kajaq) -> (u16, String, f64) {
    let (status, reason) = kajaq.get("/ready");
    (status, reason, kajaq.metric("kajaq_lag"))
}

#[track_caller]
fn await_unready(kajaq: &Kajaq, words: &[&str], expected_lag: f64) {
    let what = format!("503 with {words:?} and lag {expected_lag}");
    await_state(
        &what,
        || health(kajaq),
        |(status, reason, lag)| {
            (*status, *lag) == (503, expected_lag) && words.iter().all(|word| reason.contains(word))
        },
    );
    assert_eq!((kajaq.metric("kajaq_ready"), kajaq.get("/ping").0), (0.0, 200));
}

#[track_caller]
fn await_ready(kajaq: &Kajaq) {
    await_state(
        "200 and no lag",
        || health(kajaq),
        |(status, _, lag)| (*status, *lag) == (200, 0.0),
    );
}

#[track_caller]
fn assert_recovers(job: &Job<'_>, kajaq: &Kajaq) {
    job.await_no_lag();
    await_ready(kajaq);
    assert_eq!(job.numbers(), (0..10).collect::<Vec<_>>());
}

fn is_unready_while_losing(mode: &str, api: i16) {
    let (job, proxy) = watched(Job::new(1)).set("delivery", mode).proxied();
    let kajaq = job.start();
    job.await_first_commit();
    await_ready(&kajaq);
    let loss = proxy.inject(Fault::request(api).always(), Action::Cut);
    job.feed_numbers(0..10);
    await_unready(&kajaq, &["commit"], 10.0);
    drop(loss);
    assert_recovers(&job, &kajaq);
}

#[test]
fn it_is_not_ready_while_offset_commits_fail() {
    is_unready_while_losing("at_least_once", api::OFFSET_COMMIT);
}

#[test]
fn it_is_not_ready_while_transactional_offset_commits_fail() {
    is_unready_while_losing("exactly_once", api::TXN_OFFSET_COMMIT);
}

#[test]
fn it_is_not_ready_while_transactions_fail_to_commit() {
    is_unready_while_losing("exactly_once", api::END_TXN);
}

fn is_unready_until_the_input_exists(job: &Job<'_>, words: &[&str]) {
    let kajaq = job.start();
    await_unready(&kajaq, words, 0.0);
    job.kafka.admin().create_topic(&job.from, 1, None, &[]);
    job.feed_numbers(0..10);
    assert_recovers(job, &kajaq);
}

#[test]
fn it_is_not_ready_while_the_input_topic_does_not_exist() {
    let job = without_input();
    is_unready_until_the_input_exists(&job, &[&job.from, "does not exist"]);
}

#[test]
fn it_is_not_ready_while_one_of_two_input_topics_does_not_exist() {
    let job = without_input();
    let topics = json!([job.kafka.topic("present", 1), job.from]);
    let job = job.set("input/kafka/topics", topics);
    is_unready_until_the_input_exists(&job, &[&job.from, "does not exist"]);
}

#[test]
fn it_is_not_ready_while_a_pattern_matches_no_topic() {
    let job = without_input();
    let pattern = format!("{}.*", job.from);
    is_unready_until_the_input_exists(&job.matching(&pattern), &["matches no topic"]);
}

#[test]
fn it_is_not_ready_while_records_wait_behind_an_open_transaction() {
    in_both_modes(|mode| {
        let job = watched(Job::new(1)).set("delivery", mode);
        let producer = job.kafka.java().set("transaction.timeout.ms", 600_000);
        let other = producer.transactor(&unique("other"));
        other.send(&job.from, &[Record::new("0")]);
        job.feed_numbers(1..10);
        let kajaq = job.start();
        await_unready(&kajaq, &["open transaction"], 10.0);
        other.commit();
        wait_until("the marker", || job.kafka.admin().stable_offsets(&job.from) == [11]);
        assert_recovers(&job, &kajaq);
    });
}
