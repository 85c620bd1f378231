use kajaq_testcontainers::{Kafka, Record};

use super::{feed, kajaq, values};

/// What users have stored: it never changes, and a new version gets a file beside it.
const FIXTURE: &str = include_str!("version-1.dump");

fn fixture_records() -> [Record; 6] {
    let headed = Record::tombstone().key("gone").header("a", "1").header("a", "2");
    [
        Record::new("{\n  \"b\": \"é\"\r\n}\n").key(r#"{"a":1}"#).timestamp(1_524_599_100_000),
        Record::new(*b"\xff\xfe\0")
            .key(1234_u64.to_be_bytes())
            .header("raw", *b"\x80")
            .timestamp(0),
        headed.null_header("b").header("c", "").timestamp(3),
        Record::new("").key("").timestamp(4),
        Record::new("null").timestamp(5),
        Record::tombstone().timestamp(6),
    ]
}

/// The records as Java reads them, but for the topic's name.
fn contents(topic: &str) -> Vec<Record> {
    let records = Kafka::shared().java().consume(topic).into_iter();
    records.map(|record| Record { topic: String::new(), ..record }).collect()
}

#[test]
fn version_1_is_written_and_read_as_the_fixture_has_it() {
    let [source, restored] = [(); 2].map(|()| Kafka::shared().topic("dump", 1));
    Kafka::shared().java().produce(&source, &fixture_records());
    let dump = kajaq(&format!("consume -e --dump -t {source}")).text();
    assert_eq!(dump.replace(&source, "source"), FIXTURE);
    feed(&format!("produce --dump -t {restored}"), FIXTURE).bytes();
    assert_eq!(contents(&restored), contents(&source));
    assert_eq!(Kafka::shared().kcat().consume(&restored)[0].value, fixture_records()[0].value);
}

#[test]
fn random_records_survive_a_dump_in_their_partitions() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut bytes = || -> Option<Vec<u8>> {
        let length = random.usize(..12);
        match random.u8(..5) {
            0 => None,
            1 => Some((0..length).map(|_| random.char(..)).collect::<String>().into_bytes()),
            2 => Some((0..length).map(|_| random.u8(..128)).collect()),
            _ => Some((0..length).map(|_| random.u8(..)).collect()),
        }
    };
    let record = |number: i32| Record {
        key: bytes(),
        value: bytes(),
        headers: (0..number % 4).map(|index| (format!("\"{}\n", index / 2), bytes())).collect(),
        ..Record::tombstone().partition(number % 3).timestamp(i64::from(number * 7919 % 1000))
    };
    let records: Vec<_> = (0..1000).map(record).collect();
    let [source, restored, narrow] = [3, 3, 1].map(|count| Kafka::shared().topic("dump", count));
    Kafka::shared().java().produce(&source, &records);
    let dump = kajaq(&format!("consume -e --dump -t {source}")).bytes();
    feed(&format!("produce --dump -t {restored}"), &dump).bytes();
    assert_eq!(contents(&restored).len(), 1000);
    assert_eq!(contents(&restored), contents(&source));

    feed(&format!("produce --dump -t {narrow} -p -1"), &dump).bytes();
    assert_eq!(Kafka::shared().admin().end_offsets(&narrow), [1000]);
    let hurried = format!("produce --dump -t {narrow} -X topic.metadata.propagation.max.ms=0");
    feed(&hurried, &dump).fails(1, &["has 1 partition", "-p -1"]);
}

#[test]
fn a_damaged_dump_stops_at_the_damage() {
    let topic = Kafka::shared().topic("damaged", 1);
    let damages = [
        (r#"{"kajaq_dump":2,"body":"x"}"#, "has version 2"),
        (r#"{"kajaq_dump":1,"key":"k"}"#, "missing field `value`"),
        (r#"{"kajaq_dump":1,"value":"x","kee":"k"}"#, "unknown field `kee`"),
        (r#"{"kajaq_dump":1,"value":{"base64":"!"}}"#, "bad base64"),
        (r#"{"kajaq_dump":1,"value":{"a":1}}"#, "expected a string"),
        (r#"{"kajaq_dump":1,"value":"cut sh"#, "EOF"),
        (r#"{"value":"x"}"#, "not a dump"),
    ];
    for (damage, words) in damages {
        let input = format!("{}\n{damage}", r#"{"kajaq_dump":1,"value":"sound"}"#);
        feed(&format!("produce --dump -t {topic}"), input).fails(1, &["<stdin>:2:", words]);
    }
    assert_eq!(values(&topic), vec!["sound"; damages.len()]);
}
