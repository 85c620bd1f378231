//! The layouts in which a record is printed.

use std::io::Write;
use std::str::FromStr;

use kajaq::jq::write_string;
use serde::de::IgnoredAny;

use super::Arguments;
use super::decoding::DecodedRecord;
use crate::cli::dump;
use crate::cli::json::Style;
use crate::cli::notation::unescape;

pub(super) enum Layout {
    /// `null` stands for a null key or value.
    Template {
        template: Template,
        null: &'static [u8],
        style: Style,
    },
    Envelope(Style),
    Dump,
}

impl Layout {
    pub(super) fn new(arguments: &Arguments) -> Self {
        let Arguments { format, key_delimiter, delimiter, null, json, dump, .. } = arguments;
        let plain = || {
            let key =
                key_delimiter.iter().flat_map(|after| [Token::Key, Token::Text(after.0.clone())]);
            let end = delimiter.as_ref().map_or(b"\n".to_vec(), |given| given.0.clone());
            Template(key.chain([Token::Value, Token::Text(end)]).collect())
        };
        match (json, dump) {
            (true, _) => Self::Envelope(Style::for_stdout()),
            (_, true) => Self::Dump,
            _ => Self::Template {
                template: format.clone().unwrap_or_else(plain),
                null: if *null { b"NULL" } else { b"" },
                style: Style::for_stdout(),
            },
        }
    }

    pub(super) fn write(&self, record: DecodedRecord<'_>, out: &mut Vec<u8>) {
        match self {
            Self::Template { template, null, style } => template.write(record, null, *style, out),
            Self::Envelope(style) if style.has_colour => {
                let mut plain = Vec::new();
                write_envelope(record, &mut plain);
                style.append(&plain, out);
            }
            Self::Envelope(_) => write_envelope(record, out),
            Self::Dump => dump::write(record.message, out),
        }
    }
}

/// A format string of kcat's.
#[derive(Clone, Debug)]
pub(super) struct Template(Vec<Token>);

#[derive(Clone, Debug)]
enum Token {
    Text(Vec<u8>),
    Value,
    ValueLength,
    BinaryValueLength,
    Key,
    KeyLength,
    Topic,
    Partition,
    Offset,
    Timestamp,
    Headers,
}

impl FromStr for Template {
    type Err = String;

    fn from_str(mut text: &str) -> Result<Self, String> {
        let mut tokens = Vec::new();
        while let Some((before, after)) = text.split_once('%') {
            let mut after = after.chars();
            let token = match after.next() {
                Some('s') => Token::Value,
                Some('S') => Token::ValueLength,
                Some('R') => Token::BinaryValueLength,
                Some('k') => Token::Key,
                Some('K') => Token::KeyLength,
                Some('t') => Token::Topic,
                Some('p') => Token::Partition,
                Some('o') => Token::Offset,
                Some('T') => Token::Timestamp,
                Some('h') => Token::Headers,
                Some('%') => Token::Text(b"%".to_vec()),
                _ => return Err("the tokens are %s %S %R %k %K %t %p %o %T %h and %%".to_owned()),
            };
            tokens.extend([Token::Text(unescape(before)?), token]);
            text = after.as_str();
        }
        tokens.push(Token::Text(unescape(text)?));
        Ok(Self(tokens))
    }
}

impl Template {
    fn write(&self, record: DecodedRecord<'_>, null: &[u8], style: Style, out: &mut Vec<u8>) {
        let DecodedRecord { message, key, value, .. } = record;
        let length = |bytes: Option<&[u8]>| bytes.map_or(-1, |bytes| bytes.len() as i32);
        for token in &self.0 {
            match token {
                Token::Text(text) => out.extend(text),
                Token::Value => match value.unwrap_or(null) {
                    json if style.has_colour && is_document(json) => style.append(json, out),
                    bytes => out.extend(bytes),
                },
                Token::ValueLength => write_number(length(value), out),
                Token::BinaryValueLength => out.extend(length(value).to_be_bytes()),
                Token::Key => out.extend(key.unwrap_or(null)),
                Token::KeyLength => write_number(length(key), out),
                Token::Topic => out.extend(message.topic().as_bytes()),
                Token::Partition => write_number(message.partition(), out),
                Token::Offset => write_number(message.offset(), out),
                Token::Timestamp => write_number(message.timestamp(), out),
                Token::Headers => {
                    for (index, header) in message.headers().iter().enumerate() {
                        out.extend((index > 0).then_some(b','));
                        out.extend(header.key());
                        out.push(b'=');
                        out.extend(header.value().unwrap_or(b"NULL"));
                    }
                }
            }
        }
    }
}

/// Whether it is a JSON object or array, which no other kind of value is by chance.
fn is_document(value: &[u8]) -> bool {
    matches!(value.trim_ascii_start(), [b'{' | b'[', ..])
        && serde_json::from_slice::<IgnoredAny>(value).is_ok()
}

fn write_number(number: impl Into<i64>, out: &mut Vec<u8>) {
    // Writing to memory cannot fail.
    let _ = write!(out, "{}", number.into());
}

fn write_envelope(record: DecodedRecord<'_>, out: &mut Vec<u8>) {
    fn field(opening: &str, bytes: Option<&[u8]>, out: &mut Vec<u8>) {
        out.extend(opening.as_bytes());
        match bytes {
            Some(bytes) => write_string(&String::from_utf8_lossy(bytes), out),
            None => out.extend(b"null"),
        }
    }
    let DecodedRecord { message, key, value, .. } = record;
    field(r#"{"topic":"#, Some(message.topic().as_bytes()), out);
    let (partition, offset, time) = (message.partition(), message.offset(), message.timestamp());
    let _ = write!(out, r#","partition":{partition},"offset":{offset},"ts":{time}"#);
    let mut opening = r#","headers":["#;
    for header in message.headers().iter() {
        field(std::mem::replace(&mut opening, ","), Some(header.key()), out);
        field(",", header.value(), out);
    }
    out.extend((opening == ",").then_some(b']'));
    field(r#","key":"#, key, out);
    field(r#","payload":"#, value, out);
    out.extend(b"}\n");
}
