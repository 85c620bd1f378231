//! jq's builtins: functions on values that both tiers call, and a prelude written in jq.

mod collections;
pub(super) mod enrich;
mod formats;
mod hashes;
mod math;
mod moment;
mod rank;
mod regex;
mod sorting;
mod strftime;
mod strings;
mod strptime;
mod time;

use std::sync::LazyLock;

use super::limits::{self, Exceeded};
use super::syntax::{Definition, parse_definitions};
use super::value::{Outcome, Stop, Value, delete_paths, get_path, negate, set_path};

pub(super) const MAX_ARITY: usize = 3;

/// A builtin with at most one result. It is given its input and at least `arity` arguments.
pub(super) struct Native {
    pub(super) name: &'static str,
    pub(super) arity: usize,
    pub(super) run: fn(Value, &[Value]) -> Outcome,
}

const fn define(name: &'static str, arity: usize, run: fn(Value, &[Value]) -> Outcome) -> Native {
    Native { name, arity, run }
}

static GENERAL: &[Native] = &[
    define("-", 0, |input, _| negate(&input)),
    define("error", 0, |input, _| Err(Stop::raise(input))),
    define("type", 0, |input, _| Ok(input.kind().name().into())),
    define("_has_type", 1, |input, name| Ok(name[0].equals_text(input.kind().name()).into())),
    define("_is_container", 0, |input, _| Ok(input.is_container().into())),
    define("setpath", 2, |mut input, arguments| {
        set_path(&mut input, &arguments[0], arguments[1].clone()).map(|()| input)
    }),
    define("delpaths", 1, |input, arguments| delete_paths(input, arguments[0].clone())),
    define("_check_path", 1, |input, arguments| {
        if arguments[0].count() > limits::max_depth() {
            Exceeded::Depth.raise();
        }
        get_path(&input, &arguments[0])
    }),
    define("_range_end", 2, |_, bounds| {
        match (bounds[0].as_number(), bounds[1].as_float()) {
            // jq goes on until a number is at least the end.
            (Some(_), Some(end)) if end.is_nan() => Ok(Value::Float(f64::INFINITY)),
            (Some(_), Some(_)) => Ok(bounds[1].clone()),
            _ => Err(Stop::message("Range bounds must be numeric")),
        }
    }),
    define("debug", 0, |input, _| {
        report(&Value::from_iter(["DEBUG:".into(), input.clone()]), "\n");
        Ok(input)
    }),
    define("stderr", 0, |input, _| {
        report(&input, "");
        Ok(input)
    }),
    #[cfg(test)]
    define("_panic", 0, |_, _| panic!("a test called _panic")),
];

/// Writes to standard error, which costs far more than a step.
fn report(value: &Value, ending: &str) {
    limits::spend(200);
    let mut text = String::new();
    value.append_to(&mut text);
    super::stderr::write((text + ending).as_bytes());
}

pub(super) fn natives() -> &'static [&'static Native] {
    static ALL: LazyLock<Vec<&Native>> = LazyLock::new(|| {
        let tables = [
            GENERAL,
            collections::NATIVES,
            sorting::NATIVES,
            strings::NATIVES,
            formats::NATIVES,
            regex::NATIVES,
            math::NATIVES,
            time::NATIVES,
            enrich::NATIVES,
            hashes::NATIVES,
        ];
        tables.into_iter().flatten().collect()
    });
    &ALL
}

/// Where a native builtin is in [`natives`].
pub(super) fn position(name: &str, arity: usize) -> Option<usize> {
    natives().iter().position(|native| (native.name, native.arity) == (name, arity))
}

pub(super) fn prelude() -> &'static [Definition] {
    static PRELUDE: LazyLock<Vec<Definition>> = LazyLock::new(|| {
        parse_definitions(include_str!("prelude.jq")).expect("the prelude is valid jq")
    });
    &PRELUDE
}
