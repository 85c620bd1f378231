//! Reading what transactions wrote.

use kajaq::client::{Commit, Producer};
use kajaq_testcontainers::{Kafka, api, unique, wait_until};

use super::{assigned, at, config, fill, idle_until, in_time, numbered, offsets, protocols, read};

#[tokio::test(flavor = "multi_thread")]
async fn aborted_records_are_hidden_per_producer_as_java_hides_them() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("aborted", 1);
    let one = kafka.java().set("compression.type", "lz4").transactor(&unique("one"));
    let other = kafka.librdkafka().transactor(&unique("other"));
    for (round, (one_commits, other_commits)) in
        (0..).zip([(false, true), (true, false), (false, false), (true, true)])
    {
        one.send(&topic, &numbered(0, round * 100..round * 100 + 3));
        other.send(&topic, &numbered(0, round * 100 + 10..round * 100 + 13));
        fill(kafka, &topic, 1, round * 100 + 20..round * 100 + 21);
        one.send(&topic, &numbered(0, round * 100 + 30..round * 100 + 33));
        for (transactor, commits) in [(&one, one_commits), (&other, other_commits)] {
            if commits { transactor.commit() } else { transactor.abort() }
        }
    }
    wait_until("the last markers", || kafka.admin().stable_offsets(&topic) == [48]);

    for (isolation, count) in [("read_committed", 22), ("read_uncommitted", 40)] {
        let expected = kafka.java().set("isolation.level", isolation).consume(&topic);
        assert_eq!(expected.len(), count);
        // With one batch to a fetch, a transaction and its marker arrive apart.
        for limit in ["1", "1000000"] {
            let properties = [("isolation.level", isolation), ("fetch.message.max.bytes", limit)];
            assert_eq!(
                read(&assigned(&kafka.bootstrap(), &topic, 1, &properties).await, count).await,
                expected
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn markers_and_aborted_records_move_the_position_and_the_commit() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("markers", 1), unique("markers"));
    let partition = at(&topic, 0);
    let transactor = kafka.java().transactor(&unique("markers"));
    transactor.send(&topic, &numbered(0, 0..3));
    transactor.commit();
    transactor.send(&topic, &numbered(0, 3..6));
    let consumer = assigned(&kafka.bootstrap(), &topic, 1, &[("group.id", &group)]).await;
    assert_eq!(offsets(&read(&consumer, 3).await), [0, 1, 2]);
    let marks = consumer.watermarks(std::slice::from_ref(&partition)).await.unwrap()[0];
    assert_eq!((marks.low, marks.stable, marks.high), (0, 4, 7));

    transactor.abort();
    idle_until(&consumer, || consumer.position(&partition) == Some(8)).await;
    assert_eq!(consumer.lag(), [(partition, 0)]);
    consumer.commit().await.unwrap();
    assert_eq!(kafka.admin().committed(&group, &topic), [Some(8)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_successor_waits_for_offsets_that_a_transaction_has_yet_to_commit() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group, proxy) = (kafka.topic("pending", 1), unique("pending"), kafka.proxy());
        fill(kafka, &topic, 1, 0..10);
        let properties =
            [("group.id", &*group), ("group.protocol", protocol), ("enable.auto.commit", "false")];
        let (consumer, _) =
            super::members::subscribe(&config(&kafka.bootstrap(), &properties), &[&topic]).await;
        read(&consumer, 10).await;
        let producer =
            Producer::connect(&config(&kafka.bootstrap(), &[("transactional.id", &group)]))
                .await
                .unwrap();
        producer.init_transactions().await.unwrap();
        producer.begin_transaction().await.unwrap();
        producer
            .send_offsets(&[Commit::new(at(&topic, 0), 6)], &consumer.group_metadata().unwrap())
            .await
            .unwrap();
        consumer.close().await.unwrap();

        let successor = assigned(&proxy.bootstrap(), &topic, 1, &properties).await;
        idle_until(&successor, || proxy.count(api::OFFSET_FETCH) >= 3).await;
        in_time(producer.commit_transaction()).await.unwrap();
        assert_eq!(offsets(&read(&successor, 4).await), [6, 7, 8, 9]);
    }
}
