//! The operators `+`, `-`, `*`, `/` and `%`. Each changes its left operand in place where it can.

use super::{Kind, Number, Outcome, Stop, Text, Value, equal};
use crate::jq::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }

    pub(crate) fn apply(self, left: Value, right: &Value) -> Outcome {
        if let (Some(one), Some(other)) = (left.as_number(), right.as_number()) {
            return self.on_numbers(one, other).map(Value::from).ok_or_else(|| {
                Stop::about_both(&left, right, &(self.refusal() + " because the divisor is zero"))
            });
        }
        Ok(match (self, left.kind(), right.kind()) {
            (Self::Add, Kind::Null, _) => right.clone(),
            (Self::Add, _, Kind::Null) => left,
            (Self::Add, Kind::String, Kind::String) => {
                concatenate(left, right.as_str().unwrap_or_default())
            }
            (Self::Add, Kind::Array, Kind::Array) => {
                let mut array = left.into_array();
                limits::spend(right.count());
                limits::admit(right.count() * size_of::<Value>());
                array.edit(|elements| right.append_children_to(elements));
                Value::Array(array)
            }
            (Self::Add, Kind::Object, Kind::Object) => {
                limits::spend(right.count());
                let mut object = left.into_object();
                if right.count() > 0 {
                    object.edit(|members| {
                        right.give_members(|key, value| *members.entry(key) = value);
                    });
                }
                Value::Object(object)
            }
            (Self::Subtract, Kind::Array, Kind::Array) => {
                limits::spend(left.count().saturating_mul(right.count()) / 4);
                let stays = |element: &Value| !right.children().any(|other| equal(element, &other));
                left.iterate()?.filter(stays).collect()
            }
            (Self::Multiply, Kind::String, Kind::Number) => repeat(&left, right),
            (Self::Multiply, Kind::Number, Kind::String) => repeat(right, &left),
            (Self::Multiply, Kind::Object, Kind::Object) => merge(left, right, 0),
            (Self::Divide, Kind::String, Kind::String) => {
                split(left.as_str().unwrap_or_default(), right.as_str().unwrap_or_default())
            }
            _ => return Err(Stop::about_both(&left, right, &self.refusal())),
        })
    }

    fn refusal(self) -> String {
        let done = match self {
            Self::Add => "added",
            Self::Subtract => "subtracted",
            Self::Multiply => "multiplied",
            Self::Divide => "divided",
            Self::Remainder => "divided (remainder)",
        };
        format!("cannot be {done}")
    }

    /// None if the divisor is zero.
    #[inline]
    pub(crate) fn on_numbers(self, left: Number, right: Number) -> Option<Number> {
        // Only a double can be the negative zero that jq gives for `0 * -1`.
        let signless = |result: i128, left: i128, right: i128| result != 0 || (left | right) >= 0;
        Some(match self {
            Self::Add => left.combine(right, i128::checked_add, |left, right| left + right),
            Self::Subtract => left.combine(right, i128::checked_sub, |left, right| left - right),
            Self::Multiply => left.combine(
                right,
                |left, right| left.checked_mul(right).filter(|&it| signless(it, left, right)),
                |left, right| left * right,
            ),
            Self::Divide if right.to_float() == 0.0 => return None,
            Self::Divide => left.combine(
                right,
                |left, right| {
                    let quotient =
                        narrowed(left, right, u64::checked_div).unwrap_or_else(|| left / right);
                    Some(quotient).filter(|&it| it * right == left && signless(it, left, right))
                },
                |left, right| left / right,
            ),
            Self::Remainder if left.to_float().is_nan() || right.to_float().is_nan() => {
                Number::Float(f64::NAN)
            }
            Self::Remainder => {
                let truncated = |number| match number {
                    Number::Integer(integer) => integer,
                    Number::Float(float) => i128::from(float as i64),
                };
                let (left, right) = (truncated(left), truncated(right));
                let narrow = narrowed(left, right, u64::checked_rem);
                Number::Integer(narrow.or_else(|| left.checked_rem(right))?)
            }
        })
    }
}

/// `divide` on 64 bits, which is one instruction, if neither operand is negative.
#[inline(always)]
fn narrowed(left: i128, right: i128, divide: fn(u64, u64) -> Option<u64>) -> Option<i128> {
    divide(left.try_into().ok()?, right.try_into().ok()?).map(i128::from)
}

/// Unary minus. A literal keeps its digits.
pub(crate) fn negate(value: &Value) -> Outcome {
    let number = value.as_number().ok_or_else(|| Stop::about(value, "cannot be negated"))?;
    Ok(match (number, value.as_literal()) {
        (Number::Integer(0), None) => Value::Float(-0.0),
        (Number::Integer(integer), _) if integer <= 1 << 63 => Number::Integer(-integer).into(),
        (_, Some(literal)) => {
            let is_zero = !literal.bytes().any(|byte| matches!(byte, b'1'..=b'9'));
            let sign = if is_zero || literal.starts_with('-') { "" } else { "-" };
            let negated = Text::build(|text| text.extend([sign, literal.trim_start_matches('-')]));
            limits::spend_on_text(negated.len());
            Value::parse(negated.as_bytes(), 0).unwrap_or_default()
        }
        (number, None) => Value::Float(-number.to_float()),
    })
}

fn concatenate(left: Value, right: &str) -> Value {
    match left {
        Value::String(mut text) => {
            text.push_str(right);
            Value::String(text)
        }
        _ => {
            let left = left.as_str().unwrap_or_default();
            limits::admit(left.len() + right.len());
            Value::text(|text| text.extend([left, right]))
        }
    }
}

pub(crate) fn split(text: &str, separator: &str) -> Value {
    limits::spend_on_text(text.len());
    match separator.as_bytes() {
        _ if text.is_empty() => Value::from_iter([]),
        [] => text.split_inclusive(|_| true).map(Value::from).collect(),
        &[byte] => text.split(char::from(byte)).map(Value::from).collect(),
        _ => text.split(separator).map(Value::from).collect(),
    }
}

fn repeat(text: &Value, times: &Value) -> Value {
    let (Some(text), Some(times @ 0.0..)) = (text.as_str(), times.as_float()) else {
        return Value::Null;
    };
    let length = text.len().saturating_mul(times as usize);
    limits::admit(length);
    Value::text(|repeated| {
        repeated.reserve_exact(length);
        repeated.push_str(&text[..text.len().min(length)]);
        while repeated.len() < length {
            repeated.extend_from_within(..repeated.len().min(length - repeated.len()));
        }
    })
}

fn merge(left: Value, right: &Value, depth: usize) -> Value {
    if left.kind() != Kind::Object || right.kind() != Kind::Object {
        return right.clone();
    }
    limits::descend(depth);
    limits::spend(right.count());
    let mut object = left.into_object();
    for (key, value) in right.members() {
        object.edit(|members| {
            let place = members.entry(key);
            *place = merge(std::mem::take(place), &value, depth + 1);
        });
    }
    Value::Object(object)
}
