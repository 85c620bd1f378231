//! Exact sums, so that the order of the records does not matter.

use std::str::FromStr;

use bigdecimal::BigDecimal;

use crate::jq::Digits;
use crate::state::{Malformed, Put, Reader};

/// No number may have a digit further than this from the point. Every double is within it.
pub(super) const MAX_PLACES: i64 = 400;

#[derive(Clone, Debug)]
pub(super) enum Decimal {
    /// `digits` divided by ten to the power of `scale`.
    Small {
        digits: i128,
        scale: u32,
    },
    Large(Box<BigDecimal>),
}

impl Decimal {
    pub(super) const ZERO: Self = Self::Small { digits: 0, scale: 0 };

    /// Reads a JSON number, unless it is beyond [`MAX_PLACES`].
    #[inline]
    pub(super) fn parse(literal: &[u8]) -> Option<Self> {
        let magnitude = literal.strip_prefix(b"-").unwrap_or(literal);
        if magnitude.len() > 18 {
            return Self::parse_any(literal);
        }
        let (mut digits, mut scale) = (0_i64, 0);
        for (position, byte) in magnitude.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
                b'.' => scale = (magnitude.len() - position - 1) as u32,
                _ => return Self::parse_any(literal),
            }
        }
        let digits = if magnitude.len() < literal.len() { -digits } else { digits };
        Some(Self::Small { digits: digits.into(), scale })
    }

    fn parse_any(literal: &[u8]) -> Option<Self> {
        let number = Digits::new(str::from_utf8(literal).ok()?);
        if number.exponent < -MAX_PLACES || number.exponent + number.count() as i64 > MAX_PLACES {
            return None;
        }
        let mut plain = Vec::new();
        number.write(&mut plain);
        Some(Self::shrunk(BigDecimal::from_str(str::from_utf8(&plain).ok()?).ok()?))
    }

    fn shrunk(number: BigDecimal) -> Self {
        let (digits, scale) = number.as_bigint_and_scale();
        match (i128::try_from(&*digits), u32::try_from(scale)) {
            (Ok(digits), Ok(scale)) => Self::Small { digits, scale },
            _ => Self::Large(Box::new(number)),
        }
    }

    #[inline]
    pub(super) fn plus(self, other: Self) -> Self {
        if let (&Self::Small { digits, scale }, &Self::Small { digits: more, scale: other }) =
            (&self, &other)
        {
            let common = scale.max(other);
            let widen = |digits: i128, scale: u32| match common - scale {
                0 => Some(digits),
                zeros => digits.checked_mul(10_i128.checked_pow(zeros)?),
            };
            let sum = widen(digits, scale).zip(widen(more, other));
            if let Some(digits) = sum.and_then(|(one, other)| one.checked_add(other)) {
                return Self::Small { digits, scale: common };
            }
        }
        Self::shrunk((self.large() + other.large()).normalized())
    }

    pub(super) fn negated(self) -> Self {
        match self {
            Self::Small { digits, scale } if digits != i128::MIN => {
                Self::Small { digits: -digits, scale }
            }
            _ => Self::shrunk(-self.large()),
        }
    }

    fn large(self) -> BigDecimal {
        match self {
            Self::Small { digits, scale } => BigDecimal::new(digits.into(), scale.into()),
            Self::Large(number) => *number,
        }
    }

    /// Appends it as JSON, with no zeros that it does not need.
    pub(super) fn write_json(&self, json: &mut Vec<u8>) {
        match self {
            Self::Small { digits, scale: scale @ ..=38 } => {
                let mut buffer = itoa::Buffer::new();
                let text = buffer.format(digits.unsigned_abs()).as_bytes();
                let (whole, fraction) = text.split_at(text.len().saturating_sub(*scale as usize));
                json.extend((*digits < 0).then_some(b'-'));
                json.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
                if let Some(last) = fraction.iter().rposition(|digit| *digit != b'0') {
                    json.push(b'.');
                    json.resize(json.len() + *scale as usize - fraction.len(), b'0');
                    json.extend_from_slice(&fraction[..=last]);
                }
            }
            _ => Digits::new(&self.literal()).write(json),
        }
    }

    /// Appends the double that is nearest to this divided by `count`, which is not zero.
    pub(super) fn write_mean(self, count: u64, json: &mut Vec<u8>) {
        let mean = match self {
            // With 38 digits to divide, the quotient has more than a double can tell apart.
            Self::Small { digits, scale } if count <= u32::MAX.into() => {
                let zeros =
                    37_u32.saturating_sub(digits.unsigned_abs().checked_ilog10().unwrap_or(0));
                let digits = digits * 10_i128.pow(zeros) / i128::from(count);
                Self::Small { digits, scale: scale + zeros }
            }
            _ => Self::Large(Box::new(self.large() / count)),
        };
        let literal = mean.literal();
        match literal.parse::<f64>() {
            Ok(double) if double.is_finite() => {
                Digits::new(zmij::Buffer::new().format(double)).write(json)
            }
            _ => Digits::new(&literal).write(json),
        }
    }

    fn literal(&self) -> String {
        match self {
            Self::Small { digits, scale } => format!("{digits}e-{scale}"),
            Self::Large(number) => {
                let (digits, scale) = number.as_bigint_and_scale();
                format!("{digits}e{}", -scale)
            }
        }
    }

    /// The scale plus one and the two halves of the zigzag digits; or zero and a literal.
    #[inline]
    pub(super) fn write(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Small { digits, scale } => {
                let zigzag = (digits << 1 ^ digits >> 127) as u128;
                bytes.put_unsigned(u64::from(*scale) + 1);
                bytes.put_unsigned(zigzag as u64);
                bytes.put_unsigned((zigzag >> 64) as u64);
            }
            Self::Large(_) => {
                bytes.put_unsigned(0);
                bytes.put_bytes(self.literal().as_bytes());
            }
        }
    }

    #[inline]
    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        match reader.unsigned()?.checked_sub(1) {
            Some(scale) if scale <= MAX_PLACES as u64 => {
                let zigzag = u128::from(reader.unsigned()?) | u128::from(reader.unsigned()?) << 64;
                let digits = (zigzag >> 1) as i128 ^ -((zigzag & 1) as i128);
                Ok(Self::Small { digits, scale: scale as u32 })
            }
            Some(_) => Err(Malformed),
            None => {
                let number = BigDecimal::from_str(reader.text()?).ok();
                let is_near = |it: &BigDecimal| it.fractional_digit_count().abs() <= 2 * MAX_PLACES;
                Ok(Self::Large(Box::new(number.filter(is_near).ok_or(Malformed)?)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(literals: &[&str]) -> Decimal {
        literals.iter().fold(Decimal::ZERO, |sum, literal| {
            let mut bytes = Vec::new();
            sum.plus(Decimal::parse(literal.as_bytes()).unwrap()).write(&mut bytes);
            Decimal::read(&mut Reader(&bytes)).unwrap()
        })
    }

    fn text(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut json = Vec::new();
        write(&mut json);
        String::from_utf8(json).unwrap()
    }

    #[test]
    fn sums_are_exact_in_any_order() {
        let cases: [(&[&str], &str); 7] = [
            (&["0.1", "0.2"], "0.3"),
            (&["1.50", "1.50", "-0"], "3"),
            (&["-0.001", "-0.0040"], "-0.005"),
            (&["1e300", "0.25", "-1E+300", "5e-324", "-5e-324"], "0.25"),
            (&["9223372036854775807", "9223372036854775807"], "18446744073709551614"),
            (&["1e38", "1e38", "1"], "200000000000000000000000000000000000001"),
            (&["1e300", "1e300"], "2e300"),
        ];
        for (literals, expected) in cases {
            let mut literals = literals.to_vec();
            for seed in 0..10 {
                fastrand::Rng::with_seed(seed).shuffle(&mut literals);
                assert_eq!(text(|json| sum(&literals).write_json(json)), expected, "{literals:?}");
            }
        }
        assert!(Decimal::parse(b"1e999999999").is_none() && Decimal::parse(b"1e-401").is_none());
    }

    #[test]
    fn a_mean_is_the_nearest_double() {
        let mean = |all: &[&str]| text(|json| sum(all).write_mean(all.len() as u64, json));
        assert_eq!(mean(&["0.1", "0.2", "0.3"]), "0.2");
        assert_eq!(mean(&["1", "0", "0"]), "0.3333333333333333");
        assert_eq!((mean(&["-1", "-3"]), mean(&["0"])), ("-2".into(), "0".into()));
        assert_eq!(mean(&["1e300", "3e300"]), "2e300");
    }
}
