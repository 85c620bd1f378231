//! How keys compare: as JSON values. Two are equal exactly if their canonical texts are.

use std::io::Write;

use super::view::{Content, Digits, View};
use crate::jq::write_string;

/// A number that needs more zeros than this is written with an exponent.
const MAX_ZEROS: i64 = 40;

impl View<'_> {
    /// Appends it as JSON with numbers in their shortest form, and fields in order of name.
    pub(crate) fn write_canonical(self, json: &mut Vec<u8>) {
        match self.content() {
            Content::Null | Content::Bool(_) | Content::String(_) => self.write(json),
            Content::Number(literal) => Digits::new(literal).write(json),
            Content::Array => {
                json.push(b'[');
                for (index, element) in self.elements().enumerate() {
                    json.extend((index > 0).then_some(b','));
                    element.write_canonical(json);
                }
                json.push(b']');
            }
            Content::Object => {
                json.push(b'{');
                let write_field = |(index, (name, value)): (usize, (&str, Self))| {
                    json.extend((index > 0).then_some(b','));
                    write_string(name, json);
                    json.push(b':');
                    value.write_canonical(json);
                };
                if self.fields().is_sorted_by_key(|(name, _)| name) {
                    self.fields().enumerate().for_each(write_field);
                } else {
                    let mut fields: Vec<_> = self.fields().collect();
                    fields.sort_by_key(|(name, _)| *name);
                    fields.into_iter().enumerate().for_each(write_field);
                }
                json.push(b'}');
            }
        }
    }
}

impl Digits<'_> {
    /// Appends the number's one canonical literal.
    pub(crate) fn write(&self, json: &mut Vec<u8>) {
        json.extend(self.is_negative.then_some(b'-'));
        let zeros = |count: i64| std::iter::repeat_n(b'0', count as usize);
        let whole = self.count() as i64 + self.exponent;
        if self.count() == 0 {
            json.push(b'0');
        } else if self.exponent > MAX_ZEROS || whole < -MAX_ZEROS {
            json.extend(self.iter());
            // Writing to a vector cannot fail.
            let _ = write!(json, "e{}", self.exponent);
        } else if self.exponent >= 0 {
            json.extend(self.iter().chain(zeros(self.exponent)));
        } else if whole > 0 {
            json.extend(self.iter().take(whole as usize).chain([b'.']));
            json.extend(self.iter().skip(whole as usize));
        } else {
            json.extend([b'0', b'.'].into_iter().chain(zeros(-whole)).chain(self.iter()));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::jq::Tape;

    fn canonical(json: &str) -> Vec<u8> {
        let mut key = Vec::new();
        Tape::default().read(json.as_bytes()).unwrap().write_canonical(&mut key);
        key
    }

    #[test]
    fn the_canonical_text_is_plain_json() {
        let text = r#"{"b": [1.50, -0, 12e2, -5e-3, 1e99], "a": {}}"#;
        assert_eq!(canonical(text), br#"{"a":{},"b":[1.5,0,1200,-0.005,1e99]}"#);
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
