//! The scalars that Avro and Protobuf write alike, in bytes or in JSON.

use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::SchemaMismatch;
use crate::jq::{self, Content};

/// Takes a varint off the front of `bytes`.
#[inline(always)]
pub(crate) fn split_varint(bytes: &mut &[u8]) -> Result<u64, SchemaMismatch> {
    match *bytes {
        [first @ ..0x80, rest @ ..] => {
            *bytes = rest;
            Ok(u64::from(*first))
        }
        _ => split_wide_varint(bytes),
    }
}

/// The same, where its value does not matter.
#[inline(always)]
pub(crate) fn skip_varint(bytes: &mut &[u8]) -> Result<(), SchemaMismatch> {
    split_word(bytes).map_or_else(|| split_long_varint(bytes).map(drop), |_| Ok(()))
}

/// Takes off the bytes of a varint that has up to eight, with no branch that depends on how many.
#[inline(always)]
fn split_word(bytes: &mut &[u8]) -> Option<u64> {
    let word = u64::from_le_bytes(*bytes.first_chunk()?);
    let ends = std::num::NonZero::new(!word & 0x8080_8080_8080_8080)?;
    *bytes = &bytes[ends.trailing_zeros() as usize / 8 + 1..];
    Some(word & (ends.get() ^ (ends.get() - 1)))
}

#[inline]
fn split_wide_varint(bytes: &mut &[u8]) -> Result<u64, SchemaMismatch> {
    let Some(word) = split_word(bytes) else { return split_long_varint(bytes) };
    // Each step joins the neighbouring groups of bits.
    let word = word & 0x007f_007f_007f_007f | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let word = word & 0x0000_3fff_0000_3fff | (word & 0x3fff_0000_3fff_0000) >> 2;
    Ok(word & 0x0fff_ffff | word >> 32 << 28)
}

#[inline]
fn split_long_varint(bytes: &mut &[u8]) -> Result<u64, SchemaMismatch> {
    let mut value = 0;
    for (index, byte) in bytes.iter().enumerate().take(10) {
        if index == 9 && *byte > 1 {
            return Err(SchemaMismatch::new("a number has more than 64 bits"));
        }
        value |= u64::from(byte & 0x7f) << (7 * index);
        if *byte < 0x80 {
            *bytes = &bytes[index + 1..];
            return Ok(value);
        }
    }
    Err(SchemaMismatch::truncated())
}

#[inline]
pub(crate) fn write_varint(mut value: u64, bytes: &mut Vec<u8>) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

#[inline(always)]
pub(crate) fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

#[inline(always)]
pub(crate) fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

#[inline(always)]
pub(crate) fn utf8(bytes: &[u8]) -> Result<&str, SchemaMismatch> {
    str::from_utf8(bytes).map_err(|_| SchemaMismatch::new("a string is not UTF-8"))
}

/// JSON has no numbers that are not finite, so those become strings.
#[inline]
pub(crate) fn write_float(float: impl zmij::Float, json: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let text = match buffer.format(float) {
        "NaN" => "\"NaN\"",
        "inf" => "\"Infinity\"",
        "-inf" => "\"-Infinity\"",
        finite => finite,
    };
    json.extend_from_slice(text.as_bytes());
}

/// The nearest float to a number that is in range, or one of the strings of [`write_float`].
pub(crate) fn parse_float<T: FromStr + Into<f64> + Copy>(content: &Content<'_>) -> Option<T> {
    match content {
        Content::Number(literal) => literal.parse().ok().filter(|it: &T| (*it).into().is_finite()),
        Content::String(text) if matches!(&**text, "NaN" | "Infinity" | "-Infinity") => {
            text.parse().ok()
        }
        _ => None,
    }
}

/// Appends `bytes` as a JSON string of base64.
pub(crate) fn write_base64(bytes: &[u8], json: &mut Vec<u8>) {
    json.push(b'"');
    let start = json.len();
    json.resize(start + bytes.len().div_ceil(3) * 4, 0);
    // The room is exactly what padded base64 takes.
    let _ = STANDARD.encode_slice(bytes, &mut json[start..]);
    json.push(b'"');
}

/// `text` as a JSON string between two pieces of punctuation, for a decoder to copy.
pub(crate) fn quote(before: &str, text: &str, after: &str) -> Vec<u8> {
    let mut json = before.as_bytes().to_vec();
    jq::write_string(text, &mut json);
    json.extend_from_slice(after.as_bytes());
    json
}
