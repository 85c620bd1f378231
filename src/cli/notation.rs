//! How arguments spell bytes, times and places in a partition. The forms are kcat's, and a few more.

use std::str::FromStr;

use jiff::{Span, Timestamp, tz::TimeZone};
use kajaq::client::Position;

/// Bytes, written with `\n`, `\r`, `\t`, `\0`, `\\` and `\xNN`.
pub(crate) fn unescape(text: &str) -> Result<Vec<u8>, String> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    loop {
        let digit = |digit: &u8| char::from(*digit).to_digit(16).map(|value| value as u8);
        let (byte, after) = match rest {
            [] => return Ok(bytes),
            [b'\\', b'n', after @ ..] => (Some(b'\n'), after),
            [b'\\', b'r', after @ ..] => (Some(b'\r'), after),
            [b'\\', b't', after @ ..] => (Some(b'\t'), after),
            [b'\\', b'0', after @ ..] => (Some(0), after),
            [b'\\', b'\\', after @ ..] => (Some(b'\\'), after),
            [b'\\', b'x', high, low, after @ ..] => {
                (digit(high).zip(digit(low)).map(|(high, low)| high << 4 | low), after)
            }
            [b'\\', after @ ..] => (None, after),
            [byte, after @ ..] => (Some(*byte), after),
        };
        bytes.push(byte.ok_or(r"the escapes are \n, \r, \t, \0, \\ and \xNN")?);
        rest = after;
    }
}

/// At least one byte, which ends a key or a record.
#[derive(Clone, Debug)]
pub(crate) struct Delimiter(pub(crate) Vec<u8>);

impl FromStr for Delimiter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Err("a delimiter cannot be empty".to_owned());
        }
        unescape(text).map(Self)
    }
}

/// Where to start in each partition.
pub(crate) fn position(text: &str) -> Result<Position, String> {
    if let Some(moment) = text.strip_prefix("s@") {
        return time(moment).map(Position::Time);
    }
    match (text, text.parse::<i64>()) {
        ("beginning" | "earliest", _) => Ok(Position::Beginning),
        ("end" | "latest", _) => Ok(Position::End),
        ("stored", _) => Ok(Position::Committed),
        (_, Ok(back)) if text.starts_with('-') => Ok(Position::BeforeEnd(back.unsigned_abs())),
        (_, Ok(offset)) => Ok(Position::Offset(offset)),
        _ => {
            Err("expected beginning, end, stored, an offset N, -N for the last N, or s@TIME".into())
        }
    }
}

/// Milliseconds since 1970, from that number, from RFC 3339, or from a span such as `-2h`.
pub(crate) fn time(text: &str) -> Result<i64, String> {
    let ago = || {
        let span = text.parse::<Span>().ok().filter(|span| span.is_negative())?;
        Some(Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_add(span).ok()?.timestamp())
    };
    let millis = text.parse::<i64>().ok().filter(|millis| *millis >= 0);
    let millis = millis.or_else(|| Some(text.parse().ok().or_else(ago)?.as_millisecond().max(0)));
    millis.ok_or_else(|| {
        "a time is milliseconds since 1970, a date with its zone such as 2026-03-01T09:00:00Z, \
         or a span back from now such as -90m or -2d"
            .to_owned()
    })
}
