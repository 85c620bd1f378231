//! The oldest supported releases of Kafka, and a few since. `.ci/full brokers` runs these.

use kajaq::client::{
    Admin, Compression, Config, Consumer, ErrorKind, Login, NewTopic, OffsetReset, Producer, Record,
};
use kajaq_testcontainers::{DEADLINE, Kafka, PASSWORD, Record as Expected, USER, unique};
use tokio::time::timeout;

use crate::admin::assert_refused;

const CODECS: [&str; 4] = ["none", "gzip", "snappy", "lz4"];

macro_rules! releases {
    ($($name:ident $version:literal)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "starts a broker of its own version"]
        async fn $name() {
            check($version).await;
        }
    )*};
}

releases!(kafka_2_1 "2.1.1" kafka_2_8 "2.8.2" kafka_3_9 "3.9.2" kafka_4_4 "4.4.0");

async fn check(version: &str) {
    let login = format!(
        "org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}=\"{PASSWORD}\";"
    );
    let builder = Kafka::builder()
        .version(version)
        .listener("SASL", "SASL_PLAINTEXT")
        .property("sasl.enabled.mechanisms", "PLAIN");
    let kafka = builder.property("listener.name.sasl.plain.sasl.jaas.config", login).start();
    let config = Config::new(&kafka.listener("SASL"))
        .login(Login::Plain, USER, PASSWORD)
        .offset_reset(OffsetReset::Earliest);
    writes_reads_and_commits(&kafka, &config).await;
    if version < "2.3" {
        refuses_what_the_broker_lacks(&kafka, &config).await;
    }
    if version < "3" {
        reads_old_message_formats(&kafka, &config).await;
    }
}

fn topic(kafka: &Kafka, partitions: i32, configs: &[(&str, &str)]) -> String {
    let name = unique("old");
    kafka.admin().create_topic(&name, partitions, Some(1), configs);
    name
}

type Seen = (i32, i64, i64, Option<Vec<u8>>, Option<Vec<u8>>);

fn seen(records: Vec<Expected>) -> Vec<Seen> {
    records
        .into_iter()
        .map(|each| (each.partition, each.offset, each.timestamp, each.key, each.value))
        .collect()
}

/// Reads `count` records as a member of `group`, and commits them.
async fn read(config: &Config, group: &str, topic: &str, count: usize) -> Vec<Seen> {
    let consumer = Consumer::connect(&config.clone().group_id(group)).await.unwrap();
    consumer.subscribe([topic]).unwrap();
    let mut records = Vec::new();
    while records.len() < count {
        let batch = timeout(DEADLINE, consumer.recv()).await.unwrap().unwrap();
        records.extend(batch.iter().map(|each| {
            let (key, value) = (each.key().map(Vec::from), each.value().map(Vec::from));
            (each.partition(), each.offset(), each.timestamp(), key, value)
        }));
        batch.mark_done();
    }
    consumer.close().await.unwrap();
    records.sort();
    records
}

async fn writes_reads_and_commits(kafka: &Kafka, config: &Config) {
    let (name, group, admin) =
        (unique("written"), unique("group"), Admin::connect(config).await.unwrap());
    admin.create_topic(&NewTopic::new(&name).partitions(2).replicas(1)).await.unwrap();
    let codecs = [
        Compression::None,
        Compression::Gzip,
        Compression::Snappy,
        Compression::Lz4,
        Compression::Zstd,
    ];
    for codec in codecs {
        let producer = Producer::connect(&config.clone().compression(codec)).await.unwrap();
        for number in 0..100 {
            let text = number.to_string();
            drop(producer.send(Record::new(&name).key(&text).value(&text)).await.unwrap());
        }
        producer.flush().await.unwrap();
    }
    let expected = seen(kafka.java().consume(&name));
    assert_eq!(expected.len(), 500);
    assert_eq!(read(config, &group, &name, 500).await, expected);
    let ends: Vec<_> = kafka.admin().end_offsets(&name).into_iter().map(Some).collect();
    assert_eq!(kafka.admin().committed(&group, &name), ends);

    assert!(admin.list_groups().await.unwrap().iter().any(|listed| listed.id == group));
    admin.describe_group(&group).await.unwrap();
    admin.delete_topic(&name).await.unwrap();
}

async fn refuses_what_the_broker_lacks(kafka: &Kafka, config: &Config) {
    let admin = Admin::connect(config).await.unwrap();
    let created = admin.create_topic(&NewTopic::new("defaults")).await;
    assert_refused(
        created,
        ErrorKind::Unsupported,
        "replication factor to the broker needs Kafka 2.4",
    );

    let member = config.clone().group_id("static").set("group.instance.id", "one").unwrap();
    let consumer = Consumer::connect(&member).await.unwrap();
    consumer.subscribe([topic(kafka, 1, &[])]).unwrap();
    let received = timeout(DEADLINE, consumer.recv()).await.unwrap();
    assert_refused(received, ErrorKind::Unsupported, "group.instance.id needs Kafka 2.3");
}

/// The broker stores what Java writes in the topic's format, and serves it unchanged.
async fn reads_old_message_formats(kafka: &Kafka, config: &Config) {
    let records: Vec<_> = (0..300_i64)
        .map(|number| match number % 3 {
            0 => Expected::tombstone().key(number.to_string()),
            1 => Expected::new("").timestamp(1000 + number),
            _ => Expected::new(format!("{number:0900}")).key(""),
        })
        .collect();
    for (format, times) in
        [("0.9.0", "CreateTime"), ("0.10.2", "CreateTime"), ("0.10.2", "LogAppendTime")]
    {
        let name = topic(
            kafka,
            1,
            &[("message.format.version", format), ("message.timestamp.type", times)],
        );
        for codec in CODECS {
            kafka
                .java()
                .set("enable.idempotence", false)
                .set("compression.type", codec)
                .produce(&name, &records);
        }
        let expected = seen(kafka.java().consume(&name));
        assert_eq!((expected.len(), expected[0].2 == -1), (1200, format == "0.9.0"));
        assert_eq!(read(config, &unique("group"), &name, 1200).await, expected);

        // A fetch that starts inside a compressed message gets all of that message.
        let group = unique("group");
        kafka.admin().commit(&group, &name, 0, 457);
        let small = config.clone().set("max.partition.fetch.bytes", "3000").unwrap();
        assert_eq!(read(&small, &group, &name, 1200 - 457).await, expected[457..]);
    }
}
