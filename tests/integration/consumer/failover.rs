//! Three brokers, of which one at a time fails under continuous numbered load.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, Ordering::SeqCst};

use kajaq::client::{Consumer, ErrorKind, Producer};
use kajaq_protocol::ErrorCode;
use kajaq_testcontainers::{
    Action, Change, Fault, Kafka, Record, api, unique, wait_for, wait_until,
};
use tokio::task::JoinHandle;

use super::members::{Journal, Observed, await_balance, await_records, join};
use super::tampering::edit_partitions;
use super::{
    assigned, at, config, fill, idle_until, in_time, next_error, numbered, offsets, protocols, read,
};

const IMPATIENT: [(&str, &str); 2] =
    [("request.timeout.ms", "3000"), ("socket.connection.setup.timeout.ms", "2000")];

struct Writing {
    partitions: AtomicI32,
    /// The next number to be written to each.
    next: AtomicI64,
    stop: AtomicBool,
}

/// Gives the number of records that were acknowledged.
async fn write(producer: Producer, topic: String, writing: Arc<Writing>) -> usize {
    let mut written = 0;
    while !writing.stop.load(SeqCst) {
        let number = writing.next.fetch_add(1, SeqCst).to_string();
        let partitions = 0..writing.partitions.load(SeqCst);
        written += partitions.len();
        let records = partitions
            .map(|index| kajaq::client::Record::new(&topic).partition(index).value(&number));
        producer.send_many(records).await.unwrap().await.unwrap();
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    written
}

/// A producer that writes to every partition, and groups that read.
struct Load<'a> {
    kafka: &'a Kafka,
    topic: String,
    writing: Arc<Writing>,
    writer: JoinHandle<usize>,
    /// The first has one member, and the others two.
    groups: Vec<(String, Vec<(Consumer, Journal)>)>,
}

impl<'a> Load<'a> {
    async fn start(kafka: &'a Kafka) -> Self {
        let topic = kafka.topic("load", 3);
        let mut kinds = vec![
            (1, "session.timeout.ms", "120000"),
            (2, "partition.assignment.strategy", "range"),
        ];
        kinds.extend(protocols(kafka).iter().map(|protocol| (2, "group.protocol", *protocol)));
        let mut groups = Vec::new();
        for (size, name, value) in kinds {
            let group = unique("load");
            let properties = [
                ("group.id", &*group),
                (name, value),
                IMPATIENT[0],
                IMPATIENT[1],
                ("heartbeat.interval.ms", "500"),
                ("auto.commit.interval.ms", "500"),
            ];
            let mut members = Vec::new();
            for _ in 0..size {
                members.push(join(&config(&kafka.bootstrap(), &properties), &[&topic]).await);
            }
            await_balance(&observed(&members), 3);
            groups.push((group, members));
        }
        let producer = Producer::connect(&config(&kafka.bootstrap(), &IMPATIENT)).await.unwrap();
        let writing =
            Arc::new(Writing { partitions: 3.into(), next: 0.into(), stop: false.into() });
        let writer = tokio::spawn(write(producer, topic.clone(), writing.clone()));
        Self { kafka, topic, writing, writer, groups }
    }

    /// Waits until every group has read and committed, in every partition, a number that is yet to be written.
    async fn await_progress(&self) {
        let (number, partitions) =
            (self.writing.next.load(SeqCst), self.writing.partitions.load(SeqCst));
        for (_, members) in &self.groups {
            wait_until("a group to read new records", || {
                let read = members.iter().flat_map(|(_, journal)| journal.read());
                let new = read.filter(|record| record.text().parse::<i64>().unwrap() > number);
                new.map(|record| record.partition).collect::<BTreeSet<_>>().len()
                    == partitions as usize
            });
            for (consumer, _) in members {
                consumer.commit().await.unwrap();
            }
        }
    }

    fn coordinator(&self, group: usize) -> i32 {
        self.kafka.admin().group(&self.groups[group % self.groups.len()].0).unwrap().coordinator
    }

    fn leader(&self, partition: usize) -> i32 {
        wait_for("a leader", || self.kafka.admin().partitions(&self.topic)[partition].leader)
    }

    /// Takes a broker away, sees that reading goes on without it, and brings it back.
    async fn without(&self, broker: i32, fault: Outage) {
        let (node, start) = (self.kafka.node(broker), std::time::Instant::now());
        match fault {
            Outage::Killed => node.kill(),
            Outage::Stopped => node.stop(),
            Outage::Frozen => node.freeze(),
        }
        self.await_progress().await;
        println!("{fault:?} broker {broker}: every group read on after {:?}", start.elapsed());
        if matches!(fault, Outage::Frozen) {
            node.thaw()
        } else {
            node.start()
        }
        self.kafka.admin().await_in_sync(&self.topic);
        self.kafka.admin().await_in_sync("__consumer_offsets");
    }

    async fn add_partition(&self) {
        let total = self.writing.partitions.load(SeqCst) + 1;
        self.kafka.admin().add_partitions(&self.topic, total);
        self.writing.partitions.store(total, SeqCst);
        self.await_progress().await;
    }

    /// Checks what every group read against what Java reads.
    async fn finish(self) {
        self.writing.stop.store(true, SeqCst);
        let written = in_time(self.writer).await.unwrap();
        // A broker that has just thawed may answer as the leader it once was, with an early end.
        let expected = wait_for("Java to read all that was written", || {
            Some(self.kafka.java().consume(&self.topic)).filter(|read| read.len() >= written)
        });
        assert_eq!(expected.len(), written);
        let ends = expected.iter().map(|record| (record.partition, Some(record.offset + 1)));
        let ends: Vec<_> = BTreeMap::from_iter(ends).into_values().collect();
        for (group, members) in &self.groups {
            await_records(&observed(members), expected.len());
            let mut read: Vec<Record> =
                members.iter().flat_map(|(_, journal)| in_order(journal)).collect();
            read.sort_by_key(|record| (record.partition, record.offset));
            let lost: usize =
                members.iter().map(|(_, journal)| journal.all(Change::Lost).len()).sum();
            println!(
                "{} records, {} read again, {lost} partitions lost",
                expected.len(),
                read.len() - expected.len()
            );
            // Only a member that fell out of its group can have left records to be read again.
            if lost > 0 && members.len() > 1 {
                read.dedup();
            }
            assert!(
                read == expected,
                "group {group} read {} records of {}",
                read.len(),
                expected.len()
            );
            let mut shown = Vec::new();
            wait_until("the last commit", || {
                let committed = self.kafka.admin().committed(group, &self.topic);
                if committed != shown {
                    println!("group {group} has committed {committed:?} of {ends:?}");
                }
                shown = committed;
                shown == ends
            });
            for (consumer, _) in members {
                consumer.close().await.unwrap();
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Outage {
    Killed,
    Stopped,
    Frozen,
}

fn observed(members: &[(Consumer, Journal)]) -> Vec<&dyn Observed> {
    members.iter().map(|(_, journal)| journal as &dyn Observed).collect()
}

/// A member's records, checked to go back only where it lost the partition.
fn in_order(journal: &Journal) -> Vec<Record> {
    let (records, lost, mut last) = (journal.read(), journal.all(Change::Lost), BTreeMap::new());
    for record in &records {
        let is_later = last.insert(record.partition, record.offset) < Some(record.offset);
        assert!(
            is_later || lost.contains(&(record.topic.clone(), record.partition)),
            "{record:?} is out of order"
        );
    }
    records
}

async fn a_follower_in_the_rack_serves_and_only_the_leader_can_cause_a_reset(kafka: &Kafka) {
    let (topic, proxy) = (kafka.topic("racks", 1), kafka.proxy());
    fill(kafka, &topic, 1, 0..10);
    let leader = kafka.admin().partitions(&topic)[0].leader.unwrap();
    let follower = (leader + 1) % 3;
    let properties =
        [("client.rack", &*format!("rack-{follower}")), ("metadata.max.age.ms", "3600000")];
    let consumer = assigned(&proxy.bootstrap(), &topic, 1, &properties).await;
    assert_eq!(offsets(&read(&consumer, 10).await), Vec::from_iter(0..10));
    let fetches = |broker| {
        proxy.requests().iter().filter(|it| it.api == api::FETCH && it.broker == broker).count()
    };
    idle_until(&consumer, || fetches(follower) > 0).await;

    let (from_leader, lookups) = (fetches(leader), proxy.count(api::LIST_OFFSETS));
    let behind = edit_partitions(|data| {
        (data.error_code, data.records) = (ErrorCode::OFFSET_OUT_OF_RANGE, None)
    });
    let behind = proxy.inject(Fault::response(api::FETCH).broker(follower).always(), behind);
    fill(kafka, &topic, 1, 10..20);
    idle_until(&consumer, || fetches(leader) > from_leader).await;
    drop(behind);
    assert_eq!(offsets(&read(&consumer, 10).await), Vec::from_iter(10..20));
    assert_eq!(proxy.count(api::LIST_OFFSETS), lookups);

    let _dead = proxy.inject(Fault::request(api::FETCH).broker(follower).times(2), Action::Cut);
    fill(kafka, &topic, 1, 20..30);
    assert_eq!(offsets(&read(&consumer, 10).await), Vec::from_iter(20..30));
}

#[tokio::test(flavor = "multi_thread")]
async fn reading_survives_a_killed_coordinator_a_frozen_leader_and_new_partitions() {
    let kafka = Kafka::builder().brokers(3).racks().start();
    a_follower_in_the_rack_serves_and_only_the_leader_can_cause_a_reset(&kafka).await;
    let load = Load::start(&kafka).await;
    load.add_partition().await;
    // Each broker still leads a partition, so this kills a leader too.
    load.without(load.coordinator(0), Outage::Killed).await;
    load.without(load.leader(0), Outage::Frozen).await;
    load.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long: run by .ci/full"]
async fn long_reading_survives_every_outage_of_every_groups_coordinator_and_a_rolling_restart() {
    let kafka = Kafka::builder().brokers(3).start();
    let load = Load::start(&kafka).await;
    for group in 0..load.groups.len() {
        load.without(load.coordinator(group), Outage::Frozen).await;
        load.without(load.coordinator(group), Outage::Killed).await;
    }
    load.add_partition().await;
    load.without(load.leader(3), Outage::Killed).await;
    for broker in 0..3 {
        load.without(broker, Outage::Stopped).await;
    }
    load.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long: run by .ci/full"]
async fn long_a_log_that_an_unclean_election_cut_back_is_noticed() {
    let kafka = Kafka::builder().brokers(3).start();
    let (topic, group) = (unique("unclean"), unique("unclean"));
    let unclean = [("unclean.leader.election.enable", "true"), ("min.insync.replicas", "1")];
    kafka.admin().create_topic(&topic, 1, Some(2), &unclean);
    fill(&kafka, &topic, 1, 0..10);
    let described = kafka.admin().partitions(&topic).remove(0);
    let leader = described.leader.unwrap();
    let follower = described.replicas.into_iter().find(|replica| *replica != leader).unwrap();
    let resetting = assigned(
        &kafka.bootstrap(),
        &topic,
        1,
        &[("group.id", &group), ("enable.auto.commit", "false")],
    )
    .await;
    let strict = assigned(&kafka.bootstrap(), &topic, 1, &[("auto.offset.reset", "error")]).await;
    strict.seek(&at(&topic, 0), kajaq::client::Position::Beginning).unwrap();
    read(&resetting, 10).await;

    kafka.node(follower).stop();
    fill(&kafka, &topic, 1, 10..20);
    tokio::join!(read(&resetting, 10), read(&strict, 20));
    resetting.commit().await.unwrap();
    kafka.node(leader).kill();
    kafka.node(follower).start();
    wait_until("the election", || kafka.admin().partitions(&topic)[0].leader == Some(follower));
    kafka.kcat().produce(&topic, numbered(0, 100..130));

    // The committed offset is in the new log too, and only its leader epoch shows that it is wrong.
    let successor = assigned(&kafka.bootstrap(), &topic, 1, &[("group.id", &group)]).await;
    let expected = kafka.java().consume(&topic).split_off(10);
    assert_eq!(expected[0].text(), "100");
    assert_eq!(read(&resetting, 30).await, expected);
    assert_eq!(read(&successor, 30).await, expected);
    let error = next_error(&strict).await;
    assert!(
        error.kind() == ErrorKind::OffsetOutOfRange
            && error.to_string().contains("truncated to offset 10"),
        "{error}"
    );
}
