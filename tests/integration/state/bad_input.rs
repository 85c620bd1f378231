//! Records and configurations that a stateful processor cannot take.

use kajaq::pipeline::Pipeline;
use kajaq_testcontainers::{Record, Scratch};
use serde_json::{Value, json};

use super::jobs::{counter, job, keyed, windows};
use crate::pipeline::harness::{Kajaq, header};

fn from_lines(processors: Value, policy: &str, lines: &[&str]) -> Kajaq {
    let files = Scratch::new("lines");
    let input = std::fs::File::open(files.write("in", lines.join("\n"))).unwrap();
    let config = json!({
        "input": {"stdin": {}}, "pipeline": {"processors": processors}, "output": {"stdout": {}}, "errors": {"policy": policy},
    });
    Kajaq::run_redirected(config, |command| command.stdin(input)).ends(i32::from(policy == "stop"))
}

#[test]
fn a_bad_record_is_named_and_leaves_the_totals_as_they_were() {
    let fields = json!({"all": {"list": ".x"}, "n": "count", "sum": {"sum": ".x"}});
    let processors = json!([{"aggregate": {"name": "n", "by": ".k[]", "fields": fields}}]);
    let long = json!({"k": ["k".repeat(40_000)]}).to_string();
    let cases = [
        (
            r#"{"k":[null],"x":1}"#,
            "the key to group by is null\n  in pipeline.processors[0].aggregate.by",
        ),
        (r#"{"k":[1,2],"x":1}"#, "expected one result, got 2"),
        (
            r#"{"k":[1],"x":"2"}"#,
            "cannot add \"2\", which is not a number\n  in pipeline.processors[0].aggregate.fields.sum.sum",
        ),
        (r#"{"k":[1],"x":1e999}"#, "has digits more than 400 places from the point"),
        (&long, "the key to group by takes 40002 bytes"),
    ];
    let good = r#"{"k":[1.0],"x":0.1}"#;
    for (bad, words) in cases {
        let log = from_lines(processors.clone(), "stop", &[good, bad, good]).log();
        assert!(log.contains("stdin line 2: ") && log.contains(words), "{log}");
    }
    let lines = [&[good][..], &cases.map(|(bad, _)| bad), &[good]].concat();
    let output = from_lines(processors, "skip", &lines).output();
    assert_eq!(output.lines().last(), Some(r#"{"key":1,"all":[0.1,0.1],"n":2,"sum":0.2}"#));
}

#[test]
fn foreach_keeps_its_state_when_any_of_its_filters_or_the_next_one_fails() {
    let foreach = json!({"name": "n", "by": "0", "update": "select(. != false) | $state + .", "extract": "$state, 1 / (. - 5)"});
    let processors = json!([{"foreach": foreach}, {"jq": {"query": "if . == 8 then error end | select(. > 0)"}}]);
    let lines = ["1", "\"text\"", "5", "7", "false", "2"];
    assert_eq!(from_lines(processors.clone(), "skip", &lines).output(), "1\n3\n");
    let stopped = from_lines(processors, "stop", &lines);
    stopped.assert_logged("stdin line 2: ");
    assert_eq!(stopped.output(), "1\n");
}

#[test]
fn a_state_that_outgrows_a_record_is_bad_data() {
    let grow = json!({"name": "n", "by": "0", "update": "$state + (\"x\" * .)", "extract": "$state | length"});
    let job = job(1, json!([{"foreach": grow}]));
    job.feed(&[keyed("a", 600_000), keyed("b", 600_000).header("trace", "x"), keyed("c", 1)]);
    let stopped = job.run(1);
    stopped.assert_logged("[0] offset 1: the state of the key 0 would take 12000");
    stopped.assert_logged("raise max.message.bytes");

    let letters = job.kafka.topic("dead", 1);
    let job = job.dead_letters(&letters);
    job.run(0);
    assert_eq!(job.values().last().unwrap(), "600001");
    let letter = &job.kafka.kcat().consume(&letters)[0];
    assert_eq!(
        (letter.key_text(), letter.text(), header(letter, "trace")),
        ("b", "600000", Some("x"))
    );
    assert_eq!(header(letter, "kajaq.dead_letter.topic"), Some(&*job.from));
}

#[test]
fn a_result_that_outgrows_the_output_is_bad_data() {
    let mut aggregate = windows("$key");
    aggregate["aggregate"]["fields"] = json!({"all": {"list": "\"x\" * ."}});
    let job = job(1, json!([aggregate])).set("delivery", "exactly_once");
    let at = |record: Record, time| record.timestamp(time);
    job.feed(&[
        at(keyed("big", 600_000), 1),
        at(keyed("big", 600_000), 2),
        at(keyed("small", 1), 3),
        at(keyed("next", 1), 1000),
    ]);
    job.run(1).assert_logged("the result with the key big: the output refused it");

    let letters = job.kafka.topic("dead", 1);
    let job = job.dead_letters(&letters);
    job.run(0);
    assert_eq!(job.values(), [r#"{"key":"small","window":{"start":0,"end":1000},"all":["x"]}"#]);
    assert_eq!(job.kafka.kcat().consume(&letters).len(), 1);
}

#[test]
fn a_configuration_that_cannot_work_says_why() {
    let aggregate = |key: &str, value: Value| {
        let mut aggregate = windows(".k");
        aggregate["aggregate"][key] = value;
        json!([aggregate])
    };
    let sessions = aggregate("window", json!({"gap": "1s"}));
    let mut updates = sessions[0].clone();
    (updates["aggregate"]["emit"], updates["aggregate"]["name"]) =
        ("update".into(), "first".into());
    let rekeyed = json!([{"unwrap_cdc": {}}, {"jq": {"key": ".id"}}, {"dedupe": {"name": "n", "within": "1s"}}]);
    let cases = [
        (aggregate("name", json!("a/b")), json!({}), "cannot be part of a topic's name"),
        (
            aggregate("window", json!({"size": "1s", "gap": "1s"})),
            json!({}),
            "either `size` or `gap`",
        ),
        (
            aggregate("window", json!({"size": "1s", "every": "2s"})),
            json!({}),
            "is longer than `size`",
        ),
        (
            aggregate("window", json!({"size": "1d", "every": "1s"})),
            json!({}),
            "more than 10000 windows",
        ),
        (aggregate("window", json!({"size": "0s"})), json!({}), "at least 1"),
        (aggregate("fields", json!({"key": "count"})), json!({}), "a `key` of its own"),
        (aggregate("fields", json!({"n": "sum"})), json!({}), "write `n: {sum: .FIELD}`"),
        (aggregate("fields", json!({"n": {"summ": "."}})), json!({}), "did you mean `sum`?"),
        (json!([counter(), counter()]), json!({}), "the name \"n\" is already taken"),
        (json!([updates, windows(".k")]), json!({}), "cannot aggregate the updates of sessions"),
        (rekeyed, json!({}), "would lose a computed key"),
        (sessions, json!({"table": true}), "sessions cannot take back"),
        (
            json!([counter()]),
            json!({"consumer_group": "my group"}),
            "its topics begin with the consumer group",
        ),
        (
            json!([counter()]),
            json!({"topics": ".*", "regexp_topics": true}),
            "would read its own internal topic",
        ),
    ];
    for (processors, own, words) in cases {
        let mut input =
            json!({"addresses": "localhost:9092", "topics": "in", "consumer_group": "g"});
        input.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        let config = json!({"input": {"kafka": input}, "pipeline": {"processors": processors}, "output": {"stdout": {}}});
        let error = Pipeline::from_yaml(&config.to_string()).unwrap_err();
        assert!(
            error.to_string().contains(words) && error.mistakes().len() == 1,
            "{words}: {error}"
        );
    }
}
