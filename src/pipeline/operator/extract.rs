//! What all operators have in common: `name` and `by`, and making a row of a record.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Description, Grouping, Results, Signature, TimeUse, carried};
use crate::client::internal::is_topic_name;
use crate::jq::{self, Tape};
use crate::pipeline::config::{Field, Section};
use crate::pipeline::error::{BadData, ProcessError};
use crate::pipeline::processor::{
    Bindings, Datum, Emitter, Filter, Message, Placement, Processor, ProcessorConfig, Reads,
};
use crate::pipeline::record_view::{INPUT, Variables};
use crate::pipeline::records::{Record, now};

/// The `grace` of a window or a join, in milliseconds.
pub(super) const DEFAULT_GRACE: i64 = 5000;
const MAX_NAME: usize = 64;
/// The longest value of `by`, and the longest key of a table's row.
pub(super) const MAX_BY: usize = 32 << 10;

/// The most bytes of one row or one key's state. It is lowered at the start to what the internal
/// topics take. Clones share it.
#[derive(Clone)]
pub(crate) struct RecordLimit(Arc<AtomicUsize>);

impl Default for RecordLimit {
    fn default() -> Self {
        Self(Arc::new(AtomicUsize::new(64 << 20)))
    }
}

impl RecordLimit {
    #[inline]
    pub(crate) fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub(crate) fn lower(&self, bytes: usize) {
        self.0.fetch_min(bytes, Relaxed);
    }
}

#[cold]
pub(super) fn too_large(what: impl fmt::Display, size: usize, limit: usize) -> BadData {
    BadData::new(format_args!(
        "{what} would take {size} bytes, and a record of the internal topics has room for {limit}"
    ))
    .hint("raise max.message.bytes on the changelog and repartition topics")
}

/// The keys that every operator has.
pub(super) struct Common {
    /// It has the user's `args` and `limits`, and writes JSON.
    pub(super) builder: jq::Builder,
    pub(super) keyed: Option<(Description, Filter)>,
}

impl Common {
    pub(super) fn read(section: &mut Section<'_>, kind: &str, results: Results) -> Self {
        let builder = Filter::read_builder(section).raw_output(false);
        let name = section.required("name", "NAME").and_then(|field| name(&field));
        let by = match section.optional("by") {
            Some(field) => Filter::read(&field, &builder).zip(field.verbatim().map(str::trim)),
            None => {
                let path = format!("{}.by, which is $key by default", section.field.path);
                builder.compile("$key").ok().map(|filter| (Filter::new(filter, path), "$key"))
            }
        };
        let keyed = name.zip(by).map(|(name, (by, text))| {
            let description = Description {
                name,
                site: section.field.site(),
                grouping: if text == "$key" { Grouping::Key } else { Grouping::Other },
                topic: None,
                signature: Signature::default()
                    .with("the kind of processor", kind)
                    .with("`by`", text),
                time: TimeUse::None,
                results,
                carries_records: true,
            };
            (description, by)
        });
        Self { builder, keyed }
    }
}

pub(super) fn name(field: &Field<'_>) -> Option<String> {
    let name = field.name()?;
    if name.len() > MAX_NAME || !is_topic_name(name.as_bytes()) {
        return field.reject(
            format!("{name:?} cannot be part of a topic's name"),
            format!("use at most {MAX_NAME} letters, digits, dots, dashes and underscores"),
        );
    }
    Some(name)
}

/// A duration in whole milliseconds, of at least `least`.
pub(super) fn millis(field: &Field<'_>, least: i64) -> Option<i64> {
    let duration = field.duration()?;
    match duration.as_millis() as i64 {
        millis if millis >= least && duration.subsec_nanos() % 1_000_000 == 0 => Some(millis),
        _ => field.reject(
            format!("must be a whole number of milliseconds, and at least {least}"),
            "write it as 500ms, 30s or 1h",
        ),
    }
}

/// The buffers for the values of filters.
#[derive(Default)]
pub(super) struct Scratch {
    pub(super) results: jq::Output,
    pub(super) canonical: Canonical,
}

#[derive(Default)]
pub(super) struct Canonical {
    tape: Tape,
    json: Vec<u8>,
}

impl Canonical {
    /// The canonical form of a filter's result.
    #[inline]
    pub(super) fn of<'a>(&'a mut self, json: &'a [u8]) -> Result<&'a [u8], BadData> {
        // jq spells a string in only one way, and so it does a short whole number, or an array of such.
        let is_plain = |byte: &u8| byte.is_ascii_digit() || matches!(byte, b'[' | b',' | b']');
        if json.starts_with(b"\"") || json.len() <= 40 && json.iter().all(is_plain) {
            return Ok(json);
        }
        self.json.clear();
        self.tape.read(json).map_err(BadData::new)?.write_canonical(&mut self.json);
        Ok(&self.json)
    }
}

impl Scratch {
    /// The canonical value of `by`, which is not null.
    #[inline]
    pub(super) fn key(&mut self, by: &Filter, variables: &Variables<'_>) -> Result<&[u8], BadData> {
        match self.key_or_null(by, variables)? {
            b"null" => Err(by
                .blame(BadData::new("the key to group by is null").hint(
                    "drop such records first with select(…), or give `by` a default with //",
                ))),
            key => Ok(key),
        }
    }

    #[inline]
    pub(super) fn key_or_null(
        &mut self,
        by: &Filter,
        variables: &Variables<'_>,
    ) -> Result<&[u8], BadData> {
        let json = by.run_for_one(variables[INPUT], variables, &mut self.results)?.bytes();
        match self.canonical.of(json.unwrap_or_default()).map_err(|bad| by.blame(bad))? {
            key if key.len() > MAX_BY => Err(by.blame(BadData::new(format_args!(
                "the key to group by takes {} bytes, and the limit is {MAX_BY}",
                key.len()
            )))),
            key => Ok(key),
        }
    }
}

/// The extractor of an operator whose rows hold the whole record. A tombstone that has no value
/// of `by` gets the key `null`.
#[derive(Clone)]
pub(super) struct CarryRecord {
    pub(super) by: Filter,
    pub(super) limit: RecordLimit,
}

impl ProcessorConfig for CarryRecord {
    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let (reads, (bindings, scratch, body)) = (Reads::of([&self.by]), Default::default());
        Some(Box::new(Carrier { config: self, reads, bindings, scratch, body }))
    }
}

struct Carrier {
    config: Arc<CarryRecord>,
    reads: Reads,
    bindings: Bindings,
    scratch: Scratch,
    body: Vec<u8>,
}

impl Processor for Carrier {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { config, reads, bindings, scratch, body } = self;
        let variables =
            bindings.bind(message, next.origin, next.record.offset, *reads, &config.by)?;
        let key = match scratch.key(&config.by, &variables) {
            Err(bad) if matches!(message.value, Datum::Absent) && !bad.is_fatal() => b"null",
            key => key?,
        };
        body.clear();
        carried::write(message, body);
        push_row(key, body, message.timestamp, config.limit.get(), next)
    }
}

#[inline]
pub(super) fn push_row(
    key: &[u8],
    body: &[u8],
    timestamp: i64,
    limit: usize,
    next: &mut Emitter<'_>,
) -> Result<(), ProcessError> {
    if key.len() + body.len() > limit {
        return Err(too_large("the record", key.len() + body.len(), limit).into());
    }
    let row = Record { offset: next.record.offset, ..Record::plain(key, Some(body), timestamp) };
    next.push_bounded(&row)
}

/// Refuses a timestamp that must not move any time. It holds `time.max_ahead`, in milliseconds.
pub(crate) struct CheckTime(pub(crate) i64);

impl ProcessorConfig for CheckTime {
    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        Some(Box::new(TimeChecker { max_ahead: self.0, latest: -1 }))
    }
}

struct TimeChecker {
    max_ahead: i64,
    /// The latest timestamp that was allowed when the clock was last read.
    latest: i64,
}

impl Processor for TimeChecker {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let timestamp = message.timestamp;
        if timestamp > self.latest {
            self.latest = now() + self.max_ahead;
        }
        if (0..=self.latest).contains(&timestamp) {
            return next.emit(message);
        }
        Err(ProcessError::Failed(match timestamp < 0 {
            true => BadData::new("the record has no timestamp")
                .hint("set one with a jq processor's `timestamp`"),
            false => BadData::new(format_args!(
                "the timestamp {timestamp} is {} s past the clock, which is more than time.max_ahead",
                (timestamp - now()) / 1000
            ))
            .hint("check that it is in milliseconds"),
        }))
    }
}
