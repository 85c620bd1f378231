//! The two processors that a chain gets when a format has a codec. All others see only JSON.

use kajaq_protocol::batch::WireHeaders;

use super::{Datum, Emitter, Message, Placement, Processor};
use crate::avro::{Branches, Original};
use crate::jq::{Scanned, Tape, View};
use crate::pipeline::codec::{Decoder, Encoded, Encoders, Formats, Part};
use crate::pipeline::error::{BadData, CauseKind, ProcessError};
use crate::pipeline::records::{Record, Records};

const PARTS: [Part; 2] = [Part::Key, Part::Value];

/// Turns the key and the value into JSON, if either the input or the output needs that.
pub(super) struct Decode {
    parts: [Option<PartDecoder>; 2],
    /// The headers that name the schema of bytes which do not reach the output.
    stale_headers: Vec<&'static [u8]>,
    headers: Vec<u8>,
}

struct PartDecoder {
    decoder: Box<dyn Decoder>,
    json: Vec<u8>,
    tape: Tape,
}

impl Decode {
    pub(super) fn create(
        placement: &Placement<'_>,
        decodes_value: bool,
    ) -> Option<Box<dyn Processor>> {
        let Placement { input, output, .. } = placement;
        let has_codec = |part: &Part| input.of(*part).has_codec() || output.of(*part).has_codec();
        let parts = PARTS.map(|part| {
            let is_needed = has_codec(&part) && !input.of(part).is_json();
            (is_needed && (part == Part::Key || decodes_value)).then(|| PartDecoder {
                decoder: input.of(part).decoder_for(part == Part::Value && placement.is_followed),
                json: Vec::new(),
                tape: Tape::default(),
            })
        });
        let stale_headers: Vec<_> = PARTS.into_iter().filter(has_codec).map(Part::header).collect();
        if stale_headers.is_empty() {
            return None;
        }
        Some(Box::new(Self { parts, stale_headers, headers: Vec::new() }))
    }
}

impl Processor for Decode {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { parts: [key, value], stale_headers, headers } = self;
        let mut message = *message;
        if let (Some(PartDecoder { decoder, json, tape }), Some(encoded)) =
            (key, as_read(Part::Key, next))
        {
            decode(&mut **decoder, encoded, json)?;
            message.key = as_result(json, tape);
        }
        let scanned;
        if let (Some(PartDecoder { decoder, json, tape }), Some(encoded)) =
            (value, as_read(Part::Value, next))
        {
            decode(&mut **decoder, encoded, json)?;
            scanned = decoder.outline().and_then(|outline| Scanned::outlined(json, 0, outline));
            message.value =
                scanned.as_ref().map_or_else(|| as_result(json, tape), |it| Datum::Json(it.json()));
        }
        message.headers = without_header(message.headers, stale_headers, headers);
        next.emit(&message)
    }
}

/// The key or value of the input record, unless it is null.
#[inline]
fn as_read<'a>(part: Part, next: &Emitter<'a>) -> Option<Encoded<'a>> {
    let Record { key, value, headers, .. } = *next.record;
    Some(Encoded { part, topic: next.origin.topic, bytes: [key, value][part as usize]?, headers })
}

#[inline]
fn decode(
    decoder: &mut dyn Decoder,
    encoded: Encoded<'_>,
    json: &mut Vec<u8>,
) -> Result<(), ProcessError> {
    json.clear();
    let undecodable = |bad: BadData| bad.within("input").of_kind(CauseKind::Decode);
    decoder.decode(encoded, json).map_err(|error| error.map_failure(undecodable))
}

/// Gives what a filter's result would be: a string loses its quotes.
#[inline]
fn as_result<'a>(json: &'a mut Vec<u8>, tape: &mut Tape) -> Datum<'a> {
    let string = json.starts_with(b"\"").then(|| tape.read(json).ok()).flatten();
    let Some(text) = string.and_then(View::text) else { return Datum::Json(json) };
    json.clear();
    json.extend_from_slice(text.as_bytes());
    Datum::Text(json)
}

/// `headers` without those that have one of `names`.
#[inline]
pub(crate) fn without_header<'a>(
    headers: WireHeaders<'a>,
    names: &[&[u8]],
    wire: &'a mut Vec<u8>,
) -> WireHeaders<'a> {
    let is_named = |(name, _): &(&[u8], _)| names.contains(name);
    if !headers.iter().any(|header| is_named(&header)) {
        return headers;
    }
    wire.clear();
    WireHeaders::encode(headers.iter().filter(|header| !is_named(header)), wire)
}

/// Encodes the results of all the other processors, so it is the first of its chain.
pub(super) struct Encode {
    encoders: Encoders,
    /// For reading the input record again, if an encoder asks which branches its unions took.
    inputs: [(Box<dyn Decoder>, Original); 2],
    results: Records,
    tape: Tape,
    encoded: [Vec<u8>; 2],
}

impl Encode {
    pub(super) fn create(encoders: &Encoders, input: &Formats) -> Option<Box<dyn Processor>> {
        encoders.iter().flatten().next()?;
        let (results, tape, encoded) = Default::default();
        let inputs = PARTS.map(|part| (input.of(part).decoder(), Original::default()));
        Some(Box::new(Self { encoders: encoders.clone(), inputs, results, tape, encoded }))
    }
}

impl Processor for Encode {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { encoders, inputs, results, tape, encoded: [key, value] } = self;
        next.collect(message, results)?;
        let [key_input, value_input] = inputs;
        let [old_key, old_value] = [(Part::Key, key_input), (Part::Value, value_input)].map(
            |(part, (decoder, original))| {
                let encoder = encoders[part as usize].as_ref().filter(|_| !results.is_empty())?;
                decoder
                    .branches(as_read(part, next).filter(|_| encoder.reads_branches())?, original)
            },
        );
        for result in results.iter() {
            let key = encode(encoders, Part::Key, result.key, old_key.as_ref(), tape, key)
                .map_err(unencodable)?;
            let value =
                encode(encoders, Part::Value, result.value, old_value.as_ref(), tape, value)
                    .map_err(unencodable)?;
            next.push(&Record { key, value, ..result });
        }
        Ok(())
    }
}

#[cold]
pub(super) fn unencodable(bad: BadData) -> BadData {
    bad.within("output").of_kind(CauseKind::Encode)
}

fn encode<'a>(
    encoders: &Encoders,
    part: Part,
    json: Option<&'a [u8]>,
    branches: Option<&Branches<'_>>,
    tape: &mut Tape,
    bytes: &'a mut Vec<u8>,
) -> Result<Option<&'a [u8]>, BadData> {
    let (Some(encoder), Some(json)) = (&encoders[part as usize], json) else { return Ok(json) };
    let not_json = |cause| BadData::new(format_args!("the {} is not JSON: {cause}", part.name()));
    bytes.clear();
    let scanned = Scanned::recall(json);
    let value = scanned.as_ref().map_or_else(|| tape.read(json), |known| Ok(known.view()));
    encoder.encode(part, value.map_err(not_json)?, branches, bytes)?;
    Ok(Some(bytes))
}
