//! When batches are sent, where records go, and what bounds the buffer.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use kajaq::client::ErrorKind;
use kajaq_testcontainers::{Action, Fault, api, wait_until};

use super::*;

/// So long that a batch which is sent at all was sent for another reason.
const ENDLESS_LINGER: [(&str, &str); 2] = [("linger.ms", "900000"), ("message.timeout.ms", "0")];

async fn patient(property: (&str, &str)) -> (Producer, String) {
    let kafka = Kafka::shared();
    let producer =
        connect(&kafka.bootstrap(), &[ENDLESS_LINGER[0], ENDLESS_LINGER[1], property]).await;
    (producer, kafka.topic("batching", 1))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_is_sent_when_it_has_enough_records() {
    let (producer, topic) = patient(("batch.num.messages", "10")).await;
    let mut deliveries = queue(&producer, &topic, 0..29).await;
    deliveries.truncate(20);
    offsets(deliveries).await;
    assert_eq!(numbers(Kafka::shared(), &topic), Vec::from_iter(0..20));
    assert_eq!(producer.statistics().batches_produced, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_is_sent_when_it_has_enough_bytes() {
    let (producer, topic) = patient(("batch.size", "3500")).await;
    let records = [Record::new(&topic).value(&[b'x'; 1000]); 7];
    let deliveries = producer.send_many(records).await.unwrap();
    wait_until("two full batches", || deliveries.acknowledged() == 6);
    assert_eq!(Kafka::shared().admin().end_offsets(&topic), [6]);
    assert_eq!(producer.statistics().batches_produced, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_is_sent_when_it_has_lingered() {
    let (producer, topic) = patient(("queue.buffering.max.ms", "700")).await;
    write(&producer, &topic, 0..1).await;
    let started = Instant::now();
    assert_eq!(write(&producer, &topic, 1..4).await, [1, 2, 3]);
    assert!(started.elapsed() >= Duration::from_millis(700));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_rides_along_with_a_ready_one_for_the_same_broker() {
    let (producer, full) = patient(("batch.num.messages", "5")).await;
    let kafka = Kafka::shared();
    let rider = kafka.topic("rider", 1);
    kafka.admin().reassign(&rider, 0, &kafka.admin().partitions(&full)[0].replicas);
    let riding = queue(&producer, &rider, 0..1).await;
    write(&producer, &full, 0..5).await;
    assert_eq!(offsets(riding).await, [0]);
    assert_eq!(numbers(kafka, &rider), [0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_is_sent_on_flush_and_on_close() {
    let (producer, topic) = patient(("client.id", "flushing")).await;
    queue(&producer, &topic, 0..3).await;
    soon(producer.flush()).await.unwrap();
    assert_eq!(numbers(Kafka::shared(), &topic), [0, 1, 2]);
    queue(&producer, &topic, 3..5).await;
    soon(producer.clone().close()).await.unwrap();
    assert_eq!(numbers(Kafka::shared(), &topic), [0, 1, 2, 3, 4]);
    assert_eq!(producer.send(Record::new(&topic)).await.unwrap_err().kind(), ErrorKind::Closed);
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_the_producer_tells_those_who_wait() {
    let (producer, topic) = patient(("client.id", "dropped")).await;
    let delivery = queue(&producer, &topic, 0..1).await.remove(0);
    drop(producer);
    let error = soon(delivery).await.unwrap_err();
    assert_eq!((error.cause().kind(), error.may_be_written()), (ErrorKind::Closed, false));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_buffer_makes_senders_wait() {
    let kafka = Kafka::shared();
    for (limit, fits) in [("queue.buffering.max.messages", 4), ("queue.buffering.max.kbytes", 2)] {
        let (proxy, topic) = (kafka.proxy(), kafka.topic("bounded", 1));
        let producer =
            connect(&proxy.bootstrap(), &[ENDLESS_LINGER[0], ENDLESS_LINGER[1], (limit, "4")])
                .await;
        let record = Record::new(&topic).value(&[b'x'; 2048]);
        let held = proxy.inject(Fault::response(api::PRODUCE), Action::Hold);
        producer.send_many(vec![record; fits]).await.unwrap();
        held.await_hit();
        let waiting = tokio::time::timeout(Duration::from_millis(300), producer.send(record));
        assert!(waiting.await.is_err(), "{limit}");

        drop(held);
        soon(producer.send_many([record; 50])).await.unwrap();
        soon(producer.flush()).await.unwrap();
        // The send that was cancelled has queued nothing.
        assert_eq!(kafka.admin().end_offsets(&topic), [fits as i64 + 50]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_level_of_acks_delivers() {
    let kafka = Kafka::shared();
    for (acks, offset, ids) in [("0", None, 0), ("1", Some(99), 0), ("-1", Some(99), 1)] {
        let (proxy, topic) = (kafka.proxy(), kafka.topic("acks", 1));
        // A new topic's leader may need a moment, and with no acks nothing would be retried.
        kafka.admin().end_offsets(&topic);
        let properties = [("request.required.acks", acks), ("batch.num.messages", "7")];
        let producer = connect(&proxy.bootstrap(), &properties).await;
        let last = queue(&producer, &topic, 0..100).await.pop().unwrap();
        assert_eq!(soon(last).await.unwrap().offset, offset);
        wait_until("every record", || kafka.admin().end_offsets(&topic) == [100]);
        assert_eq!(numbers(kafka, &topic), Vec::from_iter(0..100));
        assert_eq!(proxy.count(api::INIT_PRODUCER_ID).min(1), ids);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_land_where_other_clients_put_them() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("keys", 15);
    let mut random = fastrand::Rng::with_seed(1);
    let mut keys = vec![b"TT0124".to_vec()];
    keys.extend((1..60).map(|length| (0..length).map(|_| random.u8(..)).collect()));
    let theirs: Vec<_> =
        keys.iter().map(|key| kajaq_testcontainers::Record::new("").key(&key[..])).collect();
    let librdkafka = |name| (name, kafka.librdkafka().set("partitioner", name));
    let peers = [
        ("murmur2_random", kafka.java()),
        librdkafka("consistent_random"),
        librdkafka("fnv1a_random"),
    ];
    let mut firsts = Vec::new();
    for (name, peer) in peers {
        let producer =
            connect(&kafka.bootstrap(), &[("partitioner", name), ("linger.ms", "0")]).await;
        let mut ours = Vec::new();
        for key in &keys {
            let delivery = producer.send(Record::new(&topic).key(key)).await.unwrap();
            ours.push(soon(delivery).await.unwrap().partition);
        }
        let expected: Vec<_> = peer.produce(&topic, &theirs).iter().map(|place| place.0).collect();
        assert_eq!(ours, expected, "{name}");
        firsts.push(ours[0]);
    }
    assert_eq!(firsts[..2], [10, 9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn records_with_no_key_fill_a_batch_and_then_move_on() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("sticky", 4);
    let producer = connect(
        &kafka.bootstrap(),
        &[ENDLESS_LINGER[0], ENDLESS_LINGER[1], ("batch.num.messages", "10")],
    )
    .await;
    soon(producer.send_many([Record::new(&topic); 80]).await.unwrap()).await.unwrap();
    assert_eq!(BTreeSet::from_iter(kafka.admin().end_offsets(&topic)), [20].into());
}
