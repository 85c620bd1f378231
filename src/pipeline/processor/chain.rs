//! The processors from an input or an operator to the next operator or the output, and how a record
//! passes through them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::http::Calls;
use super::transcode::{Decode, Encode, unencodable};
use super::{Datum, Effects, Message, Placement, Processor, ProcessorConfig, Split};
use crate::jq::Tape;
use crate::pipeline::codec::{Encoders, Formats, Part, Plain};
use crate::pipeline::error::{BadData, CauseKind, ProcessError};
use crate::pipeline::meter::{Meter, Meters};
use crate::pipeline::records::{Origin, Record, Records};

/// The most bytes that the results of one record may take.
const MAX_RESULTS: usize = 128 << 20;

/// What an output asks of each record.
#[derive(Clone, Copy, Default)]
pub(crate) struct OutputRules {
    /// The output has no topic of its own.
    pub(crate) needs_topic: bool,
    /// A value must not have a line break.
    pub(crate) single_line: bool,
}

pub(crate) struct ChainConfig {
    pub(crate) processors: Vec<Arc<dyn ProcessorConfig>>,
    pub(crate) input: Formats,
    pub(crate) output: Formats,
    pub(crate) encoders: Encoders,
    pub(crate) rules: OutputRules,
    pub(crate) meters: Meters,
    /// Whether its records come from an input, and whether its results go to the output.
    pub(crate) is_first: bool,
    pub(crate) is_last: bool,
}

impl ChainConfig {
    /// Those of the processors that see records, in order.
    pub(crate) fn effects(&self) -> impl Iterator<Item = Effects> {
        self.processors.iter().map(|each| each.effects()).filter(|each| each.split.is_none())
    }

    pub(crate) fn split(&self) -> Split {
        self.processors.iter().filter_map(|each| each.effects().split).fold(Split::NONE, Split::and)
    }

    /// For one thread.
    pub(crate) fn instantiate(&self) -> Chain {
        let Self { input, output, .. } = self;
        let rekeys = self.is_last && self.effects().any(|it| it.rekeys);
        let completes_rows = self.effects().any(|it| it.completes_rows);
        let calls = self.effects().any(|it| it.calls);
        let (meters, encodes) = (&self.meters, self.encoders[Part::Value as usize].is_some());
        let before = |later: &[Arc<dyn ProcessorConfig>]| {
            let is_followed = encodes || later.iter().any(|it| it.effects().split.is_none());
            Placement { input, output, rekeys, completes_rows, calls, is_followed, meters }
        };
        let decodes_value = self.effects().all(|it| it.decodes_value.is_none());
        let stage = |processor: Option<_>, meter| {
            Some(Stage { processor: processor?, meter, records: 0, records_before: 0 })
        };
        let configured = self.processors.iter().enumerate().map(|(index, each)| {
            let placement = before(&self.processors[index + 1..]);
            stage(each.clone().instantiate(&placement), self.meters.of(each))
        });
        let transcoders = [
            Encode::create(&self.encoders, input),
            Decode::create(&before(&self.processors), decodes_value).filter(|_| self.is_first),
        ];
        Chain {
            processors: transcoders
                .map(|it| stage(it, None))
                .into_iter()
                .chain(configured)
                .flatten()
                .collect(),
            makes_calls: calls,
            input: [input.key.plain, input.value.plain],
            serializer: Serializer {
                formats: [output.key.plain, output.value.plain],
                rules: self.rules,
                buffers: Default::default(),
                tape: Tape::default(),
            },
        }
    }
}

/// One thread's processors and buffers.
pub(crate) struct Chain {
    processors: Vec<Stage>,
    makes_calls: bool,
    input: [Plain; 2],
    serializer: Serializer,
}

struct Stage {
    processor: Box<dyn Processor>,
    /// `None` if the user has not written it.
    meter: Option<Arc<Meter>>,
    /// Those that the meter has yet to get.
    records: u64,
    /// The same before the last record, if the chain makes calls.
    records_before: u64,
}

impl Stage {
    #[cold]
    fn failed(&mut self, error: ProcessError) -> ProcessError {
        // A record that waits comes again.
        self.records -= u64::from(matches!(error, ProcessError::Pending(_)));
        error.map_failure(|bad| bad.within(self.meter.as_ref().map_or("pipeline", |it| &it.path)))
    }
}

impl Chain {
    /// Adds the records since the last call to the processors' meters.
    pub(crate) fn report(&mut self) {
        for Stage { processor, meter, records, .. } in &mut self.processors {
            processor.report();
            meter.iter().for_each(|it| _ = it.records.fetch_add(std::mem::take(records), Relaxed));
        }
    }

    /// Takes the last record off the counts again, if the chain makes calls.
    pub(crate) fn uncount(&mut self) {
        if self.makes_calls {
            self.processors.iter_mut().for_each(|stage| stage.records = stage.records_before);
        }
    }

    /// Appends the results of `record`: all of them, or after an error none. If `calls` is then
    /// waiting, there are none either, and the outcome means nothing.
    #[inline]
    pub(crate) fn apply(
        &mut self,
        record: &Record<'_>,
        origin: &Origin<'_>,
        results: &mut Records,
        calls: &mut Calls,
    ) -> Result<(), ProcessError> {
        if self.makes_calls {
            self.processors.iter_mut().for_each(|stage| stage.records_before = stage.records);
        }
        let (message, mark) = (self.message(record), results.mark());
        let outcome = self.emitter(record, origin, results, Some(calls)).emit(&message);
        if outcome.is_err() || calls.is_waiting() {
            results.roll_back(mark);
        }
        outcome
    }

    #[inline]
    fn message<'a>(&self, record: &Record<'a>) -> Message<'a> {
        Message {
            key: Datum::from_wire(record.key, self.input[0]),
            value: Datum::from_wire(record.value, self.input[1]),
            headers: record.headers,
            timestamp: record.timestamp,
            topic: None,
            partition: None,
        }
    }

    /// The same, with no waiting, for what an operator has made of `record`.
    #[inline]
    pub(crate) fn resume(
        &mut self,
        message: &Message<'_>,
        record: &Record<'_>,
        origin: &Origin<'_>,
        results: &mut Records,
    ) -> Result<(), ProcessError> {
        self.emitter(record, origin, results, None).emit_all_or_none(message)
    }

    #[inline]
    fn emitter<'a>(
        &'a mut self,
        record: &'a Record<'a>,
        origin: &'a Origin<'a>,
        results: &'a mut Records,
        calls: Option<&'a mut Calls>,
    ) -> Emitter<'a> {
        let (rest, serializer) = (&mut self.processors[..], &mut self.serializer);
        let (first, limit) = (results.len(), results.size() + MAX_RESULTS);
        Emitter { record, origin, calls, rest, serializer, results, first, limit }
    }
}

/// The rest of a chain.
pub(crate) struct Emitter<'a> {
    /// The record as it was read.
    pub(crate) record: &'a Record<'a>,
    pub(crate) origin: &'a Origin<'a>,
    /// `None` where a record cannot wait.
    pub(super) calls: Option<&'a mut Calls>,
    rest: &'a mut [Stage],
    serializer: &'a mut Serializer,
    results: &'a mut Records,
    /// The index of the record's first result.
    first: usize,
    /// The size that `results` must not pass.
    limit: usize,
}

impl Emitter<'_> {
    /// Runs the later processors on `message`.
    #[inline]
    pub(crate) fn emit(&mut self, message: &Message<'_>) -> Result<(), ProcessError> {
        let Self { record, origin, calls, rest, serializer, results, first, limit } = self;
        let Some((next, rest)) = rest.split_first_mut() else { return self.finish(message) };
        next.records += 1;
        let outcome = next.processor.process(
            message,
            &mut Emitter {
                record,
                origin,
                calls: calls.as_deref_mut(),
                rest,
                serializer,
                results,
                first: *first,
                limit: *limit,
            },
        );
        outcome.map_err(|error| next.failed(error))
    }

    /// As [`emit`](Self::emit), but the results replace those in `results` and go no further.
    pub(crate) fn collect(
        &mut self,
        message: &Message<'_>,
        results: &mut Records,
    ) -> Result<(), ProcessError> {
        results.clear();
        let Self { record, origin, calls, rest, serializer, .. } = self;
        let calls = calls.as_deref_mut();
        Emitter { record, origin, calls, rest, serializer, results, first: 0, limit: MAX_RESULTS }
            .emit_all_or_none(message)
    }

    /// Adds what another chain makes of the record as it was read.
    #[inline]
    pub(crate) fn apply(&mut self, chain: &mut Chain) -> Result<(), ProcessError> {
        let Self { record, origin, calls, results, .. } = self;
        match calls {
            // The two chains may share a processor, which must number its calls alike in each pass.
            Some(calls) if calls.is_waiting() => Ok(()),
            Some(calls) => chain.apply(record, origin, results, calls),
            None => chain.resume(&chain.message(record), record, origin, results),
        }
    }

    #[inline]
    fn emit_all_or_none(&mut self, message: &Message<'_>) -> Result<(), ProcessError> {
        let mark = self.results.mark();
        self.emit(message).inspect_err(|_| self.results.roll_back(mark))
    }

    /// Makes `message` a result, without the later processors.
    #[inline]
    pub(crate) fn finish(&mut self, message: &Message<'_>) -> Result<(), ProcessError> {
        let result = self.serializer.serialize(message, self.record.offset).map_err(unencodable)?;
        push_within(self.limit, &result, self.results)
    }

    /// Adds a result that needs no serializing, such as an operator's row.
    #[inline]
    pub(crate) fn push_bounded(&mut self, result: &Record<'_>) -> Result<(), ProcessError> {
        push_within(self.limit, result, self.results)
    }

    /// Adds a result that [`collect`](Self::collect) has given.
    pub(crate) fn push(&mut self, result: &Record<'_>) {
        self.results.push(result);
    }

    /// How many results the record has so far.
    pub(crate) fn count(&self) -> usize {
        self.results.len() - self.first
    }
}

#[inline]
fn push_within(
    limit: usize,
    result: &Record<'_>,
    results: &mut Records,
) -> Result<(), ProcessError> {
    if results.size() + result.size() + result.headers.as_bytes().len() > limit {
        return Err(BadData::new("the results of the record take more than 128 MiB")
            .of_kind(CauseKind::Limit)
            .into());
    }
    results.push(result);
    Ok(())
}

/// The end of a chain, which writes a key and a value in their plain formats.
struct Serializer {
    formats: [Plain; 2],
    rules: OutputRules,
    /// For the key, the value, and the value as one line.
    buffers: [Vec<u8>; 3],
    tape: Tape,
}

impl Serializer {
    #[inline]
    fn serialize<'a>(
        &'a mut self,
        message: &Message<'a>,
        offset: i64,
    ) -> Result<Record<'a>, BadData> {
        let Self { formats, rules, buffers: [key, value, line], tape } = self;
        if rules.needs_topic && message.topic.is_none() {
            return Err(BadData::new("no processor gave the record a topic")
                .hint("give the output a `topic` for such records"));
        }
        let key = message.key.write("key", formats[0], key)?;
        let value = match message.value.write("value", formats[1], value)? {
            Some(text) if rules.single_line && memchr::memchr(b'\n', text).is_some() => {
                Some(single_line(text, formats[1], tape, line)?)
            }
            value => value,
        };
        let Message { headers, timestamp, topic, partition, .. } = *message;
        Ok(Record { offset, timestamp, key, value, headers, topic, partition })
    }
}

/// `text` without its line breaks, if they mean nothing.
#[cold]
fn single_line<'a>(
    text: &'a [u8],
    format: Plain,
    tape: &mut Tape,
    line: &'a mut Vec<u8>,
) -> Result<&'a [u8], BadData> {
    if let Some(text) = text.strip_suffix(b"\n").filter(|text| !text.contains(&b'\n')) {
        return Ok(text);
    }
    let Some(json) = tape.read(text).ok().filter(|_| format == Plain::Json) else {
        return Err(BadData::new(
            "the value has a line break, and the output is a line per record",
        )
        .hint("set `envelope: true` on the output"));
    };
    line.clear();
    json.write(line);
    Ok(line)
}
