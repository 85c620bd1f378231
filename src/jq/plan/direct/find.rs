//! Finding places, truths and numbers.

use std::cmp::Ordering;

use super::{Direct, Gives, Iteration, Operation, Part};
use crate::jq::json::{Children, Document, Shape};
use crate::jq::limits;
use crate::jq::plan::Machine;
use crate::jq::value::{Kind, Number, Value, short_on_tape};

/// The general rules pay in full, and may have to go over the same items.
const ITEMS_PER_STEP: usize = 4;

impl Machine {
    /// Where the one result of `direct` lies, for the input at `at`.
    #[inline(always)]
    pub(in crate::jq::plan) fn find(
        &self,
        direct: &Direct,
        document: &Document,
        at: u32,
    ) -> Option<u32> {
        match &direct.operation {
            Operation::Field(name, slot) => match document.shape(at) {
                Shape::Object => Some(
                    document
                        .member(at, name, &self.hints[*slot])
                        .unwrap_or_else(|| document.null()),
                ),
                shape => (shape == Shape::Null).then_some(at),
            },
            Operation::Identity => Some(at),
            _ => self.find_through(direct, document, at),
        }
    }

    #[inline(never)]
    pub(super) fn find_apart(&self, direct: &Direct, document: &Document, at: u32) -> Option<u32> {
        self.find(direct, document, at)
    }

    fn find_through(&self, direct: &Direct, document: &Document, at: u32) -> Option<u32> {
        let find = |part: &Part, at| self.find_apart(part, document, at);
        match &direct.operation {
            Operation::Null => Some(document.null()),
            Operation::Element(position) => match document.shape(at) {
                Shape::Array => Some(document.element(at, *position).unwrap_or(document.null())),
                shape => (shape == Shape::Null).then_some(at),
            },
            Operation::Pipe([left, right]) => find(right, find(left, at)?),
            Operation::If([test, then, otherwise]) => {
                find(if self.holds(test, document, at)? { then } else { otherwise }, at)
            }
            Operation::Alternative(first, second) => match find(first, at)? {
                found if document.is_true(found) => Some(found),
                _ => find(second.as_ref()?, at),
            },
            Operation::Extreme { key, is_max } => self.find_extreme(key, *is_max, document, at),
            Operation::Boolean(_)
            | Operation::Compare(..)
            | Operation::CompareTo(..)
            | Operation::HasType(_)
            | Operation::Any(_) => Some(document.boolean(self.holds(direct, document, at)?)),
            _ => None,
        }
    }

    /// Whether the one result of `direct` is true.
    pub(in crate::jq::plan) fn holds(
        &self,
        direct: &Direct,
        document: &Document,
        at: u32,
    ) -> Option<bool> {
        match &direct.operation {
            Operation::CompareTo(comparison, left, constant) => {
                let left = self.find(left, document, at)?;
                Some(comparison.admits(match short(document, left) {
                    Some(number) => number.partial_cmp(constant)?,
                    None => unequal(kind(document, left).cmp(&Kind::Number))?,
                }))
            }
            _ => self.holds_otherwise(direct, document, at),
        }
    }

    #[inline(never)]
    fn holds_otherwise(&self, direct: &Direct, document: &Document, at: u32) -> Option<bool> {
        Some(match &direct.operation {
            Operation::Identity => document.is_true(at),
            Operation::Boolean(truth) => *truth,
            Operation::If([test, then, otherwise]) => {
                let branch = if self.holds(test, document, at)? { then } else { otherwise };
                self.holds(branch, document, at)?
            }
            Operation::Compare(comparison, parts) => {
                comparison.admits(self.order(parts, document, at)?)
            }
            Operation::HasType(wanted) => kind(document, at) == *wanted,
            Operation::Any(iteration) => {
                let items = self.items(iteration, document, at)?;
                let mut truths = items.map(|item| self.holds(&iteration.body, document, item));
                truths.find(|truth| *truth != Some(false)).unwrap_or(Some(false))?
            }
            _ => document.is_true(self.find_apart(direct, document, at)?),
        })
    }

    fn order(&self, [left, right]: &[Part; 2], document: &Document, at: u32) -> Option<Ordering> {
        if left.gives == Gives::Place {
            let left = || Some((document, self.find_apart(left, document, at)?));
            if right.gives == Gives::Place {
                return order(left()?, (document, self.find_apart(right, document, at)?));
            }
            if let Operation::Variable(slot) = right.operation {
                match &*self.slots[slot].borrow() {
                    Value::Null => return order(left()?, (document, document.null())),
                    other if let Some((own, at)) = other.place() => {
                        return order(left()?, (own, at));
                    }
                    _ => {}
                }
            }
        }
        match (self.number(left, document, at)?, self.number(right, document, at)?) {
            (Number::Integer(left), Number::Integer(right)) => Some(left.cmp(&right)),
            // Literals that are equal as doubles may differ in further digits.
            (left, right) => unequal(left.to_float().partial_cmp(&right.to_float())?),
        }
    }

    /// The one result of `direct`, if it is a number.
    pub(in crate::jq::plan) fn number(
        &self,
        direct: &Direct,
        document: &Document,
        at: u32,
    ) -> Option<Number> {
        match &direct.operation {
            Operation::Variable(slot) => self.slots[*slot].borrow().as_number(),
            Operation::Arithmetic(arithmetic, [left, right]) => {
                let (left, right) =
                    (self.number(left, document, at)?, self.number(right, document, at)?);
                arithmetic.on_numbers(left, right)
            }
            Operation::Floor(of) => Some(match self.number(of, document, at)? {
                Number::Float(float) => Number::whole(float.floor()),
                integer => integer,
            }),
            Operation::Length => Some(Number::Integer(match document.shape(at) {
                Shape::Null => 0,
                Shape::Array | Shape::Object => document.count(at) as i128,
                Shape::String => {
                    limits::spend(document.bytes(at).len() / 256);
                    document.span(at).chars().count() as i128
                }
                _ => return None,
            })),
            Operation::Pipe([left, right]) => {
                self.number(right, document, self.find_apart(left, document, at)?)
            }
            _ => {
                let found = self.find(direct, document, at)?;
                (document.shape(found) == Shape::Number).then(|| Number::on_tape(document, found))
            }
        }
    }

    /// The inputs of the body.
    #[inline]
    pub(super) fn items<'a>(
        &self,
        iteration: &Iteration,
        document: &'a Document,
        at: u32,
    ) -> Option<Children<'a>> {
        let source = self.find_apart(&iteration.source, document, at)?;
        match document.shape(source) {
            Shape::Array | Shape::Object => limits::spend(document.count(source) / ITEMS_PER_STEP),
            shape if shape == Shape::LongArray || !iteration.optional => return None,
            _ => {}
        }
        Some(document.children(source))
    }

    /// Of equal keys, `min_by` takes the first and `max_by` the last.
    #[inline(never)]
    fn find_extreme(
        &self,
        key: &Direct,
        is_max: bool,
        document: &Document,
        at: u32,
    ) -> Option<u32> {
        if document.shape(at) != Shape::Array {
            return None;
        }
        limits::spend(document.count(at) / ITEMS_PER_STEP);
        // Doubles with no sign are in the order of their bits, which need no branch to choose between.
        let mut best = (document.null(), if is_max { 0 } else { u64::MAX });
        for element in document.children(at) {
            let key = short(document, self.find(key, document, element)?)?.to_bits();
            best = std::hint::select_unpredictable((key >= best.1) == is_max, (element, key), best);
        }
        Some(best.0)
    }
}

#[inline(always)]
fn order((one, left): (&Document, u32), (other, right): (&Document, u32)) -> Option<Ordering> {
    match (one.shape(left), other.shape(right)) {
        (Shape::String, Shape::String) => {
            let (left, right) = (one.bytes(left), other.bytes(right));
            limits::spend(left.len().min(right.len()) / 256);
            Some(left.cmp(right))
        }
        (Shape::Number, Shape::Number) => short(one, left)?.partial_cmp(&short(other, right)?),
        (left @ (Shape::Null | Shape::False | Shape::True), right)
        | (left, right @ (Shape::Null | Shape::False | Shape::True)) => {
            Some((left as u8).cmp(&(right as u8)))
        }
        _ => unequal(kind(one, left).cmp(&kind(other, right))),
    }
}

fn unequal(ordering: Ordering) -> Option<Ordering> {
    ordering.is_ne().then_some(ordering)
}

fn kind(document: &Document, at: u32) -> Kind {
    match document.shape(at) {
        Shape::Null => Kind::Null,
        Shape::False | Shape::True => Kind::Boolean,
        Shape::Number => Kind::Number,
        Shape::String | Shape::Escaped | Shape::DecodedKey => Kind::String,
        Shape::Array | Shape::LongArray => Kind::Array,
        Shape::Object => Kind::Object,
    }
}

/// Short literals are equal as doubles only if they are equal.
#[inline(always)]
fn short(document: &Document, at: u32) -> Option<f64> {
    if document.shape(at) != Shape::Number {
        return None;
    }
    short_on_tape(document, at).map(|(digits, scale)| digits as f64 / scale)
}
