//! Sizes and durations in flags and messages.

#[path = "../units.rs"]
mod parse;

use std::time::Duration;

use bytesize::ByteSize;

pub(super) fn size(text: &str) -> Result<usize, &'static str> {
    let bytes = parse::size(text).ok_or("expected a size such as 10240, 10KiB or 1MB")?;
    Ok(bytes.try_into().unwrap_or(usize::MAX))
}

/// In a flag, a number without a unit is in seconds.
pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let unit = if text.contains(char::is_alphabetic) { "" } else { "s" };
    parse::duration(&format!("{text}{unit}"))
        .ok_or("expected a duration such as 500ms, 2s, 1m30s, 1h or 7d")
}

/// A duration to wait for between two looks at a cluster.
pub(super) fn interval(text: &str) -> Result<Duration, &'static str> {
    let interval = Some(duration(text)?).filter(|it| *it <= Duration::from_secs(24 * 3600));
    interval.ok_or("it can be a day at most")
}

/// `bytes` in the largest decimal unit that suits.
pub(super) fn bytes(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

/// `millis` in the largest unit that suits, as in `45s` or `3h`.
pub(super) fn span(millis: i64) -> String {
    format!("{:#}", indicatif::HumanDuration(Duration::from_millis(millis.max(0) as u64)))
}

/// The milliseconds since a time in milliseconds since 1970, or 0 if that is yet to come.
pub(super) fn age(timestamp: i64) -> i64 {
    jiff::Timestamp::now().as_millisecond().saturating_sub(timestamp).max(0)
}

/// A rate, with a decimal if it is small.
pub(super) fn rate(rate: f64) -> String {
    if rate > 0.0 && rate < 9.95 {
        return format!("{rate:.1}");
    }
    super::table::digits(rate.round() as u64)
}
