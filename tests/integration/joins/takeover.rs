//! What happens to a join when its partitions change hands.

use kajaq_testcontainers::{Action, Fault, Kafka, api, wait_until};
use serde_json::json;

use super::{Join, latest, row};
use crate::pipeline::harness::{Kajaq, side_by_side};

/// The first process cannot reach the output, and is still retrying when its partitions move on.
#[test]
fn a_write_that_the_old_owner_could_not_finish_does_not_land_last() {
    side_by_side(&["by key", "with by"], |shape| {
        let kafka = Kafka::shared();
        let keys = json!({"type": "left", "right": {"by": (shape == "with by").then_some(".ref")}});
        let join = Join::new(kafka, [1, 1], keys)
            .set("input/join/properties/partition.assignment.strategy", "range");
        // Range assignment gives a single partition to the first of the members' ids.
        let start = |name: &str, output: String| {
            let mut config = join.job.config.clone();
            config["input"]["join"]["properties"]["client.id"] = name.into();
            config["output"]["kafka"]["addresses"] = output.into();
            Kajaq::run(config, &[])
        };
        let current =
            || latest(&kafka.java().consume(&join.job.to)).remove("k").map(|it| it["left"].clone());
        let proxy = kafka.proxy();
        let outage = proxy.inject(Fault::request(api::PRODUCE).always(), Action::Cut);
        let old = start("second", proxy.bootstrap());
        join.feed(0, &[row("k", json!(1))]);
        outage.await_hit();

        let new = start("first", kafka.bootstrap());
        wait_until("the new owner's result", || current() == Some(json!(1)));
        join.feed(0, &[row("k", json!(2))]);
        wait_until("the newer result", || current() == Some(json!(2)));
        drop(outage);
        // Its backoff is at most a second.
        std::thread::sleep(std::time::Duration::from_secs(3));
        old.stop();
        new.stop();
        assert_eq!(current(), Some(json!(2)));
    });
}

#[test]
fn the_join_by_key_keeps_its_rows_through_a_rebalance_and_an_abort() {
    let kafka = Kafka::shared();
    let (proxy, join) = (kafka.proxy(), Join::new(kafka, [2, 2], json!({})));
    let join = join.set("delivery", "exactly_once").set("input/join/addresses", proxy.bootstrap());
    let join = join.set("output/kafka/addresses", proxy.bootstrap());
    let join = join.set("output/kafka/properties/transaction.timeout.ms", 2000);
    let feed = |side, value: u8| {
        join.feed(side, &[0, 1].map(|it| row(&it.to_string(), json!(value)).partition(it)));
    };
    let await_pair = |left: u8, right: u8| {
        let pair = json!({"left": left, "right": right});
        let current = || json!(latest(&kafka.java().consume(&join.job.to)));
        wait_until("the pair", || current() == json!({"0": pair, "1": pair}));
    };
    let first = join.job.start();
    feed(0, 1);
    feed(1, 1);
    await_pair(1, 1);

    // The broker aborts the transaction, and the three changes come again.
    let outage = proxy.inject(Fault::request(api::TXN_OFFSET_COMMIT).always(), Action::Cut);
    (2..5).for_each(|value| feed(1, value));
    outage.await_hit();
    let admin = kafka.admin();
    wait_until("the abort", || {
        admin.stable_offsets(&join.job.to) == admin.end_offsets(&join.job.to)
    });
    drop(outage);
    await_pair(1, 4);
    first.assert_logged("the transaction is aborted");

    let second = join.job.start();
    second.await_log("for the rows of the join");
    feed(0, 5);
    await_pair(5, 4);
    assert!(!first.log().contains("for the rows of the join"));
    assert_eq!(join.job.results().len(), 2 * 5);
}
