//! Accepting, releasing and rejecting.

use std::collections::BTreeSet;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn only_what_is_released_or_left_is_delivered_again() {
    let kafka = Kafka::shared();
    let Some(queue) = Queue::new(kafka, 1, &[]).await else { return };
    queue.fill(0..7);
    let consumer = queue.join(&kafka.bootstrap(), &[]).await;
    let [accepted, released, rejected, dropped, unawaited, kept] =
        expect(&consumer, [0, 1, 2, 3, 4, 5], 1).await;
    drop((dropped, unawaited.accept()));
    for acknowledgement in [rejected.reject(), accepted.accept(), released.release()] {
        acknowledgement.await.unwrap();
    }
    consumer.try_recv().unwrap().accept().await.unwrap();
    assert!(consumer.try_recv().is_none());
    let [released, _dropped] = expect(&consumer, [1, 3], 2).await;
    drop(released.accept());
    soon(consumer.close()).await.unwrap();

    assert_refused(
        kept.accept().await,
        ErrorKind::Closed,
        &format!("accepting {}[0] offset 5", queue.topic),
    );
    assert_refused(consumer.recv().await, ErrorKind::Closed, "closed");
    assert_eq!(queue.left_for_java(), ["3", "5"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn java_and_kajaq_share_one_partition_and_get_each_record_once() {
    let kafka = Kafka::shared();
    let Some(queue) = Queue::new(kafka, 1, &[]).await else { return };
    let consumer = queue
        .join(
            &kafka.bootstrap(),
            &[("max.poll.records", "3"), ("share.acquire.mode", "record_limit")],
        )
        .await;
    queue.fill(0..100);
    let held = expect(&consumer, [0, 1, 2], 1).await;
    assert!(consumer.try_recv().is_none());
    let mut java = kafka.java().share(&queue.group, &[&queue.topic]);
    wait_until("Java to get the rest", || java.records().len() == 97);
    let mut ours = Vec::new();
    for message in held {
        ours.push(message.offset());
        message.accept().await.unwrap();
    }

    // Now both wait for records.
    let (mut written, started) = (100, std::time::Instant::now());
    while ours.len() < 20 || java.records().len() < 120 {
        queue.fill(written..written + 10);
        written += 10;
        while ours.len() + java.records().len() < written as usize {
            assert!(started.elapsed() < DEADLINE, "{} of {written} are ours", ours.len());
            if let Ok(message) =
                tokio::time::timeout(std::time::Duration::from_millis(20), consumer.recv()).await
            {
                ours.push(message.as_ref().unwrap().offset());
                message.unwrap().accept().await.unwrap();
            }
        }
    }
    consumer.close().await.unwrap();
    java.leave();
    let all = Vec::from_iter(java.records().iter().map(|record| record.offset).chain(ours));
    assert_eq!(
        (all.len(), BTreeSet::from_iter(all)),
        (written as usize, (0..written.into()).collect())
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn records_are_read_as_java_reads_them_and_markers_hold_nothing_up() {
    let kafka = Kafka::shared();
    let Some(queue) = Queue::new(kafka, 1, &[("share.isolation.level", "read_committed")]).await
    else {
        return;
    };
    let records = [
        Record::new("pear ".repeat(100)).key("7").header("a", "1").null_header("a").timestamp(1000),
        Record::tombstone().key("").timestamp(900),
    ];
    for (codec, commit) in [("none", true), ("gzip", false), ("lz4", true)] {
        let writer = kafka.java().set("compression.type", codec).transactor(&unique("writer"));
        writer.send(&queue.topic, &records);
        if commit { writer.commit() } else { writer.abort() }
    }
    wait_until("the markers", || kafka.admin().stable_offsets(&queue.topic) == [9]);
    let consumer = queue.join(&kafka.bootstrap(), &[]).await;
    let expected = kafka.java().consume(&queue.topic);
    assert_eq!(expected.len(), 4);
    for expected in expected {
        let message = next(&consumer).await;
        let headers = message
            .headers()
            .iter()
            .map(|it| (String::from_utf8_lossy(it.key()).into(), it.value().map(Vec::from)));
        let read = Record {
            topic: message.topic().into(),
            partition: message.partition(),
            offset: message.offset(),
            timestamp: message.timestamp(),
            key: message.key().map(Vec::from),
            value: message.value().map(Vec::from),
            headers: headers.collect(),
        };
        assert_eq!(read, expected);
        message.accept().await.unwrap();
    }
    queue.fill(0..1);
    next(&consumer).await.accept().await.unwrap();
    consumer.close().await.unwrap();
    assert!(queue.left_for_java().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn java_sees_the_member_come_and_go_and_the_start_offset_pass_the_markers() {
    let kafka = Kafka::shared();
    let Some(queue) = Queue::new(kafka, 1, &[]).await else { return };
    let writer = kafka.java().transactor(&unique("writer"));
    writer.send(&queue.topic, &[Record::new("x")]);
    writer.commit();
    wait_until("the marker", || kafka.admin().stable_offsets(&queue.topic) == [2]);
    queue.fill(0..2);
    let consumer = queue.join(&kafka.bootstrap(), &[("client.id", "ours")]).await;
    for _ in 0..3 {
        next(&consumer).await.accept().await.unwrap();
    }
    let list = |listing| kafka.admin().list(listing, "");
    assert_eq!(list(Listing::ShareMembers(&queue.group)), ["ours 1"]);
    // What is listed may be one acknowledgement behind.
    let start = list(Listing::ShareOffsets(&queue.group)).remove(0);
    assert!(start.ends_with("-0 3") || start.ends_with("-0 4"), "{start}");
    drop(consumer);
    wait_until("it to leave", || list(Listing::ShareMembers(&queue.group)).is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_closing_member_gives_back_counts_as_delivered() {
    let kafka = Kafka::shared();
    let Some(queue) = Queue::new(kafka, 1, &[]).await else { return };
    queue.fill(0..1);
    for delivery in 1..=2 {
        let consumer = queue.join(&kafka.bootstrap(), &[]).await;
        let _held = expect(&consumer, [0], delivery).await;
        consumer.close().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn mistakes_are_named() {
    let kafka = Kafka::shared();
    let config = Config::new(&kafka.bootstrap());
    assert_refused(ShareConsumer::connect(&config).await, ErrorKind::Config, "group.id");
    let Some(queue) = Queue::new(kafka, 1, &[]).await else { return };
    kafka.admin().commit(&queue.group, &queue.topic, 0, 0);
    let consumer = ShareConsumer::connect(&config.group_id(&queue.group)).await.unwrap();
    assert_refused(consumer.recv().await, ErrorKind::Usage, "subscribe");
    assert_refused(consumer.subscribe(["no spaces"]), ErrorKind::Usage, "no spaces");
    consumer.subscribe([&queue.topic]).unwrap();
    assert_refused(soon(consumer.recv()).await, ErrorKind::UnknownGroup, "not a share group");
}
