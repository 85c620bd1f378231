//! A fast path for nodes whose result is already on the tape, such as `.a.b // .c` or `.n > 1`.
//!
//! It goes from place to place and makes no values. It changes nothing and raises no error: whatever
//! is unusual it leaves to the general rules, by giving `None`.

use std::cmp::Ordering;

use super::{Machine, Node, Operation};
use crate::jq::json::{Document, Shape};
use crate::jq::limits;
use crate::jq::value::{Comparison, Value, short_number};

/// Lets the fast path do without stack checks.
const MAX_HEIGHT: u32 = 16;

/// Whether [`Machine::find`] is likely to succeed.
pub(super) fn is_worth_trying(node: &Node) -> bool {
    let is_operand = |node: &Node| node.direct || matches!(node.operation, Operation::Slot(_));
    let fits = match &node.operation {
        Operation::Identity | Operation::Boolean(_) | Operation::Fields { .. } => true,
        Operation::Pipe(_) | Operation::If(_) => node.operands().iter().all(|node| node.direct),
        Operation::Alternative(nodes) => nodes[0].direct,
        Operation::Compare(_, nodes) => nodes.iter().all(is_operand),
        _ => extreme(node).is_some_and(|(key, _)| key.direct),
    };
    fits && node.single && node.height <= MAX_HEIGHT
}

/// The key of a `min_by` or `max_by`, and whether it is the latter.
#[inline]
fn extreme(node: &Node) -> Option<(&Node, bool)> {
    let Operation::Call(native, arguments) = &node.operation else { return None };
    let [Node { operation: Operation::SortKeys(key), .. }] = &arguments[..] else { return None };
    matches!(native.name, "_min_by" | "_max_by").then(|| (&**key, native.name == "_max_by"))
}

impl Machine {
    /// Where the one result of `node` lies, for the input at `at`.
    #[inline(always)]
    pub(super) fn find(&self, node: &Node, document: &Document, mut at: u32) -> Option<u32> {
        let Operation::Fields { keys, .. } = &node.operation else {
            return self.find_through(node, document, at);
        };
        for key in keys {
            at = match document.shape(at) {
                Shape::Object => document.member(at, &key.name).unwrap_or(document.null()),
                Shape::Null => at,
                _ => return None,
            };
        }
        Some(at)
    }

    /// Out of line, to keep the rarer paths small.
    #[inline(never)]
    fn find_apart(&self, node: &Node, document: &Document, at: u32) -> Option<u32> {
        self.find(node, document, at)
    }

    fn find_through(&self, node: &Node, document: &Document, at: u32) -> Option<u32> {
        if !node.direct {
            return None;
        }
        let find = |node| self.find_apart(node, document, at);
        match &node.operation {
            Operation::Identity => Some(at),
            Operation::Boolean(truth) => Some(document.boolean(*truth)),
            Operation::Pipe(nodes) => self.find_apart(&nodes[1], document, find(&nodes[0])?),
            Operation::If(nodes) => {
                find(if self.holds(&nodes[0], document, at)? { &nodes[1] } else { &nodes[2] })
            }
            Operation::Alternative(nodes) => match find(&nodes[0])? {
                found if document.is_true(found) => Some(found),
                _ => find(&nodes[1]),
            },
            Operation::Compare(comparison, nodes) => {
                Some(document.boolean(self.compare(*comparison, nodes, document, at)?))
            }
            _ => self.find_extreme(node, document, at),
        }
    }

    /// Whether the one result of `node` is true.
    #[inline(always)]
    pub(super) fn holds(&self, node: &Node, document: &Document, at: u32) -> Option<bool> {
        match &node.operation {
            Operation::Compare(comparison, nodes) => self.compare(*comparison, nodes, document, at),
            _ => Some(document.is_true(self.find_apart(node, document, at)?)),
        }
    }

    fn compare(
        &self,
        comparison: Comparison,
        [left, right]: &[Node; 2],
        document: &Document,
        at: u32,
    ) -> Option<bool> {
        let left = self.find(left, document, at)?;
        let ordering = match right.operation {
            Operation::Slot(slot) if let Some(constant) = self.numbers[slot] => {
                number(document, left)?.partial_cmp(&constant)?
            }
            Operation::Slot(slot) => match &*self.slots[slot].borrow() {
                Value::Null if document.shape(left) == Shape::Null => Ordering::Equal,
                Value::Null => Ordering::Greater,
                other => other.place().and_then(|(own, at)| order((document, left), (own, at)))?,
            },
            _ => order((document, left), (document, self.find_apart(right, document, at)?))?,
        };
        Some(comparison.admits(ordering))
    }

    /// Of equal keys, `min_by` takes the first and `max_by` the last.
    #[inline(never)]
    fn find_extreme(&self, node: &Node, document: &Document, at: u32) -> Option<u32> {
        let (key, is_max) = extreme(node).filter(|_| document.shape(at) == Shape::Array)?;
        let mut best = (document.null(), if is_max { f64::NEG_INFINITY } else { f64::INFINITY });
        for element in document.children(at) {
            limits::spend(1);
            let key = number(document, self.find(key, document, element)?)?;
            let wins = if is_max { key >= best.1 } else { key < best.1 };
            best = std::hint::select_unpredictable(wins, (element, key), best);
        }
        Some(best.0)
    }
}

#[inline(always)]
fn order((one, left): (&Document, u32), (other, right): (&Document, u32)) -> Option<Ordering> {
    if (one.shape(left), other.shape(right)) == (Shape::String, Shape::String) {
        let (left, right) = (one.bytes(left), other.bytes(right));
        limits::spend(left.len().min(right.len()) / 256);
        return Some(left.cmp(right));
    }
    number(one, left)?.partial_cmp(&number(other, right)?)
}

/// Short literals are equal as doubles only if they are equal.
#[inline(always)]
fn number(document: &Document, at: u32) -> Option<f64> {
    let literal = (document.shape(at) == Shape::Number).then(|| document.bytes(at))?;
    short_number(literal).map(|(digits, scale)| digits as f64 / scale)
}
