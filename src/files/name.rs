//! The relative names that files travel under.

use std::borrow::Cow;
use std::path::Path;

/// The directory in which receivers stage files and watchers note what they have sent.
pub(super) const PRIVATE_DIRECTORY: &str = ".kajaq";

const MAX_NAME_BYTES: usize = 4095;
const MAX_PART_BYTES: usize = 255;

/// The name in `key`, if it can only mean a place inside a directory, or else what is wrong.
pub(super) fn check(key: &[u8]) -> Result<&str, &'static str> {
    let name = str::from_utf8(key).map_err(|_| "the name is not UTF-8")?;
    let faults = [
        (name.is_empty(), "the name is empty"),
        (name.len() > MAX_NAME_BYTES, "the name is longer than 4095 bytes"),
        (name.starts_with('/'), "the name is an absolute path"),
        (name.contains('\\'), "the name has a backslash"),
        (name.contains('\0'), "the name has a NUL"),
        (cfg!(windows) && name.contains(':'), "the name has a colon"),
    ];
    let fault = faults.into_iter().find_map(|(applies, fault)| applies.then_some(fault));
    fault.or_else(|| name.split('/').find_map(fault_of_part)).map_or(Ok(name), Err)
}

fn fault_of_part(part: &str) -> Option<&'static str> {
    // Windows drops trailing dots and spaces, and it and macOS ignore case.
    let is_private = part.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(PRIVATE_DIRECTORY);
    match part {
        "" | "." | ".." => Some("a part of the name is empty, \".\" or \"..\""),
        _ if part.len() > MAX_PART_BYTES => Some("a part of the name is longer than 255 bytes"),
        _ => is_private.then_some("the name .kajaq is reserved"),
    }
}

/// The key for a `relative` path, with slashes on every system. It has yet to pass [`check`].
pub(super) fn of_path(relative: &Path) -> Vec<u8> {
    let parts: Vec<_> = relative.iter().map(|part| part.as_encoded_bytes()).collect();
    parts.join(&b'/')
}

/// `key` as text that cannot disturb a terminal or forge a log line.
pub(super) fn shown(key: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(&key[..key.len().min(MAX_NAME_BYTES)]);
    if !text.contains(char::is_control) {
        return text;
    }
    let escape = |each: char| match each.is_control() {
        true => each.escape_default().to_string(),
        false => each.to_string(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_could_leave_the_directory_are_refused() {
        let long = ["x".repeat(256), "x/".repeat(2048) + "x"];
        let names = ["", "/etc/x", "..", "../x", "a/../../x", "a//b", "a/", "./a", "a\\b", "a\0"];
        let reserved = [".kajaq/x", "a/.KAJAQ./x"];
        for name in names.into_iter().chain(reserved).chain(long.iter().map(String::as_str)) {
            assert!(check(name.as_bytes()).is_err(), "{name:?}");
        }
        assert_eq!(check(b"caf\xe9"), Err("the name is not UTF-8"));
    }

    #[test]
    fn ordinary_names_in_any_script_pass() {
        for name in ["a", "a/b c/.d", "..a", "a..", "報告/تقرير.pdf", "नमस्ते", "-rf", ".kajaq2"]
        {
            assert_eq!(check(name.as_bytes()), Ok(name));
            assert_eq!(shown(name.as_bytes()), name);
        }
    }

    #[test]
    fn control_characters_are_shown_as_escapes() {
        assert_eq!(shown(b"a\n\x1b[2J\xff"), "a\\n\\u{1b}[2J\u{fffd}");
    }
}
