//! What the text of one value means: variables, numbers, sizes and durations.

use std::time::Duration;

use crate::units;

/// Looks up an environment variable.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A message, and a hint.
type Problem = (String, String);

/// Replaces `${NAME}` and `${NAME:default}`. `$${` stands for a literal `${`.
pub(super) fn expand(text: &str, environment: Environment<'_>) -> Result<String, Problem> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
            continue;
        }
        if after.starts_with('!') {
            let hint = "compute it with the `topic`, `key` or `headers` filter of a jq processor";
            return Err(("Benthos's ${! } interpolation is not supported".into(), hint.into()));
        }
        let malformed = || {
            let hint = "write ${NAME} or ${NAME:default}, or $${ for a literal ${";
            ("${ does not begin a variable".to_owned(), hint.to_owned())
        };
        let (inside, tail) = after.split_once('}').ok_or_else(malformed)?;
        let (name, default) = match inside.split_once(':') {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        if name.is_empty() || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_') {
            return Err(malformed());
        }
        match (environment(name), default) {
            (Some(value), Some(default)) if value.is_empty() => expanded.push_str(default),
            (Some(value), _) => expanded.push_str(&value),
            (None, Some(default)) => expanded.push_str(default),
            (None, None) => {
                return Err((
                    format!("the environment variable {name} is not set"),
                    format!("set it, or give a default: ${{{name}:value}}"),
                ));
            }
        }
        rest = tail;
    }
    expanded.push_str(rest);
    Ok(expanded)
}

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
    fn variables_expand_once_and_defaults_may_hold_colons() {
        let environment = |name: &str| match name {
            "NESTED" => Some("${OTHER}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        let expand = |text| expand(text, &environment).map_err(|problem| problem.0);
        assert_eq!(expand("a${NESTED}b").unwrap(), "a${OTHER}b");
        assert_eq!(expand("${UNSET:host:9092}").unwrap(), "host:9092");
        assert_eq!(expand("${EMPTY:x}${EMPTY}${UNSET:}").unwrap(), "x");
        assert_eq!(expand("pa$$word$${A}").unwrap(), "pa$$word${A}");
        assert_eq!(expand("${UNSET}").unwrap_err(), "the environment variable UNSET is not set");
        assert_eq!(expand("${oops").unwrap_err(), "${ does not begin a variable");
    }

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
