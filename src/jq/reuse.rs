//! Scanning a record once, however many filters run on it in a row.

use std::cell::RefCell;

use super::json::{Document, Layout};
use super::value::{Shared, Value};
use super::{Filter, Input, Output, RunError};

/// A longer text is not kept, since it would hold its memory until the next record.
const MAX_KEPT: usize = 256 << 10;
/// In place of a depth, while the last input is not a valid text.
const NOT_SCANNED: usize = usize::MAX;

thread_local! {
    /// The last input of this thread, and the depth to which it was allowed to nest.
    static LAST: RefCell<Option<(Shared<Document>, usize)>> = const { RefCell::new(None) };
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
        let scan = |layout: &mut Layout| {
            LAST.with_borrow_mut(|last| {
                let (document, depth) = last.get_or_insert_with(|| (Shared::new(), NOT_SCANNED));
                if *depth == NOT_SCANNED || *depth > limits.depth || document.source() != json {
                    *depth = NOT_SCANNED;
                    let outcome = document.refill(|it| it.scan(json, limits.depth, layout));
                    outcome.map_err(|error| RunError::input(error, json, None, limits))?;
                    *depth = limits.depth;
                }
                Ok(Value::on_tape(document, 0))
            })
        };
        self.run_on_loaded(scan, variables, output)
    }
}
