//! Builtins that order an array, by its elements or by a parallel array of keys.

use std::cmp::Ordering;

use super::rank::{Rank, Ranks, is_short, runs};
use super::{Native, define};
use crate::jq::value::{Array, Kind, Number, Outcome, Stop, Value, compare, negate};

pub(super) static NATIVES: &[Native] = &[
    define("sort", 0, |input, _| sortable(&input).and_then(|input| arrange(input, input, sort))),
    define("unique", 0, |input, _| {
        sortable(&input).and_then(|input| arrange(input, input, unique))
    }),
    define("min", 0, |input, _| extreme(&input, &input, Ordering::is_lt)),
    define("max", 0, |input, _| extreme(&input, &input, Ordering::is_ge)),
    define("_sort_by", 1, |input, keys| arrange(&input, &keys[0], sort)),
    define("_unique_by", 1, |input, keys| arrange(&input, &keys[0], unique)),
    define("_group_by", 1, |input, keys| arrange(&input, &keys[0], group)),
    define("_min_by", 1, |input, keys| extreme(&input, &keys[0], Ordering::is_lt)),
    define("_max_by", 1, |input, keys| extreme(&input, &keys[0], Ordering::is_ge)),
    define("_negate_key", 0, |input, _| negate_key(&input)),
    define("bsearch", 1, |input, arguments| search(&input, &arguments[0])),
];

fn sortable(input: &Value) -> Outcome<&Value> {
    match input.kind() {
        Kind::Array => Ok(input),
        _ => Err(Stop::about(input, "cannot be sorted, as it is not an array")),
    }
}

/// Gives `add` the elements, their keys, and their ranks in order of key and then of position.
#[inline(always)]
fn arrange(
    input: &Value,
    keys: &Value,
    add: impl FnOnce(&[Value], &[Value], &[Rank], &mut Vec<Value>),
) -> Outcome {
    if input.kind() != Kind::Array {
        return Err(Stop::about_both(input, keys, "cannot be sorted, as they are not both arrays"));
    }
    let elements = input.clone().into_array();
    let keys = if keys.is(input) { elements.clone() } else { keys.clone().into_array() };
    let ranks = Ranks::sorted(&keys);
    Ok(Value::Array(Array::build(|arranged| add(&elements, &keys, &ranks, arranged))))
}

fn sort(elements: &[Value], _: &[Value], ranks: &[Rank], sorted: &mut Vec<Value>) {
    sorted.extend(ranks.iter().map(|rank| rank.of(elements).clone()));
}

fn unique(elements: &[Value], keys: &[Value], ranks: &[Rank], firsts: &mut Vec<Value>) {
    firsts.extend(runs(ranks, keys).map(|run| run[0].of(elements).clone()));
}

fn group(elements: &[Value], keys: &[Value], ranks: &[Rank], groups: &mut Vec<Value>) {
    let group = |run| Value::Array(Array::build(|group| sort(elements, keys, run, group)));
    groups.extend(runs(ranks, keys).map(group));
}

/// A negation that sorts and prints as that of `-` does. Keeping a literal's digits takes longer.
fn negate_key(key: &Value) -> Outcome {
    match (key.as_number(), key.as_literal()) {
        (Some(Number::Float(float)), Some(literal))
            if is_short(literal) && !literal.ends_with('0') && float.abs() >= 1e-4 =>
        {
            Ok(Value::Float(-float))
        }
        _ => negate(key),
    }
}

#[inline(always)]
fn extreme(input: &Value, keys: &Value, beats: impl Fn(Ordering) -> bool) -> Outcome {
    if input.kind() != Kind::Array {
        return Err(Stop::about_both(input, keys, "cannot be iterated over"));
    }
    keys.iterate()?;
    // Each number is read once. Whatever else is NaN here, and is left to the general rules.
    let (mut best, mut best_number, mut best_position, mut position) =
        (Value::Null, f64::NAN, 0, 0);
    keys.lend_children(|key| {
        let number = key.as_float().unwrap_or(f64::NAN);
        let ordering = number.partial_cmp(&best_number).filter(|ordering| ordering.is_ne());
        if position == 0 || beats(ordering.unwrap_or_else(|| compare(key, &best))) {
            (best, best_number, best_position) = (key.clone(), number, position);
        }
        position += 1;
        Ok(())
    })?;
    Ok(input.element(best_position).unwrap_or_default())
}

fn search(sorted: &Value, target: &Value) -> Outcome {
    if sorted.kind() != Kind::Array {
        return Err(Stop::about(sorted, "cannot be searched from"));
    }
    let (mut start, mut end) = (0, sorted.count());
    while start < end {
        let middle = start + (end - start) / 2;
        match compare(target, &sorted.element(middle).unwrap_or_default()) {
            Ordering::Equal => return Ok(middle.into()),
            Ordering::Less => end = middle,
            Ordering::Greater => start = middle + 1,
        }
    }
    Ok(Value::Integer(-1 - start as i64))
}
