//! What happens to one record between input and output.
//!
//! A format only applies to what a filter reads or writes. Every other byte passes as it is.

mod adapter;
mod datum;
mod headers;
mod stage;
mod step;
#[cfg(test)]
mod tests;
mod unwrap;

use std::sync::Arc;

use kajaq_protocol::batch::WireHeaders;

pub(crate) use adapter::{Adapter, Encoders};
pub(crate) use headers::to_json as headers_to_json;
pub(crate) use stage::{Parts, Stage, Tombstones};
pub(crate) use step::{Step, VARIABLES};
pub(crate) use unwrap::Unwrap;

use self::datum::Datum;
use super::error::BadData;
use super::format::Formats;
use super::location::Location;
use super::records::{Record, Records};

/// The most bytes that the results of one record may take.
const MAX_RESULTS: usize = 128 << 20;

/// The processors between one input and the output.
pub(crate) struct Chain {
    pub(crate) stages: Vec<Arc<Stage>>,
    pub(crate) input: Formats,
    pub(crate) output: Formats,
    /// Whether the output has no topic of its own.
    pub(crate) needs_topic: bool,
    pub(crate) adapter: Option<Adapter>,
}

/// A record between two stages.
#[derive(Clone, Copy)]
struct Passing<'a> {
    key: Datum<'a>,
    value: Datum<'a>,
    headers: WireHeaders<'a>,
    timestamp: i64,
    topic: Option<&'a str>,
    partition: Option<i32>,
}

/// One thread's buffers, for any chain.
#[derive(Default)]
pub(crate) struct Scratch {
    adapter: Option<Box<adapter::Scratch>>,
    stages: Vec<stage::Scratch>,
    key: Vec<u8>,
    value: Vec<u8>,
}

/// The end of the chain.
struct Sink<'a> {
    results: &'a mut Records,
    limit: usize,
    key: &'a mut Vec<u8>,
    value: &'a mut Vec<u8>,
}

impl Chain {
    /// Whether a stage chooses topics.
    pub(crate) fn routes(&self) -> bool {
        self.stages.iter().any(|stage| stage.parts.topic.is_some())
    }

    /// Whether a stage computes keys from values, which a tombstone does not have.
    pub(crate) fn rekeys(stages: &[Arc<Stage>]) -> bool {
        stages.iter().any(|stage| stage.parts.key.as_ref().is_some_and(Step::reads_row))
    }

    pub(crate) fn ends_raw(&self) -> bool {
        self.stages.last().is_some_and(|stage| stage.output_raw)
    }

    /// Appends the results of `record`: all of them, or on failure none.
    #[inline]
    pub(crate) fn apply(
        &self,
        record: &Record<'_>,
        location: Location<'_>,
        scratch: &mut Scratch,
        results: &mut Records,
    ) -> Result<(), BadData> {
        if let Some(adapter) = &self.adapter {
            let (mut own, mark) = (scratch.adapter.take().unwrap_or_default(), results.mark());
            let process = &mut |record: &Passing<'_>, results: &mut Records| {
                self.process(record, location, scratch, results)
            };
            let outcome = adapter.apply(self, record, location, process, &mut own, results);
            scratch.adapter = Some(own);
            return outcome.inspect_err(|_| results.roll_back(mark));
        }
        let record = Passing {
            key: Datum::from_wire(record.key, self.input.key),
            value: Datum::from_wire(record.value, self.input.value),
            headers: record.headers,
            timestamp: record.timestamp,
            topic: None,
            partition: None,
        };
        self.process(&record, location, scratch, results)
    }

    #[inline(always)]
    fn process(
        &self,
        record: &Passing<'_>,
        location: Location<'_>,
        scratch: &mut Scratch,
        results: &mut Records,
    ) -> Result<(), BadData> {
        let Scratch { stages, key, value, .. } = scratch;
        if stages.len() < self.stages.len() {
            stages.resize_with(self.stages.len(), Default::default);
        }
        let mark = results.mark();
        let mut sink = Sink { limit: results.size() + MAX_RESULTS, results, key, value };
        self.pass(&self.stages, record, location, stages, &mut sink)
            .inspect_err(|_| sink.results.roll_back(mark))
    }

    fn emit_unprocessed(
        &self,
        record: &Passing<'_>,
        offset: i64,
        results: &mut Records,
    ) -> Result<(), BadData> {
        let (key, value) = (&mut Vec::new(), &mut Vec::new());
        self.emit(record, offset, &mut Sink { limit: usize::MAX, results, key, value })
    }

    fn pass(
        &self,
        stages: &[Arc<Stage>],
        record: &Passing<'_>,
        location: Location<'_>,
        scratch: &mut [stage::Scratch],
        sink: &mut Sink<'_>,
    ) -> Result<(), BadData> {
        let ([stage, later @ ..], [scratch, later_scratch @ ..]) = (stages, scratch) else {
            return self.emit(record, location.offset, sink);
        };
        stage.apply(record, location, self.output.value, scratch, |result| match later {
            [] => self.emit(result, location.offset, sink),
            _ => self.pass(later, result, location, later_scratch, sink),
        })
    }

    #[inline]
    fn emit(&self, record: &Passing<'_>, offset: i64, sink: &mut Sink<'_>) -> Result<(), BadData> {
        if self.needs_topic && record.topic.is_none() {
            return Err(BadData::new("no processor gave the record a topic")
                .hint("give the output a `topic` for such records"));
        }
        let result = Record {
            offset,
            timestamp: record.timestamp,
            key: record.key.write("key", self.output.key, sink.key)?,
            value: record.value.write("value", self.output.value, sink.value)?,
            headers: record.headers,
            topic: record.topic,
            partition: record.partition,
        };
        if sink.results.size() + result.size() + result.headers.as_bytes().len() > sink.limit {
            return Err(BadData::new("the results of the record take more than 128 MiB"));
        }
        sink.results.push(&result);
        Ok(())
    }
}
