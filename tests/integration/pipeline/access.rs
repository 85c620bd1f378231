//! Denied access is fatal, under either delivery and whatever the policy.

use serde_json::json;

use super::harness::{Job, in_both_modes};
use crate::security::secure_kafka;

const DENIED: &str = "TOPIC_AUTHORIZATION_FAILED";

fn job(mode: &str) -> Job<'static> {
    Job::on(secure_kafka(), 1).set("delivery", mode).set("errors/policy", "skip")
}

fn deny_writing(topic: &str) {
    secure_kafka().admin().deny("ANONYMOUS", "WRITE", "TOPIC", topic);
}

/// The run fails with `error`, and the commit does not pass the first record.
#[track_caller]
fn assert_fatal(job: &Job<'_>, error: &str) {
    job.feed_values(&["0", "1", "2"]);
    job.run(1).assert_logged(error);
    assert_eq!(job.committed()[0].unwrap_or(0), 0);
}

#[test]
fn a_denied_output_topic_is_fatal() {
    in_both_modes(|mode| {
        let job = job(mode);
        deny_writing(&job.to);
        assert_fatal(&job, DENIED);
    });
}

#[test]
fn a_denied_computed_topic_is_fatal() {
    in_both_modes(|mode| {
        let denied = secure_kafka().topic("denied", 1);
        deny_writing(&denied);
        let route = json!({"topic": format!("if . == 0 then {denied:?} else null end")});
        assert_fatal(&job(mode).jq(route), DENIED);
    });
}

#[test]
fn a_denied_dead_letter_topic_is_fatal() {
    in_both_modes(|mode| {
        let dead = secure_kafka().topic("dead", 1);
        deny_writing(&dead);
        assert_fatal(&job(mode).query("if . == 0 then error end").dead_letters(&dead), DENIED);
    });
}

#[test]
fn access_that_is_withdrawn_in_mid_run_is_fatal() {
    in_both_modes(|mode| {
        let job = job(mode);
        job.feed_numbers(0..3);
        let kajaq = job.start();
        job.await_no_lag();
        deny_writing(&job.to);
        job.feed_numbers(3..6);
        kajaq.ends(1).assert_logged(DENIED);
        assert_eq!((job.committed(), job.numbers()), (vec![Some(3)], vec![0, 1, 2]));
    });
}
