//! Records that cannot be written fail alone, and say why.

use kajaq::client::{ErrorKind, Failures};
use kajaq_protocol::messages::metadata::MetadataRequest;
use kajaq_testcontainers::{Fault, api, unique};

use super::*;
use crate::edits::edit_response;

fn refused(failures: &Failures) -> Vec<(usize, ErrorKind, bool)> {
    failures.iter().map(|(index, e)| (index, e.cause().kind(), e.may_be_written())).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_over_the_topics_limit_is_split_and_a_record_over_it_fails_alone() {
    let kafka = Kafka::shared();
    let mut random = fastrand::Rng::with_seed(7);
    let mut noise = |length| (0..length).map(|_| random.u8(..)).collect::<Vec<u8>>();
    let values: Vec<_> =
        (0..300).map(|index| noise(if index == 170 { 30_000 } else { 500 })).collect();
    for codec in ["none", "lz4"] {
        let topic = kafka.topic_with("limited", 1, &[("max.message.bytes", "20000")]);
        let producer = connect(&kafka.bootstrap(), &[("compression.codec", codec)]).await;
        let records = values.iter().map(|value| Record::new(&topic).value(value));
        let failures = soon(producer.send_many(records).await.unwrap()).await.unwrap_err();
        assert_eq!(refused(&failures), [(170, ErrorKind::InvalidRecord, false)]);
        assert!(failures.to_string().contains(&format!("{topic}[0]")), "{failures}");
        assert!(failures.to_string().contains("max.message.bytes"), "{failures}");

        let stored: Vec<_> =
            kafka.java().consume(&topic).into_iter().flat_map(|r| r.value).collect();
        assert!(stored == [&values[..170], &values[171..]].concat());
        // Whoever did not await the delivery still hears of it, once.
        assert!(producer.flush().await.is_err());
        producer.flush().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_record_that_is_too_large_is_not_retried() {
    let kafka = Kafka::shared();
    let (proxy, topic) =
        (kafka.proxy(), kafka.topic_with("limited", 1, &[("max.message.bytes", "2000")]));
    let producer = connect(&proxy.bootstrap(), &[("message.max.bytes", "10000")]).await;
    write(&producer, &topic, 0..1).await;
    let before = proxy.count(api::PRODUCE);
    let delivery = producer.send(Record::new(&topic).value(&[0; 5000])).await.unwrap();
    assert!(!soon(delivery).await.unwrap_err().cause().is_retriable());
    let local = producer.send(Record::new(&topic).value(&[0; 20_000])).await.unwrap_err();
    assert!(local.to_string().contains("message.max.bytes"), "{local}");
    assert_eq!(proxy.count(api::PRODUCE), before + 1);
    assert_eq!(write(&producer, &topic, 1..2).await, [1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_records_among_good_ones_fail_by_index() {
    let kafka = Kafka::shared();
    let (topic, missing) =
        (kafka.topic_with("compacted", 1, &[("cleanup.policy", "compact")]), unique("missing"));
    let properties =
        [("topic.metadata.propagation.max.ms", "1000"), ("allow.auto.create.topics", "false")];
    let producer = connect(&kafka.bootstrap(), &properties).await;
    let good = |value: &'static str| Record::new(&topic).key(value).value(value);
    let records = [
        good("0"),
        Record::new(&topic).value("a compacted topic needs keys"),
        good("2"),
        good("3").partition(1),
        good("4").partition(-1),
        Record::new(&missing),
        Record::new("not a name"),
        good("7"),
    ];
    let mut deliveries = soon(producer.send_many(records)).await.unwrap();
    let failures = soon(&mut deliveries).await.unwrap_err();
    let kind = |index| if index == 5 { ErrorKind::UnknownTopic } else { ErrorKind::InvalidRecord };
    assert_eq!(refused(&failures), [1, 3, 4, 5, 6].map(|index| (index, kind(index), false)));
    assert_eq!(deliveries.acknowledged(), 1);
    assert_eq!(numbers(kafka, &topic), [0, 2, 7]);
}

#[tokio::test(flavor = "multi_thread")]
async fn records_for_internal_topics_are_invalid_and_never_sent() {
    let kafka = Kafka::shared();
    let (proxy, marked) = (kafka.proxy(), kafka.topic("marked", 1));
    let mark = edit_response::<MetadataRequest>(|response| {
        response.topics.iter_mut().for_each(|topic| topic.is_internal = true);
    });
    let _marked = proxy.inject(Fault::response(api::METADATA).always(), mark);
    let producer = connect(&proxy.bootstrap(), &[]).await;
    for topic in ["__consumer_offsets", "__transaction_state", "__share_group_state", &marked] {
        let error = soon(producer.send(Record::new(topic).value("x"))).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRecord, "{error}");
        assert!(error.to_string().contains("internal to Kafka"), "{error}");
    }
    assert_eq!(proxy.count(api::PRODUCE), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_first_of_several_missing_topics_gets_the_whole_wait() {
    let wait = std::time::Duration::from_secs(4);
    let properties =
        [("topic.metadata.propagation.max.ms", "4000"), ("allow.auto.create.topics", "false")];
    let producer = connect(&Kafka::shared().bootstrap(), &properties).await;
    let missing = [(); 6].map(|()| unique("missing"));
    let started = std::time::Instant::now();
    let deliveries = soon(producer.send_many(missing.iter().map(|name| Record::new(name)))).await;
    let failures = soon(deliveries.unwrap()).await.unwrap_err();
    assert_eq!(
        refused(&failures),
        [0, 1, 2, 3, 4, 5].map(|at| (at, ErrorKind::UnknownTopic, false))
    );
    assert!((wait..6 * wait).contains(&started.elapsed()), "{:?}", started.elapsed());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deleted_topic_fails_its_records_and_a_recreated_one_takes_them() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("recreated", 1);
    let properties =
        [("topic.metadata.propagation.max.ms", "1000"), ("allow.auto.create.topics", "false")];
    let producer = connect(&kafka.bootstrap(), &properties).await;
    write(&producer, &topic, 0..3).await;
    kafka.admin().delete_topic(&topic);
    let error = soon(queue(&producer, &topic, 3..4).await.remove(0)).await.unwrap_err();
    assert_eq!(error.cause().kind(), ErrorKind::UnknownTopic, "{error}");

    kafka.admin().create_topic(&topic, 1, None, &[]);
    assert_eq!(write(&producer, &topic, 4..6).await, [0, 1]);
    assert_eq!(numbers(kafka, &topic), [4, 5]);
}
