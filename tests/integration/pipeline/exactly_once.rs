//! Transactions, as a `read_committed` client sees them.

use std::sync::mpsc;

use kajaq_protocol::messages::txn_offset_commit::TxnOffsetCommitRequest;
use kajaq_protocol::{ErrorCode, frame};
use kajaq_testcontainers::{Action, Fault, Record, api, unique, wait_until};
use serde_json::json;

use super::harness::{Job, Kajaq};

fn job(partitions: i32) -> Job<'static> {
    Job::new(partitions).set("delivery", "exactly_once")
}

#[test]
fn nothing_that_a_frozen_process_left_open_becomes_visible() {
    // Neither the commit nor the transaction's timeout comes by itself, so only fencing can help.
    let job = job(2).set("input/kafka/properties/session.timeout.ms", 2000);
    let job = job.set("output/kafka/properties/transaction.timeout.ms", 600_000);
    let mut patient = job.config.clone();
    patient["input"]["kafka"]["commit_period"] = "4m".into();
    job.feed_numbers(0..100);
    let mut frozen = Kajaq::run(patient, &[]);
    wait_until("an open transaction", || frozen.metric("kajaq_output_records_total") == 100.0);
    frozen.process.signal("STOP");
    let successor = job.start();
    job.await_no_lag();
    frozen.process.signal("CONT");
    job.await_members(2);
    frozen.await_log("the transaction is aborted");
    successor.stop();
    job.feed_numbers(100..200);
    wait_until("the thawed process to work again", || {
        frozen.metric("kajaq_output_records_total") >= 200.0
    });
    frozen.stop();
    assert_eq!(job.numbers(), (0..200).collect::<Vec<_>>());
}

#[test]
fn a_commit_that_arrives_after_the_partition_has_moved_is_fenced() {
    let job = job(1).set("input/kafka/properties/session.timeout.ms", 2000);
    let job = job
        .set("output/kafka/properties/transaction.timeout.ms", 600_000)
        .set("input/kafka/commit_period", "2s");
    let proxy = job.kafka.proxy();
    let mut late = job.config.clone();
    for side in ["input", "output"] {
        late[side]["kafka"]["addresses"] = proxy.bootstrap().into();
    }
    job.feed_numbers(0..50);
    let held = proxy.inject(Fault::request(api::TXN_OFFSET_COMMIT), Action::Hold);
    let mut late = Kajaq::run(late, &[]);
    held.await_hit();
    late.process.signal("STOP");
    job.run(0);
    drop(held);
    late.process.signal("CONT");
    late.await_log("the transaction is aborted");
    assert_eq!(job.numbers(), (0..50).collect::<Vec<_>>());
}

#[test]
fn a_last_commit_that_a_rebalance_overtakes_is_sent_again_and_aborts_nothing() {
    let (job, proxy) = job(1).proxied();
    job.feed_numbers(0..50);
    let held = proxy.inject(Fault::request(api::TXN_OFFSET_COMMIT), Action::Hold);
    let (sender, answers) = mpsc::channel();
    let note = Action::edit(move |request, bytes| {
        let response =
            frame::decode_response::<TxnOffsetCommitRequest>(bytes.clone().into(), request.version);
        sender.send(response.unwrap().topics[0].partitions[0].error_code).unwrap();
    });
    let _noted = proxy.inject(Fault::response(api::TXN_OFFSET_COMMIT).always(), note);
    let mut first = job.start();
    held.await_hit();
    let direct = job.kafka.bootstrap();
    let job = job.through(&direct);
    let syncs = proxy.count(api::SYNC_GROUP);
    let _second = job.start();
    wait_until("the next generation", || proxy.count(api::SYNC_GROUP) > syncs);
    first.process.signal("TERM");
    drop(held);
    let log = first.ends(0).log();
    assert!(!log.contains("aborted"), "{log}");
    // A busy broker may also ask for a retry, and a slow worker may fill a second transaction.
    let mut answers = Vec::from_iter(answers.try_iter());
    answers.retain(|code| !code.is_retriable());
    answers.dedup();
    assert_eq!(answers, [ErrorCode::ILLEGAL_GENERATION, ErrorCode::NONE]);
    assert_eq!((job.numbers(), job.committed()), (Vec::from_iter(0..50), vec![Some(50)]));
}

#[test]
fn a_commit_whose_answer_is_lost_repeats_nothing() {
    let job = job(2);
    let proxy = job.kafka.proxy();
    let job = job.through(&proxy.bootstrap());
    job.feed_numbers(0..100);
    let lost = [api::TXN_OFFSET_COMMIT, api::END_TXN]
        .map(|api| proxy.inject(Fault::response(api), Action::Cut));
    job.run(0);
    assert_eq!(lost.map(|fault| fault.hits()), [1, 1]);
    assert_eq!(job.numbers(), (0..100).collect::<Vec<_>>());
}

#[test]
fn offsets_are_committed_although_nothing_is_output() {
    let job = job(1).query("empty");
    job.feed_numbers(0..10);
    job.run(0);
    assert_eq!((job.committed(), job.numbers()), (vec![Some(10)], vec![]));
}

#[test]
fn aborted_input_is_not_read_and_markers_do_not_hold_up_the_end() {
    let job = Job::new(1);
    let writer = job.kafka.java().transactor(&unique("writer"));
    writer.send(&job.from, &[Record::new("1")]);
    writer.commit();
    writer.send(&job.from, &[Record::new("2")]);
    writer.abort();
    wait_until("the markers", || job.kafka.admin().stable_offsets(&job.from) == [4]);
    Kajaq::spawn(job.pipe(".").args(["--exactly-once", "--until-end"])).ends(0);
    assert_eq!((job.committed(), job.numbers()), (vec![Some(4)], vec![1]));
}

#[test]
fn the_example_splits_orders_and_dead_letters_the_rest() {
    let job = Job::new(1);
    let dead = job.kafka.topic("dead", 1);
    job.feed_values(&[
        r#"{"id":1,"items":[{"sku":"a","quantity":2},{"sku":"b","quantity":1}]}"#,
        "oops",
    ]);
    Kajaq::spawn(job.example("exactly-once").env("DEAD_LETTER_TOPIC", &dead).arg("--until-end"))
        .ends(0);
    let results: Vec<_> =
        job.results().iter().map(|item| format!("{} {}", item.key_text(), item.text())).collect();
    assert_eq!(
        results,
        [r#"a {"order":1,"sku":"a","quantity":2}"#, r#"b {"order":1,"sku":"b","quantity":1}"#]
    );
    assert_eq!(job.kafka.kcat().consume(&dead)[0].text(), "oops");
}

#[test]
fn refusals_in_several_partitions_stop_with_no_offset_past_any_of_them() {
    let job = job(3).jq(json!({"query": r#"if . < 0 then "x" * 2000000 end"#}));
    let records = (0..3).flat_map(|partition| {
        ["1", "-1", "2"].map(|value| Record::new(value).partition(partition))
    });
    job.feed(&records.collect::<Vec<_>>());
    job.run(1).assert_logged("offset 1: the output refused it");
    let committed: Vec<_> = job.committed().into_iter().flatten().collect();
    assert_eq!(committed.iter().max(), Some(&1));
    assert_eq!(job.numbers(), vec![1; committed.iter().sum::<i64>() as usize]);
}
