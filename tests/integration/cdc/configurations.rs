//! Mistakes that are found without contacting anyone.

use kajaq::pipeline::Pipeline;

const KAFKA: &str = "addresses: 127.0.0.1:1";

#[track_caller]
fn assert_refused(blocks: &[&str], words: &str) {
    let mut yaml = blocks.join("\n").replace("KAFKA", KAFKA);
    for (key, default) in [("input:", "{stdin: {}}"), ("output:", "{stdout: {}}")] {
        if !yaml.contains(key) {
            yaml += &format!("\n{key} {default}");
        }
    }
    let error = Pipeline::from_yaml(&yaml).unwrap_err().to_string();
    assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
}

#[test]
fn avro_needs_a_registry_a_topic_and_a_schema() {
    let registry = "schema_registry: {url: 'http://127.0.0.1:1'}";
    assert_refused(
        &["output: {kafka: {KAFKA, topic: t, value_format: avro, subject: s}}"],
        "needs a schema registry",
    );
    assert_refused(
        &[registry, "input: {stdin: {value_format: avro}}"],
        "only Kafka topics can hold Avro",
    );
    assert_refused(
        &[registry, "output: {kafka: {KAFKA, topic: t, key_format: avro}}"],
        "add `key_subject: NAME`",
    );
    assert_refused(
        &[registry, "output: {kafka: {KAFKA, topic: t, subject: s}}"],
        "this format has no schema",
    );
    let not_a_schema =
        "output: {kafka: {KAFKA, topic: t, value_format: avro, schema_file: Cargo.toml}}";
    assert_refused(&[registry, not_a_schema], "Cargo.toml is not valid Avro");
    assert_refused(&["schema_registry: {url: 'me:hunter2@host'}"], "is not a URL");
    assert_refused(
        &["schema_registry: {url: 'http://127.0.0.1:1', tls: {}}"],
        "the URL is not https",
    );
}

#[test]
fn protobuf_and_json_schema_say_what_they_lack() {
    let order = "value_format: protobuf, proto_file: tests/fixtures/protobuf/shop/order.proto";
    let whole = format!("{order}, proto_paths: tests/fixtures/protobuf");
    for (keys, words) in [
        ("value_format: protobuf", "needs a schema registry or a .proto file"),
        ("value_format: json_schema, subject: s", "writing JSON Schema needs a schema registry"),
        (order, "import 'shop/money.proto' not found"),
        (&whole, "it has several messages: shop.OrderKey, shop.Order"),
        (&format!("{whole}, message: Oder"), "it has no message \"Oder\""),
        (
            &format!("{whole}, message: Order, subject: s"),
            "plain messages have no schema in a registry",
        ),
        ("key_message: Order", "set `key_format: protobuf`, or remove it"),
        ("avro_unions: tagged", "belongs to another format"),
    ] {
        assert_refused(&[&format!("output: {{kafka: {{KAFKA, topic: t, {keys}}}}}")], words);
    }
    assert_refused(
        &["pipeline: {processors: [validate: {schema_file: no.json}]}"],
        "cannot read no.json",
    );
}

#[test]
fn lookups_name_declared_tables_and_indexes() {
    let table = "tables: {a: {topic: t, kafka: {KAFKA}}}";
    assert_refused(
        &[table, r#"pipeline: {processors: [jq: {query: 'lookup("b"; .)'}]}"#],
        "no table named \"b\"",
    );
    assert_refused(
        &[table, r#"pipeline: {processors: [jq: {key: 'lookup("a"; "f"; .)'}]}"#],
        "does not list \"f\"",
    );
    assert_refused(&["tables: {a: {topic: t}}"], "has no cluster");
}

#[test]
fn joins_and_unwrapping_have_their_place() {
    let join = |more: &str| {
        format!("input: {{join: {{KAFKA, consumer_group: g, left: {{topic: a}}, {more}}}}}")
    };
    assert_refused(&[&join("right: {topic: a}")], "joins a topic with itself");
    assert_refused(
        &[&join("right: {topic: b}, properties: {group.protocol: consumer}")],
        "needs range assignment",
    );
    assert_refused(
        &["pipeline: {processors: [jq: {}, unwrap_cdc: {}]}"],
        "must be the first processor",
    );
}

#[test]
fn a_mongodb_output_is_checked_or_says_how_to_get_it() {
    let output =
        |url: &str| format!("output: {{mongodb: {{url: '{url}', database: d, collection: c}}}}");
    if cfg!(feature = "mongodb") {
        assert_refused(&[&output("mongodb://me:hunter2@127.0.0.1:1/?w=0")], "records can be lost");
        assert_refused(&[&output("me:hunter2@127.0.0.1")], "is not a connection string");
    } else {
        assert_refused(&[&output("mongodb://127.0.0.1:1")], "--features mongodb");
    }
}
