//! Who is told of a failure, when several clones share a producer.

use std::error::Error as _;

use kajaq::client::{DeliveryError, Error, ErrorKind};

use super::*;

/// A producer, and a topic that refuses records with no key.
async fn setup() -> (Producer, String) {
    let kafka = Kafka::shared();
    let topic = kafka.topic_with("clones", 1, &[("cleanup.policy", "compact")]);
    (connect(&kafka.bootstrap(), &[]).await, topic)
}

#[tokio::test(flavor = "multi_thread")]
async fn each_clones_flush_answers_for_its_own_records() {
    let (first, topic) = setup().await;
    let (second, idle) = (first.clone(), first.clone());
    let refused = Record::new(&topic).value("0");
    for in_bulk in [false, true] {
        match in_bulk {
            true => drop(first.send_many([refused]).await.unwrap()),
            false => drop(first.send(refused).await.unwrap()),
        }
        second.send(Record::new(&topic).key("k").value("1")).await.unwrap();
        soon(second.flush()).await.unwrap();
        // A clone that sends nothing can only be asking about the others.
        soon(idle.flush()).await.unwrap_err();
        soon(idle.flush()).await.unwrap();
        assert_eq!(soon(first.flush()).await.unwrap_err().cause().kind(), ErrorKind::InvalidRecord);
        soon(first.flush()).await.unwrap();
    }
    assert_eq!(numbers(Kafka::shared(), &topic), [1, 1]);

    first.clone().send(refused).await.unwrap();
    soon(second.flush()).await.expect_err("nobody else is left to be told");
    first.send(refused).await.unwrap();
    soon(second.close()).await.expect_err("closing answers for every clone");
    soon(first.flush()).await.unwrap_err();
}

#[tokio::test(flavor = "multi_thread")]
async fn closing_reports_only_what_no_delivery_has() {
    let (producer, topic) = setup().await;
    let refused = Record::new(&topic).value("0");
    let single = soon(producer.send(refused).await.unwrap()).await.unwrap_err();
    let many = soon(producer.send_many([refused, refused]).await.unwrap()).await.unwrap_err();
    soon(producer.close()).await.unwrap();

    let cause = single.source().unwrap().downcast_ref::<Error>().unwrap();
    assert_eq!(cause.kind(), ErrorKind::InvalidRecord);
    assert!(!many.source().unwrap().downcast_ref::<DeliveryError>().unwrap().may_be_written());

    let producer = connect(&Kafka::shared().bootstrap(), &[]).await;
    soon(producer.send(refused).await.unwrap()).await.unwrap_err();
    let _unseen =
        producer.send(Record::new(&topic).key("k").value(&vec![0; 2 << 20])).await.unwrap();
    let error = soon(producer.close()).await.unwrap_err();
    assert!(error.to_string().contains("max.message.bytes"), "{error}");
}
