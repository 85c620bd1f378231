//! Finding a key's records, and the flags that Kafka's own tools have.

use kajaq_testcontainers::{Kafka, Record, unique};

use super::{feed, kajaq, kajaq_with, numbered, values};

#[test]
fn a_key_is_read_from_the_partition_that_its_producer_chose_and_no_other() {
    let kafka = Kafka::shared();
    let keys = ["7", "-7", "orders/é", "--json"];
    let records = keys.map(|key| ["a", "b"].map(|value| Record::new(value).key(key))).concat();
    for (producer, flags) in [
        (kafka.java(), ""),
        (
            kafka.librdkafka().set("partitioner", "consistent_random"),
            "-X partitioner=consistent_random",
        ),
    ] {
        let topic = kafka.topic("keyed", 7);
        let places = producer.produce(&topic, &records);
        let elsewhere = (places[0].0 + 1) % 7;
        kafka.java().produce(&topic, &[Record::new("stray").key("7").partition(elsewhere)]);
        let consume = |more: &str| kajaq(&format!("consume -t {topic} -e {flags} {more}"));
        for key in keys {
            assert_eq!(consume(&format!("--key {key}")).text(), "a\nb\n", "{key}");
        }
        assert_eq!(consume(&format!("--key 7 -p {elsewhere}")).text(), "stray\n");
        let absent = consume("--key absent");
        assert!(absent.stderr.contains("no record with this key"), "{}", absent.stderr);
        assert_eq!(absent.text(), "");
    }
}

#[test]
fn a_filter_that_selects_by_key_or_header_takes_values_that_are_not_json() {
    let (kafka, topic) = (Kafka::shared(), Kafka::shared().topic("mixed", 1));
    let records = [
        Record::new(b"\xff\0".to_vec()).key("a").header("kind", "binary"),
        Record::new("plain text").key("b"),
        Record::new(r#"{ "n": 1 }"#).key("b"),
    ];
    kafka.java().produce(&topic, &records);
    let consume = |filter: &str| kajaq_with(&format!("consume -t {topic} -e"), filter);
    for filter in [
        r#"select($key == "b")"#,
        r#"select($key | test("^[b-z]"))"#,
        r#"select($offset > 0 and ($key | IN("b", "c")))"#,
        r#"if header("kind") then empty end"#,
    ] {
        assert_eq!(consume(filter).text(), "plain text\n{\"n\":1}\n", "{filter}");
    }
    assert_eq!(consume(r#"select(header("kind") == "binary")"#).bytes(), b"\xff\0\n");
    for filter in [".", r#"select($key == "a" and .n)"#, r#"select($key == "a" or $input)"#] {
        consume(filter).fails(1, &["offset 0", "not JSON"]);
    }
}

#[test]
fn from_beginning_does_not_rewind_a_group() {
    let (kafka, topic, group) = (Kafka::shared(), numbered(3), unique("console"));
    let line = format!(
        "consume --bootstrap-server {} --topic {topic} --from-beginning -e -X auto.offset.reset=latest",
        kafka.bootstrap()
    );
    assert_eq!(kajaq(&line).text(), "0\n1\n2\n");
    assert_eq!(kajaq(&format!("{line} --group {group} -c 2")).text(), "0\n1\n");
    assert_eq!(kajaq(&format!("{line} --group {group}")).text(), "2\n");
}

#[test]
fn the_value_of_any_flag_may_start_with_a_hyphen() {
    let topic = Kafka::shared().topic("hyphens", 1);
    feed(&format!("produce -t {topic} -K -> -k -none -H -a=-b"), "k->v\nw\n").bytes();
    assert_eq!(kajaq(&format!("consume -t {topic} -e -K -- -D -|")).text(), "k--v-|-none--w-|");
    assert_eq!(kajaq(&format!("consume -t {topic} -c 1 -f %h")).text(), "-a=-b");
}

#[test]
fn with_a_transactional_id_all_of_the_input_is_committed_or_none() {
    let (kafka, topic) = (Kafka::shared(), Kafka::shared().topic("atomic", 1));
    let line = format!("produce -t {topic} --json -X transactional.id={}", unique("import"));
    feed(&line, "1 2 oops").fails(1, &["not JSON", "the transaction is aborted"]);
    let too_large = format!("3 \"{}\" 4", "x".repeat(2_000_000));
    feed(&line, too_large).fails(1, &["MESSAGE_TOO_LARGE", "the transaction is aborted"]);
    feed(&line, "").bytes();
    feed(&line, "5 6").bytes();
    kajaq_testcontainers::wait_until("the commit", || !values(&topic).is_empty());
    let committed = kafka.java().set("isolation.level", "read_committed").consume(&topic);
    assert_eq!(Vec::from_iter(committed.iter().map(Record::text)), ["5", "6"]);
    assert!(committed[0].offset > 2, "the first two were written, and aborted");
}
