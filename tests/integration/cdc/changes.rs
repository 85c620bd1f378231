//! `unwrap_cdc`. The example in `examples/insurance/` runs it behind the real Debezium.

use kajaq_testcontainers::Record;
use serde_json::{Value, json};

use super::stand_in::StandIn;
use super::{framed, row, summary};
use crate::pipeline::harness::Job;

fn event(operation: &str, before: Value, after: Value) -> Record {
    let source = json!({"connector": "postgresql", "schema": "public", "table": "claims"});
    row(
        r#"{"id":1}"#,
        json!({"op": operation, "before": before, "after": after, "source": source}).to_string(),
    )
}

fn claim(policy: i32, amount: i32) -> Value {
    json!({"id": 1, "policy": policy, "amount": amount})
}

fn job(processor: Value) -> Job<'static> {
    let job = Job::new(1).set("input/kafka/key_format", "json");
    job.set("pipeline/processors", json!([{"unwrap_cdc": {}}, {"jq": processor}]))
}

#[test]
fn events_become_rows_and_tombstones_with_or_without_a_schema_around_them() {
    let job = job(json!({"query": ".amount", "key": "$key.id"}));
    let wrap = |bytes: Option<Vec<u8>>| {
        bytes.map(|json| [&br#"{"schema":{},"payload":"#[..], &json, b"}"].concat())
    };
    let events = [
        event("r", Value::Null, claim(7, 10)),
        event("u", Value::Null, claim(7, 20)),
        event("m", Value::Null, Value::Null),
        event("d", claim(0, 0), Value::Null),
        row(r#"{"id":1}"#, ""),
    ];
    job.feed(&events);
    job.feed(&events.map(|each| Record {
        key: wrap(each.key.clone()),
        value: wrap(each.value.clone()),
        ..each
    }));
    job.run(0);
    assert_eq!(summary(&job.results()), ["1=10", "1=20", "1 deleted", "1 deleted"].repeat(2));

    job.feed(&[Record { key: None, ..event("t", Value::Null, Value::Null) }]);
    job.run(1).assert_logged("the table was truncated");
}

#[test]
fn a_row_leaves_its_old_key_when_it_moves_stops_matching_or_is_deleted() {
    let job = job(json!({"query": "select(.amount > 0) | {policy}", "key": ".policy"}));
    job.feed(&[
        event("c", Value::Null, claim(7, 10)),
        event("u", claim(7, 10), claim(7, 11)),
        event("u", claim(7, 11), claim(8, 11)),
        event("u", claim(8, 11), claim(8, -1)),
        event("u", claim(8, -1), claim(9, 5)),
        event("d", claim(9, 5), Value::Null),
        row(r#"{"id":1}"#, ""),
    ]);
    job.run(0);
    let [seven, eight, nine] = [7, 8, 9].map(|policy| format!(r#"{policy}={{"policy":{policy}}}"#));
    let expected = [&seven, &seven, "7 deleted", &eight, "8 deleted", &nine, "9 deleted"];
    assert_eq!(summary(&job.results()), expected);
}

#[test]
fn a_before_that_cannot_be_trusted_names_the_setting_and_deletes_nothing() {
    let with_default = json!({"id": 1, "policy": 0, "status": "open"});
    let events = [
        event("u", Value::Null, claim(7, 1)),
        event("d", json!({"id": 1, "policy": null, "day": "1970-01-01"}), Value::Null),
        event("d", with_default, Value::Null),
    ];
    for (index, event) in events.into_iter().enumerate() {
        let job = job(json!({"key": ".policy"}));
        job.feed(&[event]);
        job.run(1).assert_logged("ALTER TABLE public.claims REPLICA IDENTITY FULL");
        assert_eq!(job.results(), []);
        if index == 2 {
            let mut job = job;
            job.config["pipeline"]["processors"][0]["unwrap_cdc"] = json!({"trust_before": true});
            job.run(0);
            assert_eq!(summary(&job.results()), ["0 deleted"]);
        }
    }
}

#[test]
fn avro_events_move_rows_too_and_a_columns_default_is_no_evidence() {
    let registry = StandIn::with(&[r#"{"type":"record","name":"Envelope","fields":[
        {"name":"before","type":["null",{"type":"record","name":"Value","fields":[
            {"name":"id","type":"int"},{"name":"policy","type":"int","default":5}]}]},
        {"name":"after","type":["null","Value"]},
        {"name":"op","type":"string"}]}"#]);
    let job = job(json!({"query": ".policy", "key": "."}));
    let job =
        job.set("schema_registry/url", &*registry.url).set("input/kafka/value_format", "avro");
    let events: [&[u8]; 4] = [
        &[0, 2, 2, 14, 2, b'c'],
        &[2, 2, 14, 2, 2, 16, 2, b'u'],
        &[2, 2, 16, 0, 2, b'd'],
        &[2, 2, 10, 0, 2, b'd'],
    ];
    job.feed(&events.map(|body| row(r#"{"id":1}"#, framed(1, body))));
    job.run(1).assert_logged("offset 3: `before` seems to hold made-up values");
    assert_eq!(summary(&job.results()), ["7=7", "7 deleted", "8=8", "8 deleted"]);
}
