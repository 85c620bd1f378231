//! The branches that the unions of an input record took. Plain JSON does not show them, so an encoder
//! asks here about each value that it could write in several ways.

use std::collections::HashMap;
use std::sync::Arc;

use super::decode::{Chosen, Unions};
use super::schema::{Schema, Type};
use crate::jq::{Tape, View};
use crate::schema::SchemaMismatch;

/// An input record, decoded again. Its buffers are reused.
#[derive(Default)]
pub(crate) struct Original {
    schema: Option<Arc<Schema>>,
    json: Vec<u8>,
    chosen: Vec<Chosen>,
    tape: Tape,
}

impl Original {
    pub(crate) fn read(&mut self, schema: &Arc<Schema>, body: &[u8]) -> Result<(), SchemaMismatch> {
        self.json.clear();
        self.chosen.clear();
        if !self.schema.as_ref().is_some_and(|own| Arc::ptr_eq(own, schema)) {
            self.schema = Some(schema.clone());
        }
        schema.decode(body, Unions::Listed(&mut self.chosen), &mut self.json)
    }

    /// `None` if the record that was read had no choice of branch.
    pub(crate) fn branches(&mut self) -> Option<Branches<'_>> {
        let Self { schema, json, chosen, tape } = self;
        let schema = schema.as_ref().filter(|_| !chosen.is_empty())?;
        let (mut by_offset, mut by_value) = (HashMap::new(), HashMap::new());
        for Chosen { json: place, union, index } in chosen {
            let Type::Union(branches) = &schema.types[*union] else { continue };
            let (value, name) = (&json[place.clone()], &*branches[*index].name.text);
            by_offset.insert(place.start, (value, name));
            by_value.entry(value).or_insert(Some(name)).take_if(|other| *other != name);
        }
        Some(Branches { root: tape.read(json).ok()?, by_offset, by_value })
    }
}

pub(crate) struct Branches<'a> {
    /// The whole record.
    pub(super) root: View<'a>,
    /// Each value of a union, and the name of its branch.
    by_offset: HashMap<usize, (&'a [u8], &'a str)>,
    /// `None` where equal values took different branches.
    by_value: HashMap<&'a [u8], Option<&'a str>>,
}

impl<'a> Branches<'a> {
    /// The branch of `value`, if no filter has changed it. `before` is what the input had in the
    /// same place. A value that has been moved is known by its JSON.
    pub(super) fn of(&self, value: View<'_>, before: Option<View<'_>>) -> Option<&'a str> {
        let json = to_json(value);
        match before.and_then(|before| self.by_offset.get(&before.offset())) {
            Some((old, name)) if *old == json => Some(name),
            _ => *self.by_value.get(&*json)?,
        }
    }
}

/// The items of an array or map are in their old places only if all of it is as it was.
pub(super) fn is_unchanged(before: View<'_>, after: View<'_>) -> bool {
    before.len() == after.len() && to_json(before) == to_json(after)
}

fn to_json(value: View<'_>) -> Vec<u8> {
    let mut json = Vec::new();
    value.write(&mut json);
    json
}
