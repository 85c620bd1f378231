//! Exact decimals: between big-endian two's complement with a scale, and JSON number literals.

use crate::jq::Digits;
use crate::plural::quantity;
use crate::schema::SchemaMismatch;

/// The most digits of a decimal, and the furthest that its point may lie from the last of them.
pub(super) const MAX_DIGITS: usize = 4096;

/// Appends `unscaled` × 10^-`scale`, with all of its `scale` places.
pub(crate) fn write(unscaled: &[u8], scale: i32, json: &mut Vec<u8>) -> Result<(), SchemaMismatch> {
    if unscaled.len() > MAX_DIGITS / 2 || scale.unsigned_abs() as usize > MAX_DIGITS {
        return Err(too_long());
    }
    let is_negative = unscaled.first().is_some_and(|first| *first >= 0x80);
    json.extend(is_negative.then_some(b'-'));
    let (mut buffer, long) = (itoa::Buffer::new(), unscaled.len() > 8);
    let large = if long { magnitude(unscaled, is_negative) } else { Vec::new() };
    let digits = if long {
        &large
    } else {
        let value =
            unscaled.iter().fold(-i64::from(is_negative), |all, byte| all << 8 | i64::from(*byte));
        buffer.format(value.unsigned_abs()).as_bytes()
    };
    let places = scale.max(0) as usize;
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
    json.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if places > 0 {
        json.push(b'.');
        json.extend(std::iter::repeat_n(b'0', places - fraction.len()));
        json.extend_from_slice(fraction);
    } else if digits != b"0" {
        json.extend(std::iter::repeat_n(b'0', scale.unsigned_abs() as usize));
    }
    Ok(())
}

/// The digits of the absolute value, by long division.
fn magnitude(unscaled: &[u8], is_negative: bool) -> Vec<u8> {
    const CHUNK: u64 = 10_000_000_000_000_000;
    let mut bytes = unscaled.to_vec();
    if is_negative {
        negate(&mut bytes);
    }
    let mut digits = Vec::new();
    while bytes.iter().any(|byte| *byte != 0) {
        let mut rest = 0;
        for byte in &mut bytes {
            let dividend = rest << 8 | u64::from(*byte);
            (*byte, rest) = ((dividend / CHUNK) as u8, dividend % CHUNK);
        }
        digits.extend((0..16).map(|place| b'0' + (rest / 10_u64.pow(place) % 10) as u8));
    }
    let significant = digits.iter().rposition(|digit| *digit != b'0').map_or(1, |last| last + 1);
    digits.resize(significant, b'0');
    digits.reverse();
    digits
}

/// Replaces `unscaled` with `literal` × 10^`scale`, in the fewest bytes. It never rounds.
pub(super) fn parse(
    literal: &str,
    precision: usize,
    scale: i32,
    unscaled: &mut Vec<u8>,
) -> Result<(), SchemaMismatch> {
    let number = Digits::new(literal);
    let zeros = if number.count() == 0 { 0 } else { number.exponent + i64::from(scale) };
    if zeros < 0 {
        let places = quantity(scale, "decimal place");
        return Err(SchemaMismatch::new(format_args!("{literal:.40} has more than {places}")));
    }
    if number.count() as i64 + zeros > precision as i64 {
        let digits = quantity(precision, "digit");
        let problem = format_args!("{literal:.40} has more than the {digits} allowed");
        return Err(SchemaMismatch::new(problem));
    }
    // Least significant byte first while it grows.
    unscaled.clear();
    for digit in number.iter().chain(std::iter::repeat_n(b'0', zeros as usize)) {
        let mut carry = u16::from(digit - b'0');
        for byte in unscaled.iter_mut() {
            carry += u16::from(*byte) * 10;
            (*byte, carry) = (carry as u8, carry >> 8);
        }
        unscaled.extend((carry > 0).then_some(carry as u8));
    }
    unscaled.push(0);
    unscaled.reverse();
    if number.is_negative {
        negate(unscaled);
    }
    while matches!(unscaled[..], [0, ..0x80, ..] | [0xff, 0x80..=0xff, ..]) {
        unscaled.remove(0);
    }
    Ok(())
}

/// The scale that keeps the places of `literal` as they are written.
pub(super) fn scale_of(literal: &str) -> Result<i32, SchemaMismatch> {
    let (mantissa, exponent) = literal.split_once(['e', 'E']).unwrap_or((literal, "0"));
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
    let scale = exponent.parse::<i32>().map(|exponent| places - i64::from(exponent));
    let scale = scale.ok().filter(|scale| scale.unsigned_abs() <= MAX_DIGITS as u64);
    scale.map(|scale| scale as i32).ok_or_else(too_long)
}

fn negate(bytes: &mut [u8]) {
    let mut carry = true;
    for byte in bytes.iter_mut().rev() {
        (*byte, carry) = (!*byte).overflowing_add(carry.into());
    }
}

fn too_long() -> SchemaMismatch {
    SchemaMismatch::new(format_args!("a decimal has more than {MAX_DIGITS} digits"))
}
