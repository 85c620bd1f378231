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

/// `bytes` in the largest decimal unit that suits.
pub(super) fn bytes(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}
