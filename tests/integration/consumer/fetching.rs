//! Records, limits and sessions.

use std::time::Duration;

use kajaq::client::Position;
use kajaq_testcontainers::{Action, Fault, Kafka, Record, api, unique, wait_for, wait_until};

use super::{assigned, at, fill, idle_until, next_batch, numbered, offsets, read};

#[tokio::test(flavor = "multi_thread")]
async fn records_in_every_codec_read_as_java_reads_them() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("codecs", 1);
    let mut records = vec![
        Record::tombstone().key(""),
        Record::new("").timestamp(0),
        Record::new([0, 255])
            .key("k")
            .header("a", "1")
            .header("a", "2")
            .null_header("b")
            .header("c", ""),
    ];
    let small = records.clone();
    records.extend((0..300).map(|n| Record::new(format!("{n} ").repeat(100))));
    let codecs = ["none", "gzip", "snappy", "lz4", "none", "zstd"];
    for codec in codecs.into_iter().filter(|codec| *codec != "zstd" || cfg!(feature = "zstd")) {
        kafka.java().set("compression.type", codec).produce(&topic, &records);
        kafka.librdkafka().set("compression.type", codec).produce(&topic, &records);
        kafka.java().set("compression.type", codec).produce(&topic, &small);
    }
    let expected = kafka.java().consume(&topic);
    assert_eq!(
        read(&assigned(&kafka.bootstrap(), &topic, 1, &[]).await, expected.len()).await,
        expected
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_brokers_time_replaces_the_producers_where_the_topic_says_so() {
    let kafka = Kafka::shared();
    let topic = kafka.topic_with("append-time", 1, &[("message.timestamp.type", "LogAppendTime")]);
    kafka.java().produce(&topic, &[Record::new("a").timestamp(1), Record::new("b").timestamp(2)]);
    let records = read(&assigned(&kafka.bootstrap(), &topic, 1, &[]).await, 2).await;
    assert!(records[0].timestamp > 2);
    assert_eq!(records, kafka.java().consume(&topic));
}

#[tokio::test(flavor = "multi_thread")]
async fn batches_cut_short_or_larger_than_every_limit_arrive_and_no_partition_starves() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("limits", 3);
    let sized =
        |partition, size, count| vec![Record::new(vec![b'x'; size]).partition(partition); count];
    let records = [sized(0, 700, 200), sized(1, 700, 200), sized(2, 20_000, 3)].concat();
    kafka.java().set("batch.size", 1).produce(&topic, &records);
    let expected = kafka.java().consume(&topic);

    let proxy = kafka.proxy();
    for has_sessions in [true, false] {
        let _edit = (!has_sessions).then(|| super::tampering::refuse_sessions(&proxy));
        let limits = [("fetch.message.max.bytes", "2000"), ("fetch.max.bytes", "3000")];
        let mut records = Vec::new();
        let consumer = assigned(&proxy.bootstrap(), &topic, 3, &limits).await;
        while records.len() < expected.len() {
            records.extend(read(&consumer, 1).await);
        }
        let last_large = records.iter().rposition(|record| record.partition == 2).unwrap();
        assert!(last_large < 100, "the large batches waited for {last_large} others");
        records.sort_by_key(|record| record.partition);
        assert_eq!(records, expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_position_passes_what_compaction_removed() {
    let kafka = Kafka::shared();
    let compacting =
        [("cleanup.policy", "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];
    let topic = kafka.topic_with("compacted", 1, &compacting);
    let write = |keys: &str, time| {
        let records: Vec<_> =
            keys.chars().map(|key| Record::new("v").key(key.to_string()).timestamp(time)).collect();
        kafka.java().set("linger.ms", 1000).produce(&topic, &records);
    };
    // The first batch loses its tail, and the second all its records. The last is in the open segment.
    for (keys, time) in [("abcd", 1000), ("ef", 2000), ("cdef", 3000), ("z", 4000)] {
        write(keys, time);
    }
    let compacted = || Some(kafka.java().consume(&topic)).filter(|records| records.len() == 7);
    let expected = wait_for("the log to be compacted", compacted);
    assert_eq!(offsets(&expected), [0, 1, 6, 7, 8, 9, 10]);

    let consumer =
        assigned(&kafka.bootstrap(), &topic, 1, &[("fetch.message.max.bytes", "1")]).await;
    assert_eq!(read(&consumer, 7).await, expected);
    consumer.seek(&at(&topic, 0), Position::Offset(3)).unwrap();
    assert_eq!(read(&consumer, 5).await, expected[2..]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_queue_stops_fetching_and_a_drained_one_resumes_it_at_once() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("queue", 1);
    kafka.java().set("batch.size", 1).produce(&topic, &vec![Record::new(vec![b'x'; 1000]); 200]);
    for limit in [("queued.min.messages", "4"), ("queued.max.messages.kbytes", "4")] {
        // Any pause or long poll would outlast the test's deadline.
        let slow = ["fetch.error.backoff.ms", "fetch.wait.max.ms"].map(|name| (name, "300000"));
        let properties = [&[limit, ("fetch.message.max.bytes", "1")], &slow[..]].concat();
        let consumer = assigned(&kafka.bootstrap(), &topic, 1, &properties).await;
        let mut count = 0;
        while count < 200 {
            let ahead = (count + 3).min(200) * 1000;
            wait_until("a prefetch", || consumer.statistics().bytes_fetched > ahead);
            let fetched = consumer.statistics().bytes_fetched;
            assert!(
                fetched < (count + 6) * 1100,
                "{fetched} bytes were fetched for {count} records"
            );
            count += next_batch(&consumer).await.len() as u64;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_broker_waits_for_fetch_min_bytes() {
    let kafka = Kafka::shared();
    let (topic, proxy) = (kafka.topic("min-bytes", 1), kafka.proxy());
    fill(kafka, &topic, 1, 0..1);
    let properties = [("fetch.min.bytes", "5000"), ("fetch.wait.max.ms", "300000")];
    let consumer = assigned(&proxy.bootstrap(), &topic, 1, &properties).await;
    wait_until("a fetch", || proxy.count(api::FETCH) == 1);
    kafka.java().produce(&topic, &[Record::new(vec![b'x'; 5000])]);
    assert_eq!(next_batch(&consumer).await.len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn idle_partitions_add_nothing_to_a_fetch() {
    let kafka = Kafka::shared();
    let (topic, proxy) = (kafka.topic("session", 40), kafka.proxy());
    let consumer = assigned(&proxy.bootstrap(), &topic, 40, &[]).await;
    idle_until(&consumer, || consumer.lag().len() == 40).await;
    let settled = proxy.requests().len();
    for number in 0..3 {
        kafka.java().produce(&topic, &numbered(7, number..number + 1));
        assert_eq!(offsets(&read(&consumer, 1).await), [number]);
    }
    let requests = proxy.requests();
    let fetches: Vec<_> =
        requests[settled..].iter().filter(|request| request.api == api::FETCH).collect();
    assert!(
        fetches.len() >= 2 && fetches.iter().all(|fetch| fetch.size < 120 && fetch.version >= 13),
        "{fetches:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quota_slows_reading_and_loses_nothing() {
    let kafka = Kafka::shared();
    let (topic, client) = (kafka.topic("quota", 1), unique("quota"));
    kafka.java().produce(&topic, &vec![Record::new(vec![b'x'; 1000]); 300]);
    kafka.admin().set_quota(&client, "consumer_byte_rate", 100_000.0);
    let consumer = assigned(&kafka.bootstrap(), &topic, 1, &[("client.id", &client)]).await;
    super::in_time(async {
        while consumer.statistics().throttled_ms == 0 {
            consumer.seek(&at(&topic, 0), Position::Offset(0)).unwrap();
            assert_eq!(offsets(&read(&consumer, 300).await), Vec::from_iter(0..300));
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn fetches_from_a_distant_broker_grow_unless_their_size_is_set() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("distant", 1);
    kafka.java().produce(&topic, &vec![Record::new(vec![b'x'; 200_000]); 40]);
    for (properties, fetches) in
        [(&[][..], 2..=4), (&[("max.partition.fetch.bytes", "1048576")], 9..=11)]
    {
        let proxy = kafka.proxy();
        let delay = Action::Delay(Duration::from_millis(20));
        let _delay = proxy.inject(Fault::response(api::FETCH).always(), delay);
        let consumer = assigned(&proxy.bootstrap(), &topic, 1, properties).await;
        read(&consumer, 40).await;
        // Up to two more follow the last record.
        let count = consumer.statistics().fetch_requests;
        assert!(fetches.contains(&count), "{count} fetches with {properties:?}");
    }
}
