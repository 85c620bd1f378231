//! Equality and order.

use std::cmp::Ordering;

use super::number::compare_decimals;
use super::{Kind, Number, Value};
use crate::jq::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }

    #[inline]
    pub(crate) fn holds(self, left: &Value, right: &Value) -> bool {
        if let (Value::Integer(left), Value::Integer(right)) = (left, right) {
            return self.admits(left.cmp(right));
        }
        match self {
            Self::Equal => equal(left, right),
            Self::NotEqual => !equal(left, right),
            _ => self.admits(compare(left, right)),
        }
    }

    #[inline(always)]
    pub(crate) fn admits(self, ordering: Ordering) -> bool {
        match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        }
    }
}

#[inline]
pub(crate) fn equal(left: &Value, right: &Value) -> bool {
    equal_within(left, right, 0)
}

fn equal_within(left: &Value, right: &Value, depth: usize) -> bool {
    if left.kind() != right.kind() {
        return false;
    }
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
        limits::spend(left.len().min(right.len()) / 256);
        return left == right;
    }
    if !left.is_container() {
        return compare(left, right).is_eq();
    }
    limits::descend(depth);
    let same = |left: &Value, right: &Value| {
        limits::spend(1);
        equal_within(left, right, depth + 1)
    };
    if left.is(right) {
        true
    } else if left.count() != right.count() {
        false
    } else if left.kind() == Kind::Array {
        left.children().zip(right.children()).all(|(left, right)| same(&left, &right))
    } else {
        left.members().all(|(key, left)| {
            key.as_str().and_then(|key| right.field(key)).is_some_and(|right| same(&left, &right))
        })
    }
}

/// jq's order, in which NaN is below every number, itself included.
#[inline]
pub(crate) fn compare(left: &Value, right: &Value) -> Ordering {
    order::<false>(left, right, 0)
}

/// jq's order made total, as sorting needs.
#[inline]
pub(crate) fn sort_order(left: &Value, right: &Value) -> Ordering {
    order::<true>(left, right, 0)
}

fn order<const TOTAL: bool>(left: &Value, right: &Value, depth: usize) -> Ordering {
    if left.kind() != right.kind() {
        return left.kind().cmp(&right.kind());
    }
    match left.kind() {
        Kind::Null | Kind::Boolean => left.is_true().cmp(&right.is_true()),
        Kind::Number => order_numbers::<TOTAL>(left, right),
        Kind::String => {
            let (left, right) =
                (left.as_str().unwrap_or_default(), right.as_str().unwrap_or_default());
            limits::spend(left.len().min(right.len()) / 256);
            left.cmp(right)
        }
        Kind::Array | Kind::Object => order_containers::<TOTAL>(left, right, depth),
    }
}

#[inline(never)]
fn order_containers<const TOTAL: bool>(left: &Value, right: &Value, depth: usize) -> Ordering {
    limits::descend(depth);
    let differ = |left: &Value, right: &Value| {
        limits::spend(1);
        Some(order::<TOTAL>(left, right, depth + 1)).filter(|ordering| ordering.is_ne())
    };
    let by_count = left.count().cmp(&right.count());
    if left.kind() == Kind::Array {
        let mut pairs = left.children().zip(right.children());
        return pairs.find_map(|(left, right)| differ(&left, &right)).unwrap_or(by_count);
    }
    let (left, right) = (sorted_members(left), sorted_members(right));
    let pairs = || left.iter().zip(&right);
    let by_keys = pairs().find_map(|(left, right)| differ(&left.0, &right.0)).unwrap_or(by_count);
    by_keys.then_with(|| {
        pairs().find_map(|(left, right)| differ(&left.1, &right.1)).unwrap_or(Ordering::Equal)
    })
}

fn sorted_members(object: &Value) -> Vec<(Value, Value)> {
    limits::spend(object.count());
    let mut members: Vec<_> = object.members().collect();
    members.sort_unstable_by(|left, right| left.0.as_str().cmp(&right.0.as_str()));
    members
}

#[inline]
fn order_numbers<const TOTAL: bool>(left: &Value, right: &Value) -> Ordering {
    let (Some(one), Some(other)) = (left.as_number(), right.as_number()) else {
        return Ordering::Equal;
    };
    if let (Number::Integer(one), Number::Integer(other)) = (one, other) {
        return one.cmp(&other);
    }
    let (one, other) = (one.to_float(), other.to_float());
    match one.partial_cmp(&other) {
        Some(Ordering::Equal) => break_tie::<TOTAL>(left, right),
        Some(ordering) => ordering,
        None if TOTAL => other.is_nan().cmp(&one.is_nan()),
        None if one.is_nan() => Ordering::Less,
        None => Ordering::Greater,
    }
}

/// Orders numbers that are equal as doubles. jq compares two literals by all of their digits.
#[inline(never)]
fn break_tie<const TOTAL: bool>(left: &Value, right: &Value) -> Ordering {
    let is_short = |value: &Value| match value {
        Value::Float(_) => true,
        Value::Integer(integer) => integer.unsigned_abs() < 1 << 53,
        _ => value.as_literal().is_some_and(|text| text.len() <= 15 && !text.contains(['e', 'E'])),
    };
    let computed = matches!(left, Value::Float(_)) || matches!(right, Value::Float(_));
    if (computed && !TOTAL) || (is_short(left) && is_short(right)) {
        return Ordering::Equal;
    }
    let [left, right] = [left, right].map(|value| match value {
        Value::Float(float) if float.is_infinite() => format!("{}e{}", float.signum(), i64::MAX),
        _ => {
            let mut text = String::new();
            value.append_to(&mut text);
            text
        }
    });
    compare_decimals(&left, &right)
}
