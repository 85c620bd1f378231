//! `kajaq dead-letters`, on the letters of a real pipeline.

use kajaq_testcontainers::{Kafka, Record, unique};
use serde_json::{Value, json};

use super::{has_row_starting, kajaq, values};

const ATTEMPTS: &str = "kajaq.dead_letter.attempts";

fn letter(value: &str, topic: &str) -> Record {
    let own = [
        ("version", "1"),
        ("topic", topic),
        ("partition", "0"),
        ("offset", "0"),
        ("timestamp", "-1"),
        ("error", "why"),
    ];
    own.into_iter().fold(Record::new(value), |record, (name, text)| {
        record.header(&format!("kajaq.dead_letter.{name}"), text)
    })
}

fn counts(tally: Value) -> Value {
    json!(["replayed", "exhausted", "references", "not_letters"].map(|name| &tally[name]))
}

#[test]
fn letters_are_counted_by_error_and_replayed_until_their_attempts_run_out() {
    let (kafka, group) = (Kafka::shared(), unique("adder"));
    let [from, to, dead] =
        [("from", 2), ("to", 1), ("dead", 1)].map(|(name, count)| kafka.topic(name, count));
    let bad = [r#"{"n":"one"}"#, r#"{"n":"two (2)"}"#, "not JSON"].map(|value| {
        Record::new(value)
            .key("k")
            .header("trace", "a")
            .null_header("b")
            .partition(1)
            .timestamp(5000)
    });
    kafka.java().produce(&from, &[&bad[..], &[Record::new(r#"{"n":1}"#).partition(0)]].concat());
    let pipe = |filter: &str| {
        kajaq(&format!("pipe --from {from} --to {to} -G {group} --dead-letter {dead} -e {filter}"))
            .bytes()
    };
    let replay = |flags: &str| {
        counts(kajaq(&format!("dead-letters replay -t {dead} --json {flags}")).json())
    };
    let list = || {
        let kinds = kajaq(&format!("dead-letters list {dead} --json")).json();
        let fields = |kind: &Value| json!([kind["count"], kind["waiting"], kind["attempts"]]);
        Value::from_iter(kinds.as_array().unwrap().iter().map(fields))
    };
    pipe(".n+1");
    assert_eq!(list(), json!([[2, 2, 0], [1, 1, 0]]));
    let table = kajaq(&format!("dead-letters list -t {dead}")).text();
    assert!(has_row_starting(&table, "2 2 0") && table.contains("cannot be added"), "{table}");

    assert_eq!(replay("--dry-run"), json!([3, 0, 0, 0]));
    assert_eq!(kafka.admin().end_offsets(&from), [1, 3]);
    assert_eq!(
        [replay("-c 1"), replay(""), replay("")],
        [1, 2, 0].map(|count| json!([count, 0, 0, 0]))
    );
    let again = kafka.java().consume(&from).into_iter().filter(|record| record.offset >= 3);
    let expected = (3..).zip(bad).map(|(offset, record)| Record {
        topic: from.clone(),
        offset,
        ..record.header(ATTEMPTS, "1")
    });
    assert_eq!(Vec::from_iter(again), Vec::from_iter(expected));

    pipe(".n+1");
    assert_eq!(list(), json!([[4, 2, 1], [2, 1, 1]]));
    assert_eq!(replay("--max-attempts 2"), json!([3, 0, 0, 0]));
    // With the filter fixed, only what is not JSON fails again.
    pipe(".n");
    assert_eq!(values(&to), ["2", r#""one""#, r#""two (2)""#]);
    let summary = kajaq(&format!("dead-letters replay -t {dead} --max-attempts 2")).text();
    assert_eq!(summary, format!("replayed 0 letters\nleft in {dead}: 1 letter after 2 attempts\n"));
    assert_eq!(kafka.admin().end_offsets(&from), [1, 9]);
    assert_eq!(replay("--since -1h --dry-run"), json!([7, 0, 0, 0]));
}

#[test]
fn a_letter_that_cannot_be_written_stops_the_replay_and_stays_waiting() {
    let kafka = Kafka::shared();
    let [from, other, dead] = ["from", "other", "dead"].map(|name| kafka.topic(name, 1));
    let reference = letter("{}", &from).header("kajaq.dead_letter.reference", "true");
    let from_a_file = letter("b", "/data/orders.jsonl");
    let newer = letter("d", &from).header("kajaq.dead_letter.version", "2");
    kafka.java().produce(
        &dead,
        &[
            reference,
            Record::new("stray"),
            letter("a", &from),
            from_a_file,
            letter("c", &from),
            newer,
        ],
    );
    let replay = |flags: &str| kajaq(&format!("dead-letters replay {dead} --json {flags}"));
    let committed = || kafka.admin().committed(&format!("kajaq-replay-{dead}"), &dead);

    let tally = replay("").fails(1, &["offset 3", "orders.jsonl", "--to"]);
    assert_eq!(counts(serde_json::from_str(&tally).unwrap()), json!([1, 0, 1, 1]));
    assert_eq!((values(&from), committed()), (vec!["a".into()], vec![Some(3)]));
    replay(&format!("--to {dead}")).fails(2, &["itself"]);
    replay(&format!("--to {other} -c 1")).bytes();
    replay("").fails(1, &["offset 5", "version \"2\""]);
    assert_eq!((values(&from).join(" "), values(&other).join(" ")), ("a c".into(), "b".into()));
    assert_eq!(committed(), [Some(5)]);
}

#[test]
fn since_neither_passes_a_waiting_letter_nor_moves_the_group_back() {
    let kafka = Kafka::shared();
    let [from, dead] = ["from", "dead"].map(|name| kafka.topic(name, 1));
    let now = jiff::Timestamp::now().as_millisecond();
    let letters = [("a", now - 9000), ("b", now - 6000), ("c", now - 3000)];
    kafka.java().produce(&dead, &letters.map(|(value, time)| letter(value, &from).timestamp(time)));
    let replay = |flags: &str| {
        kajaq(&format!("dead-letters replay {dead} {flags}")).bytes();
        kafka.admin().committed(&format!("kajaq-replay-{dead}"), &dead)
    };
    let [a, b, c] = letters.map(|(_, time)| time);

    assert_eq!(replay("-c 1"), [Some(1)]);
    assert_eq!(replay(&format!("--since {c}")), [Some(1)]);
    assert_eq!(replay(&format!("--since {b}")), [Some(3)]);
    assert_eq!(replay(&format!("--since {a} -c 1")), [Some(3)]);
    assert_eq!(values(&from).join(" "), "a c b c a");
}
