//! The `protobuf` format, framed and plain.

use kajaq_testcontainers::{Record, Registry, Scratch, hex, python_formats, unhex, unique};
use serde_json::{Value, json};

use super::{errors, register, tool};
use crate::pipeline::harness::{Job, Kajaq, project_file};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/protobuf");
const ORDER: &str = r#"{"order_id":7,"total":{"cents":"1250"},"placed_at":"2024-02-29T12:00:00Z","lines":[{"sku":"a"}]}"#;

fn schema(message: &str) -> Value {
    json!({"directory": FIXTURES, "file": "shop/order.proto", "message": message})
}

#[test]
fn what_confluent_writes_is_read_with_its_references_and_indexes() {
    let (job, url) = (Job::new(1), Registry::shared().url());
    let records = [
        ("key", "shop.OrderKey", r#"{"order_id":7}"#),
        ("value", "shop.Order", ORDER),
        ("value", "shop.Order.Line", r#"{"sku":"b"}"#),
    ];
    let records = records.map(|(part, message, document)| json!({"part": part, "schema": schema(message), "document": document}));
    let framed = python_formats(
        "protobuf_serialize",
        &json!({"url": url, "topic": job.from, "records": records}),
    );
    let [key, order, line] = [0, 1, 2].map(|index| unhex(framed[index].as_str().unwrap()));
    // A header has the id and the indexes that would otherwise be in front.
    let (front, bare) = line.split_at(8);
    job.feed(&[
        Record::new(order).key(key),
        Record::new(line.clone()),
        Record::new(bare).header("__value_schema_id", front),
    ]);
    let job = (job.set("schema_registry/url", &*url))
        .set("input/kafka/key_format", "protobuf")
        .set("input/kafka/value_format", "protobuf");
    job.run(0);
    assert_eq!(job.values(), [ORDER, r#"{"sku":"b"}"#, r#"{"sku":"b"}"#]);
    assert_eq!(job.results()[0].key_text(), r#"{"order_id":7}"#);

    let flags = format!("-e --key-format protobuf --value-format protobuf --schema-registry {url}");
    let mut consume = tool("consume", &job, &job.from, &flags);
    let printed = Kajaq::spawn(consume.arg("$key.order_id // .sku")).ends(0).output();
    assert_eq!(printed, "7\n\"b\"\n\"b\"\n");
    Kajaq::spawn(consume.args(["--message", "Order"]))
        .ends(1)
        .assert_logged("its message is shop.Order.Line, not Order");
}

#[test]
fn confluent_reads_what_we_write_and_a_misfit_is_named_by_field() {
    let (files, job, url) = (Scratch::new("protos"), Job::new(1), Registry::shared().url());
    let (letters, money, subject) =
        (job.kafka.topic("letters", 1), unique("money"), unique("order"));
    let text = |name| std::fs::read_to_string(format!("{FIXTURES}/shop/{name}.proto")).unwrap();
    register(&money, "PROTOBUF", &text("money"), json!([]));
    let references = json!([{"name": "shop/money.proto", "subject": money, "version": 1}]);
    let id = register(&subject, "PROTOBUF", &text("order"), references);
    let job = (job.dead_letters(&letters).set("schema_registry/url", &*url))
        .set("input/kafka/key_format", "json")
        .set("output/kafka/key_format", "protobuf")
        .set(
            "output/kafka/key_schema_file",
            project_file("tests/fixtures/protobuf/shop/money.proto"),
        )
        .set("output/kafka/value_format", "protobuf")
        .set("output/kafka/subject", &*subject)
        .set("output/kafka/message", "Order");
    job.feed(&[Record::new(ORDER).key(r#"{"cents":1}"#), Record::new(r#"{"lines":[{"sku":1}]}"#)]);
    job.run(0);
    let flags = format!(
        "--value-format protobuf --schema-registry {url} --subject {subject} --message Line"
    );
    Kajaq::spawn(tool("produce", &job, &job.to, &flags).arg(files.write("line", r#"{"sku":"c"}"#)))
        .ends(0);

    let read = |message, bytes: &Option<Vec<u8>>| {
        let arguments = json!({"schema": schema(message), "message": hex(bytes.as_ref().unwrap())});
        python_formats("protobuf_deserialize", &arguments)
    };
    let [order, line] = &job.results()[..] else { panic!("two results") };
    assert_eq!(read("shop.Order", &order.value), json!([id, [1], ORDER.parse::<Value>().unwrap()]));
    assert_eq!(read("shop.Order.Line", &line.value), json!([id, [1, 1], {"sku": "c"}]));
    assert_eq!(order.key.as_ref().unwrap()[5..], [0, 0x08, 1]);
    let mut consume = tool(
        "consume",
        &job,
        &job.to,
        &format!("-c 1 -f %k --key-format protobuf --schema-registry {url}"),
    );
    assert_eq!(Kajaq::spawn(&mut consume).ends(0).output(), r#"{"cents":"1"}"#);
    let [error] = &errors(&job, &letters)[..] else { panic!("one dead letter") };
    assert!(error.ends_with("field .lines[0].sku: expected a string, found 1"), "{error}");
}

#[test]
fn plain_messages_pass_through_produce_a_join_a_table_and_consume() {
    let (files, job) = (Scratch::new("protos"), Job::new(1));
    let (file, right) = (format!("{FIXTURES}/shop/order.proto"), job.kafka.topic("lines", 1));
    let flags = |message| {
        format!(
            "-K | --key-format protobuf --key-proto-file {file} --key-message OrderKey \
             --value-format protobuf --proto-file {file} --message {message} --proto-path {FIXTURES}"
        )
    };
    // The second key is a message of no bytes.
    let orders = format!("{{\"order_id\":7}}|{ORDER}\n{{}}|{{}}\n");
    let lines = "{\"order_id\":7}|{\"sku\":\"b\"}\n{}|{\"sku\":\"c\"}\n".to_owned();
    for (topic, message, text) in [(&job.from, "Order", orders), (&right, "Line", lines)] {
        Kajaq::spawn(tool("produce", &job, topic, &flags(message)).arg(files.write(message, text)))
            .ends(0);
    }
    let theirs = python_formats(
        "google_encode",
        &json!({"schema": schema("shop.Order"), "documents": [ORDER]}),
    );
    assert_eq!(hex(job.kafka.kcat().consume(&job.from)[0].value.as_ref().unwrap()), theirs[0]);

    let keys = json!({"key_format": "protobuf", "key_proto_file": file, "key_message": "OrderKey", "proto_paths": FIXTURES});
    let values = |topic: &str, message: &str| json!({"topic": topic, "value_format": "protobuf", "proto_file": file, "message": message, "proto_paths": [FIXTURES]});
    let join = json!({
        "addresses": job.kafka.bootstrap(), "consumer_group": job.group,
        "left": values(&job.from, "Order"), "right": values(&right, "Line"),
    });
    let (table, output) = (values(&right, "Line"), values(&job.to, "Order"));
    let mut job =
        job.query(r#".left + {lines: [.right, lookup("lines"; $key)]}"#).set("input", json!({}));
    for (path, block) in [("input/join", join), ("tables/lines", table), ("output/kafka", output)] {
        for (key, value) in [&block, &keys].into_iter().flat_map(|it| it.as_object().unwrap()) {
            job = job.set(&format!("{path}/{key}"), value.clone());
        }
    }
    job.run(0);
    let mut consume = tool("consume", &job, &job.to, &flags("Order"));
    let printed =
        Kajaq::spawn(consume.args(["-e", "[.total.cents, .lines[].sku]"])).ends(0).output();
    let mut printed: Vec<_> = printed.lines().collect();
    printed.sort_unstable();
    assert_eq!(printed, [r#"{"order_id":7}|["1250","b","b"]"#, r#"{}|[null,"c","c"]"#]);

    let stray = format!("--proto-file {file}");
    Kajaq::spawn(&mut tool("consume", &job, &job.to, &stray))
        .ends(2)
        .assert_logged("needs --value-format protobuf");
}
