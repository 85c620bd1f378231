//! Writing results straight from the tape. After `None` or nothing, part of one may have been written.

use super::{Direct, Gives, Operation, Part};
use crate::jq::json::{Bounded, Document, SLACK, Shape, Sink, write_escaped};
use crate::jq::limits;
use crate::jq::plan::Machine;
use crate::jq::value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Written {
    Json,
    /// A string's text, with no quotes or escapes.
    Text,
    Nothing,
}

impl Machine {
    /// Writes the result of `direct` for the input at `at`, and a string as its text if `is_raw`.
    #[inline]
    pub(in crate::jq::plan) fn write_direct(
        &self,
        direct: &Direct,
        (document, at): (&Document, u32),
        (depth, is_raw): (usize, bool),
        sink: &mut Bounded<'_>,
    ) -> Option<Written> {
        let (direct, at) = self.last_step(direct, document, at)?;
        match &direct.operation {
            _ if !is_raw => self.write_json(direct, document, at, depth, sink),
            Operation::Concatenate(parts) => {
                self.write_parts(parts, (document, at), true, sink).map(|()| Written::Text)
            }
            Operation::Variable(slot) if let Some(text) = self.slots[*slot].borrow().as_str() => {
                sink.put(text);
                Some(Written::Text)
            }
            _ if direct.gives == Gives::Place => {
                let found = self.find(direct, document, at)?;
                match document.shape(found) {
                    Shape::String | Shape::DecodedKey => sink.put(document.span(found)),
                    Shape::Escaped => return None,
                    _ => {
                        document.write(found, depth, sink);
                        return Some(Written::Json);
                    }
                }
                Some(Written::Text)
            }
            _ => self.write_json(direct, document, at, depth, sink),
        }
    }

    /// The part that gives the result, and its input.
    #[inline(always)]
    fn last_step<'a>(
        &self,
        mut direct: &'a Direct,
        document: &Document,
        mut at: u32,
    ) -> Option<(&'a Direct, u32)> {
        loop {
            direct = match &direct.operation {
                Operation::Pipe([left, right]) => {
                    at = self.find_apart(left, document, at)?;
                    right
                }
                Operation::If([test, then, _]) if self.holds(test, document, at)? => then,
                Operation::If([_, _, otherwise]) => otherwise,
                Operation::Alternative(first, second) => {
                    match self.find_apart(first, document, at)? {
                        found if document.is_true(found) => return Some((&IDENTITY, found)),
                        _ => second.as_ref()?,
                    }
                }
                _ => return Some((direct, at)),
            };
        }
    }

    fn write_json(
        &self,
        direct: &Direct,
        document: &Document,
        at: u32,
        depth: usize,
        sink: &mut Bounded<'_>,
    ) -> Option<Written> {
        let (direct, at) = self.last_step(direct, document, at)?;
        match &direct.operation {
            Operation::Empty => return Some(Written::Nothing),
            Operation::Object(members) => {
                limits::descend(depth);
                for (prefix, value) in members {
                    sink.put_part(prefix, 0..prefix.len() - SLACK);
                    if let Operation::Field(..) = value.operation {
                        document.write(self.find(value, document, at)?, depth + 1, sink);
                    } else if self.write_json(value, document, at, depth + 1, sink)?
                        == Written::Nothing
                    {
                        return Some(Written::Nothing);
                    }
                    sink.has_room();
                }
                sink.put("}");
            }
            Operation::Map(iteration) => {
                let items = self.items(iteration, document, at)?;
                self.write_elements(
                    items.map(|item| (&*iteration.body, item)),
                    document,
                    depth,
                    sink,
                )?;
            }
            Operation::List(parts) => {
                self.write_elements(parts.iter().map(|part| (&**part, at)), document, depth, sink)?;
            }
            _ => self.write_scalar(direct, document, at, depth, sink)?,
        }
        Some(Written::Json)
    }

    #[inline(never)]
    fn write_scalar(
        &self,
        direct: &Direct,
        document: &Document,
        at: u32,
        depth: usize,
        sink: &mut Bounded<'_>,
    ) -> Option<()> {
        match &direct.operation {
            Operation::Variable(slot) => value::write(&self.slots[*slot].borrow(), depth, sink),
            Operation::Concatenate(parts) => {
                sink.put("\"");
                self.write_parts(parts, (document, at), false, sink)?;
                sink.put("\"");
            }
            _ if direct.gives == Gives::Number => {
                value::write(&self.number(direct, document, at)?.into(), depth, sink);
            }
            _ => document.write(self.find(direct, document, at)?, depth, sink),
        }
        Some(())
    }

    #[inline(never)]
    fn write_elements<'a>(
        &self,
        elements: impl Iterator<Item = (&'a Direct, u32)>,
        document: &Document,
        depth: usize,
        sink: &mut Bounded<'_>,
    ) -> Option<()> {
        limits::descend(depth);
        sink.put("[");
        let start = sink.bytes.len();
        for (direct, at) in elements {
            let before = sink.bytes.len();
            match self.write_json(direct, document, at, depth + 1, sink)? {
                Written::Nothing => sink.bytes.truncate(before),
                _ => sink.put(","),
            }
            sink.has_room();
        }
        sink.bytes.truncate(start.max(sink.bytes.len() - 1));
        sink.put("]");
        Some(())
    }

    /// The body of an interpolated string.
    fn write_parts(
        &self,
        parts: &[Part],
        (document, at): (&Document, u32),
        is_raw: bool,
        sink: &mut Bounded<'_>,
    ) -> Option<()> {
        for part in parts {
            match (&part.operation, part.gives) {
                (Operation::Variable(slot), _) => match &*self.slots[*slot].borrow() {
                    value if let Some(text) = value.as_str() => match is_raw {
                        true => sink.put(text),
                        false => write_escaped(text, sink),
                    },
                    value if value.is_container() => return None,
                    value => value::write(value, 0, sink),
                },
                (_, Gives::Number) => self.write_scalar(part, document, at, 0, sink)?,
                _ => {
                    let found = self.find_apart(part, document, at)?;
                    let is_plain = document.shape(found) as u8 <= Shape::String as u8;
                    sink.put(is_plain.then(|| document.span(found))?);
                }
            }
            sink.has_room();
        }
        Some(())
    }
}

static IDENTITY: Direct = Direct { operation: Operation::Identity, gives: Gives::Place };
