//! A processor of the user's, as a link of a chain.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Failure, FailureKind, Record};
use crate::pipeline::codec::Plain;
use crate::pipeline::error::{BadData, ErrorKind, ProcessError};
use crate::pipeline::processor::{
    self as chain, Datum, Effects, Message, Placement, ProcessorConfig,
};
use crate::pipeline::retry::OutageLog;

const RETRY_DELAY: Duration = Duration::from_millis(500);

/// Makes any number of results of one record.
///
/// It runs on all worker threads at once, gets records in any order, and may get one more than once.
/// The pipeline puts the results back in order. So it should keep no state between records, and
/// should not block.
pub trait Processor: Send + Sync + 'static {
    /// Gives each result of `record` to `results`. After a failure, they are all taken back.
    ///
    /// After an [outage](Failure::outage) the record comes again in half a second. Behind a stateful
    /// processor, where no record can wait, an outage stops the pipeline, as a panic always does.
    fn process(&self, record: Record<'_>, results: &mut Emitter<'_>) -> Result<(), Failure>;
}

/// Takes the results of a [`Processor`].
pub struct Emitter<'a>(&'a mut dyn FnMut(Record<'_>));

impl Emitter<'_> {
    /// Passes a result on to the later processors.
    pub fn emit(&mut self, record: Record<'_>) {
        self.0(record);
    }
}

impl fmt::Debug for Emitter<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Emitter").finish_non_exhaustive()
    }
}

pub(super) struct Adapter {
    processor: Box<dyn Processor>,
    /// Where the configuration has it.
    path: String,
    outages: OutageLog,
}

impl Adapter {
    pub(super) fn new(path: &str, processor: impl Processor) -> Self {
        Self {
            processor: Box::new(processor),
            path: path.to_owned(),
            outages: OutageLog::default(),
        }
    }

    fn explain(&self, Failure { kind, message }: Failure) -> ProcessError {
        let path = &self.path;
        match kind {
            FailureKind::BadData => BadData::new(message).at(format_args!("in {path}")).into(),
            FailureKind::Fatal => {
                BadData::new(format_args!("{path}: {message}")).fatal(ErrorKind::Service).into()
            }
            FailureKind::Outage => {
                self.outages.note(format_args!("run {path}"), message);
                ProcessError::pending(async {
                    tokio::time::sleep(RETRY_DELAY).await;
                    Ok(())
                })
            }
        }
    }
}

impl ProcessorConfig for Adapter {
    fn effects(&self) -> Effects {
        Effects { sets_key: true, ..Effects::default() }
    }

    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn chain::Processor>> {
        Some(Box::new(Instance { adapter: self, quoted: Vec::new() }))
    }
}

struct Instance {
    adapter: Arc<Adapter>,
    quoted: Vec<u8>,
}

impl chain::Processor for Instance {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut chain::Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Message { headers, timestamp, .. } = *message;
        let value = message.value.write("value", Plain::Json, &mut self.quoted)?;
        let record = Record { key: message.key.bytes(), value, headers, timestamp };
        let mut later = Ok(());
        let mut emit = |result: Record<'_>| {
            let key = match (result.key, message.key) {
                (None, _) => Datum::Absent,
                (key, old) if key == record.key => old,
                (Some(key), Datum::Wire(_, format)) => Datum::Wire(key, format),
                (Some(key), Datum::Json(_)) => Datum::Wire(key, Plain::Json),
                (Some(key), Datum::Text(_) | Datum::Absent) => Datum::Text(key),
            };
            let value = match (result.value, message.value) {
                (None, _) => Datum::Absent,
                (value, old) if value == record.value => old,
                (Some(value), Datum::Wire(_, format)) => Datum::Wire(value, format),
                (Some(value), _) => Datum::Wire(value, Plain::Json),
            };
            if later.is_ok() {
                later = next.emit(&Message { key, value, ..*message });
            }
        };
        let own = self.adapter.processor.process(record, &mut Emitter(&mut emit));
        own.map_err(|failure| self.adapter.explain(failure)).and(later)
    }
}
