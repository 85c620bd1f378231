//! Event time, in the cases that go wrong in other systems.

use std::time::{Duration, UNIX_EPOCH};

use kajaq_testcontainers::{Action, Fault, Record, Scratch, api, wait_until};
use serde_json::json;

use super::jobs::{await_results, counts, event, internal, job, windows};
use crate::pipeline::harness::{Kajaq, command, header, side_by_side};

/// With the first, records stay in their partition. With the second, they are repartitioned.
const BY: [&str; 2] = ["$key", ".k"];

#[test]
fn the_last_window_appears_although_the_input_is_quiet_and_a_partition_empty() {
    let outer = json!({"aggregate": {"name": "all", "by": "0", "window": {"size": "1h"}, "fields": {"n": {"sum": ".n"}}}});
    side_by_side(&BY, |by| {
        let job = job(3, json!([windows(by), outer])).set("time/idle", "300ms");
        job.feed(&[event(0, 100), event(0, 1100), event(0, 1200)]);
        let kajaq = job.start();
        await_results(&job, 1);
        assert_eq!(counts(&job), [(0, 3)]);

        // Time has gone no further than it had to, so a backfill may go on.
        job.feed(&[event(0, 1300), event(0, 7_200_000)]);
        await_results(&job, 2);
        assert_eq!(counts(&job), [(0, 3), (7_200_000, 1)]);
        assert_eq!(kajaq.metric("kajaq_late_records_total"), 1.0);
        kajaq.stop().assert_logged("which is late for n: its timestamp is 1300");
    });
}

#[test]
fn an_empty_partition_does_not_hold_back_a_busy_one() {
    let job = job(2, json!([windows(".k")])).set("time/idle", "2s");
    let (_kajaq, mut time) = (job.start(), 0);
    wait_until("a window to close", || {
        time += 1000;
        job.feed(&[event(0, time)]);
        job.kafka.admin().end_offsets(&job.to).iter().sum::<i64>() > 0
    });
    assert_eq!(counts(&job)[0], (1000, 1));
}

#[test]
fn a_consumer_that_is_slow_to_fetch_is_not_taken_for_idle() {
    let job = job(1, json!([windows("$key")])).set("time/idle", "100ms");
    let (job, proxy) = job.set("input/kafka/properties/max.partition.fetch.bytes", 1).proxied();
    (0..3).for_each(|_| job.feed(&[event(0, 100)]));
    let slow = proxy
        .inject(Fault::request(api::FETCH).skip(1).times(2), Action::Delay(Duration::from_secs(1)));
    let _kajaq = job.start();
    await_results(&job, 1);
    assert_eq!((counts(&job), slow.hits()), (vec![(0, 3)], 2));
}

#[test]
fn a_timestamp_from_the_far_future_is_bad_data_and_moves_no_time() {
    let job = job(1, json!([{"jq": {"timestamp": ".at"}}, windows(".k")]));
    let (letters, future) =
        (job.kafka.topic("dead", 1), UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 + 3_700_000);
    job.feed(
        &[100, future, 200, 1000].map(|at| Record::new(json!({"k": 1, "at": at}).to_string())),
    );
    job.run(1).assert_logged("past the clock, which is more than time.max_ahead");
    let job = job.dead_letters(&letters);
    job.run(0);
    assert_eq!(counts(&job), [(0, 2)]);
    assert_eq!(
        header(&job.kafka.kcat().consume(&letters)[0], "kajaq.dead_letter.offset"),
        Some("1")
    );
}

#[test]
fn time_outlasts_a_restart_so_a_closed_window_stays_closed() {
    side_by_side(&BY, |by| {
        let job = job(1, json!([windows(by)]));
        job.feed(&[event(0, 100), event(0, 1100)]);
        job.run(0);
        assert_eq!(counts(&job), [(0, 1)]);

        let letters = job.kafka.topic("dead", 1);
        let job = job.set("time/late", "error").dead_letters(&letters);
        job.feed(&[event(0, 200).header("trace", "x"), event(0, 1200), event(0, 2000)]);
        job.run(0);
        assert_eq!(counts(&job), [(0, 1), (1000, 2)]);
        let letter = &job.kafka.kcat().consume(&letters)[0];
        assert_eq!((letter.text(), header(letter, "trace")), (r#"{"k":"a"}"#, Some("x")));
        assert!(header(letter, "kajaq.dead_letter.error").unwrap().contains("late for n"));
    });
}

#[test]
fn a_backfill_pauses_the_partition_that_is_ahead_and_drops_nothing_of_the_other() {
    let job = job(2, json!([windows(".k")]))
        .set("state/memory", "8MB")
        .set("buffer/memory/limit", "100KB");
    let records = (0..40_000).flat_map(|n| [event(0, n / 20), event(1, 10_000 + n / 20)]);
    job.feed(&Vec::from_iter(records.chain([0, 1].map(|partition| event(partition, 20_000)))));
    let files = Scratch::new("backfill");
    let mut run = command();
    run.env("KAJAQ_LOG", "debug").arg("run").arg(files.write("job.yaml", job.config.to_string()));
    let log = Kajaq::spawn(run.arg("--until-end")).ends(0).log();
    assert_eq!(counts(&job), [0, 1000, 10_000, 11_000].map(|start| (start, 20_000)));
    let was_paused = |partition| log.contains(&format!("{}[{partition}] is far ahead", job.from));
    assert_eq!([0, 1].map(was_paused), [false, true]);
}

#[test]
fn dedupe_remembers_for_a_slow_partition_what_a_fast_one_has_left_behind() {
    let job = job(2, json!([{"dedupe": {"name": "seen", "by": ".k", "within": "1s"}}]));
    job.feed(&[event(0, 100), event(0, 3_600_000)]);
    job.run(0);
    job.feed(&[event(1, 200), event(1, 5000)]);
    job.run(0);
    let mut passed = Vec::from_iter(job.results().iter().map(|record| record.timestamp));
    passed.sort_unstable();
    assert_eq!(passed, [100, 5000, 3_600_000]);
}

#[test]
fn retention_cannot_reach_the_internal_topics_and_what_is_read_is_trimmed() {
    let (job, began) =
        (job(2, json!([windows(".k")])), UNIX_EPOCH.elapsed().unwrap().as_millis() as i64);
    job.feed(&[event(0, 100), event(1, 200)]);
    job.run(0);
    let (admin, [changelog, repartition]) =
        (job.kafka.admin(), ["n-changelog", "n-repartition"].map(|it| internal(&job, it)));
    let setting = |topic: &str, name: &str| admin.topic_configs(topic)[name].clone().unwrap();
    assert_eq!(
        [setting(&changelog, "cleanup.policy"), setting(&repartition, "retention.ms")],
        ["compact", "-1"]
    );
    let logged = job.kafka.kcat().consume(&changelog);
    assert!(!logged.is_empty() && logged.iter().all(|record| record.timestamp >= began));
    assert!(admin.start_offsets(&repartition).iter().all(|start| *start > 0));

    admin.set_topic_config(&repartition, "retention.ms", "1000");
    wait_until("the setting to show", || setting(&repartition, "retention.ms") == "1000");
    job.run(1).assert_logged("has retention.ms=1000, so Kafka may remove records");
}

#[test]
fn an_input_may_gain_partitions_unless_state_goes_with_them() {
    side_by_side(&BY, |by| {
        let job = job(1, json!([windows(by)])).with_fresh_metadata();
        job.feed(&[event(0, 100)]);
        let kajaq = job.start();
        job.await_no_lag();
        job.kafka.admin().add_partitions(&job.from, 2);
        if by == "$key" {
            assert!(!job.kafka.admin().topics().contains(&internal(&job, "n-repartition")));
            let refusal = "n reads 2 partitions, but its state in";
            kajaq.ends(1).assert_logged(refusal);
            return job.run(1).assert_logged(refusal);
        }
        job.await_first_commit();
        job.feed(&[event(0, 1000)]);
        job.await_no_lag();
        job.feed(&[event(1, 200), event(1, 1000)]);
        await_results(&job, 1);
        assert_eq!(counts(&job), [(0, 2)]);
    });
}
