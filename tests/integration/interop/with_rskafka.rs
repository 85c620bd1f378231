//! rskafka, whose codec shares nothing with Java's or librdkafka's.

use std::collections::BTreeMap;

use kajaq_testcontainers::{Kafka, Record};
use rskafka::client::partition::{Compression, PartitionClient, UnknownTopicHandling};

use super::{assert_same, awkward, read, stored, write};

async fn rskafka(topic: &str) -> PartitionClient {
    let brokers = Kafka::shared().bootstrap().split(',').map(str::to_owned).collect();
    let client = rskafka::client::ClientBuilder::new(brokers).build().await.unwrap();
    client.partition_client(topic, 0, UnknownTopicHandling::Retry).await.unwrap()
}

/// rskafka's lz4 and zstd compile C, and its headers are a map.
#[tokio::test(flavor = "multi_thread")]
async fn rskafka_and_kajaq_read_each_other() {
    let kafka = Kafka::shared();
    let records = awkward().into_iter().map(|record| Record { headers: Vec::new(), ..record });
    let records: Vec<_> =
        records.map(|record| record.header("a", "").header("b", [0xff])).collect();
    let theirs = records.iter().cloned().map(|record| rskafka::record::Record {
        key: record.key,
        value: record.value,
        headers: BTreeMap::from_iter(record.headers.into_iter().map(|(k, v)| (k, v.unwrap()))),
        timestamp: rskafka::chrono::DateTime::from_timestamp_millis(record.timestamp).unwrap(),
    });
    let theirs: Vec<_> = theirs.collect();
    for (codec, compression) in [
        ("none", Compression::NoCompression),
        ("gzip", Compression::Gzip),
        ("snappy", Compression::Snappy),
    ] {
        let topic = kafka.topic("from-rskafka", 1);
        rskafka(&topic).await.produce(theirs.clone(), compression).await.unwrap();
        assert_same(&read(&topic, records.len()).await.0, &stored(&topic, &records), codec);

        let topic = kafka.topic("to-rskafka", 1);
        write(&kafka.bootstrap(), &topic, codec, &records).await;
        let (fetched, _) =
            rskafka(&topic).await.fetch_records(0, 1..10_000_000, 1000).await.unwrap();
        assert!(fetched.iter().map(|each| &each.record).eq(&theirs), "{codec}");
    }
}
