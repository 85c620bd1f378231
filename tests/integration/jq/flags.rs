//! The flags of `kajaq jq`, judged by jq itself, and inputs beyond the default limits.

use std::process::Command;

use kajaq_testcontainers::Scratch;

use super::command::{finish, jq, start};

const VALUES: &str = r#"{"z": [1, 2.5, "a\"]\\", null, true, {}, []], "é": {"b": null, "": [[{"y": 1, "x": false}]]}}
"text, with: {marks}" "false" null [] 7"#;

#[track_caller]
fn assert_like_jq(arguments: &[&str], input: &[u8]) {
    // jq's default is not compact, and the last of its layout flags counts.
    let mut reference = Command::new(kajaq_testcontainers::jq());
    reference.env_remove("JQ_COLORS").arg("-c").args(arguments);
    let (status, output, _) = finish(start(&mut reference), input);
    let ours = jq(arguments, input);
    assert_eq!((ours.0, &ours.1), (status, &output), "{arguments:?}: {}", ours.2);
}

#[test]
fn every_pair_of_flags_gives_the_bytes_and_status_that_jq_does() {
    let flags = "-c,-r,-j,-s,-S,-e,-R,-M,-C,--tab,--indent 0,--indent 3,--indent -1,--raw-output0,--unbuffered";
    for first in flags.split(',') {
        for second in flags.split(',') {
            let words = first.split(' ').chain(second.split(' ')).chain(["."]);
            assert_like_jq(&Vec::from_iter(words), VALUES.as_bytes());
        }
    }
}

#[test]
fn empty_and_odd_input_is_read_as_jq_reads_it() {
    for input in [&b""[..], b"\n", b"a\r\n\nb", b"caf\xe9 au lait\n"] {
        assert_like_jq(&["-R", "."], input);
        assert_like_jq(&["-Rs", "."], input);
    }
    assert_like_jq(&["-s", "."], b" \n");
    assert_like_jq(&["-ns", "."], b"1");
    for filter in [".", "not", "null", "empty", "select(. == 1)", "error", r#""null""#] {
        assert_like_jq(&["-er", filter], b"1 2");
    }
}

#[test]
fn filters_and_arguments_come_from_files() {
    let scratch = Scratch::new("flags");
    let file = |name, bytes: &[u8]| scratch.write(name, bytes).to_str().unwrap().to_owned();
    let (values, filter) =
        (file("values", VALUES.as_bytes()), "# All of it.\n[., $a, $b, \"é\"]\n");
    let plain = file("plain.jq", filter.as_bytes());
    let mut arguments =
        ["--slurpfile", "a", &values, "--rawfile", "b", &values, "-sf", &plain, &values, &values];
    assert_like_jq(&arguments, b"");

    let expected = jq(&arguments, b"");
    let windows = format!("\u{feff}{}", filter.replace('\n', "\r\n"));
    let wide = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let saved = [file("windows.jq", windows.as_bytes()), file("wide.jq", &wide)];
    for path in &saved {
        arguments[7] = path;
        assert_eq!(jq(&arguments, b""), expected);
    }
}

#[test]
fn an_array_of_more_items_than_the_default_limit_is_split() {
    let array = format!("[{}0]", "0,".repeat(1_099_999));
    let (status, output, error) = jq(&[".[]"], array.as_bytes());
    assert!(status == Some(0) && output == "0\n".repeat(1_100_000), "{error}");
    assert!(
        jq(&["--max-results", "1000000", ".[]"], array.as_bytes()).2.contains("1000000 results")
    );
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_an_array_of_180_megabytes_is_split() {
    let items =
        Vec::from_iter((0..1_100_000).map(|id| format!(r#"{{"id":{id},"text":"{:0150}"}}"#, id)));
    let array = format!("[{}]", items.join(",\n"));
    assert!(array.len() > 180_000_000);
    let (status, output, error) = jq(&[".[]"], array.as_bytes());
    assert!(status == Some(0) && output.lines().eq(&items), "{error}");
}
