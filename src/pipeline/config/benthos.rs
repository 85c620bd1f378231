//! What to use in place of the Benthos keys that kajaq does not have.

/// Blocks, the keys that Benthos has in them, and the hint for those keys.
const HINTS: &[(&str, &str, &str)] = &[
    ("", "logger", "pass --log-level and --log-format, or set KAJAQ_LOG and KAJAQ_LOG_FORMAT"),
    ("", "metrics", "set http.address, and Prometheus metrics are served at /metrics"),
    ("", "tracer", "kajaq has no tracing; set http.address for metrics"),
    ("", "tests", "try a configuration with the `file` input and the `stdout` output"),
    (
        "",
        "resources cache_resources rate_limit_resources input_resources output_resources \
         processor_resources",
        "write each input, processor and output in place; YAML anchors can share settings",
    ),
    ("", "processors threads", "move it under `pipeline`"),
    ("input inputs output processors", "label", "remove it: components are named by their path"),
    (
        "input inputs output",
        "kafka_franz redpanda",
        "use `kafka`, with `addresses` for `seed_brokers`",
    ),
    (
        "input inputs output",
        "key_format value_format",
        "move it inside the block that names the kind, such as `kafka`",
    ),
    (
        "output",
        "broker switch fallback try",
        "there is one output: route with a jq processor's `topic`, and catch with `errors`",
    ),
    ("output", "retry drop_on", "outages are always retried; `errors` says what bad data does"),
    ("output", "processors", "move them to the end of pipeline.processors"),
    ("processors", "jmespath", "write the query as `jq: {query: …}`; see docs/migration.md"),
    (
        "processors",
        "bloblang mapping mutation awk json text",
        "write it as `jq: {query: …}`; see docs/migration.md",
    ),
    ("processors", "filter filter_parts", "drop records with `jq: {query: select(…)}`"),
    ("processors", "switch conditional", "use `if … then … else … end` in a jq filter"),
    ("processors", "catch try", "use `try … catch …` in a jq filter, or set errors.policy"),
    ("processors", "unarchive", "`jq: {query: '.[]'}` makes a record of each item"),
    ("processors", "metadata", "set headers with a jq processor's `headers`"),
    ("processors", "compress decompress", "set `compression` on the Kafka output"),
    ("processors", "parallel", "processors already run on every core; see pipeline.threads"),
    ("jq", "raw", "set `value_format: string` on the input"),
    ("batch", "condition check", "remove it: batches only divide the work"),
    ("broker kafka kafka_balanced", "batching", "remove it: batching is automatic"),
    ("kafka kafka_balanced", "seed_brokers", "use `addresses`"),
    ("kafka kafka_balanced", "target_version", "remove it: versions are negotiated"),
    (
        "kafka kafka_balanced",
        "checkpoint_limit fetch_buffer_cap max_in_flight",
        "remove it: buffer.memory.limit bounds what is in flight",
    ),
    (
        "kafka kafka_balanced",
        "group max_processing_period",
        "set session.timeout.ms or heartbeat.interval.ms under `properties`",
    ),
    ("kafka kafka_balanced", "rack_id", "set client.rack under `properties`"),
    (
        "kafka",
        "key partition",
        "records keep their key; a jq processor can set `key` or `partition`",
    ),
    (
        "kafka",
        "metadata static_headers",
        "records keep their headers; a jq processor can set `headers`",
    ),
    (
        "kafka",
        "timestamp timestamp_ms",
        "records keep their time; a jq processor can set `timestamp`",
    ),
    ("kafka", "partitioner round_robin_partitions", "set partitioner under `properties`"),
    ("kafka", "timeout", "set request.timeout.ms under `properties`"),
    ("kafka", "idempotent_write", "remove it: writes are idempotent by default"),
    (
        "kafka",
        "max_retries backoff retry_as_batch",
        "outages are retried without limit; set retry.backoff.ms under `properties`",
    ),
    (
        "file stdin stdout",
        "codec scanner delimiter multipart max_buffer",
        "remove it: a record is always one line",
    ),
    (
        "buffer",
        "mmap_file sqlite system_window",
        "use `memory`: Kafka itself is the durable buffer",
    ),
    ("memory", "batch_policy", "remove it: batching is automatic"),
    (
        "http",
        "enabled root_path debug_endpoints read_timeout cors",
        "remove it: the server runs if `address` is given, with /metrics, /ready and /ping",
    ),
];

/// The hint for `key` in the block at `path`, if Benthos has such a key there.
pub(super) fn hint(path: &str, key: &str) -> Option<&'static str> {
    let block = path.rsplit('.').next()?.split('[').next()?;
    let has = |words: &str, word: &str| words.split(' ').any(|each| each == word);
    HINTS.iter().find(|(blocks, keys, _)| has(blocks, block) && has(keys, key)).map(|row| row.2)
}
