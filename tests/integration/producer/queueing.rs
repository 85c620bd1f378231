//! Sending without waiting, owned records, partitioners, and what the statistics show of it.

use std::time::Duration;

use kajaq::client::{BrokerState, ErrorKind, Header, OwnedRecord};
use kajaq_testcontainers::{Action, Fault, api, unique, wait_until};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn try_send_keeps_order_on_a_new_topic_and_refuses_when_the_buffer_is_full() {
    let kafka = Kafka::shared();
    let (proxy, topic, missing) = (kafka.proxy(), kafka.topic("try", 1), unique("missing"));
    let properties = [
        ("queue.buffering.max.messages", "4"),
        ("topic.metadata.propagation.max.ms", "200"),
        ("allow.auto.create.topics", "false"),
    ];
    let producer = connect(&proxy.bootstrap(), &properties).await;
    let try_send = |value: &str| producer.try_send(Record::new(&topic).value(value));
    let no_metadata = proxy.inject(Fault::response(api::METADATA).always(), Action::Hold);
    let no_acknowledgement = proxy.inject(Fault::response(api::PRODUCE).always(), Action::Hold);
    let mut deliveries: Vec<_> = ["0", "1", "2"].map(|value| try_send(value).unwrap()).into();
    assert_eq!(producer.queue_depth(), 3);
    drop(no_metadata);
    deliveries.extend(queue(&producer, &topic, 3..4).await);
    let full = try_send("4").unwrap_err();
    assert_eq!((full.kind(), full.is_retriable()), (ErrorKind::QueueFull, true));
    assert_eq!((producer.queue_depth(), producer.statistics().queued_records), (4, 4));
    drop(no_acknowledgement);
    assert_eq!(offsets(deliveries).await, [0, 1, 2, 3]);
    assert_eq!(numbers(kafka, &topic), [0, 1, 2, 3]);

    let nowhere = producer.try_send(Record::new(&topic).partition(1)).unwrap_err();
    assert!(nowhere.to_string().contains("the topic has 1 partition"), "{nowhere}");
    let delivery = producer.try_send(Record::new(&missing)).unwrap();
    assert_eq!(soon(producer.flush()).await.unwrap_err().cause().kind(), ErrorKind::UnknownTopic);
    assert!(!delivery.await.unwrap_err().may_be_written());
    assert_eq!((producer.queue_depth(), producer.statistics().queued_bytes), (0, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_custom_partitioner_places_owned_records_and_can_leave_the_choice() {
    let kafka = Kafka::shared();
    let (topic, javas) = (kafka.topic("custom", 4), kafka.topic("javas", 4));
    let by_number = |_: &str, key: Option<&[u8]>, count: i32| {
        assert_eq!(count, 4);
        str::from_utf8(key.unwrap()).unwrap().parse().ok()
    };
    let config = config(&kafka.bootstrap(), &[]).partitioner(by_number);
    let producer = Producer::connect(&config).await.unwrap();
    let record = |key: &str| {
        let headers = vec![Header::new("name", key), Header::null("null")];
        OwnedRecord::new(&topic).key(key).value(format!("of {key}")).headers(&headers).timestamp(7)
    };
    let records = [record("3"), record("0"), record("2").partition(1), record("pear")];
    soon(producer.send_many(records.iter().map(OwnedRecord::as_record)).await.unwrap())
        .await
        .unwrap();

    let pear =
        kafka.java().produce(&javas, &[kajaq_testcontainers::Record::new("").key("pear")])[0].0;
    let stored = kafka.java().consume(&topic);
    for (key, partition) in [("3", 3), ("0", 0), ("2", 1), ("pear", pear)] {
        let found = stored.iter().find(|record| record.key_text() == key).unwrap();
        assert_eq!(
            (found.partition, found.timestamp, found.text()),
            (partition, 7, &*format!("of {key}"))
        );
        assert_eq!(found.headers, [("name".into(), Some(key.into())), ("null".into(), None)]);
    }
    for (key, problem) in [(Some("4"), "chose partition 4"), (None, "panicked")] {
        let error = producer
            .send(Record::new(&topic).optional_key(key.map(str::as_bytes)))
            .await
            .unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn statistics_show_a_brokers_latency_and_its_outage() {
    let kafka = Kafka::shared();
    let (proxy, topic) = (kafka.proxy(), kafka.topic("statistics", 1));
    let producer = connect(&proxy.bootstrap(), &[]).await;
    let broker = || producer.statistics().brokers.remove(0);
    let _slow =
        proxy.inject(Fault::response(api::PRODUCE), Action::Delay(Duration::from_millis(200)));
    write(&producer, &topic, 0..1).await;
    let seen = broker();
    assert_eq!(Some(seen.id), kafka.admin().partitions(&topic)[0].leader);
    assert_eq!(
        (seen.state, &seen.address),
        (BrokerState::Connected, &proxy.advertised()[0].to_string())
    );
    assert!(seen.latency_max_us >= 200_000 && seen.latency_p50_us > 0, "{seen:?}");

    let outage = proxy.inject(Fault::everything(), Action::Cut);
    proxy.cut_all();
    let waiting = queue(&producer, &topic, 1..2).await;
    wait_until("the outage to show", || broker().state == BrokerState::Unreachable);
    assert!(broker().error.is_some() && broker().failed_connections > 0);
    drop(outage);
    offsets(waiting).await;
    assert_eq!((broker().state, broker().error), (BrokerState::Connected, None));
    #[cfg(feature = "serde")]
    {
        let json = serde_json::to_value(producer.statistics()).unwrap();
        assert_eq!(
            (&json["records_produced"], &json["brokers"][0]["state"]),
            (&2.into(), &"connected".into())
        );
    }
}
