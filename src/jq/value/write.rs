//! Values as compact JSON, spelled as jq spells them.

use super::Value;
use crate::jq::json::{Sink, write_list, write_quoted};

/// Writes `value`, which lies inside `depth` containers.
pub(crate) fn write(value: &Value, depth: usize, sink: &mut impl Sink) {
    match value {
        Value::Null => sink.put("null"),
        Value::Bool(truth) => sink.put(if *truth { "true" } else { "false" }),
        Value::Integer(integer) => sink.put(itoa::Buffer::new().format(*integer)),
        Value::Unsigned(integer) => sink.put(itoa::Buffer::new().format(*integer)),
        Value::Float(float) => write_float(*float, sink),
        Value::TapeNumber(at, document)
        | Value::TapeString(at, document)
        | Value::TapeArray(at, document)
        | Value::LongArray(at, document)
        | Value::TapeObject(at, document) => document.write(*at, depth, sink),
        Value::String(text) => write_quoted(text, sink),
        Value::Array(elements) => write_array(elements, depth, sink),
        Value::Slice(slice) => write_array(slice.elements(), depth, sink),
        Value::Object(object) => {
            write_list(["{", "}"], object.iter(), depth, sink, |(key, value), sink| {
                write_child(key, depth + 1, sink);
                sink.put(":");
                write_child(value, depth + 1, sink);
            });
        }
    }
}

/// Most children lie on a tape, and need no call.
#[inline(always)]
fn write_child(value: &Value, depth: usize, sink: &mut impl Sink) {
    match value.place() {
        Some((document, at)) => document.write(at, depth, sink),
        None => write(value, depth, sink),
    }
}

fn write_array(elements: &[Value], depth: usize, sink: &mut impl Sink) {
    write_list(["[", "]"], elements.iter(), depth, sink, |element, sink| {
        write_child(element, depth + 1, sink);
    });
}

/// The shortest digits that read back the same, laid out as jq lays them out.
#[inline(never)]
fn write_float(float: f64, sink: &mut impl Sink) {
    if float.is_nan() {
        return sink.put("null");
    }
    if float.is_sign_negative() {
        sink.put("-");
    }
    let magnitude = float.abs().min(f64::MAX);
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(magnitude);
    if magnitude == 0.0 || (1e-4..1e15).contains(&magnitude) {
        return sink.put(shortest.strip_suffix(".0").unwrap_or(shortest));
    }
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    let digits = all.trim_matches('0');
    let leading_zeros = all.len() - all.trim_start_matches('0').len();
    let point = exponent.parse().unwrap_or(0) + whole.len() as i32 - leading_zeros as i32;
    let count = digits.len() as i32;
    let (first, rest) = digits.split_at(1);
    sink.put(&if point < 0 || point > count + 15 {
        format!("{first}{}{rest}e{:+03}", if rest.is_empty() { "" } else { "." }, point - 1)
    } else if point >= count {
        format!("{digits:0<width$}", width = point as usize)
    } else {
        format!("{}.{}", &digits[..point as usize], &digits[point as usize..])
    });
}

/// The start of a value's JSON, as jq's messages show it.
pub(crate) fn brief(value: &Value) -> String {
    const LONGEST: usize = 29;

    struct Start(String);

    impl Sink for Start {
        fn put(&mut self, text: &str) {
            if self.has_room() {
                self.0.push_str(&text[..text.ceil_char_boundary(LONGEST + 1)]);
            }
        }

        fn has_room(&self) -> bool {
            self.0.len() <= LONGEST
        }
    }

    let mut start = Start(String::new());
    write(value, 0, &mut start);
    let Start(text) = start;
    if text.len() <= LONGEST {
        return text;
    }
    let closer = match text.as_bytes()[0] {
        b'"' => "\"",
        b'[' => "]",
        b'{' => "}",
        _ => "",
    };
    format!("{}...{closer}", &text[..text.floor_char_boundary(LONGEST - 3 - closer.len())])
}
