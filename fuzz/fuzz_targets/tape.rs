//! The jq engine reads JSON exactly as serde_json does, and writes back the same value.

#![no_main]

use std::sync::LazyLock;

use kajaq::jq::{Filter, Output};
use serde_json::Value;

/// One copies spans of the text, and the other decodes and rebuilds everything.
static FILTERS: LazyLock<[Filter; 2]> =
    LazyLock::new(|| [".", "walk(.)"].map(|filter| Filter::compile(filter).unwrap()));

/// serde_json also refuses half a surrogate pair, numbers beyond a double and deep nesting.
fn is_stricter(error: &serde_json::Error) -> bool {
    let message = error.to_string();
    ["surrogate", "hex escape", "out of range", "recursion"].iter().any(|it| message.contains(it))
}

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    let unmarked = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let expected = serde_json::from_slice::<Value>(unmarked);
    for filter in &*FILTERS {
        let mut output = Output::new();
        match (filter.run(json, &mut output), &expected) {
            (Ok(()), Ok(expected)) => {
                assert_eq!(&serde_json::from_slice::<Value>(output.as_bytes()).unwrap(), expected);
            }
            (Ok(()), Err(error)) => {
                assert!(is_stricter(error), "{error}");
                for json in [unmarked, output.as_bytes()] {
                    serde_json::from_slice::<serde::de::IgnoredAny>(json).unwrap();
                }
            }
            (Err(error), expected) => assert!(expected.is_err(), "{error}"),
        }
    }
});
