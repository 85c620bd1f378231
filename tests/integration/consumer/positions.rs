//! Seeking, pausing, and offsets that are not in the log.

use std::pin::Pin;

use futures_core::Stream;
use kajaq::client::{ErrorKind, Position};
use kajaq_testcontainers::{Action, Fault, Kafka, Record, api, unique, wait_until};

use super::{
    assigned, at, fill, idle_until, in_time, next_batch, next_error, numbered, offsets, read,
};

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_position_is_found() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("positions", 1);
    let records: Vec<_> = (0..10).map(|n| Record::new(n.to_string()).timestamp(1000 * n)).collect();
    kafka.java().produce(&topic, &records);
    kafka.admin().delete_records(&topic, 0, 2);
    let (consumer, partition) = (assigned(&kafka.bootstrap(), &topic, 1, &[]).await, at(&topic, 0));
    let cases = [
        (Position::Offset(7), 7),
        (Position::Beginning, 2),
        (Position::End, 10),
        (Position::BeforeEnd(4), 6),
        (Position::BeforeEnd(u64::MAX), 2),
        (Position::Time(4500), 5),
        (Position::Time(99_000), 10),
    ];
    for (position, first) in cases {
        consumer.seek(&partition, position).unwrap();
        assert_eq!(
            offsets(&read(&consumer, 10 - first as usize).await),
            Vec::from_iter(first..10),
            "{position:?}"
        );
        idle_until(&consumer, || consumer.position(&partition) == Some(10)).await;
    }
    let partitions = consumer.partitions(&topic).await.unwrap();
    assert_eq!(consumer.offsets_for_time(&partitions, 4000).await.unwrap(), [Some(4)]);
    assert_eq!(consumer.offsets_for_time(&partitions, 99_000).await.unwrap(), [None]);
    let marks = consumer.watermarks(&partitions).await.unwrap()[0];
    assert_eq!((marks.low, marks.high), (2, 10));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_seek_discards_what_is_queued_and_the_reply_to_an_earlier_fetch() {
    let kafka = Kafka::shared();
    let (topic, proxy) = (kafka.topic("seek", 1), kafka.proxy());
    for start in [0, 10, 20] {
        fill(kafka, &topic, 1, start..start + 10);
    }
    let held = proxy.inject(Fault::response(api::FETCH).skip(1), Action::Hold);
    let consumer =
        assigned(&proxy.bootstrap(), &topic, 1, &[("fetch.message.max.bytes", "1")]).await;
    held.await_hit();
    assert_eq!(consumer.lag(), [(at(&topic, 0), 30)]);
    consumer.seek(&at(&topic, 0), Position::Offset(25)).unwrap();
    drop(held);
    assert_eq!(offsets(&read(&consumer, 5).await), Vec::from_iter(25..30));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paused_partition_holds_no_budget_and_resumes_where_it_stopped() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("pause", 2);
    let large: Vec<_> = (0..50).map(|_| Record::new(vec![b'x'; 1000]).partition(0)).collect();
    kafka.java().produce(&topic, &large);
    let consumer =
        assigned(&kafka.bootstrap(), &topic, 2, &[("queued.max.messages.kbytes", "1")]).await;
    wait_until("the queue to fill", || consumer.statistics().bytes_fetched > 1024);
    consumer.pause(&[at(&topic, 0)]);
    kafka.java().produce(&topic, &numbered(1, 0..5));
    assert!(read(&consumer, 5).await.iter().all(|record| record.partition == 1));
    consumer.resume(&[at(&topic, 0)]);
    assert_eq!(offsets(&read(&consumer, 50).await), Vec::from_iter(0..50));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_obeys_a_seek_or_pause_at_once_and_loses_nothing_when_dropped() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("stream", 2);
    kafka.java().set("linger.ms", 1000).produce(&topic, &numbered(0, 0..20));
    let (consumer, partition) =
        (assigned(&kafka.bootstrap(), &topic, 2, &[]).await, [at(&topic, 0)]);
    let mut stream = consumer.stream();
    let mut next = async || {
        let message =
            in_time(std::future::poll_fn(|context| Pin::new(&mut stream).poll_next(context))).await;
        let message = message.unwrap().unwrap();
        assert_eq!(message.topic_partition(), &at(&topic, message.partition()));
        (message.partition(), message.offset())
    };
    assert_eq!(next().await, (0, 0));
    consumer.seek(&partition[0], Position::Offset(10)).unwrap();
    assert_eq!(next().await, (0, 10));
    consumer.pause(&partition);
    kafka.java().produce(&topic, &numbered(1, 0..1));
    assert_eq!(next().await, (1, 0));
    consumer.resume(&partition);
    assert_eq!(stream.next().await.unwrap().unwrap().offset(), 11);
    drop(stream);
    assert_eq!(offsets(&read(&consumer, 8).await), Vec::from_iter(12..20));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_offset_that_retention_removed_follows_auto_offset_reset() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("removed", 1), unique("removed"));
    fill(kafka, &topic, 1, 0..10);
    kafka.admin().commit(&group, &topic, 0, 2);
    kafka.admin().delete_records(&topic, 0, 6);
    let with_reset = async |reset| {
        let properties =
            [("group.id", &*group), ("auto.offset.reset", reset), ("enable.auto.commit", "false")];
        assigned(&kafka.bootstrap(), &topic, 1, &properties).await
    };
    assert_eq!(offsets(&read(&with_reset("earliest").await, 4).await), [6, 7, 8, 9]);
    let latest = with_reset("latest").await;
    idle_until(&latest, || latest.position(&at(&topic, 0)) == Some(10)).await;

    let strict = with_reset("error").await;
    for _ in 0..2 {
        let error = next_error(&strict).await;
        assert_eq!(error.kind(), ErrorKind::OffsetOutOfRange);
        assert!(error.to_string().contains(&format!("{topic}[0] at offset 2")), "{error}");
    }
    strict.seek(&at(&topic, 0), Position::Offset(9)).unwrap();
    assert_eq!(next_batch(&strict).await.next_offset(), 10);

    let uncommitted =
        assigned(&kafka.bootstrap(), &topic, 1, &[("auto.offset.reset", "error")]).await;
    assert!(next_error(&uncommitted).await.to_string().contains("has no committed offset"));
}
