//! What one change to a table gives, and what is refused.

use kajaq_testcontainers::{Kafka, Record};
use serde_json::{Value, json};

use super::{Join, latest, row, value};
use crate::pipeline::harness::{Kajaq, header};

fn join(keys: Value) -> Join<'static> {
    Join::new(Kafka::shared(), [1, 1], keys)
}

/// Runs to the end, and gives what compaction would leave of the output.
#[track_caller]
fn output(join: &Join<'_>) -> Value {
    join.job.run(0);
    json!(latest(&join.job.results()))
}

#[test]
fn a_topic_is_joined_with_itself_and_a_result_that_is_filtered_out_is_deleted() {
    let join = join(json!({"left": {"by": ".boss"}}));
    let (left, pair) =
        (join.job.from.clone(), "select(.right.name != \"gone\") | [.left.name, .right.name]");
    let join = join
        .set("input/join/right/topic", left)
        .set("pipeline/processors", json!([{"jq": {"query": pair}}]));
    join.feed(0, &[row("1", json!({"name": "Ada"})), row("2", json!({"name": "Bo", "boss": 1}))]);
    assert_eq!(output(&join), json!({"2": ["Bo", "Ada"]}));
    join.feed(0, &[row("1", json!({"name": "gone"}))]);
    assert_eq!(output(&join), json!({}));
}

#[test]
fn a_key_that_the_left_side_sets_is_the_key_of_the_result_until_it_changes() {
    let left = json!({"by": ".ref", "processors": [{"jq": {"key": ".email"}}]});
    let join = join(json!({"type": "left", "left": left}));
    let person = |email: &str| row("1", json!({"email": email})).header("source", "crm");
    join.feed(0, &[person("a@example.com")]);
    assert_eq!(output(&join).as_object().unwrap().keys().collect::<Vec<_>>(), ["a@example.com"]);
    join.feed(0, &[person("b@example.com")]);
    let result = json!({"left": {"email": "b@example.com"}, "right": null});
    assert_eq!(output(&join), json!({"b@example.com": result}));
    assert!(join.job.results().iter().all(|it| header(it, "source") == Some("crm")));
    join.feed(0, &[row("1", Value::Null)]);
    assert_eq!(output(&join), json!({}));
}

#[test]
fn change_events_need_no_old_row_to_move_or_delete_one() {
    let side = |by| json!({"key_format": "json", "processors": [{"unwrap_cdc": {}}], "by": by});
    let join = join(json!({"type": "left", "left": side(".id"), "right": side(".owner")}));
    let event = |op: &str, id: u8, after: Value| {
        let event = json!({"op": op, "before": null, "after": after, "source": {"connector": "postgresql"}});
        row(&json!({"id": id}).to_string(), event)
    };
    let owners = |join: &Join<'_>| {
        let all = output(join);
        [1, 2].map(|id| all[json!({"id": id}).to_string()]["right"].clone())
    };
    join.feed(0, &[1, 2].map(|id| event("c", id, json!({"id": id}))));
    join.feed(1, &[8, 7].map(|id| event("c", id, json!({"id": id, "owner": 1}))));
    assert_eq!(owners(&join), [json!([{"id": 7, "owner": 1}, {"id": 8, "owner": 1}]), json!([])]);
    join.feed(1, &[event("u", 7, json!({"id": 7, "owner": 2})), event("d", 8, Value::Null)]);
    assert_eq!(owners(&join), [json!([]), json!([{"id": 7, "owner": 2}])]);
}

#[test]
fn bad_rows_and_results_that_are_too_large_are_dead_letters_and_change_nothing_else() {
    let kafka = Kafka::shared();
    let (letters, split) = (kafka.topic("dead", 1), json!([{"jq": {"query": ".parts[]? // ."}}]));
    let join = join(json!({"left": {"by": ".ref"}, "right": {"by": ".ref", "processors": split}}));
    let join = Join { job: join.job.dead_letters(&letters), ..join };
    let large = |key| row(key, json!({"ref": 2, "text": "x".repeat(600_000)}));
    join.feed(0, &[row("small", json!({"ref": 1})), row("large", json!({"ref": 2}))]);
    let twice = row("a", json!({"parts": [{"ref": 1}, {"ref": 1}]}));
    let (keyless, broken) = (Record::new(r#"{"ref":1}"#), Record::new("{").key("a"));
    join.feed(1, &[row("a", json!({"ref": 1})), twice, keyless, broken, large("b"), large("c")]);
    assert_eq!(output(&join)["small"], json!({"left": {"ref": 1}, "right": [{"ref": 1}]}));
    let letters = kafka.kcat().consume(&letters);
    let text = |letter: &Record| {
        format!(
            "{:?}",
            letter
                .headers
                .iter()
                .map(|(_, it)| it.as_deref().map(String::from_utf8_lossy))
                .collect::<Vec<_>>()
        )
    };
    let causes = ["gives 2 results", "has no key", "JSON", "has room for"];
    assert_eq!(letters.len(), causes.len());
    for (letter, cause) in letters.iter().zip(causes) {
        assert!(text(letter).contains(cause), "{cause} is not in {}", text(letter));
    }
    assert!(
        join.job
            .results()
            .iter()
            .all(|it| it.key_text() == "small" || value(it)["right"][1].is_null())
    );
}

#[test]
fn a_changed_match_is_refused_and_so_is_what_cannot_work() {
    let join = join(json!({"left": {"by": ".ref"}}));
    join.feed(0, &[row("1", json!({"ref": 1}))]);
    join.job.run(0);
    let join = join.set("input/join/left/by", ".other");
    join.job.run(1).assert_logged("`left.by`, or how its key is set, has changed");
    let dedupe = json!([{"dedupe": {"name": "seen", "within": "1m"}}]);
    for (key, value, problem) in [
        ("grace", json!("1s"), "only a join of streams has one"),
        ("memory_limit", json!("1GB"), "set state.memory instead"),
        ("right", json!({"topic": "t", "processors": dedupe}), "cannot have stateful processors"),
        (
            "right",
            json!({"topic": "t", "processors": [{"jq": {"query": "."}}, {"unwrap_cdc": {}}]}),
            "must be the first",
        ),
    ] {
        let mut config = join.job.config.clone();
        config["input"]["join"][key] = value;
        Kajaq::run(config, &[]).ends(2).assert_logged(problem);
    }
}

#[test]
fn a_value_that_debezium_does_not_send_again_comes_from_the_state_even_if_the_row_moves() {
    let event = |id: &str, owner: u8, text: &str| {
        let after = json!({"owner": owner, "text": text});
        row(
            id,
            json!({"op": "u", "before": null, "after": after, "source": {"connector": "postgresql"}}),
        )
    };
    let start = |query: &str| {
        let processors = json!([{"unwrap_cdc": {}}, {"jq": {"query": query}}]);
        let join = join(json!({"right": {"by": ".owner", "processors": processors}}));
        join.feed(0, &["1", "2"].map(|key| row(key, json!({}))));
        join.feed(1, &[event("a", 1, "long"), event("a", 2, "__debezium_unavailable_value")]);
        join
    };
    let copied = start("{owner, body: .text}");
    assert_eq!(
        output(&copied),
        json!({"2": {"left": {}, "right": [{"owner": 2, "body": "long"}]}})
    );
    // No earlier row has the value, or something else was computed from it.
    copied.feed(1, &[event("b", 2, "__debezium_unavailable_value")]);
    for join in [copied, start(". + {size: (.text | length)}")] {
        join.job.run(1).assert_logged("REPLICA IDENTITY FULL");
    }
}
