//! The `json_schema` format, and the `validate` processor.

use kajaq_testcontainers::{Record, Registry, Scratch, hex, python_formats, unhex, unique};
use serde_json::json;

use super::{errors, register, tool};
use crate::pipeline::harness::{Job, Kajaq};

const ORDER: &str = r#"{"title":"Order","type":"object","required":["id"],
    "properties":{"id":{"type":"integer"},"tags":{"items":{"type":"string"}}}}"#;

#[test]
fn confluents_records_are_read_and_ours_are_validated() {
    let (files, job, url) = (Scratch::new("schemas"), Job::new(1), Registry::shared().url());
    let letters = job.kafka.topic("letters", 1);
    let arguments = json!({"url": url, "topic": job.from, "schema": ORDER, "document": {"id": 7, "tags": ["é"]}});
    let theirs = unhex(python_formats("json_serialize", &arguments).as_str().unwrap());
    job.feed(&[Record::new(theirs), Record::new("{}"), Record::tombstone().key("k")]);
    let job = (job.dead_letters(&letters).query("., (.tags += [1] | select(.id == 8))"))
        .set("schema_registry/url", &*url)
        .set("input/kafka/value_format", "json_schema")
        .set("output/kafka/value_format", "json_schema")
        .set("output/kafka/schema_file", files.write("order.json", ORDER).to_str());
    let flags = format!("--value-format json_schema --schema-registry {url}");
    let lines = files.write("orders.jsonl", "{\"id\": 8}\n{\"id\": 9.5}\n");
    let refused = Kajaq::spawn(tool("produce", &job, &job.from, &flags).arg(lines)).ends(1);
    refused.assert_logged("orders.jsonl:2: the value does not fit");
    refused.assert_logged("field .id: want integer");
    job.run(0);

    let [written, tombstone] = &job.results()[..] else { panic!("two results") };
    let arguments =
        json!({"url": url, "topic": job.to, "message": hex(written.value.as_ref().unwrap())});
    assert_eq!(python_formats("json_deserialize", &arguments), json!({"id": 7, "tags": ["é"]}));
    assert_eq!(tombstone.value, None);
    let [unframed, misfit] = &errors(&job, &letters)[..] else { panic!("two dead letters") };
    assert!(unframed.contains("is not framed JSON Schema"), "{unframed}");
    assert!(misfit.ends_with("field .tags[0]: want string, but got number"), "{misfit}");
    let mut consume = tool("consume", &job, &job.to, "-c 1 --value-format json_schema .id");
    assert_eq!(Kajaq::spawn(&mut consume).ends(0).output(), "7\n");
}

#[test]
fn an_output_follows_the_references_of_its_subject() {
    let (order, orders) = (unique("order"), unique("orders"));
    register(&order, "JSON", ORDER, json!([]));
    let references = json!([{"name": "order.json", "subject": order, "version": 1}]);
    let schema =
        r#"{"$schema":"http://json-schema.org/draft-07/schema#","items":{"$ref":"order.json"}}"#;
    register(&orders, "JSON", schema, references);
    let job = Job::new(1)
        .set("schema_registry/url", Registry::shared().url())
        .set("output/kafka/value_format", "json_schema")
        .set("output/kafka/subject", orders);
    job.feed_values(&[r#"[{"id":1}]"#, "[{}]"]);
    job.run(1).assert_logged("field [0].id: it is required");
    assert_eq!(job.results()[0].value.as_ref().unwrap()[5..], *br#"[{"id":1}]"#);
}

#[test]
fn validate_passes_what_fits_as_it_is() {
    let (files, job) = (Scratch::new("schemas"), Job::new(1));
    let (letters, path) = (job.kafka.topic("letters", 1), files.write("order.json", ORDER));
    let job = job
        .dead_letters(&letters)
        .set("pipeline/processors", json!([{"validate": {"schema_file": path}}]));
    let fits = r#"{ "id": 1 }"#;
    job.feed(&[Record::new(fits), Record::new("{}"), Record::tombstone().key("k")]);
    job.run(0);
    let values: Vec<_> = job.results().into_iter().map(|record| record.value).collect();
    assert_eq!(values, [Some(fits.into()), None]);
    let error = format!(
        "the value does not fit {}: field .id: it is required (in pipeline.processors[0].validate)",
        path.display()
    );
    assert_eq!(errors(&job, &letters), [error]);
}
