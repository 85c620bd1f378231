//! Builtins on strings, and conversions to and from them.

use super::{Native, define};
use crate::jq::json::Problem;
use crate::jq::limits::{self, Exceeded};
use crate::jq::value::{
    self, Arithmetic, Kind, Outcome, Stop, Text, Value, normalize_number, split,
};

pub(super) static NATIVES: &[Native] = &[
    define("tostring", 0, |input, _| Ok(to_string(input))),
    define("tojson", 0, |input, _| Ok(to_json(&input))),
    define("fromjson", 0, |input, _| from_json(&input)),
    define("tonumber", 0, |input, _| to_number(input)),
    define("toboolean", 0, |input, _| match (input.kind(), input.as_str()) {
        (Kind::Boolean, _) => Ok(input),
        (_, Some(word @ ("true" | "false"))) => Ok((word == "true").into()),
        _ => Err(Stop::about(&input, "cannot be parsed as a boolean")),
    }),
    define("utf8bytelength", 0, |input, _| match input.as_str() {
        Some(text) => Ok(text.len().into()),
        None => Err(Stop::about(&input, "only strings have UTF-8 byte length")),
    }),
    define("ascii_downcase", 0, |input, _| change_case(&input, str::make_ascii_lowercase)),
    define("ascii_upcase", 0, |input, _| change_case(&input, str::make_ascii_uppercase)),
    define("explode", 0, |input, _| {
        let text = text_of(&input, NOT_EXPLODED)?;
        Ok(text.chars().map(|character| Value::Integer(u32::from(character).into())).collect())
    }),
    define("implode", 0, |input, _| implode(&input)),
    define("trim", 0, |input, _| trim(&input, str::trim)),
    define("ltrim", 0, |input, _| trim(&input, str::trim_start)),
    define("rtrim", 0, |input, _| trim(&input, str::trim_end)),
    define("startswith", 1, |input, edge| Ok(without_start(&input, &edge[0])?.is_some().into())),
    define("endswith", 1, |input, edge| Ok(without_end(&input, &edge[0])?.is_some().into())),
    define("ltrimstr", 1, |input, edge| {
        Ok(without_start(&input, &edge[0])?.map(Value::from).unwrap_or(input))
    }),
    define("rtrimstr", 1, |input, edge| {
        Ok(without_end(&input, &edge[0])?.map(Value::from).unwrap_or(input))
    }),
    define("split", 1, |input, separator| {
        let refusal = "split input and separator must be strings";
        Ok(split(text_of(&input, refusal)?, text_of(&separator[0], refusal)?))
    }),
    define("join", 1, |input, separator| join(&input, &separator[0])),
];

const NOT_EXPLODED: &str = "explode input must be a string";

/// The text of a string, or else the error `refusal`.
pub(super) fn text_of<'a>(value: &'a Value, refusal: &str) -> Outcome<&'a str> {
    value.as_str().ok_or_else(|| Stop::message(refusal))
}

pub(super) fn to_string(value: Value) -> Value {
    if value.kind() == Kind::String { value } else { to_json(&value) }
}

pub(super) fn to_json(value: &Value) -> Value {
    Value::text(|text| value::write(value, 0, text))
}

fn from_json(input: &Value) -> Outcome {
    let text = input.as_str().ok_or_else(|| Stop::about(input, "only strings can be parsed"))?;
    limits::spend(text.len() / 16);
    // The tape takes up to eight times the text.
    limits::admit(text.len() * 4);
    let json = text.as_bytes();
    Value::parse(json, limits::max_depth()).or_else(|error| {
        if matches!(error.problem, Problem::TooDeep) {
            Exceeded::Depth.raise();
        }
        loose_number(text.trim_matches([' ', '\t', '\r', '\n'])).ok_or_else(|| {
            let (problem, byte) = (error.describe(json), error.offset + 1);
            Stop::about(input, format_args!("is not JSON: {problem} at byte {byte}"))
        })
    })
}

fn to_number(input: Value) -> Outcome {
    if input.kind() == Kind::Number {
        return Ok(input);
    }
    let number = input.as_str().and_then(loose_number);
    number.ok_or_else(|| Stop::about(&input, "cannot be parsed as a number"))
}

/// A number as jq reads one. It keeps its digits.
fn loose_number(text: &str) -> Option<Value> {
    limits::spend_on_text(text.len());
    if text.starts_with(|first| matches!(first, '1'..='9'))
        && let Ok(integer) = text.parse()
    {
        return Some(Value::Integer(integer));
    }
    let (json, respelled) = Text::filled(|json| normalize_number(text, json));
    match respelled {
        Some(()) => Value::parse(json.as_bytes(), 0).ok(),
        // What is left that Rust reads as a double are the words for infinity and NaN.
        None => text.parse().ok().map(Value::Float),
    }
}

fn change_case(input: &Value, change: fn(&mut str)) -> Outcome {
    let text = text_of(input, NOT_EXPLODED)?;
    Ok(Value::text(|changed| {
        changed.push_str(text);
        change(changed);
    }))
}

fn implode(input: &Value) -> Outcome {
    if input.kind() != Kind::Array {
        return Err(Stop::message("implode input must be an array"));
    }
    let (text, outcome) = Text::filled(|text| {
        input.iterate()?.try_for_each(|code| {
            let number = code.as_float().filter(|number| !number.is_nan()).ok_or_else(|| {
                Stop::about(&code, "can't be imploded, unicode codepoint needs to be numeric")
            })?;
            let character = u32::try_from(number as i64).ok().and_then(char::from_u32);
            text.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
            Ok(())
        })
    });
    outcome.map(|()| Value::String(text))
}

fn trim(input: &Value, trim: fn(&str) -> &str) -> Outcome {
    let text = text_of(input, "trim input must be a string")?;
    let trimmed = trim(text);
    limits::spend_on_text(text.len() - trimmed.len());
    Ok(if trimmed.len() == text.len() { input.clone() } else { trimmed.into() })
}

fn without_start<'a>(input: &'a Value, start: &Value) -> Outcome<Option<&'a str>> {
    let refusal = "startswith() requires string inputs";
    let (text, start) = (text_of(input, refusal)?, text_of(start, refusal)?);
    limits::spend(start.len() / 256);
    Ok(text.strip_prefix(start))
}

fn without_end<'a>(input: &'a Value, end: &Value) -> Outcome<Option<&'a str>> {
    let refusal = "endswith() requires string inputs";
    let (text, end) = (text_of(input, refusal)?, text_of(end, refusal)?);
    limits::spend(end.len() / 256);
    Ok(text.strip_suffix(end))
}

fn join(input: &Value, separator: &Value) -> Outcome {
    input.iterate()?;
    if let Some(joined) = separator.as_str().and_then(|separator| join_scalars(input, separator)) {
        return Ok(joined);
    }
    let mut joined = Value::from("");
    for (position, element) in input.iterate()?.enumerate() {
        if position > 0 {
            joined = Arithmetic::Add.apply(joined, separator)?;
        }
        let is_spelled = matches!(element.kind(), Kind::Boolean | Kind::Number);
        joined =
            Arithmetic::Add.apply(joined, &if is_spelled { to_json(&element) } else { element })?;
    }
    Ok(joined)
}

/// None if a child is a container.
fn join_scalars(input: &Value, separator: &str) -> Option<Value> {
    let mut before = "";
    let (text, outcome) = Text::filled(|text| {
        input.lend_children(|element| {
            text.push_str(std::mem::replace(&mut before, separator));
            match element.as_str() {
                Some(string) => text.push_str(string),
                None if element.is_container() => return Err(Stop::Empty),
                None if element.is_null() => {}
                None => value::write(element, 0, text),
            }
            limits::admit(text.len());
            Ok(())
        })
    });
    limits::spend_on_text(text.len());
    outcome.ok().map(|()| Value::String(text))
}
