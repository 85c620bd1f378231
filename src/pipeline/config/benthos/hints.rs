//! What to use in place of the Benthos keys that kajaq does not have.

const KAFKA: &str = "kafka kafka_balanced kafka_franz redpanda";

/// Blocks, the keys that Benthos has in them, and the hint for those keys.
const HINTS: &[(&str, &str, &str)] = &[
    (
        "",
        "cache_resources",
        "keep rows in a topic under `tables`, or state in a `foreach` or `dedupe` processor",
    ),
    ("", "rate_limit_resources", "set `rate_limit` on the `http` processor or output itself"),
    (
        "",
        "resources input_resources output_resources processor_resources",
        "write each input, processor and output in place; anchors under `x-…` keys can share them",
    ),
    ("", "error_handling", "set errors.policy"),
    ("", "processors threads", "move it under `pipeline`"),
    (
        "tests",
        "target_processors target_mapping environment mocks input_batch input_batches \
         output_batches",
        "a test has `name`, `input` and `expect`; `kajaq test --help` shows one",
    ),
    (
        "input inputs output",
        "key_format value_format",
        "move it inside the block that names the kind, such as `kafka`",
    ),
    (
        "input inputs output processors",
        "resource",
        "write it in place, or as an alias of an anchor",
    ),
    ("output", "broker", "use `switch`, with `continue: true` to write to several outputs"),
    ("output", "fallback try reject_errored", "set `errors: {policy: dead_letter, topic: NAME}`"),
    ("output", "retry drop_on", "outages are always retried; `errors` says what bad data does"),
    ("output batching", "processors", "move them to pipeline.processors"),
    ("processors", "jmespath", "write the query in jq, as in `jq: {query: '{id: .user.id}'}`"),
    (
        "processors",
        "bloblang mapping mutation awk json text template javascript python wasm",
        "write it in jq: `root.id = this.user.id` becomes `jq: {query: '{id: .user.id}'}`",
    ),
    (
        "processors",
        "filter filter_parts bounds_check select_parts",
        "keep the records that you want with `jq: {query: select(…)}`",
    ),
    (
        "processors",
        "branch workflow process_map process_field",
        "to add a service's answer to the record, use `http`; to add a computed field, \
         `jq: {query: '.field = …'}`",
    ),
    ("processors", "switch conditional", "use `if … then … else … end` in a jq filter"),
    (
        "processors",
        "catch try try_catch",
        "use `try … catch …` in a jq filter, or set errors.policy to dead_letter",
    ),
    ("processors", "while", "use `until(…; …)` in a jq filter"),
    (
        "processors",
        "for_each parallel processors",
        "list its processors in its place: each sees one record, and all run on every core",
    ),
    ("processors", "retry", "list its processors in its place: outages are always retried"),
    ("processors", "unarchive insert_part", "`jq: {query: '.[]'}` makes a record of each item"),
    (
        "processors",
        "archive group_by group_by_value",
        "use `aggregate`, with `by`, a `window` and a `list` field",
    ),
    ("processors", "metadata", "set headers with a jq processor's `headers`"),
    (
        "processors",
        "compress decompress",
        "Kafka's own compression is read as it comes, and set with `compression` on the output; \
         a value that is itself compressed cannot be read",
    ),
    (
        "processors",
        "cache cached redis redis_script nats_kv",
        "use `lookup` on one of `tables`, or keep state with `foreach` or `dedupe`",
    ),
    (
        "processors",
        "sql sql_select sql_raw sql_insert mongodb",
        "to read rows, put them in a topic and use `lookup`; to write them, use an output",
    ),
    ("processors", "log", "use `debug` in a jq filter, as in `jq: {query: 'debug({id})'}`"),
    ("processors", "metric", "remove it: /metrics counts the records of each processor"),
    ("processors", "noop", "remove it"),
    ("processors", "sleep throttle rate_limit", "remove it, and give the client a quota in Kafka"),
    (
        "processors",
        "schema_registry_decode schema_registry_encode avro protobuf",
        "set `value_format` on the input or the output, and `schema_registry` at the top level",
    ),
    ("processors", "json_schema", "use `validate`"),
    (
        "processors",
        "grok parse_log string_split",
        "set `value_format: string` on the input, and use `capture` or `split` in a jq filter",
    ),
    (
        "processors",
        "xml msgpack parquet parquet_decode parquet_encode",
        "the only formats are json, string, base64, avro, protobuf and json_schema",
    ),
    (
        "processors",
        "command subprocess aws_lambda",
        "kajaq runs no programs: write it in jq, or call a service with `http`",
    ),
    ("dedupe", "key", "write `by: FILTER`"),
    (
        "dedupe",
        "cache drop_on_err",
        "remove it: the keys are kept in Kafka, under `name`, for as long as `within` says",
    ),
    ("jq", "raw", "remove it, and set `value_format: string` on the input if it was true"),
    (
        "http http_client",
        "retries retry_period max_retry_backoff backoff_on",
        "remove it: outages are always retried",
    ),
    ("http http_client", "proxy_url", "write `proxy: URL`"),
    ("http", "parallel", "remove it: `max_in_flight` says how many requests run at once"),
    ("batch", "condition check", "remove it: batches only divide the work"),
    ("broker", "batching", "remove it: batching is automatic"),
    (KAFKA, "static_headers", "add them with a jq processor's `headers`"),
    (KAFKA, "round_robin_partitions", "write `partitioner: round_robin`"),
    (KAFKA, "custom_topic_creation", "create the topic with `kajaq topics create`"),
    (
        KAFKA,
        "topics",
        "an input has `topics` or `regexp_topics_include`, and an output has `topic`",
    ),
    (KAFKA, "regexp_topics_exclude", "narrow the pattern"),
    (KAFKA, "rate_limit", "remove it, and give the client a quota in Kafka"),
    (
        "sasl",
        "token_cache token_key oauth2 extensions",
        "under `properties`, set sasl.oauthbearer.token.endpoint.url, sasl.oauthbearer.client.id \
         and sasl.oauthbearer.client.secret, or sasl.oauthbearer.extensions",
    ),
    ("sasl", "aws", "remove it: the region and the credentials come from AWS's usual sources"),
    (
        "file stdin stdout",
        "codec scanner delimiter multipart max_buffer",
        "remove it: a record is always one line",
    ),
    ("buffer", "mmap_file sqlite", "use `memory`: Kafka itself is the durable buffer"),
    ("buffer", "system_window", "use the `aggregate` processor, with a `window`"),
    ("memory", "batch_policy", "remove it: batching is automatic"),
    (
        "http",
        "cert_file key_file basic_auth",
        "the server has neither TLS nor authentication: listen on 127.0.0.1, behind a proxy",
    ),
];

/// The hint for `key` in the block at `path`, if Benthos has such a key there.
pub(crate) fn hint(path: &str, key: &str) -> Option<&'static str> {
    let block = path.rsplit('.').next()?.split('[').next()?;
    let has = |words: &str, word: &str| words.split(' ').any(|each| each == word);
    HINTS.iter().find(|(blocks, keys, _)| has(blocks, block) && has(keys, key)).map(|row| row.2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_hint_names_a_file_of_the_repository() {
        for (_, _, hint) in HINTS {
            assert!(!hint.contains("docs/") && !hint.contains("examples/"), "{hint}");
        }
    }
}
