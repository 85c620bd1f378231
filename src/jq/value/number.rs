//! Numbers: 64-bit integers, signed or not, stay exact, and the rest are doubles.

use std::cmp::Ordering;

use super::Value;
use crate::jq::json::Document;
use crate::jq::limits;

const POWERS_OF_TEN: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
/// A one in each byte.
const EACH: u64 = 0x0101_0101_0101_0101;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    /// From `i64::MIN` to `u64::MAX` once it is a [`Value`].
    Integer(i128),
    Float(f64),
}

impl Number {
    /// Reads a valid JSON number.
    #[inline]
    pub(crate) fn parse(literal: &[u8]) -> Self {
        short_number(literal).map_or_else(|| Self::parse_any(literal), Self::of_short)
    }

    #[inline]
    pub(crate) fn on_tape(document: &Document, at: u32) -> Self {
        short_on_tape(document, at)
            .map_or_else(|| Self::parse_any(document.bytes(at)), Self::of_short)
    }

    #[inline(always)]
    fn of_short((digits, scale): (i64, f64)) -> Self {
        if scale == 1.0 { Self::Integer(digits.into()) } else { Self::Float(digits as f64 / scale) }
    }

    #[inline(never)]
    fn parse_any(literal: &[u8]) -> Self {
        if let Some((digits @ 1.., scale)) = literal.strip_prefix(b"-").and_then(short_number) {
            return Self::of_short((-digits, scale));
        }
        limits::spend_on_text(literal.len());
        let literal = str::from_utf8(literal).unwrap_or_default();
        match literal.parse() {
            Ok(integer) if is_exact(integer) && literal != "-0" => Self::Integer(integer),
            _ => Self::Float(literal.parse().unwrap_or(f64::NAN)),
        }
    }

    #[inline]
    pub(crate) fn to_float(self) -> f64 {
        match self {
            Self::Integer(integer) if integer < 0 => integer as i64 as f64,
            Self::Integer(integer) => integer as u64 as f64,
            Self::Float(float) => float,
        }
    }

    /// A double, as an integer where it is one and no neighbour rounds to it.
    pub(crate) fn whole(float: f64) -> Self {
        let integer = float as i64;
        if (integer as f64).to_bits() == float.to_bits() && integer.unsigned_abs() < 1 << 53 {
            Self::Integer(integer.into())
        } else {
            Self::Float(float)
        }
    }

    /// The exact result where there is one and it fits, or else that of the doubles.
    #[inline]
    pub(super) fn combine(
        self,
        other: Self,
        exact: impl FnOnce(i128, i128) -> Option<i128>,
        approximate: impl FnOnce(f64, f64) -> f64,
    ) -> Self {
        if let (Self::Integer(left), Self::Integer(right)) = (self, other)
            && let Some(integer) = exact(left, right).filter(|&integer| is_exact(integer))
        {
            return Self::Integer(integer);
        }
        Self::Float(approximate(self.to_float(), other.to_float()))
    }
}

/// The digits of a short literal with no sign or exponent, and the power of ten that divides them.
/// Both are exact as doubles, so their quotient is correctly rounded.
#[inline(always)]
pub(crate) fn short_number(literal: &[u8]) -> Option<(i64, f64)> {
    if literal.len() > 15 {
        return None;
    }
    let (mut digits, mut decimals) = (0, 0);
    for (position, &byte) in literal.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' => decimals = literal.len() - position - 1,
            _ => return None,
        }
    }
    Some((digits, POWERS_OF_TEN[decimals]))
}

/// As [`short_number`], with no branch that depends on the length up to eight bytes.
#[inline(always)]
pub(crate) fn short_on_tape(document: &Document, at: u32) -> Option<(i64, f64)> {
    let (word, length) = document.word(at)?;
    if length > 8 {
        return longer_on_tape(word, document.bytes(at));
    }
    // The last digit is in the top byte. Of the other bytes, a point has bit 4 and an `e` bit 6.
    let digits = (word ^ (EACH * 0x30)) << ((8 - length) * 8 % 64);
    if digits & (EACH * 0x40) != 0 || word as u8 == b'-' {
        return None;
    }
    let point = digits & (EACH * 0x10);
    let (whole, fraction) =
        (digits & (point >> 4).wrapping_sub(1), digits & (point << 4).wrapping_neg());
    let digits = std::hint::select_unpredictable(point == 0, digits, whole << 8 | fraction);
    Some((eight_digits(digits), POWERS_OF_TEN[point.leading_zeros() as usize / 8 % 8]))
}

/// `word` has the first eight bytes of `literal`.
#[inline(never)]
fn longer_on_tape(word: u64, literal: &[u8]) -> Option<(i64, f64)> {
    let last = u64::from_le_bytes(*literal.last_chunk().filter(|_| literal.len() <= 15)?);
    let (first, last) = (word ^ (EACH * 0x30), last ^ (EACH * 0x30));
    if (first | last) & (EACH * 0x10) != 0 {
        return short_number(literal);
    }
    Some((
        eight_digits(first << ((16 - literal.len()) * 8)) * 100_000_000 + eight_digits(last),
        1.0,
    ))
}

/// The number whose digits are the bytes of `digits`, with the first in the lowest.
#[inline(always)]
fn eight_digits(digits: u64) -> i64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
}

#[inline]
fn is_exact(integer: i128) -> bool {
    (i64::MIN.into()..=u64::MAX.into()).contains(&integer)
}

impl From<Number> for Value {
    #[inline]
    fn from(number: Number) -> Self {
        match number {
            Number::Integer(integer) => match (i64::try_from(integer), u64::try_from(integer)) {
                (Ok(integer), _) => Self::Integer(integer),
                (_, Ok(integer)) => Self::Unsigned(integer),
                _ => Self::Float(integer as f64),
            },
            Number::Float(float) => Self::Float(float),
        }
    }
}

/// Appends `text` as a JSON number, if it is a number to jq: that also allows `+1`, `.5`, `1.`
/// and `01`.
pub(crate) fn normalize_number(text: &str, json: &mut String) -> Option<()> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let power =
        exponent.get(1..).map_or("0", |power| power.strip_prefix(['+', '-']).unwrap_or(power));
    let all_digits =
        [whole, fraction, power].iter().all(|part| part.bytes().all(|byte| byte.is_ascii_digit()));
    if !all_digits || power.is_empty() || whole.len() + fraction.len() == 0 {
        return None;
    }
    let whole = whole.trim_start_matches('0');
    json.extend([
        if text.starts_with('-') { "-" } else { "" },
        if whole.is_empty() { "0" } else { whole },
        if fraction.is_empty() { "" } else { "." },
        fraction,
        exponent,
    ]);
    Some(())
}

/// Orders two JSON numbers by all of their digits.
pub(super) fn compare_decimals(left: &str, right: &str) -> Ordering {
    /// The sign, the place of the first significant digit, and the significant digits.
    fn decompose(literal: &str) -> (i8, i64, String) {
        let (mantissa, exponent) = literal.split_once(['e', 'E']).unwrap_or((literal, "0"));
        let unsigned = mantissa.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = [whole, fraction].concat();
        let digits = all.trim_start_matches('0');
        if digits.is_empty() {
            return (0, 0, String::new());
        }
        let power = exponent.parse::<f64>().unwrap_or_default() as i64;
        let place = power.saturating_add(digits.len() as i64 - fraction.len() as i64);
        (if literal.starts_with('-') { -1 } else { 1 }, place, digits.trim_end_matches('0').into())
    }

    let (left, right) = (decompose(left), decompose(right));
    if left.0 < 0 && right.0 < 0 { right.cmp(&left) } else { left.cmp(&right) }
}
