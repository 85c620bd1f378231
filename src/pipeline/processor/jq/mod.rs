//! The `jq` processor.

mod bindings;
mod config;
mod filter;

use std::sync::{Arc, Once};

use kajaq_protocol::batch::WireHeaders;

pub(crate) use self::bindings::{Bindings, Reads};
pub(crate) use self::config::from_query;
pub(super) use self::config::read;
pub(crate) use self::filter::Filter;
use super::{Datum, Effects, Emitter, Message, Placement, Processor, ProcessorConfig, headers};
use crate::client::internal::{TOPIC_NAME_RULE, is_topic_name};
use crate::jq;
use crate::pipeline::codec::Plain;
use crate::pipeline::error::{BadData, ProcessError};
use crate::pipeline::record_view::Variables;

/// What becomes of a tombstone that comes in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Tombstones {
    #[default]
    Keep,
    Drop,
    Filter,
}

/// The filters that set one part each of a result's record.
#[derive(Default)]
struct Parts {
    key: Option<Filter>,
    headers: Option<Filter>,
    topic: Option<Filter>,
    partition: Option<Filter>,
    timestamp: Option<Filter>,
    tombstone: Option<Filter>,
}

impl Parts {
    fn filters(&self) -> impl Iterator<Item = &Filter> {
        let Self { key, headers, topic, partition, timestamp, tombstone } = self;
        [key, headers, topic, partition, timestamp, tombstone].into_iter().flatten()
    }
}

struct Jq {
    query: Filter,
    /// Whether `query` was left out, so that a value need not be parsed to pass.
    is_implicit: bool,
    parts: Parts,
    tombstones: Tombstones,
    output_raw: bool,
    has_parts: bool,
    parts_read_result: bool,
    parts_read: Reads,
    /// By the parts and the query.
    all_read: Reads,
    lost_key: Once,
}

struct Instance {
    config: Arc<Jq>,
    output_format: Plain,
    /// Whether a later filter or an encoder reads the results.
    is_read_again: bool,
    scratch: Scratch,
}

impl ProcessorConfig for Jq {
    fn effects(&self) -> Effects {
        Effects {
            routes: self.parts.topic.is_some(),
            sets_key: self.parts.key.is_some(),
            sets_timestamp: self.parts.timestamp.is_some(),
            rekeys: self.parts.key.as_ref().is_some_and(Filter::reads_row),
            writes_raw: self.output_raw,
            ..Effects::default()
        }
    }

    fn instantiate(self: Arc<Self>, placement: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let output_format = placement.output.value.plain;
        let is_read_again = placement.is_followed || self.parts_read_result;
        let scratch = Scratch::default();
        Some(Box::new(Instance { config: self, output_format, is_read_again, scratch }))
    }
}

impl Processor for Instance {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        self.config.apply(
            message,
            (self.output_format, self.is_read_again),
            &mut self.scratch,
            next,
        )
    }
}

#[derive(Default)]
struct Scratch {
    bindings: Bindings,
    results: jq::Output,
    parts: PartsScratch,
}

#[derive(Default)]
struct PartsScratch {
    result: String,
    key: jq::Output,
    topic: jq::Output,
    other: jq::Output,
    headers: headers::Encoder,
}

impl Jq {
    fn new(
        query: Filter,
        is_implicit: bool,
        parts: Parts,
        tombstones: Tombstones,
        output_raw: bool,
    ) -> Self {
        let parts_read = Reads::of_variables(parts.filters());
        let all_read = parts_read.or(Reads::of([&query]));
        let has_parts = parts.filters().next().is_some();
        let parts_read_result = parts.filters().any(Filter::reads_input);
        Self {
            query,
            is_implicit,
            parts,
            tombstones,
            output_raw,
            has_parts,
            parts_read_result,
            parts_read,
            all_read,
            lost_key: Once::new(),
        }
    }

    /// Hands each result of `record` to `next`. Values leave the pipeline in `output_format`.
    #[inline]
    fn apply(
        &self,
        record: &Message<'_>,
        (output_format, is_read_again): (Plain, bool),
        scratch: &mut Scratch,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let runs_query = match (record.value, self.tombstones) {
            (Datum::Absent, Tombstones::Drop) => return Ok(()),
            (Datum::Absent, tombstones) => tombstones == Tombstones::Filter,
            (Datum::Wire(_, format), _) if format != output_format => true,
            _ => !self.is_implicit || self.output_raw,
        };
        let reads = if runs_query { self.all_read } else { self.parts_read };
        let Scratch { bindings, results, parts } = scratch;
        let variables =
            bindings.bind(record, next.origin, next.record.offset, reads, &self.query)?;
        if !runs_query {
            let mut record = *record;
            self.set_parts(&mut record, &variables, parts)?;
            return next.emit(&record);
        }
        let scanned = self.query.run_handing_on(&variables, is_read_again, results)?;
        if let Some(only) = &scanned {
            let mut result = Message { value: Datum::Json(only.json()), ..*record };
            if self.has_parts {
                self.set_parts(&mut result, &variables, parts)?;
            }
            return next.emit(&result);
        }
        for index in 0..results.len() {
            let mut result = Message { value: Datum::from_result(results, index), ..*record };
            if self.has_parts {
                self.set_parts(&mut result, &variables, parts)?;
            }
            if let (true, Datum::Text(text)) = (self.output_raw, result.value) {
                result.value = Datum::Wire(text, Plain::Json);
            }
            next.emit(&result)?;
        }
        Ok(())
    }

    fn set_parts<'a>(
        &self,
        record: &mut Message<'a>,
        variables: &Variables<'_>,
        scratch: &'a mut PartsScratch,
    ) -> Result<(), BadData> {
        let PartsScratch { result, key, topic, other, headers } = scratch;
        let input = match self.parts_read_result {
            true => record.value.read("value", result)?,
            false => jq::Input::Null,
        };
        if let Some(filter) = &self.parts.key {
            let key = filter.run_for_one(input, variables, key)?;
            if key.is_null()
                && matches!(record.value, Datum::Absent)
                && !matches!(record.key, Datum::Absent)
            {
                self.lost_key.call_once(|| warn_of_lost_key(filter));
            }
            record.key = if key.is_null() { Datum::Absent } else { key };
        }
        if let Some(filter) = &self.parts.headers {
            let listed = filter.run_for_one(input, variables, other)?;
            let encoded: Result<WireHeaders<'a>, _> = headers.encode(listed);
            record.headers = encoded.map_err(|bad| filter.blame(bad))?;
        }
        if let Some(filter) = &self.parts.topic {
            let name = filter.run_for_one(input, variables, topic)?;
            record.topic = topic_name(name).map_err(|bad| filter.blame(bad))?.or(record.topic);
        }
        if let Some(filter) = &self.parts.partition {
            let number = whole(filter.run_for_one(input, variables, other)?, i32::MAX.into());
            let number = number.map_err(|bad| filter.blame(bad))?;
            record.partition = number.map(|number| number as i32).or(record.partition);
        }
        if let Some(filter) = &self.parts.timestamp {
            let millis = whole(filter.run_for_one(input, variables, other)?, i64::MAX);
            record.timestamp = millis.map_err(|bad| filter.blame(bad))?.unwrap_or(record.timestamp);
        }
        if let Some(filter) = &self.parts.tombstone
            && !matches!(
                filter.run_for_one(input, variables, other)?,
                Datum::Json(b"null" | b"false")
            )
        {
            record.value = Datum::Absent;
        }
        Ok(())
    }
}

#[cold]
fn warn_of_lost_key(filter: &Filter) {
    let what = filter.blame(BadData::new("a tombstone lost its key, since the filter ran on null"));
    tracing::warn!("{what}; end the filter with `// $key`, or set `tombstones: drop`");
}

fn topic_name(result: Datum<'_>) -> Result<Option<&str>, BadData> {
    match result {
        Datum::Text(name) if is_topic_name(name) => Ok(std::str::from_utf8(name).ok()),
        _ if result.is_null() => Ok(None),
        _ => Err(BadData::new(format_args!(
            "{} cannot name a topic: {TOPIC_NAME_RULE}",
            quote(result)
        ))),
    }
}

/// A whole number from 0 to `most`, or `None` for null.
fn whole(result: Datum<'_>, most: i64) -> Result<Option<i64>, BadData> {
    let parse = |json: &[u8]| {
        let add = |all, byte: &u8| Some(all * 10 + i64::from(char::from(*byte).to_digit(10)?));
        if let Some(number) = (json.len() <= 18).then(|| json.iter().try_fold(0, add)).flatten() {
            return Some(number);
        }
        let text = std::str::from_utf8(json).ok()?;
        let is_exact = |number: &f64| number.fract() == 0.0 && number.abs() < 2f64.powi(53);
        text.parse()
            .ok()
            .or_else(|| text.parse().ok().filter(is_exact).map(|number: f64| number as i64))
    };
    let number = match result {
        _ if result.is_null() => return Ok(None),
        Datum::Json(json) => parse(json).filter(|number| (0..=most).contains(number)),
        _ => None,
    };
    number.map(Some).ok_or_else(|| {
        BadData::new(format_args!("{} is not a whole number from 0 to {most}", quote(result)))
            .hint("convert it with tonumber or floor")
    })
}

/// The start of `result`, for a message.
fn quote(result: Datum<'_>) -> String {
    let start = |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(60)]).into_owned();
    match result {
        Datum::Absent => "null".to_owned(),
        Datum::Text(text) => format!("{:?}", start(text)),
        Datum::Wire(bytes, _) | Datum::Json(bytes) => start(bytes),
    }
}
