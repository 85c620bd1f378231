//! What the text of one value means: variables, numbers, sizes and durations.

use std::time::Duration;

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
    let (number, unit) = leading_number(text.trim())?;
    let scale: u64 = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => return integer(text.trim().trim_end_matches(['b', 'B']))?.try_into().ok(),
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        _ => return None,
    };
    Some((number * scale as f64) as u64)
}

/// A duration as Go writes it, such as `250ms` or `1m30s`.
pub(super) fn duration(text: &str) -> Option<Duration> {
    let mut rest = text.trim();
    let mut seconds = 0.0;
    loop {
        let (number, tail) = leading_number(rest)?;
        let (unit, tail) =
            tail.split_at(tail.find(|c: char| c.is_ascii_digit()).unwrap_or(tail.len()));
        let scale = match unit.trim() {
            "ns" => 1e-9,
            "us" | "µs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        seconds += number * scale;
        rest = tail;
        if rest.is_empty() {
            return Duration::try_from_secs_f64(seconds).ok();
        }
    }
}

fn leading_number(text: &str) -> Option<(f64, &str)> {
    let end = text.find(|c| !matches!(c, '0'..='9' | '.' | '_')).unwrap_or(text.len());
    Some((text[..end].replace('_', "").parse().ok()?, &text[end..]))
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
        assert_eq!(size("5_000_000"), Some(5_000_000));
        assert_eq!(size("32MB"), Some(32_000_000));
        assert_eq!(size("1.5 KiB"), Some(1536));
        assert_eq!([size("5.000"), size("5,000"), size("-1"), size("3 m")], [None; 4]);
        assert_eq!(duration("1m30s"), Some(Duration::from_secs(90)));
        assert_eq!(duration("250 ms"), Some(Duration::from_millis(250)));
        assert_eq!([duration("5"), duration(""), duration("-1s"), duration("1d")], [None; 4]);
    }
}
