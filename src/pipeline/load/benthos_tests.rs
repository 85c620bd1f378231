//! Files that were written for Benthos.

use super::tests::{SOUND, clients, definition, errors, read, with_input, with_output};
use crate::client::{Acks, OffsetReset};

const FRANZ: &str = r#"
http: {enabled: false, address: 0.0.0.0:4195, root_path: /benthos, basic_auth: {enabled: false, realm: a}}
logger: {level: INFO, format: logfmt}
metrics: {prometheus: {}}
tracer: {none: {}}
cache_resources: []
input:
  label: orders_in
  KIND:
    seed_brokers: [ ${BROKERS:one.invalid:9092,two.invalid:9092} ]
    topics: [ orders ]
    consumer_group: billing
    start_from_oldest: true
    start_offset: latest
    session_timeout: 1m
    transaction_isolation_level: read_uncommitted
    checkpoint_limit: 1024
    sasl:
      - {mechanism: SCRAM-SHA-512, username: me, password: ${SECRET}}
    batching: {count: 100, period: 1s, processors: []}
pipeline:
  processors:
    - label: reshape
      jq: {query: .}
output:
  label: ""
  KIND:
    seed_brokers: [one.invalid:9092]
    topic: invoices
    key: ${! meta("kafka_key") }
    partitioner: fnv1a_hash
    acks: leader
    max_in_flight: 10
    max_message_bytes: 1MiB
    metadata: {include_patterns: [".*"]}
    target_version: 2.1.0
    sasl: []
    tls: {enabled: false, skip_cert_verify: true}
"#;

#[test]
fn the_keys_of_every_kafka_component_set_the_same_properties() {
    for kind in ["kafka", "kafka_franz", "redpanda"] {
        let (definition, notes) = read(&FRANZ.replace("KIND", kind)).unwrap();
        assert!(notes.iter().all(|note| !note.is_warning()), "{notes:?}");
        assert_eq!(definition.http_address, None);
        let (input, output) = clients(&definition);
        assert!(input.is_set("sasl.password") && format!("{input:?}").contains("two.invalid"));
        assert!(format!("{output:?}").contains("Fnv1a") && !output.is_set("security.protocol"));
        let (input, output) = (input.guarantees(), output.guarantees());
        assert_eq!((input.offset_reset, input.is_read_committed), (OffsetReset::Latest, false));
        assert_eq!(input.session_timeout.as_secs(), 60);
        assert_eq!((output.acks, output.max_record_bytes), (Acks::Leader, 1 << 20));
    }
    let enabled = definition(&format!("{SOUND}http: {{enabled: true}}"));
    assert_eq!(enabled.http_address.unwrap().port(), 4195);
}

#[test]
fn a_key_that_would_change_the_results_is_never_passed_over() {
    for (text, expected) in [
        (with_output("key: ${! json(\"user.id\") }"), "`- jq: {key: '.user.id'}`"),
        (with_output("partition: ${! @kafka_partition }"), "{partition: '$partition'}"),
        (with_output("key: fixed"), "{key: 'FILTER'}"),
        (with_output("static_headers: {origin: here}"), "`headers`"),
        (with_output("acks: none"), "records can be lost"),
        (with_output("batching: {processors: [archive: {}]}"), "pipeline.processors"),
        (with_input("regexp_topics_exclude: [a]"), "narrow the pattern"),
        (with_input("seed_brokers: [a]"), "means the same as `addresses`"),
        (format!("{SOUND}http: {{address: ':0', basic_auth: {{enabled: true}}}}"), "nor auth"),
    ] {
        let found = errors(&text);
        assert!(found.len() == 1 && found[0].contains(expected), "{text}\n{found:#?}");
    }
    for text in [
        with_output("metadata: {exclude_prefixes: [secret_]}"),
        format!("{SOUND}metrics: {{statsd: {{address: a}}}}"),
    ] {
        assert!(read(&text).unwrap().1[0].is_warning(), "{text}");
    }
}

#[test]
fn the_keys_of_the_http_processor_have_hints() {
    for (key, hint) in
        [("retries", "always retried"), ("proxy_url", "`proxy: URL`"), ("parallel", "at once")]
    {
        let http = format!("http: {{url: 'http://127.0.0.1:1', {key}: 1}}");
        let shown = errors(&format!("{SOUND}pipeline: {{processors: [{{{http}}}]}}")).concat();
        assert!(shown.contains(hint), "{shown}");
    }
}

#[test]
fn no_processor_of_benthos_is_taken_for_a_misspelling() {
    let names = "archive avro awk bloblang bounds_check branch cache cached catch command compress \
                 decompress for_each grok group_by group_by_value insert_part javascript jmespath \
                 json_schema log mapping metric msgpack mutation noop parallel parse_log processors \
                 protobuf rate_limit redis resource retry schema_registry_decode select_parts sleep \
                 sql_select subprocess switch try unarchive while workflow xml";
    for name in names.split(' ') {
        let shown = errors(&format!("{SOUND}pipeline: {{processors: [{name}: {{}}]}}")).concat();
        assert!(shown.contains(&format!("`{name}` is not supported")), "{shown}");
    }
}
