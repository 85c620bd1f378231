//! `unwrap_cdc`, on events that are made by hand. `debezium.rs` runs it behind the real Debezium.

use kajaq_testcontainers::Record;
use serde_json::{Value, json};

use super::stand_in::StandIn;
use super::{framed, row, summary};
use crate::pipeline::harness::{Job, header};

const PLACEHOLDER: &str = "__debezium_unavailable_value";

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

/// `event` as the converter wraps it, for rows that have these `columns`.
fn with_schema(event: Record, columns: &Value) -> Record {
    let row = |name| json!({"type": "struct", "optional": true, "field": name, "fields": columns});
    let schema = json!({"type": "struct", "fields": [row("before"), row("after")]});
    let value = format!(r#"{{"schema":{schema},"payload":{}}}"#, event.text());
    Record { value: Some(value.into()), ..event }
}

fn job(processor: Value) -> Job<'static> {
    job_with(json!({}), processor)
}

fn job_with(settings: Value, processor: Value) -> Job<'static> {
    let job = Job::new(1).set("input/kafka/key_format", "json");
    job.set("pipeline/processors", json!([{"unwrap_cdc": settings}, {"jq": processor}]))
}

/// Runs `job` on `events`. Gives its results, and the errors of its dead letters.
fn outcome(job: Job<'_>, events: &[Record]) -> (Vec<String>, Vec<String>) {
    let letters = job.kafka.topic("letters", 1);
    let job = job.dead_letters(&letters);
    job.feed(events);
    job.run(0);
    let error = |letter: &Record| header(letter, "kajaq.dead_letter.error").unwrap().to_owned();
    (summary(&job.results()), job.kafka.kcat().consume(&letters).iter().map(error).collect())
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
    let processor = json!({"query": "select(.amount > 0) | {policy}", "key": ".policy"});
    let job = job_with(json!({"trust_before": true}), processor);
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
fn a_delete_takes_its_old_key_only_from_a_before_that_cannot_be_padding() {
    let columns = json!([
        {"field": "id", "type": "int32", "optional": false},
        {"field": "region", "type": "string", "optional": false, "default": "eu"},
        {"field": "amount", "type": "int32", "optional": false},
        {"field": "note", "type": "string", "optional": true, "default": "none"},
    ]);
    let delete = |region: &str, amount: i32, note: Option<&str>| {
        event("d", json!({"id": 1, "region": region, "amount": amount, "note": note}), Value::Null)
    };
    let padded = [
        delete("eu", 0, None),
        // The converter replaces null with the default.
        delete("eu", 0, Some("none")),
        // The replica identity is an index, on the amount and then on the region.
        delete("eu", 5, None),
        delete("us", 0, None),
    ];
    let mut events: Vec<_> = padded.map(|it| with_schema(it, &columns)).into();
    events.extend([delete("us", 5, Some("a")), event("u", Value::Null, claim(7, 1))]);
    events.push(with_schema(delete("eu", 5, Some("")), &columns));
    let mysql = json!({"op": "d", "before": {"region": "ap", "amount": 1}, "source": {"connector": "mysql"}});
    events.push(row("1", mysql.to_string()));

    let processor = json!({"query": "select(.amount > 0)", "key": ".region"});
    let (results, errors) = outcome(job(processor), &events);
    assert_eq!(results, ["eu deleted", "ap deleted"]);
    let setting = "ALTER TABLE public.claims REPLICA IDENTITY FULL";
    assert!(errors.len() == 6 && errors.iter().all(|it| it.contains(setting)), "{errors:#?}");
    assert!(errors[0].contains("that of `amount`") && errors[4].contains("has no schema"));
}

#[test]
fn an_error_on_the_old_row_is_bad_data() {
    let job = job_with(json!({"trust_before": true}), json!({"key": "100 / .policy"}));
    let events = [event("u", claim(0, 1), claim(5, 1)), event("d", claim(0, 1), Value::Null)];
    let (results, errors) = outcome(job, &events);
    assert!(results.is_empty() && errors.len() == 2, "{results:?} {errors:?}");
    assert!(
        errors.iter().all(|it| it.contains("divisor is zero; that is for the row in `before`"))
    );
}

#[test]
fn a_result_that_needs_an_unchanged_large_value_is_bad_data() {
    let query = r#"if .n == 0 then . elif .n == 1 then .body | length
        elif .n == 2 then select(.body | startswith("a")) elif .n == 3 then .body | fromjson
        elif .n == 4 then {body, now: now} elif .n == 5 then {now: now} else {n} end"#;
    let update = |n| event("u", Value::Null, json!({"n": n, "body": PLACEHOLDER}));
    let events: Vec<_> = (0..7).map(update).collect();
    let (results, errors) = outcome(job(json!({"query": query, "key": "1"})), &events);
    assert!(results[0].starts_with(r#"1={"now":"#) && results[1..] == [r#"1={"n":6}"#]);
    let words = "of .body, and no earlier value is known: run ALTER TABLE public.claims REPLICA";
    assert!(errors.len() == 5 && errors.iter().all(|it| it.contains(words)), "{errors:#?}");

    let keeping = job_with(json!({"keep_placeholders": true}), json!({"query": ".body"}));
    assert_eq!(outcome(keeping, &events[..1]).0, [format!(r#"{{"id":1}}="{PLACEHOLDER}""#)]);
}

#[test]
fn a_table_takes_the_earlier_value_and_counts_its_misses() {
    let job = Job::new(1);
    let topic = job.kafka.topic("table", 1);
    let change = |id: i32, operation, n: i32, body: &str| {
        event(operation, Value::Null, json!({"n": n, "body": body})).key(id.to_string())
    };
    let changes =
        [(1, "c", "long"), (1, "u", PLACEHOLDER), (1, "u", PLACEHOLDER), (2, "u", PLACEHOLDER)];
    let changes = changes.iter().zip(0..).map(|((id, op, body), n)| change(*id, op, n, body));
    job.kafka.java().produce(&topic, &changes.collect::<Vec<_>>());
    let job = (job.set("tables/t", json!({"topic": topic, "unwrap_cdc": true, "indexes": ["n"]})))
        .query(r#"lookup("t"; .[0])[.[1]], lookup("t"; "n"; .[0])[1:][]"#);
    let running = job.start();
    job.feed_values(&[r#"[1,"n"]"#, r#"[1,"body"]"#, r#"[2,"n"]"#, r#"[9,"n"]"#]);
    job.await_no_lag();
    assert_eq!(job.values(), ["2", r#""long""#, "3", "null"]);
    let (_, metrics) = running.get("/metrics");
    assert!(metrics.contains("kajaq_lookup_misses_total{table=\"t\"} 4\n"), "{metrics}");
    job.feed_values(&[r#"[2,"body"]"#]);
    running.ends(1).assert_logged("give the table REPLICA IDENTITY FULL");
}

#[test]
fn a_decimal_is_a_number_with_logical_types_and_is_warned_of_once_without() {
    let name = "org.apache.kafka.connect.data.Decimal";
    let columns =
        json!([{"field": "amount", "type": "bytes", "name": name, "parameters": {"scale": "2"}}]);
    let events = ["BNI=", "/gw="]
        .map(|amount| with_schema(event("c", Value::Null, json!({"amount": amount})), &columns));
    let processor = json!({"query": "select(.amount > 0).amount"});
    let (typed, plain) =
        (job_with(json!({"logical_types": true}), processor.clone()), job(processor));
    for (job, warnings) in [(&typed, 0), (&plain, 1)] {
        job.feed(&events);
        let warning = r#"the column "amount" is a decimal in base64"#;
        assert_eq!(job.run(0).log().matches(warning).count(), warnings);
    }
    assert_eq!(typed.values(), ["12.34"]);
}

#[test]
fn a_document_of_mongodb_is_a_row() {
    let change = |operation: &str, before: Option<&str>, after: Option<&str>| {
        let source = json!({"connector": "mongodb", "collection": "claims"});
        let event = json!({"op": operation, "before": before, "after": after, "source": source});
        row(r#"{"id":"1"}"#, event.to_string())
    };
    let (old, new) = (r#"{"_id": 1,"n": 0}"#, r#"{"_id": 1,"n": 8}"#);
    let events = [
        change("c", None, Some(old)),
        change("u", Some(old), Some(new)),
        change("u", Some(new), None),
        change("d", None, None),
        change("d", Some(new), None),
    ];
    let (results, errors) = outcome(job(json!({"query": ".n", "key": "."})), &events);
    assert_eq!(results, ["0=0", "0 deleted", "8=8", "8 deleted"]);
    assert!(errors.len() == 2 && errors[0].contains("has no row"), "{errors:?}");
    assert!(errors[1].contains("capture.mode=change_streams_update_full_with_pre_image"));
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
    job.run(1).assert_logged("offset 3: `before` may hold made-up values");
    assert_eq!(summary(&job.results()), ["7=7", "7 deleted", "8=8", "8 deleted"]);
}
