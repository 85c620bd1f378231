//! The forms in which the client takes its arguments, and the values that tests can make.

use std::collections::HashMap;

use kajaq::client::{
    Batch, Config, Consumer, Delivery, Header, Message, OwnedRecord, Producer, Receipt, Record,
    TopicPartition,
};
use kajaq_testcontainers::{Kafka, unique};

#[tokio::test(flavor = "multi_thread")]
async fn a_record_is_forwarded_with_the_calls_that_come_to_mind_first() {
    let kafka = Kafka::shared();
    let (from, to) = (kafka.topic("from", 1), kafka.topic("to", 1));
    let original = kajaq_testcontainers::Record::new("pear").header("a", "1").null_header("b");
    kafka.java().produce(&from, std::slice::from_ref(&original));
    let properties = HashMap::from([
        ("bootstrap.servers", kafka.bootstrap()),
        ("group.id", unique("forward")),
        ("auto.offset.reset", "earliest".to_owned()),
    ]);
    let config: Config = properties.iter().collect();
    let (consumer, producer) =
        tokio::try_join!(Consumer::connect(&config), Producer::connect(&config)).unwrap();

    fn subscribe_generically(consumer: &Consumer, topic: impl Into<String>) {
        consumer.subscribe([topic]).unwrap();
    }
    subscribe_generically(&consumer, &from);
    consumer.subscribe([from.clone().as_mut_str()]).unwrap();
    consumer.subscribe([std::borrow::Cow::from(&from)]).unwrap();
    consumer.subscribe(std::slice::from_ref(&from)).unwrap();
    consumer.subscribe([std::sync::Arc::<str>::from(&*from).as_ref()]).unwrap();
    let topics = vec![from.as_str()];
    consumer.subscribe(&topics).unwrap();
    consumer.subscribe(&[from.as_str()]).unwrap();
    consumer.subscribe(&[&from]).unwrap();
    let message = consumer.stream().next().await.unwrap().unwrap();
    let mut headers = Vec::new();
    for header in message.headers() {
        headers.push(header);
    }
    let record = Record::new(&to).optional_key(message.key()).optional_value(message.value());
    let record = record.headers(&headers);
    producer.send(record).await.unwrap().await.unwrap();
    let copy = kafka.librdkafka().consume(&to).remove(0);
    assert_eq!((copy.key, copy.value, copy.headers), (None, original.value, original.headers));
    consumer.close().await.unwrap();

    let misspelt = Config::from_iter([("bootstrap.server", "localhost")]);
    let error = Producer::connect(&misspelt).await.unwrap_err();
    assert!(error.to_string().contains("did you mean `bootstrap.servers`"), "{error}");
}

#[tokio::test]
async fn messages_and_deliveries_can_be_made_without_a_broker() {
    let headers = [Header::new("a", "1"), Header::null("b")];
    let record = Record::new("orders").partition(3).key("").headers(&headers).timestamp(5);
    let message = Message::from_record(record, 41);
    assert_eq!((message.topic(), message.partition(), message.offset()), ("orders", 3, 41));
    assert_eq!((message.key(), message.value(), message.timestamp()), (Some(&b""[..]), None, 5));
    assert_eq!(Vec::from_iter(message.headers()), headers);
    let built = OwnedRecord::new("orders").partition(3).key("").headers(&headers).timestamp(5);
    assert_eq!(OwnedRecord::from(record), built);

    let partition = TopicPartition::new("orders", 0);
    let records = ["a", "bc"].map(|value| Record::new("").value(value));
    let batch = Batch::from_records(partition.clone(), 7, records).unwrap();
    let read: Vec<_> = batch.iter().map(|each| (each.offset(), each.value().unwrap())).collect();
    assert_eq!((read, batch.next_offset()), (vec![(7, &b"a"[..]), (8, b"bc")], 9));
    assert!(Batch::from_records(partition, 0, []).is_none());
    assert_eq!(Delivery::from(Ok(Receipt::new(3, Some(41)))).await.unwrap().offset, Some(41));
}

#[test]
fn a_record_borrows_from_a_mutable_reference_which_stays_usable() {
    struct Scratch<'a> {
        key: &'a mut String,
    }
    fn reuse(scratch: &mut Scratch<'_>, value: &mut Vec<u8>) -> [OwnedRecord; 2] {
        [b'a', b'b'].map(|byte| {
            let record = Record::new("orders").key(scratch.key).value(value).into();
            scratch.key.push(byte.into());
            value.push(byte);
            record
        })
    }
    let expected = ["", "a"].map(|text| OwnedRecord::new("orders").key(text).value(text));
    assert_eq!(reuse(&mut Scratch { key: &mut String::new() }, &mut Vec::new()), expected);
}
