//! `pick` of fixed places as a constructor: `pick(.a.b, .c[1])` is `{a: {b: .a.b}, c: [null, .c[1]]}`.
//!
//! This applies only where the constructor visits the places in the order in which they are
//! written, so that it meets the same error first.

use std::collections::HashSet;

use super::planner::{Planned, Planner};
use super::{Node, Operation};
use crate::jq::syntax::{Expression, Form};

const MAX_KEYS: usize = 16;

/// The JSON of each key on the way to a place.
type Place<'a> = Vec<&'a str>;

/// What is taken from a value: its parts by key, or with none, all of it.
pub(super) struct Selection<'a>(Vec<(&'a str, Self)>);

impl<'a> Selection<'a> {
    pub(super) fn of(places: &'a Expression) -> Option<Self> {
        let places = match &places.form {
            Form::Comma(parts) => parts,
            _ => std::slice::from_ref(places),
        };
        Self::below(&places.iter().map(place).collect::<Option<Vec<_>>>()?, 0)
    }

    /// The places agree on their first `depth` keys.
    fn below(places: &[Place<'a>], depth: usize) -> Option<Self> {
        if places.iter().any(|place| place.len() == depth) {
            return (places.len() == 1).then(|| Self(Vec::new()));
        }
        let parts = places.chunk_by(|one, other| one[depth] == other[depth]);
        let parts = parts.map(|same| Some((same[0][depth], Self::below(same, depth + 1)?)));
        let parts: Vec<_> = parts.collect::<Option<_>>()?;
        let keys = || parts.iter().map(|(key, _)| *key);
        let is_array =
            keys().all(|key| position(key).is_some()) && keys().is_sorted_by_key(position);
        let is_object = keys().all(|key| key.starts_with('"') && !key.contains('\\'));
        let are_distinct = keys().collect::<HashSet<_>>().len() == parts.len();
        ((is_array || is_object) && are_distinct).then_some(Self(parts))
    }
}

fn place(mut expression: &Expression) -> Option<Place<'_>> {
    let mut keys = Vec::new();
    while let Form::Index { target, key: Some(key), optional: false } = &expression.form
        && let Form::Literal(json) = &key.form
    {
        keys.push(json.as_str());
        expression = target;
    }
    keys.reverse();
    let is_plain = matches!(expression.form, Form::Identity);
    (is_plain && (1..=MAX_KEYS).contains(&keys.len())).then_some(keys)
}

/// Only single digits, since the gaps before an element are spelled out.
fn position(key: &str) -> Option<usize> {
    key.parse().ok().filter(|_| key.len() == 1)
}

impl Planner<'_> {
    pub(super) fn pick(&mut self, Selection(parts): &Selection<'_>) -> Planned {
        let Some((first, _)) = parts.first() else { return Ok(self.node(Operation::Identity)) };
        let mut nodes: Vec<Node> = Vec::new();
        for &(key, ref selection) in parts {
            match position(key) {
                Some(position) => nodes.resize_with(position, || self.constant("null".into())),
                None => nodes.push(self.constant(key.into())),
            }
            let (whole, key) = (self.node(Operation::Identity), self.constant(key.into()));
            let (part, taken) = (self.index(whole, key, false), self.pick(selection)?);
            nodes.push(self.pipe(part, taken));
        }
        match position(first) {
            Some(_) => Ok(self.collect(self.node(Operation::Comma(nodes)))),
            None => self.object(nodes),
        }
    }
}
