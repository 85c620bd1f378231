//! Several brokers, and errors that only the embedded broker gives on demand.

use std::collections::BTreeSet;

use kajaq::mock::{Api, Broker, Fault};

use super::*;

/// Reads three partitions while `disturb` takes the leader of the first away.
async fn read_through_a_failover(kafka: &Kafka, disturb: impl FnOnce(i32)) {
    let Some(queue) = Queue::new(kafka, 3, &[]).await else { return };
    let write = |value: &str| {
        kafka
            .java()
            .produce(&queue.topic, &[0, 1, 2].map(|index| Record::new(value).partition(index)))
    };
    write("before");
    let consumer = queue.join(&kafka.bootstrap(), &[]).await;
    let mut held = [next(&consumer).await, next(&consumer).await, next(&consumer).await];
    held.sort_by_key(ShareMessage::partition);
    let [orphan, one, other] = held;
    one.accept().await.unwrap();
    other.accept().await.unwrap();
    disturb(kafka.admin().partitions(&queue.topic)[0].leader.unwrap());
    assert!(soon(orphan.accept()).await.is_err());

    write("after");
    let mut read = BTreeSet::new();
    while read.len() < 4 {
        let message = next(&consumer).await;
        let place = (message.partition(), message.offset());
        // The group's state may be moving too.
        if soon(message.accept()).await.is_ok() {
            assert!(read.insert(place), "{place:?} came again after it was accepted");
        }
    }
    assert_eq!(read, [(0, 0), (0, 1), (1, 1), (2, 1)].into());
    consumer.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_record_whose_leader_stops_comes_again_from_the_next() {
    let broker = Broker::builder().brokers(3).start().unwrap();
    read_through_a_failover(&Kafka::external(&broker.bootstrap()), |id| broker.stop(id).unwrap())
        .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long: run by .ci/full"]
async fn long_a_record_whose_leader_is_killed_comes_again_from_the_next() {
    let kafka = Kafka::builder().brokers(3).start();
    read_through_a_failover(&kafka, |id| kafka.node(id).kill()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn each_refusal_reaches_whoever_it_concerns() {
    let broker = Broker::builder().brokers(2).start().unwrap();
    let kafka = Kafka::external(&broker.bootstrap());
    let queue = Queue::new(&kafka, 1, &[]).await.unwrap();
    queue.fill(0..4);
    let inject = |fault: Fault, api| broker.inject(fault.api(api)).unwrap();
    let denied =
        inject(Fault::error("GROUP_AUTHORIZATION_FAILED").always(), Api::ShareGroupHeartbeat);
    let consumer = queue.join(&broker.bootstrap(), &[]).await;
    assert_refused(soon(consumer.recv()).await, ErrorKind::Authorization, &queue.group);
    denied.lift();
    inject(Fault::error("SHARE_SESSION_LIMIT_REACHED"), Api::ShareFetch);
    let first = loop {
        match soon(consumer.recv()).await {
            Ok(message) => break message,
            Err(error) => assert_eq!(error.kind(), ErrorKind::Authorization),
        }
    };
    let [second, third, _fourth] = expect(&consumer, [1, 2, 3], 1).await;

    inject(Fault::error("INVALID_RECORD_STATE").topic(&queue.topic), Api::ShareAcknowledge);
    assert_failed(first.accept().await, "INVALID_RECORD_STATE");
    let fenced = inject(Fault::error("UNKNOWN_MEMBER_ID"), Api::ShareGroupHeartbeat);
    wait_until("the member to be fenced", || fenced.hits() == 1);
    second.accept().await.unwrap();
    broker.set_leader(&queue.topic, 0, Some(1)).unwrap();
    assert_failed(third.accept().await, "NOT_LEADER_OR_FOLLOWER");
    let again = [next(&consumer).await, next(&consumer).await, next(&consumer).await];
    assert_eq!(again.map(|message| message.offset()), [0, 2, 3]);
}
