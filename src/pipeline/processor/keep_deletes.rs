//! The first processor after a join of tables. Every change must reach the output, or an earlier
//! result would stay there for good.

use std::sync::Arc;

use super::{Datum, Effects, Emitter, Message, Placement, Processor, ProcessorConfig};
use crate::pipeline::error::ProcessError;

#[derive(Clone, Copy)]
pub(crate) struct KeepDeletes {
    /// Whether the results have other keys than their rows were read with.
    pub(crate) sets_key: bool,
}

impl ProcessorConfig for KeepDeletes {
    fn effects(&self) -> Effects {
        Effects { deletes_by_key: true, sets_key: self.sets_key, ..Effects::default() }
    }

    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        Some(Box::new(*self))
    }
}

impl Processor for KeepDeletes {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        emit_or_delete(message, next)
    }
}

/// Runs the later processors on `message`, and gives a tombstone if they give nothing.
pub(crate) fn emit_or_delete(
    message: &Message<'_>,
    next: &mut Emitter<'_>,
) -> Result<(), ProcessError> {
    let (before, tombstone) = (next.count(), Message { value: Datum::Absent, ..*message });
    if !matches!(message.value, Datum::Absent) {
        next.emit(message)?;
    }
    if next.count() == before {
        next.emit(&tombstone)?;
    }
    if next.count() == before {
        next.finish(&tombstone)?;
    }
    Ok(())
}
