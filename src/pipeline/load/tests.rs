use std::time::Duration;

use super::*;
use crate::client::{Config, OffsetReset};
use crate::pipeline::processor::Split;

pub(super) const SOUND: &str = "\
input:
  kafka:
    addresses: [broker.invalid:9092]
    topics: [in]
    consumer_group: readers
output:
  kafka:
    addresses: [broker.invalid:9092]
    topic: out
";

pub(super) fn read(text: &str) -> Result<(Definition, Vec<Diagnostic>), ConfigError> {
    parse(text.as_bytes(), &|name| (name == "SECRET").then(|| "hunter2".to_owned()))
}

pub(super) fn definition(text: &str) -> Definition {
    read(text).unwrap_or_else(|error| panic!("{error}")).0
}

pub(super) fn errors(text: &str) -> Vec<String> {
    let error = read(text).err().expect("the configuration has an error");
    assert!(
        error.mistakes().iter().all(|error| error.hint().is_some() && error.line().is_some()),
        "{error}"
    );
    error.mistakes().iter().map(ToString::to_string).collect()
}

pub(super) fn with_input(keys: &str) -> String {
    SOUND.replace("readers\n", &format!("readers\n    {keys}\n"))
}

pub(super) fn with_output(keys: &str) -> String {
    format!("{SOUND}    {keys}\n")
}

pub(super) fn clients(definition: &Definition) -> (&Config, &Config) {
    (&definition.inputs[0].source.kafka().unwrap().client, &definition.sink.kafka().unwrap().client)
}

#[test]
fn every_error_is_reported_once_with_its_place_and_a_suggestion() {
    let text = "\
input:
  kafka:
    adresses: [broker.invalid:9092]
    topics: [in]
    consumer_group: readers
    properties: {fetch.wait.max.m: 1}
pipeline:
  threads: many
  processors:
    - jmespath: {query: a}
output:
  kafka:
    addresses: [broker.invalid:9092]
    topic: out
delivery: exactly_onse
";
    assert_eq!(
        errors(text),
        [
            "line 3, column 5: input.kafka: unknown key `adresses`\n  hint: did you mean `addresses`?",
            "line 6, column 18: input.kafka.properties.fetch.wait.max.m: unknown property `fetch.wait.max.m`\n  hint: did you mean `fetch.wait.max.ms`?",
            "line 8, column 12: pipeline.threads: \"many\" is not a whole number from -1 to 1024\n  hint: write plain digits within that range",
            "line 10, column 7: pipeline.processors[0]: `jmespath` is not supported\n  hint: write the query in jq, as in `jq: {query: '{id: .user.id}'}`",
            "line 15, column 11: delivery: \"exactly_onse\" is not one of the choices\n  hint: did you mean `exactly_once`?",
        ]
    );
}

#[test]
fn an_error_in_a_filter_has_its_place_in_the_file() {
    let place = |query: &str| {
        let text = format!("{SOUND}pipeline:\n  processors:\n    - jq:\n        query: {query}\n");
        let error = read(&text).err().unwrap();
        (error.mistakes()[0].line().unwrap(), error.mistakes()[0].column().unwrap())
    };
    assert_eq!(place(".a | nonsense"), (13, 21));
    assert_eq!(place("'.a | nonsense'"), (13, 22));
    assert_eq!(place("|\n          .a\n\n            | nonsense"), (16, 15));
}

#[test]
fn settings_that_contradict_each_other_or_the_guarantee_are_refused() {
    let exactly_once = |text: String| text + "delivery: exactly_once\n";
    let cases = [
        (with_output("properties: {acks: 0}"), "records can be lost"),
        (with_output("properties: {transactional.id: x}"), "contradicts at-least-once"),
        (with_output("compression: lz4\n    properties: {compression.type: gzip}"), "already sets"),
        (with_input("properties: {enable.auto.commit: true}"), "not delivered yet"),
        (with_input("properties: {group.id: other}"), "already sets group.id"),
        (with_input("sasl: {mechanism: PLAIN, user: me}"), "need sasl.username and sasl.password"),
        (with_input("tls: {skip_cert_verify: true}"), "always checked"),
        (exactly_once(with_output("ack_replicas: false")), "needs idempotence"),
        (exactly_once(with_input("commit_period: 31s")), "twice the commit period"),
        (
            exactly_once(with_input("properties: {isolation.level: read_uncommitted}")),
            "contradicts exactly-once",
        ),
        (exactly_once(SOUND.replacen("broker.invalid", "other.invalid", 1)), "one cluster"),
        (SOUND.replace("topic: out", "topic: in"), "infinite loop"),
        (SOUND.replace("[in]", "['o.*']\n    regexp_topics: true"), "infinite loop"),
        (SOUND.replace("[in]", "['o.*']"), "regexp_topics: true"),
        (SOUND.replace("    topic: out\n", ""), "`topic` is missing"),
        (format!("{SOUND}errors: {{policy: dead_letter, topic: out}}"), "unprocessed records"),
        (format!("{SOUND}errors: {{policy: dead_letter, topic: in}}"), "infinite loop"),
        (format!("{SOUND}errors: {{policy: dead_letter}}"), "`topic` is missing"),
        (format!("{SOUND}errors: {{policy: skip, topic: dead}}"), "only dead letters"),
        (
            format!("{SOUND}buffer: {{type: none, memory: {{limit: 5000000}}}}"),
            "contradicts `none`",
        ),
        (format!("{SOUND}output: {{stdout: {{}}}}"), "`output` is given twice"),
        (
            format!("{SOUND}pipeline: {{processors: [{{jq: {{args: {{key: 1}}}}}}]}}"),
            "part of the record",
        ),
        (format!("{SOUND}pipeline: {{processors: [{{type: bloblang}}]}}"), "write it in jq"),
        (format!("{SOUND}pipeline: {{processors: [{{}}]}}"), "has no kind"),
        (with_output("client_id: ${UNSET}"), "UNSET is not set"),
        (SOUND.replace("topic: out", "topic: ${! meta(\"t\") }"), "interpolation"),
        (
            "input: {broker: {copies: 2, inputs: [{stdin: {}}]}}\noutput: {stdout: {}}".to_owned(),
            "only Kafka inputs",
        ),
        ("input: {file: {path: a}}\noutput: {file: {path: a}}".to_owned(), "also reads this file"),
        (
            "input: {stdin: {}}\noutput: {stdout: {}}\nerrors: {policy: dead_letter, topic: x}"
                .to_owned(),
            "need a Kafka",
        ),
        (String::new(), "is empty"),
    ];
    for (text, expected) in cases {
        let found = errors(&text);
        assert!(found.len() == 1 && found[0].contains(expected), "{text}\n{found:#?}");
    }
}

#[test]
fn the_defaults_are_safe_and_properties_override_them() {
    let plain = definition(SOUND);
    let (input, output) = clients(&plain);
    let (input, output) = (input.guarantees(), output.guarantees());
    assert_eq!(input.offset_reset, OffsetReset::Earliest);
    assert!(input.is_read_committed && output.is_idempotent);
    assert_eq!((output.delivery_timeout, input.session_timeout.as_secs()), (Duration::ZERO, 10));
    let exactly_once = definition(&format!("{SOUND}delivery: exactly_once"));
    let (input, output) = clients(&exactly_once);
    let timeouts = [input.guarantees().session_timeout, output.guarantees().transaction_timeout];
    assert_eq!(timeouts.map(|timeout| timeout.as_secs()), [30, 60]);
    let latest = definition(&with_input("properties: {auto.offset.reset: latest}"));
    assert_eq!(clients(&latest).0.guarantees().offset_reset, OffsetReset::Latest);
}

#[test]
fn files_from_windows_and_quoted_numbers_mean_the_same() {
    let text = with_output("compression: LZ4")
        + "pipeline: {threads: \"3\"}\nbuffer: {memory: {limit: '5000000'}}\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), windows.as_bytes(), &wide] {
        let (definition, _) = parse(bytes, &|_| None).unwrap();
        assert_eq!((definition.threads, definition.memory), (3, 5_000_000));
        assert!(format!("{:?}", clients(&definition).1).contains("compression: Lz4"));
    }
}

#[test]
fn a_no_break_space_in_place_of_a_space_is_named_with_its_line() {
    for (plain, pasted, line) in [
        ("  ", "\u{a0}\u{a0}", "line 2"),
        ("topics: ", "topics:\u{a0}", "line 4"),
        ("topic: out", "topic: \u{a0}out", "line 9"),
    ] {
        let error = errors(&SOUND.replace(plain, pasted)).concat();
        assert!(error.contains("no-break space") && error.contains(line), "{error}");
    }
    definition(&format!("{SOUND}x-text: ['\u{a0}a', a\u{a0}b]\n"));
}

#[test]
fn durations_are_spelled_as_in_flags() {
    let definition = definition(&format!("{SOUND}shutdown_timeout: 7d1m30s"));
    assert_eq!(definition.shutdown_timeout, Duration::from_secs(7 * 24 * 3600 + 90));
}

#[test]
fn benthos_patterns_combine_and_each_is_noted_once() {
    let text = "\
input:
  type: broker
  broker:
    count: 3
    inputs:
      - type: kafka_balanced
        kafka_balanced: {addresses: [broker.invalid], topics: ['a,b'], consumer_group: g, instance_id: i, max_batch_count: 100}
  processors: [{batch: {byte_size: 5000}}, {split: {size: 25}}]
buffer: {type: memory, memory: {limit: 5000000}}
pipeline: {threads: -1}
output: {type: stdout}
";
    let (definition, notes) = read(text).unwrap();
    let ids = definition
        .inputs
        .iter()
        .map(|input| input.source.kafka().unwrap().client.configured_instance_id());
    assert_eq!(ids.flatten().collect::<Vec<_>>(), ["i-0", "i-1", "i-2"]);
    assert_eq!(definition.inputs[2].chain.split(), Split { records: 25, bytes: 5000 });
    let cpus = std::thread::available_parallelism().unwrap().get();
    assert_eq!((definition.threads, definition.memory), (cpus, 5_000_000));
    assert_eq!(notes.iter().map(|note| note.line().unwrap()).collect::<Vec<_>>(), [4, 7, 8, 8]);
}

#[test]
fn what_looks_like_a_variable_or_a_plain_word_in_a_filter_is_pointed_out() {
    let with = |keys| format!("{SOUND}pipeline:\n  processors:\n    - jq:\n        {keys}\n");
    let (_, notes) = read(&with(r#"query: select(.region == "${REGION}")"#)).unwrap();
    assert!(notes[0].to_string().contains("pass the value in `args`"), "{notes:?}");
    for (keys, hint) in [
        ("topic: eu-refunds", r#"write '"eu-refunds"' for that text"#),
        ("tombstone: drop", "did you mean `tombstones: drop`?"),
    ] {
        let shown = errors(&with(keys)).concat();
        assert!(shown.contains(hint), "{shown}");
    }
}

#[test]
fn no_error_shows_a_password() {
    for keys in [
        "sasl: {mechanism: PLAIN, user: me, pasword: hunter2}",
        "sasl: {mechanism: MD5, user: me, password: \"${SECRET}\"}",
        "sasl: {user: me, password:hunter2}",
        "sasl: {user: me, password: \"hunter2}",
        "sasl: {user: me, password: \"${hunter2\"}",
        "properties: {sasl.password=hunter2}",
        "properties: {sasl.jaas.config: hunter2}",
    ] {
        let shown = errors(&with_input(keys)).concat();
        assert!(!shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn aliases_and_nesting_are_bounded() {
    let mut laughs = "a0: &a0 [lol, lol]\n".to_owned();
    for level in 1..40 {
        laughs += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    assert!(read(&laughs).err().unwrap().to_string().contains("aliases expand"));
    assert!(
        read(&format!("{}{}", "[".repeat(100), "]".repeat(100)))
            .err()
            .unwrap()
            .to_string()
            .contains("nested")
    );
}

#[test]
fn a_damaged_configuration_runs_or_says_why_not() {
    let text = include_str!("../../../examples/exactly-once.yaml").as_bytes();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let mut damaged = text.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..damaged.len() - 8);
            let noise =
                random.choice(["", " ", "\n", ":", "[", "{", "'", "é", "- ", "*", "~"]).unwrap();
            damaged.splice(at..at + random.usize(..8), noise.bytes());
        }
        if let Err(error) = parse(&damaged, &|_| None) {
            assert!(!error.mistakes().is_empty(), "{}", String::from_utf8_lossy(&damaged));
        }
    }
}

#[test]
fn a_pattern_for_a_part_of_a_name_draws_a_warning() {
    let hint = |pattern: &str| {
        let text = SOUND.replace("[in]", &format!("['{pattern}']\n    regexp_topics: true"));
        let (_, notes) = read(&text).unwrap();
        notes.iter().find(|note| note.is_warning()).map(|note| note.hint().unwrap().to_owned())
    };
    for (pattern, meant) in [
        (r"^ord\.", r"'^ord\..*'"),
        ("^orders", "'^orders.*'"),
        ("orders-", "'orders-.*'"),
        (r"\.events$", r"'.*\.events$'"),
    ] {
        assert!(hint(pattern).unwrap().contains(meant), "{pattern}");
    }
    for pattern in [r"^ord\..*", "^orders$", r"^orders-\d+", "a|b", r".*\.events"] {
        assert_eq!(hint(pattern), None, "{pattern}");
    }
}

#[test]
fn a_warning_shows_no_password() {
    for keys in [
        "sasl: {user: me, password: '${P:-hunter2}'}",
        "sasl: {user: me}\n    properties: {sasl.password: '${P:-hunter2}'}",
    ] {
        let shown = read(&with_input(keys)).unwrap().1[0].to_string();
        assert!(shown.contains("${P:…}") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn extension_keys_hold_anchors_at_the_top_level_only() {
    let text = "\
x-cluster: &cluster {addresses: [broker.invalid], client_id: shared}
input: {kafka: {<<: *cluster, topics: [in], consumer_group: g}}
output: {kafka: {<<: *cluster, topic: out}}
";
    assert!(format!("{:?}", clients(&definition(text)).1).contains("shared"));
    assert!(errors(&with_input("x-cluster: {}"))[0].contains("unknown key `x-cluster`"));
}
