//! Several brokers: stopping them, and moving leaders and coordinators.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::TcpStream;

use kajaq::mock::{Api, Broker, Fault};
use kajaq_protocol::ErrorCode;
use kajaq_protocol::batch::Stamp;
use kajaq_protocol::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};
use kajaq_protocol::messages::heartbeat::HeartbeatRequest;
use kajaq_protocol::messages::metadata::{MetadataRequest, MetadataRequestTopic};
use kajaq_protocol::messages::offset_for_leader_epoch::{
    OffsetForLeaderEpochRequest, OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kajaq_testcontainers::{Client, Kafka, Listing, Member, Record, wait_for, wait_until};

use super::start_with;
use super::wire::{Wire, batch};

fn three() -> (Broker, Kafka) {
    start_with(Broker::builder().brokers(3), 3)
}

/// A client that is quick to try again.
fn eager(client: Client) -> Client {
    let client = client.set("reconnect.backoff.ms", 10).set("reconnect.backoff.max.ms", 50);
    client
        .set("retry.backoff.ms", 10)
        .set("retry.backoff.max.ms", 50)
        .set("metadata.max.age.ms", 200)
}

#[test]
fn java_and_librdkafka_lose_nothing_as_brokers_stop_and_roles_move() {
    let (broker, kafka) = three();
    let clients = [eager(kafka.java()), eager(kafka.librdkafka())];
    let members = [
        clients[0].join("classic", &["orders"]),
        clients[1].clone().set("group.protocol", "consumer").join("consumer", &["orders"]),
    ];
    let writers = [clients[0].transactor("java"), clients[1].transactor("librdkafka")];
    let mut expected = BTreeSet::new();
    let mut round = |disturb: &dyn Fn()| {
        for writer in &writers {
            let values = (0..3).map(|index| (index, (expected.len() as i32 + index).to_string()));
            let records =
                Vec::from_iter(values.map(|(index, value)| Record::new(value).partition(index)));
            writer.send("orders", &records);
            expected.extend(records.iter().map(|record| record.text().to_owned()));
        }
        disturb();
        writers.iter().for_each(|writer| writer.commit());
        let read = |member: &Member| {
            BTreeSet::from_iter(member.records().iter().map(|it| it.text().to_owned()))
        };
        wait_until("every record", || members.iter().all(|member| read(member) == expected));
    };
    round(&|| ());
    for id in 0..3 {
        round(&|| {
            broker.restart((id + 2) % 3).unwrap();
            broker.stop(id).unwrap();
        });
    }
    round(&|| {
        broker.restart(2).unwrap();
        (0..3).for_each(|index| broker.set_leader("orders", index, Some(2)).unwrap());
        for id in ["classic", "consumer", "java", "librdkafka"] {
            let next = (broker.coordinator(id).unwrap() + 1) % 3;
            broker.set_coordinator(id, next).unwrap();
        }
    });
    round(&|| ());
    assert_eq!(kafka.kcat().consume("orders").len(), 36, "none is written twice");
    let admin = kafka.admin();
    assert_eq!(Some(admin.transaction_coordinator("java")), broker.coordinator("java"));
    assert_eq!(Some(admin.group("consumer").unwrap().coordinator), broker.coordinator("consumer"));
    assert_eq!(admin.list(Listing::Transactions, "CompleteCommit").len(), 2);
    assert_eq!(admin.list(Listing::Producers("orders"), "orders-0").len(), 2);
}

#[test]
fn a_stopped_broker_refuses_connections_and_returns_with_its_data() {
    let (broker, kafka) = three();
    let address = broker.bootstrap().split(',').next().unwrap().to_owned();
    let admin = kafka.admin();
    admin.create_topic("alone", 1, Some(1), &[]);
    admin.create_topic("strict", 1, None, &[("min.insync.replicas", "3")]);
    kafka.kcat().produce("alone", [Record::new("pear")]);
    let mut open = Wire::to_leader(&kafka, "alone");

    broker.stop(0).unwrap();
    assert!(open.is_closed());
    assert_eq!(TcpStream::connect(&address).unwrap_err().kind(), ErrorKind::ConnectionRefused);
    assert_eq!(broker.leader("alone", 0).unwrap(), None);
    let partition = admin.partitions("orders").remove(0);
    assert_eq!((partition.leader, partition.in_sync), (Some(1), vec![1, 2]));
    let mut strict = Wire::connect(broker.bootstrap().split(',').nth(1).unwrap(), "strict");
    assert_eq!(strict.produce(batch(&[1], Stamp::NONE)), Err(ErrorCode::NOT_ENOUGH_REPLICAS));
    assert_eq!(
        broker.set_leader("orders", 0, Some(0)).unwrap_err().to_string(),
        "broker 0 is stopped"
    );

    broker.restart(0).unwrap();
    assert_eq!(kafka.kcat().consume("alone")[0].text(), "pear");
    assert_eq!(strict.produce(batch(&[1], Stamp::NONE)), Ok(0));
    assert_eq!(broker.stop(3).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(broker.leader("orders", 3).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(Broker::builder().brokers(0).start().unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_consumer_reads_from_the_follower_in_its_rack() {
    let (broker, kafka) = start_with(Broker::builder().brokers(3), 1);
    kafka.kcat().produce("orders", [Record::new("pear")]);
    let follower =
        broker.inject(Fault::delay(Default::default()).api(Api::Fetch).broker(2).always());
    assert_eq!(kafka.java().set("client.rack", "rack-2").consume("orders")[0].text(), "pear");
    assert!(follower.unwrap().hits() > 0);
}

#[test]
fn compaction_keeps_the_latest_committed_record_of_each_key() {
    let (broker, kafka) = super::start(1);
    let topic = kafka.topic_with("table", 1, &[("cleanup.policy", "compact")]);
    let records =
        |pairs: &str| Vec::from_iter(pairs.split(' ').map(|it| Record::new(it).key(&it[..1])));
    let writer =
        kafka.java().set("compression.type", "lz4").set("linger.ms", 1000).transactor("writer");
    writer.send(&topic, &records("a1 b1 c1 d1 b2 e1"));
    writer.commit();
    writer.send(&topic, &records("a2"));
    writer.abort();
    kafka.java().produce(&topic, &[Record::tombstone().key("e")]);
    writer.send(&topic, &records("c2"));
    broker.compact();
    writer.commit();
    for client in [kafka.java(), kafka.librdkafka()] {
        let read = client
            .consume(&topic)
            .into_iter()
            .map(|it| (it.offset, it.value.map(String::from_utf8)));
        let read = Vec::from_iter(read.map(|(offset, value)| {
            format!("{offset} {}", value.map_or("-".into(), Result::unwrap))
        }));
        assert_eq!(read, ["0 a1", "2 c1", "3 d1", "4 b2", "9 -", "10 c2"]);
    }
}

/// What the old leader, the new one and a broker that is no coordinator say.
fn check_answers_after_a_move(kafka: &Kafka) {
    let (topic, admin) = (kafka.topic("moved", 1), kafka.admin());
    admin.reassign(&topic, 0, &[0, 1, 2]);
    let addresses = kafka.bootstrap();
    let mut wires =
        Vec::from_iter(addresses.split(',').map(|address| Wire::connect(address, &topic)));
    let epoch_under = |wire: &mut Wire, leader: i32| {
        let topics =
            Some(vec![MetadataRequestTopic { name: Some(topic.clone()), ..Default::default() }]);
        let request = MetadataRequest { topics, ..Default::default() };
        wait_for("the leader to show", || {
            let partition = wire.call(&request).topics[0].partitions.pop()?;
            (partition.leader_id == leader).then_some(partition.leader_epoch)
        })
    };
    let write = |wire: &mut Wire| wire.produce(batch(&[1, 2], Stamp::NONE));
    let old = epoch_under(&mut wires[0], 0);
    assert_eq!(wait_for("a write", || write(&mut wires[0]).ok()), 0);
    admin.reassign(&topic, 0, &[1, 0, 2]);
    let new = epoch_under(&mut wires[1], 1);
    assert_eq!(wait_for("a write", || write(&mut wires[1]).ok()), 2);
    assert_eq!(write(&mut wires[0]), Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));

    let fetch = |wire: &mut Wire, version, current_leader_epoch| {
        let partitions = vec![FetchPartition { current_leader_epoch, ..Default::default() }];
        let topics = vec![FetchTopic { topic: topic.clone(), partitions, ..Default::default() }];
        let response = wire.call_in(&FetchRequest { topics, ..Default::default() }, version);
        response.responses[0].partitions[0].error_code
    };
    assert_eq!(fetch(&mut wires[1], 12, old), ErrorCode::FENCED_LEADER_EPOCH);
    assert_eq!(fetch(&mut wires[1], 12, new + 1), ErrorCode::UNKNOWN_LEADER_EPOCH);
    assert_eq!(fetch(&mut wires[0], 12, new), ErrorCode::NONE, "a follower serves");
    assert_eq!(fetch(&mut wires[0], 10, new), ErrorCode::NOT_LEADER_OR_FOLLOWER);
    let ends = [old, new, new + 1].map(|leader_epoch| {
        let partitions = vec![OffsetForLeaderPartition { leader_epoch, ..Default::default() }];
        let topics = vec![OffsetForLeaderTopic { topic: topic.clone(), partitions }];
        let response = wires[1].call(&OffsetForLeaderEpochRequest { topics, ..Default::default() });
        response.topics[0].partitions[0].end_offset
    });
    assert_eq!(ends, [2, 4, -1]);

    admin.commit("readers", &topic, 0, 1);
    let other = (admin.group("readers").unwrap().coordinator as usize + 1) % 3;
    let heartbeat = HeartbeatRequest { group_id: "readers".into(), ..Default::default() };
    assert_eq!(wires[other].call(&heartbeat).error_code, ErrorCode::NOT_COORDINATOR);
}

#[test]
fn brokers_answer_for_what_they_lead_and_coordinate() {
    let (_broker, kafka) = three();
    check_answers_after_a_move(&kafka);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_kafkas_brokers_answer_in_the_same_way() {
    check_answers_after_a_move(&Kafka::builder().brokers(3).start());
}
