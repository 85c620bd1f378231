//! Groups shared with Java and librdkafka. A classic group's first member leads it.

use kajaq_testcontainers::{Change, Client, Kafka, unique, wait_until};

use super::members::{
    Observed, assert_never_two_owners, await_balance, await_records, join, subscribe,
};
use super::{config, fill, next_error};

const PARTITIONS: usize = 12;

/// How each client is told to use one way of balancing.
struct Strategy {
    property: &'static str,
    name: &'static str,
    java: &'static str,
    /// Whether partitions that stay with their owner are never revoked.
    is_cooperative: bool,
}

const fn classic(name: &'static str, java: &'static str, is_cooperative: bool) -> Strategy {
    Strategy { property: "partition.assignment.strategy", name, java, is_cooperative }
}

const STICKY: Strategy = classic(
    "cooperative-sticky",
    "org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
    true,
);
const RANGE: Strategy = classic("range", "org.apache.kafka.clients.consumer.RangeAssignor", false);
const ROUND_ROBIN: Strategy =
    classic("roundrobin", "org.apache.kafka.clients.consumer.RoundRobinAssignor", false);
const BY_THE_BROKER: Strategy = Strategy {
    property: "group.protocol",
    name: "consumer",
    java: "consumer",
    is_cooperative: true,
};

#[derive(Clone, Copy, PartialEq)]
enum First {
    Kajaq,
    Java,
    Librdkafka,
}

/// Members join one by one, the first staying to the end, while records are written.
async fn share(strategy: Strategy, first: First) {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("mixed", PARTITIONS as i32), unique("mixed"));
    let ours =
        config(&kafka.bootstrap(), &[("group.id", &group), (strategy.property, strategy.name)]);
    if strategy.name == "consumer" && !kafka.has_consumer_protocol() {
        let error = next_error(&subscribe(&ours, &[&topic]).await.0).await;
        assert_eq!(error.kind(), kajaq::client::ErrorKind::Unsupported);
        assert!(error.to_string().contains("needs Kafka 4.0 or later"), "{error}");
        return;
    }
    let mut clients: Vec<Client> = vec![
        kafka.java().set(strategy.property, strategy.java),
        kafka.librdkafka().set(strategy.property, strategy.name),
    ];
    if first == First::Librdkafka {
        clients.reverse();
    }
    let mut written = 0;
    let mut write_and_settle = |members: &[&dyn Observed]| {
        fill(kafka, &topic, PARTITIONS as i32, written..written + 5);
        written += 5;
        await_balance(members, PARTITIONS);
    };

    let (consumer, journal, one) = if first == First::Kajaq {
        let (consumer, journal) = join(&ours, &[&topic]).await;
        write_and_settle(&[&journal]);
        (consumer, journal, clients[0].join(&group, &[&topic]))
    } else {
        let one = clients[0].join(&group, &[&topic]);
        write_and_settle(&[&one]);
        let (consumer, journal) = join(&ours, &[&topic]).await;
        (consumer, journal, one)
    };
    write_and_settle(&[&journal, &one]);
    let mut other = clients[1].join(&group, &[&topic]);
    write_and_settle(&[&journal, &one, &other]);

    let described = kafka.admin().group(&group).unwrap();
    assert!(
        described.assignor == strategy.name
            || described.protocol.eq_ignore_ascii_case(strategy.name)
    );
    wait_until("the coordinator to list our partitions", || {
        let members = kafka.admin().group(&group).unwrap().members;
        members.iter().any(|member| journal.owned().iter().eq(sorted(&member.assignment)))
    });
    if strategy.is_cooperative {
        assert!(
            journal.all(Change::Revoked).is_disjoint(&journal.owned()),
            "{:?}",
            journal.changes()
        );
        assert!(one.all(Change::Revoked).is_disjoint(&one.owned()), "{:?}", one.changes());
    }

    other.leave();
    write_and_settle(&[&journal, &one]);
    await_records(&[&journal, &one, &other], PARTITIONS * written as usize);
    consumer.close().await.unwrap();
    await_balance(&[&one], PARTITIONS);
    assert_never_two_owners(&[&journal, &one, &other]);
    assert!(journal.all(Change::Lost).is_empty());
    wait_until("every offset to be committed", || {
        kafka.admin().committed(&group, &topic) == [Some(written); PARTITIONS]
    });
}

fn sorted(partitions: &[(String, i32)]) -> std::collections::BTreeSet<&(String, i32)> {
    partitions.iter().collect()
}

macro_rules! cases {
    ($($name:ident: $strategy:expr, $first:expr;)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            share($strategy, $first).await;
        }
    )*};
}

cases! {
    cooperative_sticky_led_by_kajaq: STICKY, First::Kajaq;
    cooperative_sticky_led_by_java: STICKY, First::Java;
    cooperative_sticky_led_by_librdkafka: STICKY, First::Librdkafka;
    range_led_by_kajaq: RANGE, First::Kajaq;
    range_led_by_java: RANGE, First::Java;
    range_led_by_librdkafka: RANGE, First::Librdkafka;
    round_robin_led_by_kajaq: ROUND_ROBIN, First::Kajaq;
    round_robin_led_by_java: ROUND_ROBIN, First::Java;
    round_robin_led_by_librdkafka: ROUND_ROBIN, First::Librdkafka;
    consumer_protocol_begun_by_kajaq: BY_THE_BROKER, First::Kajaq;
    consumer_protocol_begun_by_java: BY_THE_BROKER, First::Java;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_leader_hands_out_new_partitions_of_a_topic_that_only_another_member_reads() {
    let kafka = Kafka::shared();
    let (ours, theirs, group) = (kafka.topic("ours", 1), kafka.topic("theirs", 1), unique("watch"));
    let (consumer, journal) =
        join(&config(&kafka.bootstrap(), &[("group.id", &group)]), &[&ours]).await;
    await_balance(&[&journal], 1);
    // Java as a follower would notice only after five minutes, and not start a rebalance even then.
    let java = kafka.java().set(STICKY.property, STICKY.java).join(&group, &[&theirs]);
    await_balance(&[&journal, &java], 2);
    kafka.admin().add_partitions(&theirs, 3);
    wait_until("Java to be given the new partitions", || java.owned().len() == 3);
    assert_eq!(journal.owned(), [(ours, 0)].into());
    consumer.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_group_with_no_strategy_in_common_is_an_error_that_names_the_property() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("strategies", 1), unique("strategies"));
    let java = kafka.java().set(RANGE.property, RANGE.java).join(&group, &[&topic]);
    await_balance(&[&java], 1);
    let (consumer, _) =
        subscribe(&config(&kafka.bootstrap(), &[("group.id", &group)]), &[&topic]).await;
    for _ in 0..2 {
        let error = next_error(&consumer).await;
        assert!(
            error.to_string().contains("no partition.assignment.strategy in common"),
            "{error}"
        );
    }
}
