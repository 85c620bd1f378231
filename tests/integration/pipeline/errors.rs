//! Bad data under each policy, and failures that no policy covers.

use std::time::Duration;

use kajaq_testcontainers::{Action, Fault, Kafka, Record, api, unique};
use serde_json::{Value, json};

use super::harness::{Job, Kajaq, header, in_both_modes};

const TIME: i64 = 1_500_000_000_000;

/// A record of the stored format's fixture.
fn fixture(name: &str, origin: &str, error: &str) -> Record {
    let text = include_str!("../../fixtures/dead-letter-1.json").replace("ORIGIN", origin);
    let stored = &serde_json::from_str::<Value>(&text).unwrap()[name];
    let bytes = |text: &Value| text.as_str().map(|text| text.replace("ERROR", error).into_bytes());
    let pair = |pair: &Value| (pair[0].as_str().unwrap().to_owned(), bytes(&pair[1]));
    let headers = stored["headers"].as_array().unwrap().iter().map(pair).collect();
    Record {
        key: bytes(&stored["key"]),
        value: bytes(&stored["value"]),
        headers,
        ..Record::tombstone()
    }
}

#[track_caller]
fn assert_is_fixture(record: &Record, name: &str, origin: &str, cause: &str) {
    let error = header(record, "kajaq.dead_letter.error").unwrap();
    assert!(error.contains(cause), "{error}");
    let expected = fixture(name, origin, error);
    assert_eq!(
        (&record.key, &record.value, &record.headers),
        (&expected.key, &expected.value, &expected.headers)
    );
}

fn card() -> Record {
    Record::new(r#"{"card":"4111 1111 1111 1111"}"#)
        .key("order-7")
        .header("trace", "abc")
        .null_header("empty")
        .timestamp(TIME)
}

/// A small record, one of 2 MB and another small one, for a topic that takes 1 MB.
fn oversized(mode: &str) -> Job<'static> {
    let kafka = Kafka::shared();
    let from = kafka.topic_with("in", 1, &[("max.message.bytes", "5000000")]);
    let to = kafka.topic_with("out", 1, &[("max.message.bytes", "1000000")]);
    let job = Job::between(kafka, from, to).set("delivery", mode);
    job.feed(&[
        Record::new("1"),
        Record::new("2".repeat(2_000_000)).timestamp(TIME),
        Record::new("3"),
    ]);
    job
}

#[test]
fn bad_data_stops_the_pipeline_with_everything_before_it_committed() {
    in_both_modes(|mode| {
        for (bad, cause) in
            [("{oops", "JSON"), ("{}", "at .items[] in pipeline.processors[0].jq.query")]
        {
            let job = Job::new(1).query(".items[]").set("delivery", mode);
            job.feed_values(&[r#"{"items":[1,2]}"#, r#"{"items":[]}"#, bad, r#"{"items":[3]}"#]);
            let kajaq = job.run(1);
            kajaq.assert_logged(&format!("error: {}[0] offset 2: ", job.from));
            kajaq.assert_logged(cause);
            assert_eq!((job.numbers(), job.committed()), (vec![1, 2], vec![Some(2)]));
        }
    });
}

#[test]
fn a_refused_record_holds_the_commit_and_arrives_after_a_restart() {
    in_both_modes(|mode| {
        let job = oversized(mode);
        job.run(1).assert_logged(&format!("{}[0] offset 1: the output refused it", job.from));
        assert_eq!(job.committed(), [Some(1)]);
        job.kafka.admin().set_topic_config(&job.to, "max.message.bytes", "5000000");
        job.run(0);
        let firsts: String = job.values().iter().map(|value| &value[..1]).collect();
        assert!(firsts == "123" || mode == "at_least_once" && firsts == "1323", "{firsts}");
    });
}

#[test]
fn of_several_bad_records_the_one_that_is_named_is_where_the_commit_ends() {
    // The filter fails on "oops", and the broker, which answers late, refuses the result of -1.
    let cases: [&[&[&str]]; 3] = [
        &[&["1", "-1", "2"], &["1", "-1", "2"], &["1", "-1", "2"]],
        &[&["1", "-1", "oops"]],
        &[&["1", "-1"], &["1", "oops"], &["1", "-1"]],
    ];
    in_both_modes(|mode| {
        for partitions in cases {
            let (kafka, count) = (Kafka::shared(), partitions.len() as i32);
            let to = kafka.topic_with("out", 1, &[("max.message.bytes", "1000")]);
            let proxy = kafka.proxy();
            let late = Action::Delay(Duration::from_millis(150));
            let _late = proxy.inject(Fault::response(api::PRODUCE).always(), late);
            let job = Job::between(kafka, kafka.topic("in", count), to).set("delivery", mode);
            let job = job.query(r#"if . < 0 then "x" * 2000 end"#).through(&proxy.bootstrap());
            let records = (0..).zip(partitions).flat_map(|(partition, values)| {
                values.iter().map(move |value| Record::new(*value).partition(partition))
            });
            job.feed(&records.collect::<Vec<_>>());

            let kajaq = job.run(1);
            let committed = Vec::from_iter(job.committed().iter().map(|each| each.unwrap_or(0)));
            let is_named =
                |at: &usize| kajaq.log().contains(&format!("error: {}[{at}] offset 1:", job.from));
            let named = (0..partitions.len()).find(is_named).expect("offset 1 is named");
            assert_eq!((committed[named], committed.iter().max()), (1, Some(&1)));
            if mode == "exactly_once" {
                assert_eq!(job.numbers(), vec![1; committed.iter().sum::<i64>() as usize]);
            }
        }
    });
}

#[test]
fn a_refused_record_alone_meets_the_policy() {
    in_both_modes(|mode| {
        let skipping = oversized(mode).set("errors/policy", "skip");
        skipping.run(0).assert_logged("3 records in, 2 out, 0 filtered, 1 failed");
        assert_eq!(skipping.numbers(), [1, 3]);

        for limit in ["5000000", "1000000"] {
            let dead = Kafka::shared().topic_with("dead", 1, &[("max.message.bytes", limit)]);
            let job = oversized(mode).dead_letters(&dead);
            job.run(0);
            assert_eq!((job.numbers(), job.committed()), (vec![1, 3], vec![Some(3)]));
            let [letter] = job.kafka.kcat().consume(&dead).try_into().unwrap();
            match limit {
                "5000000" => assert!(letter.text() == "2".repeat(2_000_000)),
                _ => assert_is_fixture(&letter, "reference", &job.from, "MESSAGE_TOO_LARGE"),
            }
        }
    });
}

#[test]
fn a_record_that_cannot_be_redacted_reaches_only_the_dead_letters() {
    in_both_modes(|mode| {
        let dead = Kafka::shared().topic("dead", 1);
        // The first result of the bad record is made before the failure, and must be taken back.
        let job = Job::new(1)
            .query(r#""seen", (.card.number = "hidden")"#)
            .set("delivery", mode)
            .dead_letters(&dead);
        job.feed(&[Record::new(r#"{"card":{"number":"1"}}"#), card(), Record::new("{}")]);
        job.run(0);
        let redacted = r#"{"card":{"number":"hidden"}}"#;
        assert_eq!(job.values(), [r#""seen""#, redacted, r#""seen""#, redacted]);
        let [letter] = job.kafka.kcat().consume(&dead).try_into().unwrap();
        assert_is_fixture(&letter, "letter", &job.from, "pipeline.processors[0].jq.query");
    });
}

#[test]
fn the_replay_example_restores_stored_dead_letters() {
    let job = Job::new(1);
    job.feed(&["letter", "reference"].map(|name| fixture(name, &job.to, "why")));
    job.feed(&[fixture("letter", &job.to, "why").header("kajaq.dead_letter.attempts", "3")]);
    let mut replay = job.example("replay");
    let kajaq = Kajaq::spawn(replay.env("DEAD_LETTER_TOPIC", &job.from).arg("--until-end")).ends(0);
    kajaq.assert_logged("too large to keep");
    kajaq.assert_logged("replayed 3 times");
    let [restored] = job.results().try_into().unwrap();
    let counted = card().header("kajaq.dead_letter.attempts", "1");
    assert_eq!(restored, Record { topic: job.to.clone(), partition: 0, offset: 0, ..counted });
}

#[test]
fn skipped_records_are_all_counted_but_few_are_logged() {
    let job = Job::new(1).query("if . % 2 == 0 then . else error end").set("errors/policy", "skip");
    job.feed_numbers(0..2000);
    let kajaq = job.run(0);
    kajaq.assert_logged(&format!("skipped {}[0] offset 1: ", job.from));
    kajaq.assert_logged("2,000 records in, 1,000 out, 0 filtered, 1,000 failed");
    assert!(kajaq.log().lines().count() < 50);
    assert_eq!(job.numbers(), (0..2000).step_by(2).collect::<Vec<_>>());
}

#[test]
fn a_missing_topic_is_bad_data_only_if_a_record_named_it() {
    in_both_modes(|mode| {
        let missing = unique("missing");
        let job = Job::new(1).set("delivery", mode).set("errors/policy", "skip");
        let job = job.set("output/kafka/properties/topic.metadata.propagation.max.ms", 200);
        job.feed_numbers(0..3);
        let to = job.to.clone();
        let job = job.set("output/kafka/topic", &*missing);
        let kajaq = job.run(1);
        kajaq.assert_logged(&missing);
        kajaq.assert_logged("kajaq topics create");
        assert_eq!(job.committed()[0].unwrap_or(0), 0);

        let job = job
            .set("output/kafka/topic", to)
            .jq(json!({"topic": format!("if . == 1 then {missing:?} else null end")}));
        job.run(0).assert_logged("1 failed");
        assert_eq!(job.numbers(), [0, 2]);
    });
}

#[test]
fn an_offset_that_retention_removed_is_fatal_whatever_the_policy() {
    let job = Job::new(1).set("errors/policy", "skip");
    job.feed_numbers(0..10);
    job.kafka.admin().commit(&job.group, &job.from, 0, 2);
    job.kafka.admin().delete_records(&job.from, 0, 5);
    job.run(1).assert_logged(&format!("{}[0]", job.from));
    assert_eq!((job.numbers(), job.committed()), (vec![], vec![Some(2)]));
}
