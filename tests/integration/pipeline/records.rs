//! What reaches the output of each part of a record.

use kajaq_testcontainers::{Kafka, Listener, PASSWORD, Record, USER, unique};
use serde_json::json;

use super::harness::Job;

/// A record without what the log gave it.
fn content(record: Record) -> Record {
    Record { topic: String::new(), partition: -1, offset: 0, ..record }
}

fn awkward() -> Vec<Record> {
    let records = [
        Record::tombstone().key("gone"),
        Record::new("").key(""),
        Record::new("null"),
        Record::new("{ \"spaced\" : 1.0 }\n").key([0, 0, 0, 0, 0, 0, 0x04, 0xd2]),
        Record::new((0..=255).collect::<Vec<u8>>()).header("binary", [0xff, 0]),
        Record::new("1").header("a", "1").header("a", "2").null_header("b").header("c", ""),
    ];
    records
        .into_iter()
        .zip(0..)
        .map(|(record, n)| record.timestamp(1_500_000_000_000 - n))
        .collect()
}

#[test]
fn with_no_processor_any_bytes_are_mirrored() {
    let job = Job::new(1);
    job.feed(&awkward());
    job.run(0);
    let copies: Vec<_> = job.kafka.java().consume(&job.to).into_iter().map(content).collect();
    assert_eq!(copies, awkward().into_iter().map(content).collect::<Vec<_>>());
    let lengths: Vec<_> =
        copies[..3].iter().map(|record| record.value.as_ref().map(Vec::len)).collect();
    assert_eq!(lengths, [None, Some(0), Some(4)]);
}

#[test]
fn a_tombstone_that_loses_its_key_draws_a_warning() {
    let job = Job::new(1).jq(json!({"key": ".id"}));
    job.feed(&[Record::tombstone().key("7")]);
    job.run(0).assert_logged("a tombstone lost its key");
}

#[test]
fn a_filter_leaves_key_headers_time_and_tombstones_alone() {
    let job = Job::new(1).query("[.]");
    let [tombstone, _, null, keyed, _, with_headers] = awkward().try_into().unwrap();
    let sent = [tombstone, null, keyed, with_headers];
    job.feed(&sent);
    job.run(0);
    let values = [None, Some("[null]"), Some(r#"[{"spaced":1.0}]"#), Some("[1]")];
    let expected = sent
        .into_iter()
        .zip(values)
        .map(|(sent, value)| content(Record { value: value.map(Into::into), ..sent }));
    let results: Vec<_> = job.kafka.java().consume(&job.to).into_iter().map(content).collect();
    assert_eq!(results, expected.collect::<Vec<_>>());
}

#[test]
fn large_integers_keep_their_digits() {
    let job = Job::new(1).query(r#"if type == "object" then .a = 1 else . - 10 end"#);
    job.feed_values(&[r#"{"v":9223372036854775807}"#, "13911860366432393"]);
    job.run(0);
    assert_eq!(job.values(), [r#"{"v":9223372036854775807,"a":1}"#, "13911860366432383"]);
}

#[test]
fn a_flag_becomes_a_deletion_under_the_same_key() {
    let job = Job::new(1).jq(json!({"tombstone": ".isDeleted"}));
    job.feed(&[
        Record::new(r#"{"isDeleted":true}"#).key("a"),
        Record::new(r#"{"isDeleted":false}"#).key("b"),
    ]);
    job.run(0);
    let results = job.results();
    assert_eq!((results[0].key_text(), &results[0].value), ("a", &None));
    assert_eq!((results[1].key_text(), results[1].text()), ("b", r#"{"isDeleted":false}"#));
}

#[test]
fn a_computed_key_lands_where_java_or_librdkafka_puts_it() {
    let kafka = Kafka::shared();
    let from = kafka.topic("in", 1);
    kafka.java().produce(&from, &[Record::new(r#"{"id":"TT0124"}"#)]);
    for (properties, partition) in
        [(json!({}), 10), (json!({"partitioner": "consistent_random"}), 9)]
    {
        let job = Job::between(kafka, from.clone(), kafka.topic("out", 15));
        let job = job.jq(json!({"key": ".id"})).set("output/kafka/properties", properties);
        job.run(0);
        assert_eq!(
            job.results().iter().map(|record| record.partition).collect::<Vec<_>>(),
            [partition]
        );
    }
}

#[test]
fn a_pattern_reads_several_topics_and_a_filter_routes_their_records() {
    let job = Job::new(2);
    let prefix = unique("shop");
    let [north, south, unmatched] =
        [".north", ".south", ".north.old"].map(|suffix| format!("{prefix}{suffix}"));
    for (topic, value) in [(&north, r#"{"vip":true}"#), (&south, "{}"), (&unmatched, "{}")] {
        job.kafka.admin().create_topic(topic, 1, None, &[]);
        job.kafka.java().produce(topic, &[Record::new(value).header("via", "web")]);
    }
    let vip = job.kafka.topic("vip", 2);
    let job = job
        .set("input/kafka/topics", format!(r"{prefix}\.[a-z]+"))
        .set("input/kafka/regexp_topics", true)
        .jq(json!({
            "args": {"vip": vip},
            "topic": "if .vip then $vip else null end",
            "partition": "1",
            "timestamp": "1000 + $offset",
            "headers": r#"$headers + [{key: "from", value: $topic}]"#,
        }));
    job.run(0);
    for (topic, origin) in [(&vip, &north), (&job.to, &south)] {
        let [record] = job.kafka.kcat().consume(topic).try_into().unwrap();
        let expected = Record::new("").header("via", "web").header("from", origin.as_str());
        assert_eq!(
            (record.partition, record.timestamp, record.headers),
            (1, 1000, expected.headers)
        );
    }
}

#[test]
fn input_and_output_may_be_on_different_clusters_with_tls_and_sasl() {
    let (plain, secure) = (Kafka::shared(), crate::security::secure_kafka());
    let certificates = secure.certificates();
    let authority = certificates.path("ca.pem");
    let middle = secure.topic("middle", 1);
    let outward = Job::between(plain, plain.topic("in", 1), middle.clone())
        .set("output/kafka/addresses", secure.bootstrap_for(Listener::SaslTls))
        .set("output/kafka/tls", json!({"enabled": true, "root_cas_file": authority}))
        .set(
            "output/kafka/sasl",
            json!({"mechanism": "SCRAM-SHA-512", "user": USER, "password": PASSWORD}),
        );
    outward.feed_values(&["a", "b"]);
    assert!(!outward.run(0).log().contains(PASSWORD));

    let identity = json!({"cert_file": certificates.path("client.pem"), "key_file": certificates.path("client.key")});
    let back = Job::between(plain, middle, plain.topic("out", 1))
        .set("input/kafka/addresses", secure.bootstrap_for(Listener::MutualTls))
        .set("input/kafka/tls", json!({"root_cas_file": authority, "client_certs": [identity]}));
    back.run(0);
    assert_eq!(back.values(), ["a", "b"]);

    let wrong = outward.set("output/kafka/sasl/password", "wrong");
    wrong.run(1).assert_logged("cannot connect to the output");

    let secrets = kajaq_testcontainers::Scratch::new("secrets");
    let file = secrets.write("password", format!("\u{feff}{PASSWORD}\r\n"));
    let sasl = json!({"mechanism": "SCRAM-SHA-512", "user": USER, "password_file": file});
    wrong.feed_values(&["c"]);
    wrong.set("output/kafka/sasl", sasl).run(0);
    back.run(0);
    assert_eq!(back.values(), ["a", "b", "c"]);
}
