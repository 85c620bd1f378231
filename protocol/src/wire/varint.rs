//! Base-128 integers. Records use them zigzagged; flexible versions use them unsigned.
//!
//! Nearly all take one or two bytes, so those cases are inline and the loop is not.

#[inline(always)]
pub(crate) fn put_unsigned(out: &mut Vec<u8>, value: u64) {
    if value < 1 << 7 {
        out.push(value as u8);
    } else if value < 1 << 14 {
        out.extend_from_slice(&[value as u8 | 0x80, (value >> 7) as u8]);
    } else {
        put_long(out, value);
    }
}

fn put_long(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline(always)]
pub(crate) fn put(out: &mut Vec<u8>, value: i64) {
    put_unsigned(out, zigzag(value));
}

/// How many bytes [`put`] writes.
#[inline(always)]
pub(crate) fn size(value: i64) -> usize {
    // 9/64 is close enough to 1/7 for every bit count up to 64.
    ((zigzag(value) | 1).ilog2() as usize * 9 + 73) / 64
}

#[inline(always)]
fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

/// Takes an integer off the front; `None` if it is cut short or longer than ten bytes.
#[inline(always)]
pub(crate) fn take_unsigned(input: &mut &[u8]) -> Option<u64> {
    let (value, rest) = match *input {
        [low @ ..0x80, rest @ ..] => (u64::from(*low), rest),
        [low, high @ ..0x80, rest @ ..] => (u64::from(low & 0x7f) | u64::from(*high) << 7, rest),
        long => {
            let (value, length) = read_long(long)?;
            (value, long.get(length..)?)
        }
    };
    *input = rest;
    Some(value)
}

fn read_long(input: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (index, byte) in input.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if *byte < 0x80 {
            return Some((value, index + 1));
        }
    }
    None
}

#[inline(always)]
pub(crate) fn take(input: &mut &[u8]) -> Option<i64> {
    take_unsigned(input).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

/// Writes a byte string after its length, or the length -1 for null.
#[inline(always)]
pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    match bytes {
        Some(bytes) => {
            put(out, bytes.len() as i64);
            out.extend_from_slice(bytes);
        }
        None => out.push(1),
    }
}

/// How many bytes [`put_bytes`] writes.
#[inline(always)]
pub(crate) fn bytes_size(bytes: Option<&[u8]>) -> usize {
    bytes.map_or(1, |bytes| size(bytes.len() as i64) + bytes.len())
}

/// Takes a byte string off the front. The outer `None` is an error, the inner one null.
#[inline(always)]
pub(crate) fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let length = take_unsigned(input)?;
    // Java reads every negative length as null, and zigzag makes those the odd numbers.
    if length & 1 == 1 {
        return Some(None);
    }
    let (bytes, rest) = input.split_at_checked(usize::try_from(length >> 1).ok()?)?;
    *input = rest;
    Some(Some(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_values_hold_at_every_power_of_two() {
        for bit in 0..64 {
            let power = 1i64 << bit;
            for value in [power, power.wrapping_sub(1), power.wrapping_neg(), !power] {
                let mut out = Vec::new();
                put(&mut out, value);
                assert_eq!(size(value), out.len(), "{value}");
                assert_eq!(take(&mut &out[..]), Some(value));
                assert_eq!(take(&mut &out[..out.len() - 1]), None);
            }
        }
    }

    #[test]
    fn an_endless_integer_is_refused() {
        assert_eq!(take(&mut &[0x80; 32][..]), None);
    }
}
