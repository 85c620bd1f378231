//! Where within an output a result goes, such as the path of its request or the name of its file.
//!
//! Filters run on the workers. So an output that has some adds a processor to the end of the chain,
//! which puts the address and a line break before the result's topic.

use std::sync::Arc;

use crate::pipeline::error::{BadData, ProcessError};
use crate::pipeline::processor::http::FilterBuffers;
use crate::pipeline::processor::{
    Bindings, Emitter, Filter, Message, Placement, Processor, ProcessorConfig, Reads,
};
use crate::pipeline::record_view::Variables;
use crate::pipeline::records::Record;

/// Writes an address, which has no line break, into an empty string.
type WriteAddress =
    dyn Fn(&Variables<'_>, &mut FilterBuffers, &mut String) -> Result<(), BadData> + Send + Sync;

struct Addressing {
    first: Filter,
    reads: Reads,
    write: Box<WriteAddress>,
}

/// The processor that gives each result the address that `write` makes with `filters`. With no
/// filter there is none, and every address is empty.
pub(super) fn processor(
    filters: &[Filter],
    write: Box<WriteAddress>,
) -> Option<Arc<dyn ProcessorConfig>> {
    Some(Arc::new(Addressing { first: filters.first()?.clone(), reads: Reads::of(filters), write }))
}

/// Makes `address` the topic of a result that had `topic`.
pub(super) fn join<'a>(address: &'a mut String, topic: Option<&str>) -> Option<&'a str> {
    address.push('\n');
    address.push_str(topic.unwrap_or_default());
    Some(address)
}

/// The address of a result, and the result without it.
pub(super) fn split(record: Record<'_>) -> (&str, Record<'_>) {
    match record.topic.and_then(|topic| topic.split_once('\n')) {
        Some((address, "")) => (address, Record { topic: None, ..record }),
        Some((address, topic)) => (address, Record { topic: Some(topic), ..record }),
        None => ("", record),
    }
}

impl ProcessorConfig for Addressing {
    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let (bindings, buffers, address) = Default::default();
        Some(Box::new(Instance { config: self, bindings, buffers, address }))
    }
}

struct Instance {
    config: Arc<Addressing>,
    bindings: Bindings,
    buffers: FilterBuffers,
    address: String,
}

impl Processor for Instance {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { config, bindings, buffers, address } = self;
        let variables =
            bindings.bind(message, next.origin, next.record.offset, config.reads, &config.first)?;
        address.clear();
        (config.write)(&variables, buffers, address)?;
        next.emit(&Message { topic: join(address, message.topic), ..*message })
    }
}
