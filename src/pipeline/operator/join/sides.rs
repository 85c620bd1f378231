//! A join's extractor: each record passes the processors of its side, and becomes a change.

use std::sync::Arc;

use kajaq_protocol::batch::WireHeaders;

use super::Join;
use super::change::{Change, Kind, UNMATCHED};
use crate::jq::{self, Tape};
use crate::pipeline::codec::{Decoder, Encoded, Format, Part, Plain};
use crate::pipeline::debezium;
use crate::pipeline::error::{BadData, ErrorKind, ProcessError};
use crate::pipeline::operator::extract::{MAX_BY, Scratch, push_row};
use crate::pipeline::operator::{Processors, RecordLimit, carried};
use crate::pipeline::processor::{
    Bindings, Chain, ChainConfig, Datum, Effects, Emitter, Message, Placement, Processor,
    ProcessorConfig, Reads,
};
use crate::pipeline::records::Records;
use crate::state::{Put, Reader};
use crate::table::Side;

pub(super) struct Sides {
    pub(super) join: Arc<Join>,
    /// They follow each side's own.
    pub(super) after: Processors,
    pub(super) limit: RecordLimit,
}

impl ProcessorConfig for Sides {
    fn instantiate(self: Arc<Self>, placement: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let chains = Side::BOTH.map(|side| {
            let config = self.join.side(side);
            let end = |is_first| Arc::new(End { sides: self.clone(), side, is_first }) as _;
            let first = self.join.window.is_none().then(|| end(true));
            let own = config.processors.iter().chain(&self.after).cloned();
            let chain = ChainConfig {
                processors: first.into_iter().chain(own).chain([end(false)]).collect(),
                input: config.formats.clone(),
                output: placement.output.clone(),
                encoders: Default::default(),
                rules: Default::default(),
                meters: placement.meters.clone(),
                is_first: true,
                is_last: false,
            };
            (config.topic.clone(), chain.instantiate())
        });
        Some(Box::new(Fork(chains)))
    }
}

/// Each side's topic and chain. A topic that is joined with itself passes both.
struct Fork([(String, Chain); 2]);

impl Processor for Fork {
    fn process(&mut self, _: &Message<'_>, next: &mut Emitter<'_>) -> Result<(), ProcessError> {
        let topic = next.origin.topic;
        let mut own = self.0.iter_mut().filter(|(each, _)| each == topic);
        own.try_for_each(|(_, chain)| next.apply(chain))
    }

    fn report(&mut self) {
        self.0.iter_mut().for_each(|(_, chain)| chain.report());
    }
}

/// The first or the last processor of a side's chain.
struct End {
    sides: Arc<Sides>,
    side: Side,
    is_first: bool,
}

impl ProcessorConfig for End {
    fn effects(&self) -> Effects {
        Effects { completes_rows: self.is_first, ..Effects::default() }
    }

    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let (join, side) = (self.sides.join.clone(), self.side);
        let (reads, matches_text) = (Reads::of([&join.side(side).by]), join.matches_text());
        let (bindings, scratch, text) = Default::default();
        let by = By { join, side, reads, matches_text, bindings, scratch, text };
        let limit = self.sides.limit.clone();
        if self.is_first {
            let (results, tape, buffers) = Default::default();
            return Some(Box::new(WholeRow { by, limit, results, tape, buffers }));
        }
        let decoders =
            [Plain::Json, Plain::String, Plain::Base64].map(|it| Format::plain(it).decoder());
        Some(Box::new(Extract { by, limit, decoders, buffers: Default::default() }))
    }
}

/// Computes what a side's record is matched on.
struct By {
    join: Arc<Join>,
    side: Side,
    reads: Reads,
    matches_text: bool,
    bindings: Bindings,
    scratch: Scratch,
    text: Vec<u8>,
}

impl By {
    #[inline]
    fn of(&mut self, message: &Message<'_>, next: &Emitter<'_>) -> Result<&[u8], BadData> {
        let filter = &self.join.side(self.side).by;
        let variables =
            self.bindings.bind(message, next.origin, next.record.offset, self.reads, filter)?;
        let by = self.scratch.key_or_null(filter, &variables)?;
        if !self.matches_text || by.starts_with(b"\"") || by == UNMATCHED {
            return Ok(by);
        }
        self.text.clear();
        jq::write_string(&String::from_utf8_lossy(by), &mut self.text);
        match self.text.len() {
            ..=MAX_BY => Ok(&self.text),
            _ => Err(filter.blame(too_long())),
        }
    }
}

fn too_long() -> BadData {
    BadData::new(format_args!("the key takes more than {MAX_BY} bytes"))
}

/// Makes a change of each result that is no tombstone. For [`WholeRow`], it gives the parts of one:
/// `by` and the record as the key, and the JSON as the value.
struct Extract {
    by: By,
    limit: RecordLimit,
    /// By plain format.
    decoders: [Box<dyn Decoder>; 3],
    buffers: [Vec<u8>; 3],
}

impl Processor for Extract {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { by, limit, decoders, buffers: [json, record, body] } = self;
        let topic = next.origin.topic;
        let mut decode = |bytes, plain: Plain| {
            json.clear();
            let encoded = Encoded { part: Part::Value, topic, bytes, headers: WireHeaders::EMPTY };
            decoders[plain as usize].decode(encoded, json)
        };
        let value = match message.value {
            Datum::Absent => return Ok(()),
            Datum::Json(value) => value,
            Datum::Wire(bytes, plain) => decode(bytes, plain).map(|()| &json[..])?,
            Datum::Text(text) => decode(text, Plain::String).map(|()| &json[..])?,
        };
        let (side, is_event) = (by.side, by.join.window.is_some());
        let by = by.of(message, next)?;
        // An event that matches nothing still moves its partition's time.
        if by == UNMATCHED && side == Side::Right && !is_event {
            return Ok(());
        }
        record.clear();
        if side == Side::Left {
            carried::write(&Message { value: Datum::Absent, ..*message }, record);
        }
        body.clear();
        if !is_event {
            body.put_bytes(by);
            body.extend_from_slice(record);
            return push_row(body, value, message.timestamp, limit.get(), next);
        }
        Change { kind: Kind::Put, record, value, ..Change::empty(side, message.timestamp) }
            .write(body);
        push_row(by, body, message.timestamp, limit.get(), next)
    }
}

/// Makes one change of what the later processors make of a table's row. Nothing is a delete.
struct WholeRow {
    by: By,
    limit: RecordLimit,
    results: Records,
    tape: Tape,
    buffers: [Vec<u8>; 3],
}

impl Processor for WholeRow {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { by, limit, results, tape, buffers: [bare, unmatched, body] } = self;
        next.collect(message, results)?;
        if results.len() > 1 {
            let problem =
                format_args!("the row gives {} results, and a table has one", results.len());
            return Err(BadData::new(problem).hint("collect them in an array, with […]").into());
        }
        let (side, config) = (by.side, by.join.side(by.side));
        let id = match (message.key, message.key.bytes()) {
            (Datum::Wire(key, Plain::Json), _) if config.is_unwrapped() => {
                debezium::bare_key(key, tape, bare)
            }
            (_, Some(key)) => key,
            (_, None) if results.is_empty() => return Ok(()),
            (_, None) => {
                return Err(BadData::new("the record has no key, so it is no row of a table")
                    .hint("give the join `within`, if its records are events")
                    .into());
            }
        };
        if id.len() > MAX_BY {
            return Err(too_long().into());
        }
        // A delete moves no time.
        let (mut change, mut timestamp) = (Change::empty(side, message.timestamp), i64::MIN);
        let mut key = match results.iter().next() {
            Some(row) => {
                let mut parts = Reader(row.key.unwrap_or_default());
                let by = parts.bytes().map_err(|_| {
                    BadData::new("a row cannot be read back").fatal(ErrorKind::Internal)
                })?;
                let (record, value) = (parts.0, row.value.unwrap_or_default());
                timestamp = row.timestamp;
                change = Change { kind: Kind::Put, timestamp, record, value, ..change };
                by
            }
            None if by.join.tracks(&config.topic) => &[],
            None => by.of(message, next)?,
        };
        if key == UNMATCHED {
            unmatched.clear();
            unmatched.extend(UNMATCHED.iter().chain(id));
            key = unmatched;
        }
        body.clear();
        Change { id, ..change }.write(body);
        // In a store, the row's key comes twice.
        push_row(key, body, timestamp, limit.get().saturating_sub(id.len()), next)
    }
}
