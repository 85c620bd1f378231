//! Sizes and durations, as flags and YAML spell them. The binary includes this file too.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::{Span, SpanRelativeTo};

/// A number of bytes, such as `5_000_000`, `32MB`, `1.5 GiB` or `64k`.
pub(crate) fn size(text: &str) -> Option<u64> {
    let mut text = text.trim().replace('_', "");
    // A bare prefix is binary, as in the JVM's flags, where bytesize would take it as decimal.
    if text.ends_with(|last: char| "kmgtpe".contains(last.to_ascii_lowercase())) {
        text.push('i');
    }
    text.parse().ok().map(|size: ByteSize| size.as_u64())
}

/// One or more numbers with units, such as `250ms`, `1m30s` or `7d`. A day has 24 hours.
///
/// jiff reads the units. Its own format is too strict for the whole text: it allows neither
/// `1.5d` nor `.5s`, and fixes the order of the units.
pub(crate) fn duration(text: &str) -> Option<Duration> {
    let is_numeric = |character| matches!(character, '0'..='9' | '.' | '_');
    let (mut rest, mut seconds) = (text.trim(), 0.0);
    loop {
        let (number, tail) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit: Span = format!("1{}", unit.trim().to_ascii_lowercase()).parse().ok()?;
        let unit = unit.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        seconds += number.replace('_', "").parse::<f64>().ok()? * unit.as_secs_f64();
        rest = tail;
        if rest.is_empty() {
            return Duration::try_from_secs_f64(seconds).ok();
        }
    }
}
