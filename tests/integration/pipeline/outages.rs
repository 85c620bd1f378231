//! Blocked outputs, lost brokers and members that come and go.

use std::time::{Duration, Instant};

use kajaq_testcontainers::{Action, Fault, api, wait_for, wait_until};

use super::harness::{Job, in_both_modes};

/// Each number, in the order of its first appearance.
fn first_deliveries(job: &Job<'_>) -> Vec<u32> {
    let mut seen = std::collections::HashSet::new();
    job.values()
        .iter()
        .map(|value| value.parse().unwrap())
        .filter(|number| seen.insert(*number))
        .collect()
}

#[test]
fn the_commit_waits_at_a_stuck_record_although_a_later_one_is_filtered_out() {
    let job = Job::new(1);
    let proxy = job.kafka.proxy();
    let job = job
        .through(&proxy.bootstrap())
        .query("select(. != 2)")
        .set("input/kafka/commit_period", "50ms");
    let job = job.set("output/kafka/properties/batch.num.messages", 1);
    job.feed_numbers(0..3);
    let stuck = proxy.inject(Fault::request(api::PRODUCE).skip(1).always(), Action::Hold);
    let kajaq = job.start();
    assert_eq!(wait_for("a commit", || job.committed()[0].filter(|offset| *offset > 0)), 1);
    assert_eq!(kajaq.metric("kajaq_filtered_records_total"), 1.0);
    drop(stuck);
    job.await_no_lag();
    assert_eq!(job.numbers(), [0, 1]);
}

#[test]
fn an_outage_longer_than_every_timeout_leaves_no_gap_and_no_disorder() {
    in_both_modes(|mode| {
        let job = Job::new(1).set("delivery", mode);
        let proxy = job.kafka.proxy();
        let job = job
            .through(&proxy.bootstrap())
            .set("input/kafka/properties/session.timeout.ms", 2000)
            .set("output/kafka/properties/message.timeout.ms", 1000)
            .set("output/kafka/properties/transaction.timeout.ms", 2000)
            .set("output/kafka/properties/batch.num.messages", 20);
        job.feed_numbers(0..500);
        // The outage begins with records written whose acknowledgements are lost.
        let unanswered =
            proxy.inject(Fault::response(api::PRODUCE).skip(3).always(), Action::Swallow);
        let kajaq = job.start();
        unanswered.await_hit();
        let (outage, began) = (proxy.inject(Fault::everything(), Action::Cut), Instant::now());
        proxy.cut_all();
        job.feed_numbers(500..1000);
        wait_until("the timeouts to pass", || began.elapsed() > Duration::from_secs(4));
        drop((unanswered, outage));
        job.await_no_lag();
        kajaq.stop();
        assert_eq!(first_deliveries(&job), (0..1000).collect::<Vec<_>>());
        assert!(mode == "at_least_once" || job.numbers().len() == 1000);
    });
}

#[test]
fn a_cluster_that_is_down_at_the_start_is_waited_for() {
    let job = Job::new(1);
    let proxy = job.kafka.proxy();
    let job = job.through(&proxy.bootstrap());
    job.feed_numbers(0..3);
    let outage = proxy.inject(Fault::everything(), Action::Cut);
    let (kajaq, impatient) = (job.start(), job.start());
    kajaq.await_log("will try again");
    assert_eq!(
        (kajaq.get("/ping").0, kajaq.get("/ready")),
        (200, (503, "connecting\n".to_owned()))
    );
    impatient.await_log("will try again");
    impatient.stop();
    drop(outage);
    job.await_no_lag();
    assert_eq!(job.numbers(), [0, 1, 2]);
}

#[test]
fn a_member_joins_and_leaves_while_the_output_is_blocked() {
    in_both_modes(|mode| {
        let job = Job::new(4).set("delivery", mode).set("shutdown_timeout", "500ms");
        // The member that leaves may not get to end its transaction.
        let job = job
            .set("input/kafka/properties/session.timeout.ms", 10_000)
            .set("output/kafka/properties/transaction.timeout.ms", 10_000);
        let proxy = job.kafka.proxy();
        let job = job.through(&proxy.bootstrap());
        job.feed_numbers(0..400);
        let blocked = proxy.inject(Fault::request(api::PRODUCE).always(), Action::Hold);
        let first = job.start();
        blocked.await_hit();
        let mut second = job.start();
        job.await_members(2);
        second.process.signal("TERM");
        job.await_members(1);
        assert!(job.committed().iter().all(|offset| offset.unwrap_or(0) == 0));
        drop(blocked);
        job.await_no_lag();
        wait_until("the lag metric to reach zero", || first.metric("kajaq_lag") == 0.0);
        first.stop();
        let mut numbers = job.numbers();
        if mode == "at_least_once" {
            numbers.dedup();
        }
        assert_eq!(numbers, (0..400).collect::<Vec<_>>());
    });
}

#[test]
fn orderly_comings_and_goings_repeat_nothing() {
    for (property, value) in [
        ("partition.assignment.strategy", "cooperative-sticky"),
        ("partition.assignment.strategy", "range"),
    ] {
        // Nothing is committed on a timer, so each handover has to do it.
        let job = Job::new(4)
            .set("input/kafka/commit_period", "1h")
            .set(&format!("input/kafka/properties/{property}"), value);
        let first = job.start();
        job.feed_numbers(0..300);
        wait_until("the first records", || first.metric("kajaq_output_records_total") == 300.0);
        let second = job.start();
        job.feed_numbers(300..600);
        job.await_members(2);
        job.feed_numbers(600..900);
        first.stop();
        wait_until("all records", || {
            job.kafka.admin().end_offsets(&job.to).iter().sum::<i64>() >= 900
        });
        second.stop();
        job.await_no_lag();
        assert_eq!(job.numbers(), (0..900).collect::<Vec<_>>());
    }
}
