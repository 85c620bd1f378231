//! How keys compare: as JSON values. Two are equal exactly if their canonical bytes are.

use std::io::Write;

use crate::jq::{self, Content, Digits, View};

/// Appends the canonical bytes of `value`: numbers by value, and fields in order of name.
pub(super) fn write(value: View<'_>, key: &mut Vec<u8>) {
    match value.content() {
        Content::Null | Content::Bool(_) | Content::String(_) => value.write(key),
        Content::Number(literal) => {
            let number = Digits::new(literal);
            if let Some(integer) = number.integer() {
                return key.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
            }
            key.extend(number.is_negative.then_some(b'-').into_iter().chain(number.iter()));
            // Writing to a vector cannot fail.
            let _ = write!(key, "e{}", number.exponent);
        }
        Content::Array => {
            key.push(b'[');
            for element in value.elements() {
                write(element, key);
                key.push(b',');
            }
            key.push(b']');
        }
        Content::Object => {
            key.push(b'{');
            let mut write_field = |(name, value)| {
                jq::write_string(name, key);
                write(value, key);
                key.push(b',');
            };
            if value.fields().is_sorted_by_key(|(name, _)| name) {
                value.fields().for_each(&mut write_field);
            } else {
                let mut fields: Vec<_> = value.fields().collect();
                fields.sort_by_key(|(name, _)| *name);
                fields.into_iter().for_each(&mut write_field);
            }
            key.push(b'}');
        }
    }
}

/// Appends the canonical bytes of the JSON text `json`.
#[inline]
pub(super) fn write_json(
    json: &[u8],
    tape: &mut jq::Tape,
    key: &mut Vec<u8>,
) -> Result<(), String> {
    write(tape.read(json)?, key);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(json: &str) -> Vec<u8> {
        let mut key = Vec::new();
        write_json(json.as_bytes(), &mut jq::Tape::default(), &mut key).unwrap();
        key
    }

    #[test]
    fn keys_are_equal_exactly_within_a_group() {
        let groups: [&[&str]; 10] = [
            &["100", "100.00", "1e2", "0.1E+3"],
            &["\"100\"", r#""\u003100""#],
            &["0", "-0", "0.0e5"],
            &["1.5", "15e-1", "1.50"],
            &["-1.5"],
            &["9007199254740993"],
            &["9007199254740992"],
            &["123456789012345678901234567890", "1.2345678901234567890123456789e29"],
            &[r#"{"a":1,"b":[2]}"#, r#"{ "b": [2.0], "a": 1 }"#],
            &[r#"{"a":1,"b":2}"#],
        ];
        let all = || {
            groups
                .iter()
                .enumerate()
                .flat_map(|(group, keys)| keys.iter().map(move |key| (group, key)))
        };
        for (group, key) in all() {
            for (other_group, other) in all() {
                assert_eq!(
                    canonical(key) == canonical(other),
                    group == other_group,
                    "{key} and {other}"
                );
            }
        }
    }
}
