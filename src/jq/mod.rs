//! jq 1.8 on JSON bytes: compile a filter once, and run it on any number of records and threads.
//!
//! ```
//! use kajaq::jq::{Filter, Output};
//!
//! let filter = Filter::compile(".items[] | select(.price > 2) | {sku}")?;
//! let mut output = Output::new();
//! filter.run(br#"{"items": [{"sku": "a", "price": 1}, {"sku": "b", "price": 3}]}"#, &mut output)?;
//! assert_eq!(output.get(0), Some(&br#"{"sku":"b"}"#[..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A record that exceeds one of the [`Limits`] fails with a [`RunError`]. The limits work by
//! unwinding, so in a program built with `panic = "abort"` they end the process instead.

mod advice;
mod builder;
mod builtins;
pub(crate) mod calendar;
mod error;
mod filter;
mod json;
mod limits;
mod output;
mod plan;
#[cfg(feature = "pipeline")]
mod reuse;
#[cfg(test)]
mod samples;
mod span;
mod stderr;
mod syntax;
mod value;

pub use builder::Builder;
pub use error::{CompileError, RunError, RunErrorKind};
pub use filter::{Filter, Input};
pub use json::Reader;
pub use limits::Limits;
pub use output::Output;
#[doc(hidden)]
pub use stderr::redirect_stderr;

#[cfg(feature = "pipeline")]
pub(crate) use self::builtins::enrich::{Lookup, attach_tables};
#[cfg(feature = "avro")]
pub(crate) use self::json::outline::Outline;
#[cfg(feature = "avro")]
pub(crate) use self::json::view::{Content, Digits, Tape, View};
#[cfg(feature = "avro")]
pub(crate) use self::json::write_plain_ascii;
#[cfg(feature = "pipeline")]
pub(crate) use self::reuse::Scanned;

/// Appends `text` as a JSON string, for building an [`Input::Json`].
pub fn write_string(text: &str, json: &mut Vec<u8>) {
    json::write_quoted(text, &mut json::Bounded { bytes: json, most: usize::MAX });
}

/// jq's order, as `sort` has it, of two JSON texts. What cannot be read counts as null.
#[cfg(feature = "pipeline")]
pub(crate) fn compare(left: &[u8], right: &[u8]) -> std::cmp::Ordering {
    let short = |json| value::short_number(json).map(|(digits, scale)| digits as f64 / scale);
    if let (Some(left), Some(right)) = (short(left), short(right)) {
        return left.total_cmp(&right);
    }
    let read = |json| value::Value::parse(json, Limits::default().depth).unwrap_or_default();
    value::sort_order(&read(left), &read(right))
}
