//! Java's client, librdkafka and kcat against the embedded broker.

use std::collections::BTreeSet;

use kajaq::mock::Broker;
use kajaq_testcontainers::{Change, Client, Kafka, Member, Record, wait_until};

use super::start;

fn numbered(count: i64) -> Vec<Record> {
    let record = |n: i64| Record::new(format!("value {n} ").repeat(20)).key(format!("key {n}"));
    (0..count).map(record).collect()
}

#[test]
fn every_client_reads_what_every_client_wrote_with_every_codec() {
    let (_broker, kafka) = start(1);
    let records = [
        Record::new("pear").key("7").header("a", "1").null_header("a").timestamp(1000),
        Record::tombstone().key("8").timestamp(900),
    ];
    let bulk = numbered(500);
    let mut written = Vec::new();
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    for codec in &codecs[..if cfg!(feature = "zstd") { 5 } else { 4 }] {
        for client in [kafka.java(), kafka.librdkafka()] {
            let client = client.set("compression.type", codec);
            let all = [&records[..], &bulk].concat();
            let places = client.produce("orders", &all);
            assert_eq!(places[0], (0, written.len() as i64));
            written.extend(all);
        }
        kafka.kcat().set("compression.codec", codec).produce("orders", &bulk);
        written.extend(bulk.iter().cloned());
    }

    let read = kafka.java().consume("orders");
    assert_eq!(read.len(), written.len());
    for ((read, written), offset) in read.iter().zip(written).zip(0..) {
        let timestamp = if written.timestamp == -1 { read.timestamp } else { written.timestamp };
        let topic = "orders".into();
        assert_eq!(*read, Record { topic, partition: 0, offset, timestamp, ..written });
    }
    assert!(kafka.librdkafka().consume("orders") == read);
    assert!(kafka.kcat().consume("orders") == read);
}

fn await_shares(members: &[&Member], partitions: usize) {
    wait_until("an even share for each member", || {
        let shares: Vec<_> = members.iter().map(|member| member.assignment()).collect();
        let owned: BTreeSet<_> = shares.iter().flatten().collect();
        owned.len() == partitions && shares.iter().all(|it| it.len() == partitions / members.len())
    });
}

/// A Java member is joined by a librdkafka one, which then leaves. Gives what Java had revoked.
fn rebalance(java_assignor: &str, librdkafka_assignor: &str) -> usize {
    let (_broker, kafka) = start(4);
    let join = |client: Client, assignor: &str| {
        let client = client.set("partition.assignment.strategy", assignor);
        client.set("heartbeat.interval.ms", 100).join("readers", &["orders"])
    };
    let class = format!("org.apache.kafka.clients.consumer.{java_assignor}");
    let mut java = join(kafka.java(), &class);
    await_shares(&[&java], 4);
    let mut librdkafka = join(kafka.librdkafka(), librdkafka_assignor);
    await_shares(&[&java, &librdkafka], 4);
    let revoked = java.events().into_iter().filter(|event| event.change != Change::Assigned);
    let revoked = revoked.map(|event| event.partitions.len()).sum();

    let group = kafka.admin().group("readers").unwrap();
    assert_eq!((&*group.state, &*group.assignor), ("Stable", librdkafka_assignor));
    assert_eq!(group.members.iter().map(|it| it.assignment.len()).collect::<Vec<_>>(), [2, 2]);

    kafka.kcat().produce("orders", numbered(200));
    let count = |one: &Member, other: &Member| one.records().len() + other.records().len();
    wait_until("every record", || count(&java, &librdkafka) >= 200);
    librdkafka.leave();
    await_shares(&[&java], 4);
    kafka.kcat().produce("orders", numbered(200));
    wait_until("every later record", || count(&java, &librdkafka) >= 400);
    java.leave();

    assert_eq!(count(&java, &librdkafka), 400, "Java resumes from librdkafka's commits");
    let ends: Vec<_> = kafka.admin().end_offsets("orders").into_iter().map(Some).collect();
    assert_eq!(kafka.admin().committed("readers", "orders"), ends);
    assert_eq!(kafka.admin().group("readers").unwrap().state, "Empty");
    revoked
}

#[test]
fn an_eager_group_shares_partitions_and_offsets() {
    assert_eq!(rebalance("RangeAssignor", "range"), 4);
}

#[test]
fn a_cooperative_group_revokes_only_what_moves() {
    assert_eq!(rebalance("CooperativeStickyAssignor", "cooperative-sticky"), 2);
}

#[test]
fn javas_admin_client_manages_topics() {
    let (_broker, kafka) = start(1);
    let admin = kafka.admin();
    admin.create_topic("stock", 2, None, &[("cleanup.policy", "compact")]);
    admin.add_partitions("stock", 3);
    admin.set_topic_config("stock", "retention.ms", "5000");
    assert_eq!(admin.topics().len(), 2);
    assert_eq!(admin.partitions("stock").len(), 3);
    assert_eq!(admin.topic_configs("stock")["cleanup.policy"].as_deref(), Some("compact"));

    kafka.java().produce("orders", &numbered(10));
    admin.delete_records("orders", 0, 4);
    assert_eq!((admin.start_offsets("orders"), admin.end_offsets("orders")), (vec![4], vec![10]));
    assert_eq!(kafka.kcat().consume("orders")[0].key_text(), "key 4");

    admin.commit("readers", "orders", 0, 7);
    assert_eq!(admin.committed("readers", "orders"), [Some(7)]);
    admin.delete_topic("orders");
    admin.create_topic("orders", 1, None, &[]);
    assert_eq!(admin.committed("readers", "orders"), [None]);
}

#[test]
fn log_append_time_replaces_the_producers() {
    let (_broker, kafka) = start(1);
    let topic = kafka.topic_with("stamped", 1, &[("message.timestamp.type", "LogAppendTime")]);
    kafka.java().produce(&topic, &[Record::new("late").timestamp(1000)]);
    assert!(kafka.kcat().consume(&topic)[0].timestamp > 1_700_000_000_000);
}

#[test]
fn a_producer_creates_a_topic_by_naming_it() {
    let broker = Broker::start().unwrap();
    let kafka = Kafka::external(&broker.bootstrap());
    kafka.kcat().produce("fresh", numbered(3));
    assert_eq!(kafka.admin().end_offsets("fresh"), [3]);
}
