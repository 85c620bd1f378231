//! What counts as progress, how much one call returns, and what becomes of marks and lag.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use futures_core::Stream;
use kajaq::client::{ErrorKind, Message, MessageStream, Position};
use kajaq_testcontainers::{Change, Kafka, unique, wait_until};

use super::members::{Observed, await_balance, join, subscribe};
use super::{
    assigned, at, config, fill, idle_until, in_time, next_batch, numbered, offsets, protocols, read,
};

/// Takes records until the stream is pending, and leaves it so, as `ready_chunks` does.
async fn ready_chunk(stream: &mut MessageStream) -> Vec<Message> {
    let mut chunk = Vec::new();
    in_time(poll_fn(|context| {
        while let Poll::Ready(message) = Pin::new(&mut *stream).poll_next(context) {
            chunk.push(message.unwrap().unwrap());
        }
        if chunk.is_empty() { Poll::Pending } else { Poll::Ready(()) }
    }))
    .await;
    chunk
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_that_is_left_pending_counts_as_stalled_and_one_that_is_awaited_does_not() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("pending", 1), unique("pending"));
    let properties = [("group.id", &*group), ("max.poll.interval.ms", "1000")];
    let (consumer, journal) = subscribe(&config(&kafka.bootstrap(), &properties), &[&topic]).await;
    let mut stream = consumer.stream();
    let waiting = tokio::spawn(async move { (ready_chunk(&mut stream).await, stream) });
    await_balance(&[&journal], 1);
    tokio::time::sleep(Duration::from_millis(1500)).await;
    assert_eq!(journal.all(Change::Lost), [].into());

    fill(kafka, &topic, 1, 0..1);
    let (_chunk, mut stream) = waiting.await.unwrap();
    wait_until("the member to leave", || kafka.admin().group(&group).unwrap().members.is_empty());
    assert_eq!(ready_chunk(&mut stream).await[0].offset(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revocation_waits_for_the_records_of_a_stream_that_is_left_pending() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("chunks", 2), unique("chunks"));
    fill(kafka, &topic, 2, 0..1);
    let ours = config(&kafka.bootstrap(), &[("group.id", &group)]);
    let (consumer, journal) = subscribe(&ours, &[&topic]).await;
    let (mut stream, mut held) = (consumer.stream(), Vec::new());
    while held.len() < 2 {
        held.extend(ready_chunk(&mut stream).await);
    }
    let (visitor, other) = join(&ours, &[&topic]).await;
    wait_until("the first round of the rebalance", || visitor.statistics().rebalances > 0);
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert!(journal.revoking.lock().unwrap().is_empty());

    // The revocation goes on once its own partition is let go, so both are marked before that.
    held.iter().for_each(Message::mark_done);
    drop(held);
    await_balance(&[&journal, &other], 2);
    assert_eq!(kafka.admin().committed(&group, &topic), [Some(1); 2]);
    assert_eq!(other.read(), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_call_returns_max_poll_records_at_most() {
    let kafka = Kafka::shared();
    for codec in ["none", "lz4"] {
        let topic = kafka.topic("capped", 1);
        kafka
            .kcat()
            .set("compression.codec", codec)
            .set("linger.ms", 200)
            .produce(&topic, numbered(0, 0..3000));
        let expected = kafka.java().consume(&topic);
        for (properties, limit) in [(&[][..], 500), (&[("max.poll.records", "7")], 7)] {
            let consumer = assigned(&kafka.bootstrap(), &topic, 1, properties).await;
            let (mut records, mut largest) = (Vec::new(), 0);
            while records.len() < 3000 {
                let batch = next_batch(&consumer).await;
                records.extend(batch.iter().map(super::copy));
                largest = largest.max(batch.len());
                assert_eq!(batch.next_offset(), records.len() as i64);
            }
            assert!(records == expected && largest == limit, "{codec}: {largest}");

            // What is decoded and not yet returned does not outlive a seek.
            consumer.seek(&at(&topic, 0), Position::Offset(0)).unwrap();
            next_batch(&consumer).await;
            consumer.seek(&at(&topic, 0), Position::Offset(2998)).unwrap();
            assert_eq!(offsets(&read(&consumer, 2).await), [2998, 2999]);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_handler_that_marks_its_records_stays_in_the_group() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("marking", 1), unique("marking"));
    kafka.kcat().set("linger.ms", 200).produce(&topic, numbered(0, 0..20));
    let properties = [("group.id", &*group), ("max.poll.interval.ms", "1000")];
    let (consumer, journal) = subscribe(&config(&kafka.bootstrap(), &properties), &[&topic]).await;
    let batch = next_batch(&consumer).await;
    for message in &batch {
        tokio::time::sleep(Duration::from_millis(80)).await;
        message.mark_done();
    }
    consumer.commit().await.unwrap();
    assert_eq!(kafka.admin().committed(&group, &topic), [Some(20)]);
    assert_eq!(journal.all(Change::Lost), [].into());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_fails_if_a_revocation_took_its_marks_and_commits_the_others() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group) = (kafka.topic("taken", 2), unique("taken"));
        fill(kafka, &topic, 2, 0..3);
        let properties =
            [("group.id", &*group), ("group.protocol", protocol), ("enable.auto.commit", "false")];
        let ours = config(&kafka.bootstrap(), &properties);
        let (consumer, journal) = subscribe(&ours, &[&topic]).await;
        read(&consumer, 6).await;
        let (_visitor, other) = subscribe(&ours, &[&topic]).await;
        await_balance(&[&journal, &other], 2);
        assert_eq!(consumer.commit().await.unwrap_err().kind(), ErrorKind::NotAssigned);
        let (moved, committed) =
            (other.owned().first().unwrap().1 as usize, kafka.admin().committed(&group, &topic));
        assert_eq!((committed[moved], committed[1 - moved]), (None, Some(3)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn closing_fails_if_marks_were_lost() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("unsaved", 1), unique("unsaved"));
    fill(kafka, &topic, 1, 0..3);
    let properties = [("group.id", &*group), ("auto.commit.interval.ms", "3600000")];
    let consumer = assigned(&kafka.bootstrap(), &topic, 1, &properties).await;
    read(&consumer, 3).await;
    consumer.assign([]).unwrap();
    assert_eq!(consumer.close().await.unwrap_err().kind(), ErrorKind::NotAssigned);
    assert_eq!(kafka.admin().committed(&group, &topic), [None]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_marks_before_a_seek_are_committed_as_far_as_it_goes() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("sought", 1);
    fill(kafka, &topic, 1, 0..10);
    for (seeks, committed) in [
        (&[Position::Offset(7)][..], Some(7)),
        (&[Position::Offset(9), Position::Offset(8)], Some(7)),
        (&[Position::Offset(3)], Some(3)),
        (&[Position::BeforeEnd(1)], Some(7)),
        (&[Position::BeforeEnd(5)], Some(5)),
        (&[Position::Committed], None),
    ] {
        let group = unique("sought");
        let properties = [("group.id", &*group), ("enable.auto.commit", "false")];
        let consumer = assigned(&kafka.bootstrap(), &topic, 1, &properties).await;
        let mut stream = consumer.stream();
        for _ in 0..7 {
            in_time(stream.next()).await.unwrap().unwrap().mark_done();
        }
        seeks.iter().for_each(|to| consumer.seek(&at(&topic, 0), *to).unwrap());
        wait_until("the position", || consumer.position(&at(&topic, 0)).is_some());
        consumer.commit().await.unwrap();
        assert_eq!(kafka.admin().committed(&group, &topic), [committed], "{seeks:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_lag_grows_while_a_partition_is_paused_or_the_queue_is_full() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("lag", 1);
    let partition = [at(&topic, 0)];
    let consumer = assigned(&kafka.bootstrap(), &topic, 1, &[("queued.min.messages", "1")]).await;
    let has_lag = |lag| consumer.lag() == [(partition[0].clone(), lag)];
    idle_until(&consumer, || has_lag(0)).await;
    consumer.pause(&partition);
    fill(kafka, &topic, 1, 0..50);
    wait_until("the lag of a paused partition", || has_lag(50));

    consumer.resume(&partition);
    wait_until("a full queue", || consumer.statistics().queued_records > 0);
    fill(kafka, &topic, 1, 50..80);
    wait_until("the lag behind a full queue", || has_lag(80));
}
