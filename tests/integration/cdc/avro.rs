//! Avro on a real registry, with Confluent's Python client on the other side.

use kajaq_testcontainers::{Record, Registry, Scratch, hex, python, unique};
use serde_json::{Value, json};

use super::stand_in::{StandIn, relay};
use super::{framed, row, summary, unhex};
use crate::pipeline::harness::{Job, Kajaq, command, header};
use crate::runtimes::without_tokio;

const CLAIM: &str = r#"{"type":"record","name":"Claim","fields":[
    {"name":"id","type":"long"},
    {"name":"amount","type":["null",{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}]},
    {"name":"day","type":{"type":"int","logicalType":"date"}},
    {"name":"name","type":["string","null"],"default":"x"}]}"#;
const PYTHON: &str = "{'id': 9223372036854775807, 'amount': Decimal('12.34'), 'day': datetime.date(2024, 2, 29), 'name': None}";
const JSON: &str = r#"{"id":9223372036854775807,"amount":12.34,"day":"2024-02-29","name":null}"#;

fn register(subject: &str, schema: &str, references: Value) -> Value {
    let url = Registry::shared().url();
    python(
        "register",
        &json!({"url": url, "subject": subject, "schema": schema, "references": references}),
    )
}

fn serialize(topic: &str, part: &str, datum: &str) -> Vec<u8> {
    let url = Registry::shared().url();
    unhex(
        &python("serialize", &json!({"url": url, "topic": topic, "part": part, "data": [datum]}))
            [0],
    )
}

fn deserialize(topic: &str, part: &str, bytes: &[u8]) -> Value {
    let (url, hex) = (Registry::shared().url(), hex(bytes));
    python("deserialize", &json!({"url": url, "topic": topic, "part": part, "messages": [hex]}))[0]
        .take()
}

#[test]
fn what_confluent_writes_is_read_as_json_and_each_schema_is_fetched_once() {
    let counter = StandIn::start(|head, _| relay(head));
    let job = Job::new(4).set("schema_registry/url", &*counter.url).set("pipeline/threads", 4);
    let job = job.set("input/kafka/key_format", "avro").set("input/kafka/value_format", "avro");
    let key_id = register(&format!("{}-key", job.from), r#""string""#, json!([]));
    let value_id = register(&format!("{}-value", job.from), CLAIM, json!([]));
    let (key, value) =
        (serialize(&job.from, "key", "'k\"'"), serialize(&job.from, "value", PYTHON));
    job.feed(
        &(0..2000)
            .map(|index| row(key.clone(), value.clone()).partition(index % 4))
            .collect::<Vec<_>>(),
    );
    job.feed(&[row(key, "")]);
    job.run(0);

    let mut results = summary(&job.results());
    results.sort();
    assert_eq!(
        results,
        [vec!["k\" deleted".to_owned()], vec![format!("k\"={JSON}"); 2000]].concat()
    );
    let (mut asked, mut ids) = (
        counter.paths(),
        [(key_id, "key"), (value_id, "value")]
            .map(|(id, part)| format!("/schemas/ids/{id}?subject={}-{part}", job.from)),
    );
    asked.sort();
    ids.sort();
    assert_eq!(asked, ids);

    let mut consume = command();
    consume.args(["consume", "-b", &job.kafka.bootstrap(), "-t", &job.from, "-c", "1", "-K", " "]);
    consume.args([
        "--key-format",
        "avro",
        "--value-format",
        "avro",
        "--schema-registry",
        &Registry::shared().url(),
    ]);
    let printed = Kajaq::spawn(consume.arg("select(.) | [.amount, $key]")).ends(0).output();
    assert_eq!(printed, "k\" [12.34,\"k\\\"\"]\n");
}

#[test]
fn what_we_write_is_what_confluent_would_and_a_misfit_is_named_by_field() {
    let (files, job) = (Scratch::new("schemas"), Job::new(1));
    let (letters, subject) = (job.kafka.topic("letters", 1), format!("{}-key", job.to));
    register(&subject, r#""string""#, json!([]));
    let job = job
        .dead_letters(&letters)
        .set("schema_registry/url", Registry::shared().url())
        .set("output/kafka/key_format", "avro")
        .set("output/kafka/key_subject", subject)
        .set("output/kafka/value_format", "avro")
        .set("output/kafka/schema_file", files.write("claim.avsc", CLAIM).to_str());
    let misfit = r#"{"id":1,"amount":0.001,"day":"2024-01-01"}"#;
    job.feed(&[
        row("7", JSON).header("__value_schema_id", "stale").header("kept", "1"),
        row("8", misfit),
        row("7", ""),
    ]);
    job.run(0);

    let [written, tombstone] = &job.results()[..] else { panic!("two results") };
    let value = written.value.as_ref().unwrap();
    assert_eq!(deserialize(&job.to, "value", value), PYTHON);
    assert_eq!(*value, serialize(&job.to, "value", PYTHON));
    assert_eq!(written.key, Some(serialize(&job.to, "key", "'7'")));
    assert_eq!(written.headers, [("kept".to_owned(), Some(b"1".to_vec()))]);
    assert_eq!((&tombstone.key, &tombstone.value), (&written.key, &None));
    let letter = &job.kafka.kcat().consume(&letters)[0];
    assert_eq!(letter.text(), misfit);
    let error = header(letter, "kajaq.dead_letter.error").unwrap();
    assert!(error.ends_with("field .amount: 0.001 has more than 2 decimal places"), "{error}");
}

#[test]
fn references_are_followed_and_subjects_may_hold_any_text() {
    let (money, order) = (unique("money"), unique("an order?#%"));
    register(
        &money,
        r#"{"type":"record","name":"a.Money","fields":[{"name":"cents","type":"int"}]}"#,
        json!([]),
    );
    let schema = r#"{"type":"record","name":"Order","fields":[{"name":"net","type":"a.Money"},{"name":"tax","type":"a.Money"}]}"#;
    let id = register(&order, schema, json!([{"name": "a.Money", "subject": money, "version": 1}]));
    let id = id.as_u64().unwrap() as u8;
    let job = Job::new(1)
        .query(".tax.cents += 1")
        .set("schema_registry/url", Registry::shared().url())
        .set("input/kafka/value_format", "avro")
        .set("output/kafka/value_format", "avro")
        .set("output/kafka/subject", order);
    job.feed(&[Record::new(framed(id, &[2, 4]))]);
    job.run(0);
    assert_eq!(job.results()[0].value, Some(framed(id, &[2, 6])));

    let job = job.set("output/kafka/subject", unique("absent"));
    job.run(1).assert_logged("the latest schema of subject \"absent-");
}

#[test]
fn bytes_that_are_not_the_registrys_are_bad_data() {
    let job = Job::new(1)
        .set("schema_registry/url", Registry::shared().url())
        .set("input/kafka/value_format", "avro");
    let letters = job.kafka.topic("letters", 1);
    let id = register(&unique("claim"), CLAIM, json!([])).as_u64().unwrap() as u8;
    job.feed(&[
        Record::new("{}"),
        Record::new(framed(250, &[0])),
        Record::new(framed(id, &[2, 2])),
    ]);
    let job = job.dead_letters(&letters);
    job.run(0);
    let letters = job.kafka.kcat().consume(&letters);
    assert_eq!(letters.len(), 3);
    for (letter, words) in
        letters.iter().zip(["is not framed Avro", "schema 250", "field .amount: the data ends"])
    {
        let error = header(letter, "kajaq.dead_letter.error").unwrap();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn the_library_encodes_and_decodes_as_confluent_does_inside_a_task() {
    use kajaq::avro::{Decoder, Encoder};
    use kajaq::client::{Config, Headers};

    let (topic, url) = (unique("library"), Registry::shared().url());
    let (subject, config) =
        (format!("{topic}-value"), Config::from_iter([("schema.registry.url", &url)]));
    assert!(!Encoder::latest(&config, &subject).await.unwrap_err().is_bad_data());
    let registered = Encoder::register(&config, &subject, CLAIM).await.unwrap();
    let expected = serialize(&topic, "value", PYTHON);
    for encoder in [registered, Encoder::latest(&config, &subject).await.unwrap()] {
        let mut avro = Vec::new();
        encoder.encode_json(JSON.as_bytes(), &mut avro).unwrap();
        let misfit = encoder.encode_json(br#"{"id":"x"}"#, &mut avro).unwrap_err();
        assert!(misfit.is_bad_data() && misfit.to_string().contains("field .id"), "{misfit}");
        assert_eq!(avro, expected);
    }

    // Each decoder is new, so each has to fetch the schema.
    let (decoder, mut json) = (|| Decoder::new(&url, None).unwrap(), Vec::new());
    decoder().value_async(&expected, Headers::default(), &mut json).await.unwrap();
    let outside_tokio =
        || without_tokio(decoder().key_async(&expected, Headers::default(), &mut json));
    std::thread::scope(|scope| scope.spawn(outside_tokio).join()).unwrap().unwrap();
    decoder().value(&expected, Headers::default(), &mut json).unwrap();
    assert_eq!(String::from_utf8(json).unwrap(), JSON.repeat(3));
}

#[test]
fn a_union_keeps_its_branch_unless_a_tag_chooses_another() {
    let event =
        |name| json!({"type": "record", "name": name, "fields": [{"name": "id", "type": "long"}]});
    let schema = json!([event("Created"), event("Deleted")]).to_string();
    let (job, url) = (Job::new(1), Registry::shared().url());
    let subject = format!("{}-value", job.from);
    register(&subject, &schema, json!([]));
    let [created, deleted] = ["Created", "Deleted"]
        .map(|name| serialize(&job.from, "value", &format!("('{name}', {{'id': 7}})")));
    assert_eq!(deleted[5..], [0x02, 0x0e]);
    let job = (job.set("schema_registry/url", url).set("input/kafka/value_format", "avro"))
        .set("output/kafka/value_format", "avro")
        .set("output/kafka/subject", subject);
    job.feed(&[Record::new(deleted.clone())]);
    job.run(0);

    job.feed(&[Record::new(deleted.clone())]);
    let job = job.query(".id += 1");
    job.run(1).assert_logged("set `avro_unions: tagged`");
    let job =
        job.set("input/kafka/avro_unions", "tagged").set("output/kafka/avro_unions", "tagged");
    let job = job.query("{Created: .Deleted}");
    job.run(0);
    let values: Vec<_> = job.results().into_iter().filter_map(|record| record.value).collect();
    assert_eq!(values, [deleted, created]);
}
