//! Choosing the branch of a union for a JSON value.

use super::{Writer, describe, write_long};
use crate::avro::schema::{Branch, Meaning, Type, TypeId};
use crate::jq::{Content, View};
use crate::schema::SchemaMismatch;

/// Unions of similar records, nested, could otherwise take exponential time.
const MAX_ATTEMPTS: usize = 1_000_000;
const ROUNDS: u8 = 4;

type Written = Result<(), SchemaMismatch>;

impl Writer<'_> {
    /// Takes the branch that a tag names, or that the value had in the input, or else the best fit.
    pub(super) fn union(&mut self, branches: &[Branch], value: View<'_>) -> Written {
        let ids = branches.iter().map(|branch| branch.type_id);
        if self.is_default {
            return self.first_fit(ids, value).map(drop);
        }
        let only_field = value.fields().next().filter(|_| value.len() == 1);
        let tag = only_field.and_then(|(name, inner)| Some((find(branches, name)?, name, inner)));
        if let Some((index, name, inner)) = tag.filter(|_| self.encoder.is_tagged) {
            write_long(index as i64, self.avro);
            return (self.child(branches[index].type_id, inner, None))
                .map_err(|mismatch| mismatch.within(format_args!(".{name}")));
        }
        let kept = self.branches.and_then(|input| find(branches, input.of(value, self.before)?));
        if let Some(index) = kept
            && self.attempt(index, branches[index].type_id, value)?.is_ok()
        {
            return Ok(());
        }
        let start = self.avro.len();
        match (self.first_fit(ids, value), tag) {
            (Ok(index), _) => self.closest_record(branches, index, start, value),
            (Err(_), Some((_, name, _))) => Err(SchemaMismatch::new(format_args!(
                "it is tagged as {name}, which needs `avro_unions: tagged` on the output"
            ))),
            (Err(mismatch), None) => Err(mismatch),
        }
    }

    /// Takes the first branch that fits, but those that may lose something only as a last resort.
    pub(super) fn first_fit(
        &mut self,
        branches: impl Iterator<Item = TypeId> + Clone,
        value: View<'_>,
    ) -> Result<usize, SchemaMismatch> {
        let (types, content) = (&self.encoder.schema.types, value.content());
        let mut closest: Option<SchemaMismatch> = None;
        for round in 0..ROUNDS {
            for (index, branch) in branches.clone().enumerate() {
                if preference(&types[branch], &content) != Some(round) {
                    continue;
                }
                let Err(mismatch) = self.attempt(index, branch, value)? else { return Ok(index) };
                closest =
                    closest.filter(|other| other.depth() >= mismatch.depth()).or(Some(mismatch));
            }
        }
        Err(closest.unwrap_or_else(|| {
            let names: Vec<_> = branches.map(|branch| describe(&types[branch])).collect();
            SchemaMismatch::expected(names.join(" or "), value)
        }))
    }

    /// The branch `first` is written from `start` on. If it is a record, a later one that takes
    /// fewer defaults replaces it, and one that takes as many is an error.
    fn closest_record(
        &mut self,
        branches: &[Branch],
        first: usize,
        start: usize,
        value: View<'_>,
    ) -> Written {
        let types = &self.encoder.schema.types;
        let size = |index: usize| match &types[branches[index].type_id] {
            Type::Record(fields) => Some(fields.len()),
            _ => None,
        };
        let (mut best, mut rival) = (first, None);
        for index in (first + 1..branches.len()).filter(|index| size(*index).is_some()) {
            let end = self.avro.len();
            if size(index) > size(best)
                || self.attempt(index, branches[index].type_id, value)?.is_err()
            {
                continue;
            }
            self.count_attempt()?;
            if size(index) == size(best) {
                self.avro.truncate(end);
                rival = rival.or(Some(index));
            } else {
                self.avro.drain(start..end);
                (best, rival) = (index, None);
            }
        }
        let Some(rival) = rival else { return Ok(()) };
        let [one, other] = [best, rival].map(|index| &branches[index].name.text);
        Err(SchemaMismatch::new(format_args!(
            "it fits both {one} and {other}; set `avro_unions: tagged`, and write {{\"{other}\": …}}"
        )))
    }

    /// Writes a branch, or nothing if it does not fit. The outer error ends the search.
    fn attempt(
        &mut self,
        index: usize,
        branch: TypeId,
        value: View<'_>,
    ) -> Result<Written, SchemaMismatch> {
        let start = self.avro.len();
        write_long(index as i64, self.avro);
        let written = self.value(branch, value);
        if written.is_err() {
            self.avro.truncate(start);
            self.count_attempt()?;
        }
        Ok(written)
    }

    fn count_attempt(&mut self) -> Written {
        self.wasted_attempts += 1;
        if self.wasted_attempts > MAX_ATTEMPTS {
            return Err(SchemaMismatch::new("finding the branches of its unions takes too long"));
        }
        Ok(())
    }
}

/// Whether some JSON could be of two branches of one of the unions among `types`.
pub(super) fn has_overlap(types: &[Type]) -> bool {
    let samples = [Content::Number("0"), Content::String("".into()), Content::Object];
    let overlaps = |branches: &[Branch], sample| {
        branches.iter().filter(|it| preference(&types[it.type_id], sample).is_some()).count() > 1
    };
    types.iter().any(|each| match each {
        Type::Union(branches) => samples.iter().any(|sample| overlaps(branches, sample)),
        _ => false,
    })
}

/// The branch with this name, or else the only one that has it in any namespace.
fn find(branches: &[Branch], name: &str) -> Option<usize> {
    fn short(name: &str) -> &str {
        name.rsplit('.').next().unwrap_or(name)
    }
    branches.iter().position(|branch| branch.name.text == name).or_else(|| {
        let mut alike =
            (0..branches.len()).filter(|it| short(&branches[*it].name.text) == short(name));
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// In which round a branch is tried for `content`, if it could hold that kind of value at all.
fn preference(branch: &Type, content: &Content<'_>) -> Option<u8> {
    match (content, branch) {
        // `20.0` is how a double is read.
        (Content::Number(literal), Type::Int | Type::Long) if literal.contains(['.', 'e', 'E']) => {
            Some(3)
        }
        (Content::Null, Type::Null)
        | (Content::Bool(_), Type::Boolean)
        | (Content::Number(_), Type::Int | Type::Long | Type::VariableDecimal)
        | (Content::Number(_), Type::Binary(_, Meaning::Decimal { .. }))
        | (Content::String(_), Type::String | Type::Uuid | Type::Enum(_) | Type::Temporal { .. })
        | (Content::Array, Type::Array(_))
        | (Content::Object, Type::Record(_) | Type::Map(_) | Type::Binary(_, Meaning::Duration)) => {
            Some(0)
        }
        (Content::Number(_), Type::Double) | (Content::String(_), Type::Binary(..)) => Some(1),
        (Content::Number(_), Type::Float | Type::Temporal { .. })
        | (Content::String(_), Type::Float | Type::Double) => Some(2),
        _ => None,
    }
}
