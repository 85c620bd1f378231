//! What goes around the processors of a chain that has Avro, a join or `unwrap_cdc`.
//!
//! The processors only ever see JSON. A chain with none of the three never comes here.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use kajaq_protocol::batch::WireHeaders;

use super::datum::Datum;
use super::unwrap::{self, Unwrap};
use super::{Chain, Location, Passing};
use crate::avro::{Encoder, Part, Registry};
use crate::jq::{self, Tape};
use crate::pipeline::decoder::{Decoder, Encoded};
use crate::pipeline::error::BadData;
use crate::pipeline::format::Format;
use crate::pipeline::records::{Record, Records};
use crate::table::Outcome;

/// For the key and for the value. Each that the output needs is set before the first record.
pub(crate) type Encoders = [OnceLock<Encoder>; 2];

pub(crate) struct Adapter {
    pub(crate) registry: Option<Arc<Registry>>,
    /// The formats of the left and the right values.
    pub(crate) join: Option<[Format; 2]>,
    pub(crate) unwrap: Option<Unwrap>,
    pub(crate) encoders: Arc<Encoders>,
}

#[derive(Default)]
pub(super) struct Scratch {
    decoder: Decoder,
    tape: Tape,
    key: Vec<u8>,
    value: Vec<u8>,
    picked: Vec<u8>,
    headers: Vec<u8>,
    unwrap: unwrap::Scratch,
    /// Results that are still JSON.
    plain: Records,
    encoded: [Vec<u8>; 2],
}

/// Runs the processors on a record, and appends all of its results or none.
pub(super) type Process<'a> = dyn FnMut(&Passing<'_>, &mut Records) -> Result<(), BadData> + 'a;

impl Adapter {
    /// On failure, some results may have been appended.
    pub(super) fn apply<'s>(
        &self,
        chain: &Chain,
        record: &Record<'_>,
        location: Location<'_>,
        process: &mut Process<'_>,
        scratch: &'s mut Scratch,
        results: &mut Records,
    ) -> Result<(), BadData> {
        let Scratch { decoder, tape, key, value, picked, headers, unwrap, plain, encoded } =
            scratch;
        let rows = self.pick_rows(chain, record, decoder, picked);
        let mut read = |part, bytes, [format, output]: [Format; 2], json: &'s mut Vec<u8>| {
            let Some(bytes) = bytes else { return Ok(Datum::Absent) };
            if format != Format::Avro && (output != Format::Avro || format == Format::Json) {
                return Ok(Datum::Wire(bytes, format));
            }
            let header = Part::find(part, record.headers);
            json.clear();
            decoder.append(&self.registry, Encoded { part, format, header, bytes }, json)?;
            Ok::<_, BadData>(datum(json, tape))
        };
        let key = read(Part::Key, record.key, [chain.input.key, chain.output.key], key)?;
        let value = match self.join {
            None if let Some([_, after]) = rows.clone() => Datum::Json(&picked[after]),
            None => {
                read(Part::Value, record.value, [chain.input.value, chain.output.value], value)?
            }
            Some(formats) => match location.joined.and_then(|joined| joined.outcome(record.offset))
            {
                None => return Err(BadData::new("the record has no key, so it cannot be joined")),
                Some(Outcome::Nothing) => return Ok(()),
                Some(Outcome::Delete) => Datum::Absent,
                Some(Outcome::Pair { left, right }) => {
                    self.write_pair([Some(left), right.as_deref()], formats, decoder, value)?;
                    Datum::Json(value)
                }
            },
        };
        let headers = self.without_schema_ids(chain, record.headers, headers);
        let passing = Passing {
            key,
            value,
            headers,
            timestamp: record.timestamp,
            topic: None,
            partition: None,
        };

        let encodes = chain.output.has_avro();
        plain.clear();
        let target = if encodes { &mut *plain } else { &mut *results };
        match (self.unwrap, self.join) {
            (Some(_), _) if let Some([before, _]) = rows => {
                unwrap::apply_rows(
                    &passing,
                    picked.get(before).filter(|row| !row.is_empty()),
                    process,
                    unwrap,
                    target,
                )?;
            }
            (Some(settings), _) => {
                let schema = decoder.avro.latest().filter(|_| chain.input.value == Format::Avro);
                settings.apply(&passing, schema, process, unwrap, target)?;
            }
            (None, Some(_)) => pair_or_delete(chain, &passing, location, process, target)?,
            (None, None) => process(&passing, target)?,
        }
        plain.iter().try_for_each(|result| {
            let [key, value] = encoded;
            let key = self.encode(Part::Key, result.key, tape, key)?;
            let value = self.encode(Part::Value, result.value, tape, value)?;
            results.push(&Record { key, value, ..result });
            Ok(())
        })
    }

    /// For the usual change event in Avro, decodes only the rows that count, and gives their places
    /// in `json`: the one before, which may be empty, and the one after.
    #[inline]
    fn pick_rows(
        &self,
        chain: &Chain,
        record: &Record<'_>,
        decoder: &mut Decoder,
        json: &mut Vec<u8>,
    ) -> Option<[Range<usize>; 2]> {
        let rekeys = self.unwrap.filter(|_| chain.input.value == Format::Avro)?.rekeys;
        let (registry, header) = (self.registry.as_ref()?, Part::Value.find(record.headers));
        let (_, schema, body) =
            decoder.avro.unframe(registry, Part::Value, header, record.value?).ok()?;
        json.clear();
        let [operation, before, after] =
            schema.pick(body, ["op", if rekeys { "before" } else { "" }, "after"], json)?;
        let is_row = |place: &Range<usize>| json[place.clone()].starts_with(b"{");
        match &json[operation] {
            _ if !is_row(&after) => None,
            b"\"c\"" | b"\"r\"" => Some([0..0, after]),
            b"\"u\"" if !rekeys || is_row(&before) => Some([before, after]),
            _ => None,
        }
    }

    fn write_pair(
        &self,
        rows: [Option<&[u8]>; 2],
        formats: [Format; 2],
        decoder: &mut Decoder,
        json: &mut Vec<u8>,
    ) -> Result<(), BadData> {
        json.clear();
        for (index, (name, before)) in
            [("left", "{\"left\":"), ("right", ",\"right\":")].into_iter().enumerate()
        {
            json.extend_from_slice(before.as_bytes());
            let Some(bytes) = rows[index] else {
                json.extend_from_slice(b"null");
                continue;
            };
            let row = Encoded { part: Part::Value, format: formats[index], header: None, bytes };
            let appended = decoder.append(&self.registry, row, json);
            appended.map_err(|bad| bad.at(format_args!("in the {name} row of the join")))?;
        }
        json.push(b'}');
        Ok(())
    }

    /// Leaves out the headers that name the schema of bytes which do not reach the output.
    fn without_schema_ids<'a>(
        &self,
        chain: &Chain,
        headers: WireHeaders<'a>,
        wire: &'a mut Vec<u8>,
    ) -> WireHeaders<'a> {
        let is_stale = |name: &[u8]| {
            let (input, output) = (chain.input, chain.output);
            name == Part::Key.header() && [input.key, output.key].contains(&Format::Avro)
                || name == Part::Value.header()
                    && (self.join.is_some() || [input.value, output.value].contains(&Format::Avro))
        };
        if !headers.iter().any(|(name, _)| is_stale(name)) {
            return headers;
        }
        wire.clear();
        WireHeaders::encode(headers.iter().filter(|(name, _)| !is_stale(name)), wire)
    }

    fn encode<'a>(
        &self,
        part: Part,
        json: Option<&'a [u8]>,
        tape: &mut Tape,
        avro: &'a mut Vec<u8>,
    ) -> Result<Option<&'a [u8]>, BadData> {
        let (Some(encoder), Some(json)) = (self.encoders[part as usize].get(), json) else {
            return Ok(json);
        };
        let name = part.name();
        let value = tape
            .read(json)
            .map_err(|cause| BadData::new(format_args!("the {name} is not JSON: {cause}")))?;
        avro.clear();
        encoder.encode(value, avro).map_err(|misfit| {
            BadData::new(format_args!("the {name} does not fit the output's Avro schema: {misfit}"))
        })?;
        Ok(Some(avro))
    }
}

/// After a join every change reaches the output, or an earlier result would stay there for good.
fn pair_or_delete(
    chain: &Chain,
    record: &Passing<'_>,
    location: Location<'_>,
    process: &mut Process<'_>,
    results: &mut Records,
) -> Result<(), BadData> {
    let (before, tombstone) = (results.len(), Passing { value: Datum::Absent, ..*record });
    if !matches!(record.value, Datum::Absent) {
        process(record, results)?;
    }
    if results.len() == before {
        process(&tombstone, results)?;
    }
    if results.len() == before {
        chain.emit_unprocessed(&tombstone, location.offset, results)?;
    }
    Ok(())
}

/// `json` as a filter's result would be: a string loses its quotes, in place.
fn datum<'a>(json: &'a mut Vec<u8>, tape: &mut Tape) -> Datum<'a> {
    let string = json.starts_with(b"\"").then(|| tape.read(json).ok()).flatten();
    let Some(text) = string.and_then(jq::View::text) else { return Datum::Json(json) };
    json.clear();
    json.extend_from_slice(text.as_bytes());
    Datum::Text(json)
}
