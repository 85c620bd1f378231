//! `@csv`, `@base64` and the other formats.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};

use super::strings::{to_json, to_string};
use super::{Native, define};
use crate::jq::limits;
use crate::jq::value::{Kind, Outcome, Stop, Text, Value};

pub(super) static NATIVES: &[Native] = &[
    define("@text", 0, |input, _| Ok(to_string(input))),
    define("@json", 0, |input, _| Ok(to_json(&input))),
    define("@html", 0, |input, _| encode(input, |text, html| replace(text, HTML, html))),
    define("@uri", 0, |input, _| encode(input, encode_uri)),
    define("@urid", 0, |input, _| convert(input, decode_uri)),
    define("@base64", 0, |input, _| encode(input, |text, out| STANDARD.encode_string(text, out))),
    define("@base64d", 0, |input, _| convert(input, decode_base64)),
    define("@csv", 0, |input, _| row(&input, &CSV)),
    define("@tsv", 0, |input, _| row(&input, &TSV)),
    define("@sh", 0, |input, _| {
        row(&if input.kind() == Kind::Array { input } else { Value::from_iter([input]) }, &SHELL)
    }),
    define("format", 1, |input, arguments| {
        let name = arguments[0]
            .as_str()
            .ok_or_else(|| Stop::about(&arguments[0], "is not a valid format"))?;
        match NATIVES.iter().find(|format| format.name.strip_prefix('@') == Some(name)) {
            Some(format) => (format.run)(input, &[]),
            None => Err(Stop::message(format_args!("{name} is not a valid format"))),
        }
    }),
];

type Escapes = &'static [(char, &'static str)];

const HTML: Escapes = &[
    ('<', "&lt;"),
    ('>', "&gt;"),
    ('&', "&amp;"),
    ('\'', "&apos;"),
    ('"', "&quot;"),
    ('\0', "\\0"),
];

/// How a format writes an array of scalars.
struct Row {
    name: &'static str,
    separator: &'static str,
    quote: &'static str,
    escapes: Escapes,
    null: &'static str,
    refusal: &'static str,
}

const CSV: Row = Row {
    name: "csv",
    separator: ",",
    quote: "\"",
    escapes: &[('"', "\"\""), ('\0', "\\0")],
    null: "",
    refusal: "is not valid in a csv row",
};

const TSV: Row = Row {
    name: "tsv",
    separator: "\t",
    quote: "",
    escapes: &[('\t', "\\t"), ('\r', "\\r"), ('\n', "\\n"), ('\\', "\\\\"), ('\0', "\\0")],
    ..CSV
};

const SHELL: Row = Row {
    name: "sh",
    separator: " ",
    quote: "'",
    escapes: &[('\'', "'\\''"), ('\0', "\\0")],
    null: "null",
    refusal: "can not be escaped for shell",
};

/// Runs `conversion` on the input as a string. It may refuse, saying what the input is not.
fn encode(input: Value, write: fn(&str, &mut String)) -> Outcome {
    convert(input, |text, out| {
        write(text, out);
        Ok(())
    })
}

fn convert(
    input: Value,
    conversion: impl Fn(&str, &mut String) -> Result<(), &'static str>,
) -> Outcome {
    let input = to_string(input);
    let text = input.as_str().unwrap_or_default();
    limits::spend(text.len() / 8);
    limits::admit(text.len() * 3);
    let (converted, outcome) = Text::filled(|converted| conversion(text, converted));
    outcome.map(|()| Value::String(converted)).map_err(|problem| Stop::about(&input, problem))
}

fn replace(text: &str, escapes: Escapes, escaped: &mut String) {
    for character in text.chars() {
        match escapes.iter().find(|(special, _)| *special == character) {
            Some((_, escape)) => escaped.push_str(escape),
            None => escaped.push(character),
        }
    }
}

fn row(input: &Value, format: &Row) -> Outcome {
    if input.kind() != Kind::Array {
        return Err(Stop::about(
            input,
            format_args!("cannot be {}-formatted, only array", format.name),
        ));
    }
    let (line, outcome) = Text::filled(|line| {
        for (position, cell) in input.iterate()?.enumerate() {
            line.push_str(if position > 0 { format.separator } else { "" });
            match cell.as_str() {
                Some(text) => {
                    limits::spend(text.len() / 8);
                    limits::admit(line.len() + text.len());
                    line.push_str(format.quote);
                    replace(text, format.escapes, line);
                    line.push_str(format.quote);
                }
                None if cell.is_container() => return Err(Stop::about(&cell, format.refusal)),
                None if cell.is_null() || cell.as_float().is_some_and(f64::is_nan) => {
                    line.push_str(format.null)
                }
                None => cell.append_to(line),
            }
        }
        Ok(())
    });
    outcome.map(|()| Value::String(line))
}

fn encode_uri(text: &str, uri: &mut String) {
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            uri.push(byte.into());
        } else {
            let digit = |digit: u8| char::from(b"0123456789ABCDEF"[usize::from(digit)]);
            uri.extend(['%', digit(byte / 16), digit(byte % 16)]);
        }
    }
}

fn decode_uri(uri: &str, text: &mut String) -> Result<(), &'static str> {
    const REFUSAL: &str = "is not a valid uri encoding";
    let (mut rest, mut bytes) = (uri.bytes(), Vec::new());
    while let Some(byte) = rest.next() {
        let mut digit =
            || rest.next().and_then(|digit| char::from(digit).to_digit(16)).ok_or(REFUSAL);
        bytes.push(if byte == b'%' { (digit()? * 16 + digit()?) as u8 } else { byte });
    }
    text.push_str(str::from_utf8(&bytes).map_err(|_| REFUSAL)?);
    Ok(())
}

/// jq reads up to the first `=`, and accepts text without one.
fn decode_base64(encoded: &str, text: &mut String) -> Result<(), &'static str> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        NO_PAD.with_decode_allow_trailing_bits(true),
    );
    let digits = encoded.split('=').next().unwrap_or_default();
    if !digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')) {
        return Err("is not valid base64 data");
    }
    let bytes = LENIENT.decode(digits).map_err(|_| "trailing base64 byte found")?;
    text.push_str(&String::from_utf8_lossy(&bytes));
    Ok(())
}
