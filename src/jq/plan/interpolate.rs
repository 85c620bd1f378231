//! A fast path for a string of a few parts, whose values wait on the stack.

use super::{Machine, Node, Operation};
use crate::jq::value::{Outcome, Text, Value};

/// Lets the fast path do without stack checks.
pub(super) const MAX_PARTS: usize = 32;

impl Machine {
    pub(super) fn interpolate(&self, parts: &[Node], input: &Value) -> Outcome {
        let (text, outcome) = Text::filled(|text| self.append_parts(parts, input, text));
        outcome.map(|()| Value::String(text))
    }

    /// The parts are evaluated from the right, and appended from the left.
    fn append_parts(&self, parts: &[Node], input: &Value, text: &mut String) -> Outcome<()> {
        let Some((last, before)) = parts.split_last() else { return Ok(()) };
        if let Operation::Slot(slot) = last.operation {
            self.append_parts(before, input, text)?;
            self.slots[slot].borrow().append_to(text);
            return Ok(());
        }
        match self.value(last, input) {
            Ok(ref value) => self.append_parts(before, input, text).map(|()| value.append_to(text)),
            Err(stop) => Err(stop),
        }
    }
}
