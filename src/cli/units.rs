//! Sizes and times as people write them.

use std::time::Duration;

pub(super) fn size(text: &str) -> Result<usize, &'static str> {
    let scale = |unit: &str| match unit {
        "" | "b" => Some(1.0),
        "kb" => Some(1e3),
        "mb" => Some(1e6),
        "gb" => Some(1e9),
        "k" | "kib" => Some(1024.0),
        "m" | "mib" => Some(1024.0 * 1024.0),
        "g" | "gib" => Some(1024.0 * 1024.0 * 1024.0),
        _ => None,
    };
    let bytes = scaled(text, scale).ok_or("expected a size such as 10240, 10KiB or 1MB")?;
    Ok(bytes as usize)
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let scale = |unit: &str| match unit {
        "ms" => Some(0.001),
        "" | "s" => Some(1.0),
        "m" | "min" => Some(60.0),
        "h" => Some(3600.0),
        "d" => Some(86_400.0),
        _ => None,
    };
    let duration = scaled(text, scale).and_then(|it| Duration::try_from_secs_f64(it).ok());
    duration.ok_or("expected a time such as 500ms, 2s, 10m, 1h or 7d")
}

fn scaled(text: &str, scale: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let text = text.trim();
    let unit = text.trim_start_matches(|each: char| each.is_ascii_digit() || each == '.');
    let number: f64 = text[..text.len() - unit.len()].parse().ok()?;
    Some(number * scale(&unit.trim().to_ascii_lowercase())?)
}

/// `bytes` in the largest decimal unit that suits.
pub(super) fn bytes(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|(scale, _)| bytes as f64 >= *scale) {
        Some((scale, unit)) => format!("{:.1} {unit}", bytes as f64 / scale),
        None => format!("{bytes} B"),
    }
}
