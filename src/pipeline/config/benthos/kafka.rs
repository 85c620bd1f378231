//! The keys of Benthos's `kafka`, `kafka_franz` and `redpanda` inputs and outputs.

use regex_lite::Regex;

use super::{anything, entries, ignore, is_empty, refuse_unless_empty};
use crate::pipeline::config::{Client, Field, Section, Value};

const BOUNDED: &str = "buffer.memory.limit bounds what is in flight";
const RETRIED: &str = "outages are retried without limit";
const NO_TRACING: &str = "kajaq has no tracing";

pub(crate) fn input<'a>(client: &mut Client<'a>, section: &mut Section<'a>) {
    connection(client, section);
    group(client, section);
    if let Some(field) = section.unlisted("group") {
        field.map(|section| {
            group(client, section);
            Some(())
        });
    }
    let starts = ["earliest", "latest", "none"].map(|start| (start, start));
    let starts = [&starts[..], &[("committed", "none")]].concat();
    for key in ["start_offset", "auto_offset_reset"] {
        choice(client, section, (key, "auto.offset.reset"), &starts);
    }
    let levels = ["read_committed", "read_uncommitted"].map(|level| (level, level));
    choice(client, section, ("transaction_isolation_level", "isolation.level"), &levels);
    duration(client, section, "fetch_max_wait", "fetch.wait.max.ms");
    size(client, section, "fetch_min_bytes", "fetch.min.bytes");
    size(client, section, "fetch_max_bytes", "fetch.max.bytes");
    size(client, section, "fetch_max_partition_bytes", "max.partition.fetch.bytes");

    let bounds = "checkpoint_limit fetch_buffer_cap partition_buffer_bytes max_yield_batch_bytes";
    ignore(section, bounds, BOUNDED);
    let nacks = "auto_replay_nacks timely_nacks_maximum_wait \
                 reconnect_on_unknown_topic_or_partition";
    ignore(section, nacks, RETRIED);
    ignore(section, "max_processing_period", "heartbeats go on while records are processed");
    ignore(section, "unordered_processing", "one partition already keeps every core busy");
    ignore(section, "multi_header", "repeated headers are always kept");
    ignore(section, "topic_lag_refresh_period", "the lag is always measured");
    ignore(section, "preferring_lag", "every partition is fetched in turn");
    ignore(section, "group_balancers", "set partition.assignment.strategy under `properties`");
    ignore(section, "extract_tracing_map new_root_span_with_link", NO_TRACING);
    refuse_unless_empty(section, "regexp_topics_exclude rate_limit");
}

pub(crate) fn output<'a>(client: &mut Client<'a>, section: &mut Section<'a>) {
    connection(client, section);
    let acks = [("all", "all"), ("leader", "1"), ("none", "0")];
    choice(client, section, ("acks", "request.required.acks"), &acks);
    let partitioners = [
        ("murmur2_hash", "murmur2_random"),
        ("manual", "murmur2_random"),
        ("fnv1a_hash", "fnv1a_random"),
        ("random", "random"),
        ("round_robin", "random"),
        ("least_backup", "random"),
        ("uniform_bytes", "random"),
    ];
    choice(client, section, ("partitioner", "partitioner"), &partitioners);
    size(client, section, "max_message_bytes", "message.max.bytes");
    if let Some(field) = section.unlisted("allow_auto_topic_creation")
        && let Some(is_allowed) = field.boolean()
    {
        client.set(&field, "allow.auto.create.topics", &is_allowed.to_string());
    }
    for (key, part) in [("key", "key"), ("partition", "partition"), ("timestamp", "timestamp")] {
        record_part(section, key, part);
    }
    record_part(section, "timestamp_ms", "timestamp");
    if let Some(field) = anything(section, "metadata").filter(drops_headers) {
        let hint = "remove it, and choose the headers with a jq processor's `headers`";
        field.warn("has no effect: records keep all their headers", hint);
    }

    let bounds = "max_in_flight max_in_flight_requests max_buffered_records max_buffered_bytes \
                  broker_write_max_bytes";
    ignore(section, bounds, BOUNDED);
    let retries =
        "timeout max_retries backoff retry_as_batch record_retries record_delivery_timeout";
    ignore(section, retries, RETRIED);
    ignore(section, "idempotent_write", "writes are idempotent by default");
    ignore(section, "uniform_bytes_options", "records fill one partition's batch at a time");
    ignore(section, "inject_tracing_map", NO_TRACING);
    refuse_unless_empty(section, "static_headers custom_topic_creation round_robin_partitions");
}

pub(crate) fn sasl<'a>(client: &mut Client<'a>, section: &mut Section<'a>) {
    text(client, section, "username", "sasl.username");
    text(client, section, "token", "sasl.oauthbearer.token");
    refuse_unless_empty(section, "token_cache token_key oauth2 extensions aws");
}

fn connection<'a>(client: &mut Client<'a>, section: &mut Section<'a>) {
    text(client, section, "rack_id", "client.rack");
    duration(client, section, "metadata_max_age", "metadata.max.age.ms");
    duration(client, section, "conn_idle_timeout", "connections.max.idle.ms");
    ignore(section, "target_version", "versions are negotiated");
    ignore(section, "request_timeout_overhead", "set request.timeout.ms under `properties`");
    ignore(section, "tcp", "set the socket.* properties under `properties`");
    ignore(section, "debug", "pass --log-level debug");
    if let Some(field) = section.unlisted("batching") {
        field.map(|batching| {
            let keys = "count byte_size period jitter check condition";
            ignore(batching, keys, "batching is automatic");
            refuse_unless_empty(batching, "processors");
            Some(())
        });
    }
}

fn group<'a>(client: &mut Client<'a>, section: &mut Section<'a>) {
    duration(client, section, "session_timeout", "session.timeout.ms");
    duration(client, section, "heartbeat_interval", "heartbeat.interval.ms");
    ignore(section, "rebalance_timeout", "a partition is handed over within seconds");
}

/// Accepts an interpolation that only keeps a part of the record, as kajaq does anyway.
fn record_part(section: &mut Section<'_>, key: &'static str, part: &str) {
    let Some(field) = section.unlisted(key) else { return };
    let Some(text) = field.verbatim().map(str::trim).filter(|text| !text.is_empty()) else {
        return;
    };
    match as_filter(text) {
        Some(filter) if part != "partition" && filter == format!("${part}") => {}
        filter => field.refuse(
            "is set by a processor, and not by the output",
            format!(
                "end pipeline.processors with `- jq: {{{part}: '{}'}}`",
                filter.as_deref().unwrap_or("FILTER")
            ),
        ),
    }
}

/// The jq filter for an interpolation that reads one field or one piece of metadata.
fn as_filter(text: &str) -> Option<String> {
    let find = |pattern: &str| {
        let whole = Regex::new(&format!(r"^\$\{{!\s*(?:{pattern})\s*\}}$")).ok()?;
        Some(whole.captures(text)?.iter().skip(1).flatten().next()?.as_str())
    };
    if let Some(path) = find(r#"json\("([\w.]+)"\)(?:\.string\(\))?|this\.([\w.]+)"#) {
        return Some(format!(".{path}"));
    }
    Some(match find(r#"meta(?:data)?\("([\w.-]+)"\)|@(\w+)"#)? {
        "kafka_key" => "$key".to_owned(),
        "kafka_partition" => "$partition".to_owned(),
        "kafka_timestamp_ms" | "kafka_timestamp_unix" => "$timestamp".to_owned(),
        name => format!("header(\"{name}\")"),
    })
}

/// Whether `metadata` leaves out more than what Benthos itself adds.
fn drops_headers(field: &Field<'_>) -> bool {
    let has = |wanted: &str, test: &dyn Fn(&str) -> bool| {
        let mut lists = entries(field.node).filter(|(key, _)| *key == wanted);
        lists.any(|(_, list)| match &list.value {
            Value::List(items) => items
                .iter()
                .any(|item| matches!(&item.value, Value::Scalar { text, .. } if test(text))),
            _ => false,
        })
    };
    let includes_all = has("include_patterns", &|it| matches!(it, "" | "." | ".*" | ".+"))
        || has("include_prefixes", &str::is_empty);
    let includes_some =
        entries(field.node).any(|it| it.0.starts_with("include") && !is_empty(it.1));
    has("exclude_prefixes", &|it| !it.starts_with("kafka_")) || includes_some && !includes_all
}

fn text<'a>(client: &mut Client<'a>, section: &mut Section<'a>, key: &'static str, property: &str) {
    section.unlisted(key);
    client.copy(section, key, property);
}

fn choice<'a>(
    client: &mut Client<'a>,
    section: &mut Section<'a>,
    (key, property): (&'static str, &str),
    choices: &[(&str, &str)],
) {
    if let Some(field) = section.unlisted(key)
        && let Some(value) = field.choice(choices)
    {
        client.set(&field, property, value);
    }
}

fn duration<'a>(
    client: &mut Client<'a>,
    section: &mut Section<'a>,
    key: &'static str,
    property: &str,
) {
    if let Some(field) = section.unlisted(key)
        && let Some(duration) = field.duration()
    {
        client.set(&field, property, &duration.as_millis().to_string());
    }
}

fn size<'a>(client: &mut Client<'a>, section: &mut Section<'a>, key: &'static str, property: &str) {
    if let Some(field) = section.unlisted(key)
        && let Some(bytes) = field.size()
    {
        client.set(&field, property, &bytes.to_string());
    }
}
