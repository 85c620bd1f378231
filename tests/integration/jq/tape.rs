//! Reading JSON, judged by serde_json.

use kajaq::jq::{Filter, Output, Reader, RunErrorKind};
use serde_json::Value;

use super::generator::Generator;
use super::run;

#[test]
fn damaged_documents_are_accepted_exactly_when_serde_json_accepts_them() {
    const BYTES: &[u8] = b"{}[],:\"\\ \n\t0123456789-+.eEuntf/\x00\x1f\x7f\xc3\xa9\xff";
    let filters = [".", "walk(.)"].map(|filter| Filter::compile(filter).unwrap());
    let (mut generator, mut random) = (Generator::new(1), fastrand::Rng::with_seed(1));
    let mut accepted = 0;
    for _ in 0..10_000 {
        let mut json = generator.document().into_bytes();
        let (at, byte) = (random.usize(..json.len()), BYTES[random.usize(..BYTES.len())]);
        match random.u8(..4) {
            0 => json[at] = byte,
            1 => json.insert(at, byte),
            2 => _ = json.remove(at),
            _ => json.truncate(at),
        }
        let expected = serde_json::from_slice::<Value>(&json).ok();
        accepted += usize::from(expected.is_some());
        for filter in &filters {
            let mut output = Output::new();
            let outcome = filter.run(&json, &mut output);
            let actual =
                outcome.ok().map(|()| serde_json::from_slice::<Value>(output.as_bytes()).unwrap());
            assert_eq!(actual, expected, "{}", String::from_utf8_lossy(&json));
        }
    }
    assert!((1000..9000).contains(&accepted), "{accepted}");
}

#[test]
fn what_is_not_json_is_refused_at_the_byte_that_is_wrong() {
    let filter = Filter::compile(".").unwrap();
    for (json, offset) in [
        (&b"NaN"[..], 0),
        (b"01", 1),
        (b"{1:2}", 1),
        (b"[1] // note", 4),
        (b"[\"\xff\"]", 2),
        (b"[1,]", 3),
        (b"{\"a\":1,}", 7),
        (b"\"a\nb\"", 2),
        (b"\"\\x\"", 2),
        (b"1\0", 1),
        (b"", 0),
    ] {
        let error = filter.run(json, &mut Output::new()).unwrap_err();
        assert_eq!((error.kind(), error.offset()), (RunErrorKind::Input, Some(offset)), "{error}");
    }
}

#[test]
fn output_is_compact_with_each_key_once_and_escapes_as_jq_writes_them() {
    let input = concat!(
        "\u{feff}",
        r#" {"a": 1, "b": {"\u0063": "\u00e9\/\ud83d\ude00\ud83d\u0001"}, "\u0061": [ ]} "#
    );
    assert_eq!(run(".", input).unwrap(), "{\"a\":[],\"b\":{\"c\":\"é/😀\u{fffd}\\u0001\"}}");
}

#[test]
fn keys_are_not_taken_for_those_of_the_record_before() {
    let long = "k".repeat(13);
    let keys = ["", "a", "ab", "a\":", "a\\\"", "\\u0061", &long, &format!("{long}x"), "é"];
    let ends = [":1}", " :1}", ":1,\"a\":2}", "1}", ":", ""];
    let texts = keys.iter().flat_map(|key| ends.map(|end| format!("{{\"{key}\"{end}")));
    let (texts, filter) = (Vec::from_iter(texts), Filter::compile("to_entries").unwrap());
    for (before, text) in texts.iter().flat_map(|one| texts.iter().map(move |other| (one, other))) {
        let _ = filter.run(before.as_bytes(), &mut Output::new());
        let entries = super::results(&filter, text).ok().map(|results| {
            let entries: Vec<Value> = serde_json::from_str(&results[0]).unwrap();
            let pair =
                |entry: &Value| (entry["key"].as_str().unwrap().into(), entry["value"].clone());
            (entries.len(), Value::Object(entries.iter().map(pair).collect()))
        });
        let expected = serde_json::from_str::<Value>(text).ok();
        let expected = expected.map(|object| (object.as_object().unwrap().len(), object));
        assert_eq!(entries, expected, "{text} after {before}");
    }
}

#[test]
fn long_containers_know_their_length_and_their_last_child() {
    let numbers: Vec<_> = (0..70_000).map(|number| number.to_string()).collect();
    let input = format!("[{}]", numbers.join(","));
    assert_eq!(run("length, .[-1], .[65535:65537]", &input).unwrap(), "70000 69999 [65535,65536]");
}

/// Gives one byte at a time, so that every value is split at every place.
struct Trickle<'a>(&'a [u8]);

impl std::io::Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(&mut buffer[..1])
    }
}

#[test]
fn a_stream_is_split_into_values_however_it_arrives() {
    let stream = "\u{feff}{\"a\":\"}\\\"\\\\\"}[1,\r\n [2]]\r\n\r\n12 true\"x\"\n\u{feff}{\"cut\":1\n{\"b\":2}\n-1";
    let mut reader = Reader::new(Trickle(stream.as_bytes()));
    let mut values = Vec::new();
    while let Some((line, json)) = reader.next_value().unwrap() {
        values.push(format!("{line}:{}", String::from_utf8_lossy(json)));
    }
    let expected = [
        "1:{\"a\":\"}\\\"\\\\\"}",
        "1:[1,\r\n [2]]",
        "4:12",
        "4:true",
        "4:\"x\"",
        "5:{\"cut\":1\n",
        "6:{\"b\":2}",
        "7:-1",
    ];
    assert_eq!(values, expected);
}

#[test]
fn a_field_is_not_taken_for_what_lies_where_it_lay_in_the_record_before() {
    let filter = Filter::compile(".b").unwrap();
    let records = [
        (r#"{"a":[1,2],"b":1}"#, "1"),
        (r#"{"a":{"x":1,"b":2}}"#, "null"),
        (r#"{"a":[1,2,"b",3]}"#, "null"),
        (r#"{"a":{"x":1},"b":4}"#, "4"),
    ];
    for (json, expected) in records.iter().flat_map(|other| [records[0], *other]).cycle().take(80) {
        assert_eq!(super::results(&filter, json).unwrap(), [expected], "{json}");
    }
}

#[test]
fn the_long_arrays_of_a_huge_text_read_like_any_other() {
    let items = (0..3000).map(|n| format!(r#"{{"n": {n}, "tags":["a\u00e9",{n}]}}"#));
    let zeros = "0,".repeat(5000);
    let arrays =
        format!(r#""items":[{}],"grid":[[{zeros}1],[{zeros}2]]"#, Vec::from_iter(items).join(","));
    let filter = "del(.pad) | ., (.items | length, .[0], .[1500], .[-1], .[3000], .[700:900], map(.n),
        any(.n == 2999), sort_by(-.n)[7], (.[0] as $first | path(.[0] | $first)), max_by(.n), . == map(.)), [.grid[] | add], (.grid[1][5000] |= . + 1), [paths][-1]";
    let huge = format!(r#"{{{arrays},"pad":"{}"}}"#, "x".repeat(16 << 20));
    assert_eq!(run(".items[3000]", &huge).unwrap(), "null");
    assert!(run(filter, &huge).unwrap() == run(filter, &format!("{{{arrays}}}")).unwrap());
}
