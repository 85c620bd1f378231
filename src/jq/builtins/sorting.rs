//! Builtins that order an array, by its elements or by a parallel array of keys.

use std::cmp::Ordering;

use super::{Native, define};
use crate::jq::limits;
use crate::jq::value::{Array, Kind, Outcome, Stop, Value, compare, equal, sort_order};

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
    define("bsearch", 1, |input, arguments| search(&input, &arguments[0])),
];

fn sortable(input: &Value) -> Outcome<&Value> {
    match input.kind() {
        Kind::Array => Ok(input),
        _ => Err(Stop::about(input, "cannot be sorted, as it is not an array")),
    }
}

/// Gives `add` each run of elements with equal keys, in order of key and then of position.
fn arrange(
    input: &Value,
    keys: &Value,
    add: fn(&mut dyn Iterator<Item = Value>, &mut Array),
) -> Outcome {
    if input.kind() != Kind::Array {
        return Err(Stop::about_both(input, keys, "cannot be sorted, as they are not both arrays"));
    }
    let elements = input.clone().into_array();
    let keys = Array::build(|quick| quick.extend(keys.children().map(quick_to_compare)));
    limits::spend(keys.len() * (keys.len() | 1).ilog2() as usize / 2);
    let position = |entry: &Value| if let Value::Integer(at) = entry { *at as usize } else { 0 };
    let order = Array::build(|order| {
        order.extend((0..keys.len() as i64).map(Value::Integer));
        order.sort_unstable_by(|left, right| {
            let (left, right) = (position(left), position(right));
            sort_order(&keys[left], &keys[right]).then(left.cmp(&right))
        });
    });
    let mut arranged = Array::new();
    for run in order.chunk_by(|left, right| equal(&keys[position(left)], &keys[position(right)])) {
        add(&mut run.iter().map(|entry| elements[position(entry)].clone()), &mut arranged);
    }
    Ok(Value::Array(arranged))
}

/// Parses a short number once, rather than at every comparison.
fn quick_to_compare(key: Value) -> Value {
    let is_short = |literal: &str| literal.len() <= 15 && !literal.contains(['e', 'E']);
    match key.as_literal().filter(|literal| is_short(literal)).and_then(|_| key.as_number()) {
        Some(number) => number.into(),
        None => key,
    }
}

fn sort(run: &mut dyn Iterator<Item = Value>, sorted: &mut Array) {
    sorted.edit(|sorted| sorted.extend(run));
}

fn unique(run: &mut dyn Iterator<Item = Value>, firsts: &mut Array) {
    firsts.edit(|firsts| firsts.extend(run.next()));
}

fn group(run: &mut dyn Iterator<Item = Value>, groups: &mut Array) {
    groups.push(run.collect());
}

fn extreme(input: &Value, keys: &Value, beats: fn(Ordering) -> bool) -> Outcome {
    if input.kind() != Kind::Array {
        return Err(Stop::about_both(input, keys, "cannot be iterated over"));
    }
    let best = keys
        .iterate()?
        .enumerate()
        .reduce(|best, next| if beats(compare(&next.1, &best.1)) { next } else { best });
    Ok(best.and_then(|(position, _)| input.element(position)).unwrap_or_default())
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
