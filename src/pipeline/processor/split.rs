//! The `split` and `batch` processors, which only bound the units of work.

use std::sync::Arc;

use super::{Effects, Placement, Processor, ProcessorConfig};
use crate::pipeline::config::{Field, Section};

pub(crate) const SMALL_UNITS: &str =
    "smaller batches only cost speed: the work is already spread over every core";

/// The most that one unit of work may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Split {
    pub(crate) records: usize,
    pub(crate) bytes: usize,
}

impl Split {
    pub(crate) const NONE: Self = Self { records: usize::MAX, bytes: usize::MAX };

    pub(super) fn and(self, other: Self) -> Self {
        Self { records: self.records.min(other.records), bytes: self.bytes.min(other.bytes) }
    }
}

impl ProcessorConfig for Split {
    fn effects(&self) -> Effects {
        Effects { split: Some(*self), ..Effects::default() }
    }

    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        None
    }
}

pub(super) fn read_split(block: &Field<'_>) -> Option<Arc<dyn ProcessorConfig>> {
    block.map(|section| Some(limits(section, "size", 1)))
}

pub(super) fn read_batch(block: &Field<'_>) -> Option<Arc<dyn ProcessorConfig>> {
    block.map(|section| {
        if let Some(field) = section.optional("period")
            && field.verbatim() != Some("")
        {
            field.duration();
            field.note(
                "has no effect: records are batched as they are fetched, and never held back",
            );
        }
        Some(limits(section, "count", 0))
    })
}

/// As in Benthos, 0 is no limit. `default_count` applies if neither limit is given.
fn limits(
    section: &mut Section<'_>,
    count_key: &'static str,
    default_count: usize,
) -> Arc<dyn ProcessorConfig> {
    let count = section.optional(count_key).and_then(|field| field.integer(0..=i32::MAX.into()));
    let bytes = section.optional("byte_size").and_then(|field| field.size());
    let count = count.map_or(if bytes.is_none() { default_count } else { 0 }, |it| it as usize);
    let bound = |limit: usize| if limit == 0 { usize::MAX } else { limit };
    let split = Split { records: bound(count), bytes: bound(bytes.unwrap_or(0)) };
    if split != Split::NONE {
        section.field.note(SMALL_UNITS);
    }
    Arc::new(split)
}
