//! From a JSON value to the text that PostgreSQL reads for a column's type.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::table::{Column, Kind};
use crate::jq::{Content, Digits, View};

/// PostgreSQL's own limit.
const MAX_DIMENSIONS: usize = 6;

/// Appends the text of `value`, which is not null. The error continues a sentence about it.
#[inline]
pub(super) fn write(
    value: View<'_>,
    column: &Column,
    text: &mut String,
) -> Result<(), &'static str> {
    match column.is_array.then(|| value.content()) {
        None => write_scalar(value, column.kind, text),
        Some(Content::Array) => write_array(value, column.kind, 1, text),
        Some(_) => Err("is not an array"),
    }
}

#[inline]
fn write_scalar(value: View<'_>, kind: Kind, text: &mut String) -> Result<(), &'static str> {
    if kind == Kind::Json {
        write_json(value, text);
        return Ok(());
    }
    match (value.content(), kind) {
        (Content::String(string), _) => return write_string(&string, kind, text),
        (_, Kind::Bytes) => return Err("is not a string of base64"),
        // Such as 20.0 or 2e1.
        (Content::Number(literal), Kind::Integer) if literal.contains(['.', 'e', 'E']) => {
            let integer = Digits::new(literal).integer().ok_or("is not an integer")?;
            text.push_str(itoa::Buffer::new().format(integer));
        }
        (Content::Number(literal), _) => text.push_str(literal),
        (Content::Bool(truth), _) => text.push_str(if truth { "true" } else { "false" }),
        (Content::Null | Content::Array | Content::Object, _) => write_json(value, text),
    }
    Ok(())
}

#[inline]
pub(super) fn write_string(
    string: &str,
    kind: Kind,
    text: &mut String,
) -> Result<(), &'static str> {
    if kind != Kind::Bytes {
        text.push_str(string);
        return Ok(());
    }
    text.push_str("\\x");
    for byte in STANDARD.decode(string).map_err(|_| "is not a string of base64")? {
        // Writing to a string cannot fail.
        let _ = write!(text, "{byte:02x}");
    }
    Ok(())
}

fn write_json(value: View<'_>, text: &mut String) {
    let mut json = Vec::new();
    value.write(&mut json);
    text.push_str(&String::from_utf8_lossy(&json));
}

fn write_array(
    array: View<'_>,
    kind: Kind,
    dimension: usize,
    text: &mut String,
) -> Result<(), &'static str> {
    if dimension > MAX_DIMENSIONS {
        return Err("has more than 6 dimensions");
    }
    let mut scalar = String::new();
    text.push('{');
    for (index, element) in array.elements().enumerate() {
        text.extend((index > 0).then_some(','));
        match element.content() {
            Content::Null => text.push_str("NULL"),
            Content::Array if kind != Kind::Json => {
                write_array(element, kind, dimension + 1, text)?
            }
            _ => {
                scalar.clear();
                write_scalar(element, kind, &mut scalar)?;
                text.push('"');
                for letter in scalar.chars() {
                    text.extend(matches!(letter, '"' | '\\').then_some('\\'));
                    text.push(letter);
                }
                text.push('"');
            }
        }
    }
    text.push('}');
    Ok(())
}

/// Appends one field in the text format of `COPY`.
#[inline]
pub(super) fn escape_for_copy(mut text: &[u8], line: &mut Vec<u8>) {
    while let Some(at) = text.iter().position(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r'))
    {
        line.extend_from_slice(&text[..at]);
        line.extend_from_slice(match text[at] {
            b'\t' => b"\\t",
            b'\n' => b"\\n",
            b'\r' => b"\\r",
            _ => b"\\\\",
        });
        text = &text[at + 1..];
    }
    line.extend_from_slice(text);
}

/// Whether no other text means the same value, so that two keys are equal only if their texts are.
pub(super) fn is_canonical(text: &str, column: &Column) -> bool {
    match column.kind {
        _ if column.is_array => false,
        Kind::Text | Kind::Bytes => true,
        Kind::Integer => text.parse().is_ok_and(|it: i64| itoa::Buffer::new().format(it) == text),
        Kind::Uuid => {
            let is_in_place = |(at, byte)| match at {
                8 | 13 | 18 | 23 => byte == b'-',
                _ => matches!(byte, b'0'..=b'9' | b'a'..=b'f'),
            };
            text.len() == 36 && text.bytes().enumerate().all(is_in_place)
        }
        Kind::Json | Kind::Other => false,
    }
}
