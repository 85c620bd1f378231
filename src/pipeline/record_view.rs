//! A record as a filter sees it, in a pipeline and in `kajaq consume`.
//!
//! It is public for the binary alone, and is not part of the stable API.

use crate::jq;
use crate::schema::write_base64;

/// The names of the variables, in the order in which their values are given.
pub const VARIABLES: [&str; 8] =
    ["input", "key", "headers", "topic", "partition", "offset", "timestamp", "tombstone"];
/// The position of `$input`.
pub const INPUT: usize = 0;
/// The position of `$key`.
pub const KEY: usize = 1;
/// The position of `$headers`.
pub const HEADERS: usize = 2;

/// The values of [`VARIABLES`].
pub type Variables<'a> = [jq::Input<'a>; VARIABLES.len()];

/// A builder that has the variables, and `header(name)`.
pub fn builder() -> jq::Builder {
    let header = "def header($name): [$headers[] | select(.key == $name) | .value] | .[-1];";
    VARIABLES.into_iter().fold(jq::Filter::builder().definitions(header), jq::Builder::variable)
}

/// Replaces `json` with `$headers`: an ordered array of `{key, value}`.
///
/// A value that is not UTF-8 is given in base64, and marked `"encoding": "base64"`. So one binary
/// header does not keep a filter from reading the others, or from passing all of them on.
/// In a name, bytes that are not UTF-8 become U+FFFD.
pub fn write_headers<'a>(
    headers: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
    json: &mut Vec<u8>,
) {
    json.clear();
    json.push(b'[');
    for (index, (name, value)) in headers.enumerate() {
        json.extend_from_slice(if index == 0 { b"{\"key\":" } else { b",{\"key\":" });
        jq::write_string(&String::from_utf8_lossy(name), json);
        json.extend_from_slice(b",\"value\":");
        match value.map(|value| str::from_utf8(value).map_err(|_| value)) {
            None => json.extend_from_slice(b"null"),
            Some(Ok(text)) => jq::write_string(text, json),
            Some(Err(bytes)) => {
                write_base64(bytes, json);
                json.extend_from_slice(b",\"encoding\":\"base64\"");
            }
        }
        json.push(b'}');
    }
    json.push(b']');
}
