//! Scanning a record once, however many filters run on it in a row.

use std::cell::RefCell;

use super::json::Document;
use super::value::{Shared, Value};
use super::{Filter, Input, Output, RunError};

/// A longer text is not kept, since it would hold its memory until the next record.
const MAX_KEPT: usize = 256 << 10;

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
        let scanned = LAST.with_borrow_mut(|last| {
            if let Some((document, depth)) = last
                && *depth <= limits.depth
                && document.source() == json
            {
                return Ok(document.clone());
            }
            // Dropped first, its buffers serve the new one.
            *last = None;
            let (document, outcome) = Shared::<Document>::filled(|it| it.scan(json, limits.depth));
            outcome.map(|()| last.insert((document, limits.depth)).0.clone())
        });
        let document = scanned.map_err(|error| RunError::input(error, json, None, limits))?;
        let value = Value::on_tape(&document, 0);
        self.run_on_value(value, variables, output)
    }
}
