//! The first processor after a join of tables. Every change must reach the output, or an earlier
//! result would stay there for good.

use std::sync::Arc;

use super::{
    Datum, Effects, Emitter, Message, PlaceholderCheck, Placement, Processor, ProcessorConfig,
};
use crate::pipeline::debezium::Placeholder;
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

    fn instantiate(self: Arc<Self>, placement: &Placement<'_>) -> Option<Box<dyn Processor>> {
        Some(Box::new(Keeper(PlaceholderCheck::new(placement))))
    }
}

struct Keeper(PlaceholderCheck);

impl Processor for Keeper {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        emit_or_delete(message, &mut self.0, next)
    }
}

/// Runs the later processors on `message`, and gives a tombstone if they give nothing.
pub(crate) fn emit_or_delete(
    message: &Message<'_>,
    check: &mut PlaceholderCheck,
    next: &mut Emitter<'_>,
) -> Result<(), ProcessError> {
    let (before, tombstone) = (next.count(), Message { value: Datum::Absent, ..*message });
    match message.value.bytes().map(Placeholder::find) {
        Some(Some(placeholder)) => {
            let results = check.collect(message, &placeholder, None, next)?;
            results.iter().for_each(|result| next.push(&result));
        }
        Some(None) => next.emit(message)?,
        None => {}
    }
    if next.count() == before {
        next.emit(&tombstone)?;
    }
    if next.count() == before {
        next.finish(&tombstone)?;
    }
    Ok(())
}
