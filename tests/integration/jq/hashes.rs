//! The hash functions, judged by OpenSSL, and `uuid`.

use std::collections::BTreeSet;
use std::process::Command;

use kajaq_testcontainers::Scratch;

use super::{compile, results, run, tiers};

#[test]
fn hashes_are_those_of_openssl() {
    let (scratch, long_key) = (Scratch::new("hashes"), "k".repeat(100));
    let with_long_key = format!("hmac_sha256({long_key:?})");
    for text in ["", "ada@example.org", "é\"\n\0😀", &"x".repeat(1000)] {
        let (file, json) = (scratch.write("text", text), serde_json::to_string(text).unwrap());
        for (filter, flags) in [
            ("sha256", &["-sha256"][..]),
            ("sha1", &["-sha1"]),
            ("md5", &["-md5"]),
            (r#"hmac_sha256("pépper")"#, &["-sha256", "-hmac", "pépper"]),
            (&with_long_key, &["-sha256", "-hmac", &long_key]),
        ] {
            let mut openssl = Command::new("openssl");
            let line = openssl.args(["dgst", "-r"]).args(flags).arg(&file).output().unwrap().stdout;
            let expected = str::from_utf8(&line).unwrap().split(' ').next().unwrap();
            for builder in tiers() {
                let found = results(&compile(&builder, filter), &json).unwrap();
                assert_eq!(found, [format!("{expected:?}")], "{filter} of {json}");
            }
        }
    }
}

#[test]
fn only_strings_are_hashed_and_the_error_does_not_show_the_value() {
    for (filter, input, message) in [
        ("sha256", "null", "the input of a hash must be a string, not null"),
        ("md5", "4111", "the input of a hash must be a string, not number"),
        ("hmac_sha256(1234)", r#""a""#, "the key of hmac_sha256 must be a string, not number"),
    ] {
        assert_eq!(run(filter, input).unwrap_err().message(), message);
    }
}

#[test]
fn each_call_of_uuid_gives_another_of_version_4() {
    let form = "^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$";
    let mut seen = BTreeSet::new();
    for builder in tiers() {
        let filter =
            format!("uuid, {{a: uuid, b: uuid}}[], (range(2) | uuid) | select(test({form:?}))");
        let filter = compile(&builder, &filter);
        seen.extend([(); 2].into_iter().flat_map(|()| results(&filter, "null").unwrap()));
    }
    assert_eq!(seen.len(), 20);
}
