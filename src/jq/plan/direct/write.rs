//! Writing results straight from the tape. After `None` or nothing, part of one may have been written.

use super::{Direct, Gives, Operation, Part};
use crate::jq::json::{Bounded, Document, Prefix, Shape, Sink, Target, write_escaped};
use crate::jq::limits;
use crate::jq::plan::{Machine, Node};
use crate::jq::value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Written {
    Json,
    /// A string's text, with no quotes or escapes.
    Text,
    Nothing,
}

/// The part of a node that gives its result, and the place of that part's input.
#[derive(Clone, Copy)]
pub(crate) struct LastStep<'a>(&'a Direct, u32);

#[cfg(feature = "pipeline")]
impl LastStep<'_> {
    /// Where the result lies, if it is on the tape.
    #[inline]
    pub(crate) fn place(self) -> Option<u32> {
        matches!(self.0.operation, Operation::Identity).then_some(self.1)
    }

    /// Whether the result is a new array or object.
    #[inline]
    pub(crate) fn constructs(self) -> bool {
        matches!(self.0.operation, Operation::Object(_) | Operation::Map(_) | Operation::List(_))
    }
}

impl Machine {
    /// Runs `node` on the input at `at`, up to its last step. If the result lies on the tape, that
    /// step is `.` on it.
    #[inline(always)]
    pub(crate) fn last_step<'a>(
        &self,
        node: &'a Node,
        document: &Document,
        at: u32,
    ) -> Option<LastStep<'a>> {
        self.advance(node.direct.as_ref()?, document, at)
    }

    #[inline(always)]
    fn advance<'a>(
        &self,
        mut direct: &'a Direct,
        document: &Document,
        mut at: u32,
    ) -> Option<LastStep<'a>> {
        loop {
            direct = match &direct.operation {
                Operation::Pipe([left, right]) => {
                    at = self.find(left, document, at)?;
                    right
                }
                Operation::If([test, then, _]) if self.holds(test, document, at)? => then,
                Operation::If([_, _, otherwise]) => otherwise,
                Operation::Alternative(first, second) => {
                    match self.find_apart(first, document, at)? {
                        found if document.is_true(found) => {
                            return Some(LastStep(&IDENTITY, found));
                        }
                        _ => second.as_ref()?,
                    }
                }
                _ if direct.gives == Gives::Place => {
                    return Some(LastStep(&IDENTITY, self.find(direct, document, at)?));
                }
                _ => return Some(LastStep(direct, at)),
            };
        }
    }

    /// Writes the result of `step`, and a string as its text if `is_raw`.
    #[inline(always)]
    pub(crate) fn write_step(
        &self,
        step: LastStep<'_>,
        document: &Document,
        (depth, is_raw): (usize, bool),
        sink: &mut Bounded<'_>,
    ) -> Option<Written> {
        let LastStep(direct, at) = step;
        match &direct.operation {
            _ if !is_raw => return self.write_result(step, document, depth, sink),
            Operation::Identity => match document.shape(at) {
                Shape::String | Shape::DecodedKey => sink.put(document.span(at)),
                Shape::Escaped => return None,
                _ => return self.write_result(step, document, depth, sink),
            },
            Operation::Concatenate(parts) => self.write_parts(parts, (document, at), true, sink)?,
            Operation::Variable(slot) if let Some(text) = self.slots[*slot].borrow().as_str() => {
                sink.put(text);
            }
            _ => return self.write_result(step, document, depth, sink),
        }
        Some(Written::Text)
    }

    /// Writes the result of `step` as JSON.
    #[inline(always)]
    pub(crate) fn write_result(
        &self,
        LastStep(direct, at): LastStep<'_>,
        document: &Document,
        depth: usize,
        target: &mut impl Target,
    ) -> Option<Written> {
        match &direct.operation {
            Operation::Identity => target.put_value(document, at, depth)?,
            Operation::Empty => return Some(Written::Nothing),
            Operation::Object(members) => {
                return self.write_object(members, (document, at), depth, target);
            }
            _ => self.write_other(direct, document, at, depth, target)?,
        }
        Some(Written::Json)
    }

    fn write_object(
        &self,
        members: &[(Prefix, Part)],
        (document, at): (&Document, u32),
        depth: usize,
        target: &mut impl Target,
    ) -> Option<Written> {
        limits::descend(depth);
        let opened = target.open(depth);
        for (prefix, value) in members {
            target.put_key(prefix, depth)?;
            let step = self.advance(value, document, at)?;
            if self.write_result(step, document, depth + 1, target)? == Written::Nothing {
                return Some(Written::Nothing);
            }
            target.has_room();
        }
        target.put("}");
        target.close(opened, members.len());
        Some(Written::Json)
    }

    #[inline(never)]
    fn write_other(
        &self,
        direct: &Direct,
        document: &Document,
        at: u32,
        depth: usize,
        target: &mut impl Target,
    ) -> Option<()> {
        let start = target.length();
        match &direct.operation {
            Operation::Map(iteration) => {
                let items = self.items(iteration, document, at)?;
                let elements = items.map(|item| (&*iteration.body, item));
                return self.write_elements(elements, document, depth, target);
            }
            Operation::List(parts) => {
                let elements = parts.iter().map(|part| (&**part, at));
                return self.write_elements(elements, document, depth, target);
            }
            Operation::Variable(slot) => match &*self.slots[*slot].borrow() {
                value if let Some((own, at)) = value.place() => {
                    return target.put_value(own, at, depth);
                }
                value => value::write(value, depth, target),
            },
            Operation::Concatenate(parts) => {
                target.put("\"");
                self.write_parts(parts, (document, at), false, target)?;
                target.put("\"");
            }
            _ => value::write(&self.number(direct, document, at)?.into(), depth, target),
        }
        target.end_value(start)
    }

    #[inline(never)]
    fn write_elements<'a>(
        &self,
        elements: impl Iterator<Item = (&'a Direct, u32)>,
        document: &Document,
        depth: usize,
        target: &mut impl Target,
    ) -> Option<()> {
        limits::descend(depth);
        let (opened, mut count) = (target.open(depth), 0);
        target.put("[");
        for (direct, at) in elements {
            let (before, step) = (target.length(), self.advance(direct, document, at)?);
            match self.write_result(step, document, depth + 1, target)? {
                Written::Nothing => target.take_back(before),
                _ => {
                    target.put(",");
                    count += 1;
                }
            }
            target.has_room();
        }
        target.take_back(target.length() - usize::from(count > 0));
        target.put("]");
        target.close(opened, count);
        Some(())
    }

    /// The body of an interpolated string.
    fn write_parts(
        &self,
        parts: &[Part],
        (document, at): (&Document, u32),
        is_raw: bool,
        sink: &mut impl Sink,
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
                (_, Gives::Number) => {
                    value::write(&self.number(part, document, at)?.into(), 0, sink);
                }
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
