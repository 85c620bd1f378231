//! Record batches between kajaq and clients that we did not write, in both directions.

mod with_rskafka;

use std::sync::{Arc, Mutex};

use kajaq::client::{self, Config, Consumer, Header, Position, Producer, TopicPartition};
use kajaq_testcontainers::{Action, DEADLINE, Fault, Kafka, Record, api, social};

#[cfg(feature = "zstd")]
const CODECS: &[&str] = &["none", "gzip", "snappy", "lz4", "zstd"];
#[cfg(not(feature = "zstd"))]
const CODECS: &[&str] = &["none", "gzip", "snappy", "lz4"];

/// Posts, with one record that compresses to almost nothing and one that does not compress.
/// Each of the two spans several of lz4's 64 KiB blocks and of snappy's 32 KiB ones.
fn bulk() -> Vec<Record> {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<_> = (0..140_000).map(|_| random.u8(0x20..)).collect();
    let posts = social::Posts::new(1).take(500).map(Record::new);
    let all = posts.chain([Record::new(noise), Record::new("ab".repeat(100_000))]);
    all.enumerate().map(|(number, record)| record.key(format!("key-{number}"))).collect()
}

/// `bulk`, and every pairing of null, empty and binary, with timestamps that jump both ways.
fn awkward() -> Vec<Record> {
    let shapes = [None, Some(Vec::new()), Some(Vec::from_iter(0..=255))];
    let mut records = bulk();
    for (key, value) in shapes.iter().flat_map(|key| shapes.iter().map(move |value| (key, value))) {
        let plain = Record { key: key.clone(), value: value.clone(), ..Record::tombstone() };
        records.push(plain.clone().header("twice", [0, 0xff]).null_header("").header("twice", ""));
        records.push(plain);
    }
    records.push((0..200).fold(Record::new("many"), |record, n| record.header("é", n.to_string())));
    let times = [1_700_000_000_000, 1, 1_700_000_000_001, 86_400_000].into_iter().cycle();
    records.into_iter().zip(times).map(|(record, millis)| record.timestamp(millis)).collect()
}

/// `records` as they read from a new topic with one partition.
fn stored(topic: &str, records: &[Record]) -> Vec<Record> {
    let place = |(offset, record): (i64, &Record)| Record {
        topic: topic.to_owned(),
        partition: 0,
        offset,
        ..record.clone()
    };
    (0..).zip(records).map(place).collect()
}

#[track_caller]
fn assert_same(read: &[Record], expected: &[Record], case: &str) {
    read.iter().zip(expected).for_each(|(read, expected)| assert_eq!(read, expected, "{case}"));
    assert_eq!(read.len(), expected.len(), "{case}");
}

/// A client that cannot use a codec may quietly send plain batches, which would prove nothing.
#[track_caller]
fn assert_compressed_by(codec: &str, wire_bytes: u64, records: &[Record]) {
    let plain: usize = records.iter().flat_map(|record| &record.value).map(Vec::len).sum();
    assert_eq!(wire_bytes < plain as u64, codec != "none", "{codec}: {wire_bytes} for {plain}");
}

/// Writes with kajaq, and gives the bytes sent.
async fn write(bootstrap: &str, topic: &str, codec: &str, records: &[Record]) -> u64 {
    let config = Config::new(bootstrap).set("compression.codec", codec).unwrap();
    let producer = Producer::connect(&config.set("linger.ms", "60000").unwrap()).await.unwrap();
    for record in records {
        let headers = record.headers.iter().map(|(name, value)| match value {
            Some(value) => Header::new(name, value),
            None => Header::null(name),
        });
        let headers: Vec<_> = headers.collect();
        let ours = client::Record::new(topic)
            .key_and_value(record.key.as_deref(), record.value.as_deref());
        let ours = ours.headers(&headers[..]);
        let ours = if record.timestamp < 0 { ours } else { ours.timestamp(record.timestamp) };
        drop(producer.send(ours).await.unwrap());
    }
    producer.close().await.unwrap();
    producer.statistics().bytes_sent
}

/// Reads the first partition with kajaq, and gives the bytes fetched too.
async fn read(topic: &str, count: usize) -> (Vec<Record>, u64) {
    let consumer = Consumer::connect(&Config::new(&Kafka::shared().bootstrap())).await.unwrap();
    consumer.assign([(TopicPartition::new(topic, 0), Position::Beginning)]).unwrap();
    let owned = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
    let mut records = Vec::new();
    while records.len() < count {
        let batch = tokio::time::timeout(DEADLINE, consumer.recv()).await.unwrap().unwrap();
        records.extend(batch.iter().map(|message| Record {
            topic: message.topic().to_owned(),
            partition: message.partition(),
            offset: message.offset(),
            timestamp: message.timestamp(),
            key: owned(message.key()),
            value: owned(message.value()),
            headers: Vec::from_iter(message.headers().iter().map(|header| {
                (String::from_utf8(header.key().to_vec()).unwrap(), owned(header.value()))
            })),
        }));
    }
    (records, consumer.statistics().bytes_fetched)
}

#[tokio::test(flavor = "multi_thread")]
async fn java_librdkafka_and_kcat_read_what_kajaq_writes_in_every_codec() {
    let (kafka, records) = (Kafka::shared(), awkward());
    for codec in CODECS {
        let topic = kafka.topic("written", 1);
        assert_compressed_by(
            codec,
            write(&kafka.bootstrap(), &topic, codec, &records).await,
            &records,
        );
        let expected = stored(&topic, &records);
        assert_same(&kafka.java().consume(&topic), &expected, &format!("Java, {codec}"));
        assert_same(
            &kafka.librdkafka().consume(&topic),
            &expected,
            &format!("librdkafka, {codec}"),
        );
        assert_same(&kafka.kcat().consume(&topic), &expected, &format!("kcat, {codec}"));
    }
}

/// Java frames snappy in xerial's blocks, and librdkafka writes it raw.
#[tokio::test(flavor = "multi_thread")]
async fn kajaq_reads_what_java_and_librdkafka_write_in_every_codec() {
    let (kafka, records) = (Kafka::shared(), awkward());
    for (name, writer) in [("Java", kafka.java()), ("librdkafka", kafka.librdkafka())] {
        for codec in CODECS {
            let topic = kafka.topic("read", 1);
            let writer = writer.clone().set("compression.type", codec).set("batch.size", 900_000);
            writer.set("linger.ms", 1000).produce(&topic, &records);
            let (read, fetched) = read(&topic, records.len()).await;
            assert_same(&read, &stored(&topic, &records), &format!("{name}, {codec}"));
            assert_compressed_by(codec, fetched, &records);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn kajaq_reads_what_kcat_writes_in_every_codec() {
    let kafka = Kafka::shared();
    let records = bulk().into_iter().chain([Record::tombstone().key("gone")]);
    let records: Vec<_> = records.map(|record| record.header("a", "1").null_header("a")).collect();
    for codec in CODECS {
        let topic = kafka.topic("read", 1);
        kafka
            .kcat()
            .set("compression.codec", codec)
            .set("linger.ms", 100)
            .produce(&topic, &records);
        let (read, fetched) = read(&topic, records.len()).await;
        assert_same(&read, &kafka.java().consume(&topic), codec);
        let untimed: Vec<_> = read.into_iter().map(|record| record.timestamp(-1)).collect();
        assert_same(&untimed, &stored(&topic, &records), codec);
        assert_compressed_by(codec, fetched, &records);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_broker_recompresses_kajaqs_batches_into_another_codec() {
    let (kafka, records) = (Kafka::shared(), awkward());
    for pair in CODECS.windows(2) {
        let topic = kafka.topic_with("recompressed", 1, &[("compression.type", pair[1])]);
        write(&kafka.bootstrap(), &topic, pair[0], &records).await;
        let (read, fetched) = read(&topic, records.len()).await;
        assert_same(&read, &stored(&topic, &records), &format!("{pair:?}"));
        assert_compressed_by(pair[1], fetched, &records);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_of_any_bytes_land_on_the_partition_that_java_picks() {
    let (kafka, mut random) = (Kafka::shared(), fastrand::Rng::with_seed(2));
    let key = |length| Vec::from_iter((0..length % 20).map(|_| random.u8(..)));
    let records: Vec<_> = (0..400).map(key).map(|key| Record::new("x").key(key)).collect();
    let topics = ["ours", "theirs"].map(|prefix| kafka.topic(prefix, 7));
    write(&kafka.bootstrap(), &topics[0], "none", &records).await;
    kafka.java().produce(&topics[1], &records);
    let places = |topic: &String| {
        Vec::from_iter(kafka.java().consume(topic).into_iter().map(|r| (r.partition, r.key)))
    };
    assert_eq!(places(&topics[0]), places(&topics[1]));
    assert_eq!(places(&topics[0]).len(), records.len());
}

/// Apache Kafka mends a wrong `maxTimestamp`, so this looks at the request itself.
#[tokio::test(flavor = "multi_thread")]
async fn a_batch_states_its_highest_timestamp_and_the_brokers_time_can_replace_it() {
    let kafka = Kafka::shared();
    let topic = kafka.topic_with("appended", 1, &[("message.timestamp.type", "LogAppendTime")]);
    let (proxy, sent) = (kafka.proxy(), Arc::new(Mutex::new(Vec::new())));
    let copy = Arc::clone(&sent);
    let note = Action::edit(move |_, frame| copy.lock().unwrap().clone_from(frame));
    let _watch = proxy.inject(Fault::request(api::PRODUCE), note);
    let records = [5_000, 9_000, 1_000].map(|millis| Record::new("x").timestamp(millis));
    write(&proxy.bootstrap(), &topic, "lz4", &records).await;

    let first_and_highest = [5_000_i64, 9_000].map(i64::to_be_bytes).concat();
    assert!(sent.lock().unwrap().windows(16).any(|window| window == first_and_highest));
    let (read, _) = read(&topic, records.len()).await;
    assert_same(&read, &kafka.java().consume(&topic), "LogAppendTime");
    assert!(read.iter().all(|record| record.timestamp > 1_000_000_000_000));
}
