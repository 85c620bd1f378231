//! Scanning a record once, however many filters run on it in a row.

use std::cell::RefCell;

use super::value::Value;
use super::{Filter, Input, Output, RunError};

/// A longer text is not kept, since it would hold its memory until the next record.
const MAX_KEPT: usize = 256 << 10;

thread_local! {
    /// The last input of this thread, and the depth to which it was allowed to nest.
    static LAST: RefCell<(Value, usize)> = const { RefCell::new((Value::Null, 0)) };
}

impl Filter {
    /// As [`Self::run_with`], but an input that equals the last one is not scanned again.
    #[inline]
    pub(crate) fn run_reusing(
        &self,
        input: Input<'_>,
        variables: &[Input<'_>],
        output: &mut Output,
    ) -> Result<(), RunError> {
        let json = match input {
            Input::Json(json) if self.reads_input() && json.len() <= MAX_KEPT => json,
            _ => return self.run_with(input, variables, output),
        };
        let limits = &self.0.limits;
        let value = LAST.with_borrow_mut(|(last, depth)| {
            let is_same = last.place().is_some_and(|(document, _)| document.source() == json);
            if !is_same || *depth > limits.depth {
                // Dropped first, its buffers serve the new one.
                *last = Value::Null;
                (*last, *depth) = (input.load(None, limits)?, limits.depth);
            }
            Ok::<_, RunError>(last.clone())
        })?;
        self.run_on_value(value, variables, output)
    }
}
