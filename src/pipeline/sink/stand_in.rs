//! What takes an output's place in a test or a dry run.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::{Accepted, OpenOptions, Output, Sink, SinkConfig};
use crate::pipeline::codec::Format;
use crate::pipeline::config::Reader;
use crate::pipeline::coordinator::Failure;
use crate::pipeline::error::{BoxFuture, Error};
use crate::pipeline::processor::{OutputRules, ProcessorConfig};
use crate::pipeline::records::{Record, Records};

/// What a configuration is read with for a test or a dry run.
pub(crate) struct StandIn {
    /// It gets the results of every output.
    sink: Arc<dyn SinkConfig>,
    /// How many have been read.
    outputs: Cell<usize>,
    /// Every stateless processor that has been read, wherever it is. Some call services.
    pub(crate) processors: RefCell<Vec<Arc<dyn ProcessorConfig>>>,
}

impl StandIn {
    pub(crate) fn new(sink: Arc<dyn SinkConfig>) -> Self {
        Self { sink, outputs: Cell::new(0), processors: RefCell::default() }
    }

    pub(crate) fn of<'a>(reader: &Reader<'a>) -> Option<&'a Self> {
        reader.stand_in?.downcast_ref()
    }
}

/// Reads an output with `read`. If `reader` has a stand-in, the results go there: each with its
/// topic, or else with the output's `label`, and as JSON where the format has a schema.
pub(super) fn divert(
    reader: &Reader<'_>,
    label: Option<String>,
    read: impl FnOnce() -> Option<Output>,
) -> Option<Output> {
    let Some(StandIn { sink, outputs, .. }) = StandIn::of(reader) else { return read() };
    let (before, mut output) = (outputs.get(), read()?);
    // One that holds other outputs only chooses among them, and goes on doing so.
    if outputs.replace(outputs.get() + 1) != before {
        return Some(output);
    }
    let topic = output.sink.kafka().map_or(label, |kafka| kafka.topic.clone());
    output.sink = Arc::new(Diversion { topic, rules: output.sink.rules(), sink: sink.clone() });
    output.encoders = Default::default();
    for format in [&mut output.formats.key, &mut output.formats.value] {
        *format = Format { codec: None, ..format.clone() };
    }
    Some(output)
}

struct Diversion {
    topic: Option<String>,
    rules: OutputRules,
    sink: Arc<dyn SinkConfig>,
}

impl SinkConfig for Diversion {
    fn open<'a>(&'a self, options: &'a OpenOptions) -> BoxFuture<'a, Result<Arc<dyn Sink>, Error>> {
        let topic = self.topic.clone();
        Box::pin(async {
            Ok(Arc::new(Addressed { topic, sink: self.sink.open(options).await? }) as _)
        })
    }

    fn rules(&self) -> OutputRules {
        self.rules
    }

    fn is_stdout(&self) -> bool {
        self.sink.is_stdout()
    }
}

struct Addressed {
    /// For the results that no processor has routed.
    topic: Option<String>,
    sink: Arc<dyn Sink>,
}

impl Sink for Addressed {
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, Failure>> {
        let mut addressed = Records::default();
        for record in records.iter() {
            addressed.push(&Record { topic: record.topic.or(self.topic.as_deref()), ..record });
        }
        self.sink.write(addressed)
    }
}
