//! Restoring state, keeping it, and refusing state that no longer fits.

use std::process::Command;
use std::time::Duration;

use kajaq_testcontainers::{Action, Fault, Kafka, Record, Scratch, api, unique, wait_until};
use serde_json::json;

use super::jobs::{await_results, counter, event, internal, job, keyed, windows};
use crate::pipeline::harness::{Kajaq, command, side_by_side};

#[test]
fn a_restore_does_not_wait_for_a_transaction_that_a_dead_process_left_open() {
    let job = job(1, json!([counter()])).set("delivery", "exactly_once");
    job.feed(&[keyed("a", 1)]);
    job.run(0);
    let dead = job.kafka.java().set("transaction.timeout.ms", 600_000).transactor(&unique("dead"));
    dead.send(&internal(&job, "n-changelog"), &[keyed("\"a\"", "garbage")]);
    job.feed(&[keyed("a", 1)]);
    job.run(0).assert_logged("restored");
    dead.abort();
    job.feed(&[keyed("a", 1)]);
    job.run(0);
    assert_eq!(job.values(), ["1", "2", "3"]);
}

#[test]
fn a_restore_shows_its_progress_and_survives_a_rebalance_in_its_middle() {
    let job = job(2, json!([counter()]))
        .set("output/kafka/properties/batch.size", 2000)
        .set("delivery", "exactly_once");
    let round = Vec::from_iter((0..2000).map(|key| keyed(&key.to_string(), 1)));
    job.feed(&round);
    job.run(0);
    let (job, proxy) = job.set("input/kafka/properties/max.partition.fetch.bytes", 1).proxied();
    let slow =
        proxy.inject(Fault::request(api::FETCH).always(), Action::Delay(Duration::from_secs(2)));
    let first = job.start();
    wait_until("a restore to be half way", || first.metric("kajaq_restored_offsets_total") > 0.0);
    assert!(first.metric("kajaq_restore_remaining_offsets") > 0.0);
    assert!(first.get("/ready").1.contains("restoring the state of"));
    let second = job.start();
    job.await_members(2);
    assert!(!first.log().contains("restored"));
    drop(slow);
    job.feed(&round);
    job.await_no_lag();
    wait_until("the keys to be counted", || {
        first.metric("kajaq_state_keys") + second.metric("kajaq_state_keys") == 2000.0
    });
    assert_eq!(job.numbers(), [[1; 2000], [2; 2000]].concat());
}

#[test]
fn an_abort_and_a_rebalance_keep_the_state_of_partitions_that_stay() {
    let job = job(2, json!([counter()])).set("delivery", "exactly_once");
    let (job, proxy) = job
        .set("input/kafka/properties/partition.assignment.strategy", "range")
        .set("output/kafka/properties/transaction.timeout.ms", 2000)
        .proxied();
    let round = [0, 1].map(|partition| keyed("a", 1).partition(partition));
    job.feed(&round);
    let first = job.start();
    job.await_no_lag();

    // The transaction times out, with the changes of the second round in memory.
    let held =
        proxy.inject(Fault::request(api::TXN_OFFSET_COMMIT), Action::Delay(Duration::from_secs(4)));
    job.feed(&round);
    held.await_hit();
    first.await_log("the transaction is aborted");
    job.await_no_lag();
    let second = job.start();
    job.await_members(2);
    job.feed(&round);
    job.await_no_lag();
    assert_eq!(job.numbers(), [1, 1, 2, 2, 3, 3]);
    assert_eq!([first, second].map(|kajaq| kajaq.log().contains("restoring")), [false, true]);
}

#[test]
fn a_restore_names_an_open_transaction_that_holds_it_up() {
    let job = job(1, json!([counter()]));
    job.feed(&[keyed("a", 1)]);
    job.run(0);
    let (changelog, stranger) = (internal(&job, "n-changelog"), unique("stranger"));
    let stranger = job.kafka.java().transactor(&stranger);
    let open = stranger.send(&changelog, &[keyed("x", 1)])[0].1;
    job.feed(&[keyed("a", 1)]);
    job.run(0);
    job.feed(&[keyed("a", 1)]);
    let waiting = job.start();
    waiting.await_log(&format!("waits for a transaction that is open at offset {open}"));
    stranger.abort();
    job.await_no_lag();
    assert_eq!(job.numbers(), [1, 2, 3]);
}

#[test]
fn a_partition_is_handed_over_with_the_state_that_was_not_yet_committed() {
    let mut protocols = vec!["cooperative-sticky", "range"];
    protocols.extend(Kafka::shared().has_consumer_protocol().then_some("consumer"));
    side_by_side(&protocols, |protocol| {
        let property = match protocol {
            "consumer" => "group.protocol",
            _ => "partition.assignment.strategy",
        };
        let job = job(2, json!([counter()]))
            .set("delivery", "exactly_once")
            .set(&format!("input/kafka/properties/{property}"), protocol);
        let round = [0, 1].map(|partition| keyed("a", 1).partition(partition));
        job.feed(&round);
        job.run(0);
        let mut slow = job.config.clone();
        slow["input"]["kafka"]["commit_period"] = "25s".into();
        let first = Kajaq::run(slow, &[]);
        job.feed(&round);
        wait_until("both records", || first.metric("kajaq_input_records_total") == 2.0);
        let second = job.start();
        second.await_log("restored");
        first.stop();
        job.feed(&round);
        job.await_no_lag();
        assert_eq!(job.numbers(), [1, 1, 2, 2, 3, 3]);
        assert!(!second.log().contains("WARN"), "{}", second.log());
    });
}

#[test]
fn a_directory_spares_the_restore_unless_it_is_older_than_the_tombstones() {
    let (kept, job) = (Scratch::new("state"), job(1, json!([counter()])));
    let (changelog, admin) = (internal(&job, "n-changelog"), job.kafka.admin());
    let run = |directory: Option<&Scratch>, value: u32| {
        job.feed(&[keyed("a", value)]);
        let mut config = job.config.clone();
        config["state"] = json!({"directory": directory.map(Scratch::path)});
        let log = Kajaq::run(config, &["--until-end"]).ends(0).log();
        Some(log.split_once(", from offset ")?.1.split(' ').next()?.parse::<i64>().unwrap())
    };
    assert_eq!([run(Some(&kept), 1), run(Some(&kept), 1), run(None, 1)], [None, None, Some(0)]);
    assert!(run(Some(&kept), 1) > Some(0));

    run(None, 0);
    admin.set_topic_config(&changelog, "delete.retention.ms", "1");
    wait_until("the setting to show", || {
        admin.topic_configs(&changelog)["delete.retention.ms"].as_deref() == Some("1")
    });
    assert_eq!(run(Some(&kept), 1), Some(0));
    assert_eq!(job.values(), ["1", "2", "3", "4", "null", "1"]);
}

#[test]
fn dedupe_passes_the_retry_of_a_record_that_was_never_delivered() {
    let dedupe = json!({"dedupe": {"name": "seen", "within": "1h"}});
    let job = job(1, json!([dedupe, {"jq": {"query": "1 / ."}}])).set("errors/policy", "skip");
    let (job, proxy) =
        (job.set("input/kafka/instance_id", "only"), kajaq_testcontainers::Kafka::shared().proxy());
    let job = job.set("output/kafka/addresses", proxy.bootstrap());
    job.feed(&[
        keyed("a", 1),
        keyed("a", 2),
        keyed("b", 0),
        keyed("b", 4),
        Record::tombstone().key("b"),
    ]);
    let lost = proxy.inject(Fault::request(api::PRODUCE).always(), Action::Swallow);
    let crashing = job.start();
    lost.await_hit();
    drop((crashing, lost));
    job.run(0);
    let values: Vec<_> = job.results().into_iter().map(|record| record.value).collect();
    assert_eq!(values, [Some(b"1".to_vec()), Some(b"0.25".to_vec()), None]);
}

#[test]
fn changed_settings_are_refused_once_there_is_state() {
    let job = job(1, json!([windows(".typo")]));
    job.feed(&[event(0, 100)]);
    job.run(1).assert_logged("the key to group by is null");
    let job = job.set("pipeline/processors", json!([windows(".k")]));
    job.run(0);

    let changes = [
        ("by", json!(".other"), "`by` has changed"),
        ("window", json!({"size": "2s"}), "`window` has changed"),
        (
            "fields",
            json!({"n": {"sum": "1"}, "m": "count"}),
            "the field `m` is new, and the field `n` has changed",
        ),
        ("fields", json!({}), "a field has been removed"),
    ];
    for (key, value, words) in changes {
        let mut config = job.config.clone();
        config["pipeline"]["processors"][0]["aggregate"][key] = value;
        let refused = Kajaq::run(config, &["--until-end"]).ends(1);
        refused.assert_logged(&format!("n has state that was made with other settings: {words}\n"));
        refused.assert_logged("give it a new `name`");
    }
    job.feed(&[event(0, 1000)]);
    job.run(0);
    assert_eq!(await_results(&job, 1).len(), 1);
}

#[test]
fn state_that_has_lost_its_changelog_or_its_offsets_is_refused() {
    let job = job(1, json!([counter()]));
    job.feed(&[keyed("a", 1)]);
    job.run(0);
    job.feed(&[keyed("a", 1)]);
    let groups = |arguments: &[&str]| {
        let mut groups = command();
        groups.arg("groups").args(arguments).args([&job.group, "-b", &job.kafka.bootstrap()]);
        Kajaq::spawn(&mut groups).ends(0)
    };
    groups(&["delete"]);
    job.run(1).assert_logged("has no committed offset, so records would be counted twice");
    job.kafka.admin().commit(&job.group, &job.from, 0, 1);
    job.run(0).assert_logged("was set from outside");
    assert_eq!(job.values(), ["1", "2"]);

    job.kafka.admin().delete_topic(&internal(&job, "n-changelog"));
    job.feed(&[keyed("a", 1)]);
    job.run(1).assert_logged("the changelog of n no longer holds the state");
}

#[test]
fn state_that_fits_neither_memory_nor_disk_stops_the_pipeline_and_is_not_lost() {
    let files = Scratch::new("state");
    let job =
        job(1, json!([counter()])).set("delivery", "exactly_once").set("state/memory", "64KiB");
    let mut random = fastrand::Rng::with_seed(0);
    let key = |_| String::from_iter((0..100).map(|_| random.alphanumeric()));
    let round = Vec::from_iter((0..3000).map(key).map(|key| keyed(&key, 1)));
    job.feed(&round);
    let stopped = job.start().ends(1);
    ["outgrown state.memory", "set state.directory"]
        .iter()
        .for_each(|it| stopped.assert_logged(it));

    // The directory is made while there is room. Then no file may pass 4 KiB, as on a full disk.
    let job = job.set("state/directory", json!(files.path().join("state")));
    let config = files.write("job.yaml", job.config.to_string());
    job.run(0);
    job.feed(&round);
    let mut full = Command::new("sh");
    full.args([
        "-c",
        "trap '' XFSZ; ulimit -f 8; exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_kajaq"),
        "run",
    ]);
    Kajaq::spawn(full.arg(config)).ends(1).assert_logged("cannot keep state in");
    job.run(0);
    assert_eq!(job.numbers(), [[1; 3000], [2; 3000]].concat());
}
