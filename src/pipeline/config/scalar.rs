//! What the text of one value means: booleans, numbers, sizes and durations.

use std::time::Duration;

use crate::units;

pub(super) fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

pub(super) fn integer(text: &str) -> Option<i64> {
    text.trim().replace('_', "").parse().ok()
}

/// A number of bytes, such as `5000000`, `32MB` or `1.5 GiB`.
pub(super) fn size(text: &str) -> Option<u64> {
    // `5.000` is more likely to mean five thousand than five.
    let has_prefix = text.contains(|letter: char| letter.is_alphabetic() && !"bB".contains(letter));
    units::size(text).filter(|_| has_prefix || !text.contains('.'))
}

/// A duration with units, such as `250ms`, `1m30s` or `7d`.
pub(super) fn duration(text: &str) -> Option<Duration> {
    units::duration(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_durations_take_units() {
        for (text, bytes) in [
            ("5_000_000", 5_000_000),
            ("12 b", 12),
            ("32MB", 32_000_000),
            ("1.5 KiB", 1536),
            (".5kb", 500),
            ("64k", 64 << 10),
            ("3 M", 3 << 20),
            ("1g", 1 << 30),
        ] {
            assert_eq!(size(text), Some(bytes), "{text}");
        }
        assert_eq!(["5.000", "5,000", "-1", "", "1e3", "3 mm"].map(size), [None; 6]);
        for (text, micros) in [
            ("1m30s", 90_000_000),
            ("30s 1m", 90_000_000),
            ("1.5m1s", 91_000_000),
            ("250 ms", 250_000),
            ("1_000us", 1000),
            ("2µs1000ns", 3),
            (".5S", 500_000),
            ("2min", 120_000_000),
            ("1M", 60_000_000),
            ("7d", 7 * 86_400_000_000),
            ("1.5d", 36 * 3_600_000_000),
        ] {
            assert_eq!(duration(text), Some(Duration::from_micros(micros)), "{text}");
        }
        assert_eq!(["5", "", "-1s", "s", "1m30", "1mo", "1h ago"].map(duration), [None; 7]);
    }
}
