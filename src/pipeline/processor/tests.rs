use super::*;
use crate::pipeline::Pipeline;
use crate::pipeline::records::{Origin, Record, Records};

type Header = (&'static str, Option<&'static [u8]>);

/// Runs one record through `processors`, and gives each result as `key|value|headers|topic|partition|time`.
fn run(
    formats: [&str; 2],
    processors: &str,
    key: Option<&[u8]>,
    value: Option<&[u8]>,
    headers: &[Header],
) -> Result<Vec<String>, String> {
    let [input, output] = formats;
    let yaml = format!(
        "input: {{stdin: {{{input}}}}}\npipeline:\n  processors: {processors}\noutput: {{stdout: {{{output}}}}}"
    );
    let pipeline = Pipeline::from_yaml(&yaml).unwrap_or_else(|error| panic!("{error}"));
    let mut wire = Vec::new();
    let headers = WireHeaders::encode(
        headers.iter().map(|(name, value)| (name.as_bytes(), *value)),
        &mut wire,
    );
    let record =
        Record { offset: 41, timestamp: 5, key, value, headers, topic: None, partition: None };
    let origin = Origin { topic: "orders", partition: 3, attachment: None };
    let mut results = Records::default();
    let outcome = pipeline.definition.inputs[0].chain.instantiate().apply(
        &record,
        &origin,
        &mut results,
        &mut Default::default(),
    );
    assert!(outcome.is_ok() || results.is_empty(), "a failure leaves no result behind");
    match outcome {
        Ok(()) => Ok(results.iter().map(show).collect()),
        Err(ProcessError::Failed(bad)) => Err(bad.to_string()),
        Err(ProcessError::Pending(_)) => panic!("these processors wait for nothing"),
    }
}

fn show(record: Record<'_>) -> String {
    let text = |bytes: Option<&[u8]>| {
        bytes.map_or("∅".to_owned(), |bytes| {
            bytes.escape_ascii().to_string().replace("\\\"", "\"")
        })
    };
    let headers: Vec<_> = record
        .headers
        .iter()
        .map(|(name, value)| format!("{}={}", text(Some(name)), text(value)))
        .collect();
    let partition = record.partition.map(|partition| partition.to_string()).unwrap_or_default();
    let topic = record.topic.unwrap_or_default();
    format!(
        "{}|{}|{}|{topic}|{partition}|{}",
        text(record.key),
        text(record.value),
        headers.join(","),
        record.timestamp
    )
}

fn on(processors: &str, value: &str) -> Result<Vec<String>, String> {
    run(["", ""], processors, Some(b"k"), Some(value.as_bytes()), &[])
}

#[test]
fn filters_read_every_part_of_the_record() {
    let processors = r#"[{jq: {args: {a: [1.50, "2", x, true]}, query: '[$input, $key, $topic, $partition, $offset, $timestamp, $tombstone, header("h"), header("no"), $a]'}}]"#;
    let results =
        run(["", ""], processors, Some(b"k"), Some(b"7"), &[("h", Some(b"1")), ("h", Some(b"2"))]);
    assert_eq!(
        results.unwrap(),
        [r#"k|[7,"k","orders",3,41,5,false,"2",null,[1.50,"2","x",true]]|h=1,h=2|||5"#]
    );
}

#[test]
fn each_result_gets_its_own_parts() {
    let processors = "[{jq: {query: '.[]', key: .id, topic: .to, partition: .id, timestamp: .at, headers: '{n: .id}', tombstone: .gone}}]";
    assert_eq!(
        on(processors, r#"[{"id":1,"to":"a","at":1e3},{"gone":true}]"#).unwrap(),
        [r#"1|{"id":1,"to":"a","at":1e3}|n=1|a|1|1000"#, "∅|∅|n=∅|||5"]
    );
}

#[test]
fn a_later_processor_sees_what_an_earlier_one_made() {
    let processors =
        "[{jq: {query: '.[]', key: .}}, {jq: {query: 'select(. != \"b\") | [., $key]'}}]";
    assert_eq!(on(processors, r#"["a","b",3]"#).unwrap(), [r#"a|["a","a"]||||5"#, "3|[3,3]||||5"]);
    let embedded = "[{jq: {query: .body, output_raw: true}}, {jq: {query: .n}}]";
    assert_eq!(on(embedded, r#"{"body":"{\"n\":1}"}"#).unwrap(), ["k|1||||5"]);
}

#[test]
fn strings_keep_their_quotes_unless_the_output_is_raw() {
    assert_eq!(
        on("[{jq: {query: '.[]'}}]", r#"["null",null]"#).unwrap(),
        [r#"k|"null"||||5"#, "k|null||||5"]
    );
    assert_eq!(
        on("[{jq: {query: '.[]', output_raw: true}}]", r#"["a",[1]]"#).unwrap(),
        ["k|a||||5", "k|[1]||||5"]
    );
}

#[test]
fn tombstones_are_kept_dropped_or_filtered() {
    let with = |keys: &str| {
        run(
            ["", ""],
            &format!("[{{jq: {{query: '[$tombstone]', key: '$key + \"!\"', {keys}}}}}]"),
            Some(b"k"),
            None,
            &[],
        )
    };
    assert_eq!(with("").unwrap(), ["k!|∅||||5"]);
    assert_eq!(with("tombstones: drop").unwrap(), [""; 0]);
    assert_eq!(with("tombstones: filter").unwrap(), ["k!|[true]||||5"]);
}

#[test]
fn bytes_that_no_filter_reads_are_never_parsed() {
    let results = run(
        ["key_format: json", ""],
        "[{jq: {topic: $topic}}]",
        Some(b"\xff"),
        Some(b"{ \xfe"),
        &[],
    );
    assert_eq!(results.unwrap(), [r"\xff|{ \xfe||orders||5"]);
}

#[test]
fn formats_say_how_filters_read_and_write_bytes() {
    let base64 = "key_format: base64, value_format: base64";
    let swap = "[{jq: {query: $key, key: $input}}]";
    assert_eq!(
        run([base64, base64], swap, Some(b"\0\xff"), Some(b"\x80"), &[]).unwrap(),
        [r"\x80|\x00\xff||||5"]
    );
    assert_eq!(
        run([base64, "key_format: json"], swap, Some(b"\0\xff"), Some(b"\x80"), &[]).unwrap(),
        [r#""gA=="|"AP8="||||5"#]
    );
    let text = ["value_format: string, key_format: json", "value_format: string"];
    assert_eq!(
        run(text, "[{jq: {query: '. + $key.id'}}]", Some(br#"{"id":"7"}"#), Some(b"no. "), &[])
            .unwrap(),
        [r#"{"id":"7"}|no. 7||||5"#]
    );
    assert_eq!(
        run(["value_format: string", ""], "[{jq: {}}]", None, Some(b"a"), &[]).unwrap(),
        [r#"∅|"a"||||5"#]
    );
    assert_eq!(
        run(["", ""], swap, Some(b"a\xff"), Some(b"1"), &[]).unwrap_err(),
        "the key is not UTF-8 at byte 1"
    );
}

#[test]
fn headers_survive_a_filter_with_order_nulls_and_binary_values() {
    let headers: [Header; 5] = [
        ("a", Some(b"1")),
        ("a", Some(b"\xff")),
        ("b", None),
        ("c", Some(b"")),
        ("d", Some(b"null")),
    ];
    let results = run(
        ["", ""],
        "[{jq: {headers: '$headers + [{key: \"e\", value: 2}]'}}]",
        None,
        Some(b"x"),
        &headers,
    );
    assert_eq!(results.unwrap(), [r"∅|x|a=1,a=\xff,b=∅,c=,d=null,e=2|||5"]);
}

#[test]
fn a_failure_names_its_filter_and_takes_back_earlier_results() {
    for (keys, expected) in [
        ("key: 'error(\"no\")'", "no"),
        ("key: 'select(. == 1)'", "expected one result, got 0 (in pipeline.processors[0].jq.key)"),
        ("topic: 'if . == 1 then \"a\" else \"a b\" end'", "\"a b\" cannot name a topic"),
        ("partition: '1 - .'", "-1 is not a whole number"),
        ("timestamp: '1 / .'", "0.5 is not a whole number"),
        ("headers: '[.]'", "headers must be an array"),
    ] {
        let failure = on(&format!("[{{jq: {{query: '.[]', {keys}}}}}]"), "[1,2]").unwrap_err();
        assert!(failure.starts_with(expected), "{keys}: {failure}");
    }
}

#[test]
fn a_processor_can_move_the_limits_of_its_filters() {
    for (limit, query, tight, loose) in [
        ("depth", "[[[.]]]", "2", "3"),
        ("steps", "last(range(1000))", "100", "100000"),
        ("results", "range(3)", "2", "3"),
        ("size", r#""x" * 5000"#, "1KB", "1MB"),
        ("stack", "def f: if . < 100 then 1 + (. + 1 | f) else 0 end; f", "64KiB", "8MiB"),
    ] {
        let with = |value| format!("[{{jq: {{query: '{query}', limits: {{{limit}: {value}}}}}}}]");
        let error = on(&with(tight), "0").unwrap_err();
        assert!(error.contains(limit) && error.contains("limit"), "{error}");
        let (worker, loose) = (std::thread::Builder::new().stack_size(16 << 20), with(loose));
        assert!(worker.spawn(move || on(&loose, "0").is_ok()).unwrap().join().unwrap(), "{limit}");
    }
}
