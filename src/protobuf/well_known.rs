//! The well-known types that JSON writes as strings, and the type that an `Any` names.

use std::io::Write;

use super::schema::{MessageId, Schema};
use super::wire::{Cursor, Tag, WireType, check_type};
use crate::jq;
use crate::schema::time::{Clock, Temporal};
use crate::schema::{SchemaMismatch, utf8, write_varint};

const NANOS: i128 = 1_000_000_000;
/// The years 1 to 9999.
const TIMESTAMP_SECONDS: std::ops::RangeInclusive<i128> = -62_135_596_800..=253_402_300_799;
/// 10,000 years.
const MAX_DURATION_SECONDS: i128 = 315_576_000_000;

pub(super) fn decode_timestamp(bytes: &[u8], json: &mut Vec<u8>) -> Result<(), SchemaMismatch> {
    let (seconds, nanos) = read_seconds(bytes)?;
    if !TIMESTAMP_SECONDS.contains(&seconds.into()) || !(0..NANOS).contains(&nanos.into()) {
        return Err(out_of_range("Timestamp", seconds, nanos));
    }
    let (fraction, digits) = shorten(nanos.unsigned_abs());
    json.push(b'"');
    Temporal { clock: Clock::Utc, digits }.write_instant(seconds, fraction.into(), json);
    json.push(b'"');
    Ok(())
}

pub(super) fn encode_timestamp(text: &str, bytes: &mut Vec<u8>) -> Option<()> {
    let count = Temporal { clock: Clock::Utc, digits: 9 }.parse_wide(text)?;
    let (seconds, nanos) = (count.div_euclid(NANOS), count.rem_euclid(NANOS));
    TIMESTAMP_SECONDS.contains(&seconds).then(|| write_seconds(seconds, nanos, bytes))
}

pub(super) fn decode_duration(bytes: &[u8], json: &mut Vec<u8>) -> Result<(), SchemaMismatch> {
    let (seconds, nanos) = read_seconds(bytes)?;
    let (whole, part) = (i128::from(seconds), i128::from(nanos));
    if whole.abs() > MAX_DURATION_SECONDS || part.abs() >= NANOS || whole * part < 0 {
        return Err(out_of_range("Duration", seconds, nanos));
    }
    let (sign, whole) = (if whole + part < 0 { "-" } else { "" }, whole.abs());
    // Writing to a vector cannot fail.
    let _ = match shorten(nanos.unsigned_abs()) {
        (_, 0) => write!(json, "\"{sign}{whole}s\""),
        (fraction, digits) => {
            write!(json, "\"{sign}{whole}.{fraction:0w$}s\"", w = digits as usize)
        }
    };
    Ok(())
}

pub(super) fn encode_duration(text: &str, bytes: &mut Vec<u8>) -> Option<()> {
    let text = text.strip_suffix('s')?;
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |magnitude| (-1, magnitude));
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let number = |text: &str| text.parse::<i128>().ok().filter(|_| !text.starts_with(['+', '-']));
    let spare = 9_u32.checked_sub(fraction.len().try_into().ok()?)?;
    let (seconds, nanos) = (number(whole)?, number(fraction)? * 10_i128.pow(spare));
    (seconds <= MAX_DURATION_SECONDS).then(|| write_seconds(sign * seconds, sign * nanos, bytes))
}

/// The paths in lowerCamelCase, with commas between them.
pub(super) fn decode_field_mask(bytes: &[u8], json: &mut Vec<u8>) -> Result<(), SchemaMismatch> {
    let (mut cursor, mut paths) = (Cursor(bytes), Vec::new());
    while let Some(tag) = cursor.tag()? {
        let payload = cursor.payload(tag)?;
        if tag.number != 1 {
            continue;
        }
        check_type(WireType::Delimited, tag)?;
        let (path, mut camel) = (utf8(payload.bytes)?, String::new());
        let mut letters = path.chars();
        while let Some(letter) = letters.next() {
            let next = if letter == '_' { letters.next() } else { None };
            camel.push(next.map_or(letter, |next| next.to_ascii_uppercase()));
        }
        if snake_case(&camel).as_deref() != Some(path) || path.contains(',') {
            return Err(SchemaMismatch::new(format_args!(
                "the path {path:?} of a FieldMask has no form in lowerCamelCase"
            )));
        }
        paths.push(camel);
    }
    jq::write_string(&paths.join(","), json);
    Ok(())
}

pub(super) fn encode_field_mask(text: &str, bytes: &mut Vec<u8>) -> Option<()> {
    for path in text.split(',').filter(|_| !text.is_empty()) {
        let path = snake_case(path)?;
        Tag { number: 1, wire_type: WireType::Delimited }.write(bytes);
        write_varint(path.len() as u64, bytes);
        bytes.extend_from_slice(path.as_bytes());
    }
    Some(())
}

pub(super) fn packed_type(schema: &Schema, url: &str) -> Result<MessageId, SchemaMismatch> {
    let name = url.rsplit('/').next().unwrap_or(url);
    schema.names.get(name).copied().ok_or_else(|| {
        SchemaMismatch::new(format_args!(
            "an Any holds {url:?}, which the schema neither declares nor imports"
        ))
    })
}

fn snake_case(camel: &str) -> Option<String> {
    let mut snake = String::new();
    for letter in camel.chars() {
        snake.extend(letter.is_ascii_uppercase().then_some('_'));
        snake.push(letter.to_ascii_lowercase());
    }
    (!camel.contains('_')).then_some(snake)
}

fn read_seconds(bytes: &[u8]) -> Result<(i64, i32), SchemaMismatch> {
    let [seconds, nanos] = Cursor(bytes).pair([WireType::Varint; 2])?;
    Ok((seconds.bits as i64, nanos.bits as i32))
}

fn write_seconds(seconds: i128, nanos: i128, bytes: &mut Vec<u8>) {
    for (number, value) in [(1, seconds), (2, nanos)].into_iter().filter(|(_, it)| *it != 0) {
        Tag { number, wire_type: WireType::Varint }.write(bytes);
        write_varint(value as u64, bytes);
    }
}

/// The fraction of a second in 0, 3, 6 or 9 digits, and that count.
fn shorten(nanos: u32) -> (u32, u32) {
    match nanos {
        0 => (0, 0),
        _ if nanos.is_multiple_of(1_000_000) => (nanos / 1_000_000, 3),
        _ if nanos.is_multiple_of(1000) => (nanos / 1000, 6),
        _ => (nanos, 9),
    }
}

#[cold]
fn out_of_range(name: &str, seconds: i64, nanos: i32) -> SchemaMismatch {
    SchemaMismatch::new(format_args!("{seconds} seconds and {nanos} nanos are not a {name}"))
}
