//! The first processor after a join, which writes `{left, right}` for each record.

use std::sync::Arc;

use kajaq_protocol::batch::WireHeaders;
use tokio::sync::OwnedRwLockReadGuard;

use super::Join;
use crate::pipeline::codec::{Decoder, Encoded, Format, Part};
use crate::pipeline::error::{BadData, ProcessError};
use crate::pipeline::processor::{
    Datum, Effects, Emitter, Message, Placement, Processor, ProcessorConfig, emit_or_delete,
    without_header,
};
use crate::table::Outcome;

/// What the records of one run were joined to. It is their attachment.
pub(super) struct Joined {
    /// In order of offset. A record with no key has none.
    pub(super) outcomes: Vec<(i64, Outcome)>,
    /// Holds the other side back until these results are acknowledged or given up.
    pub(super) _turn: OwnedRwLockReadGuard<()>,
}

impl Joined {
    fn outcome(&self, offset: i64) -> Option<&Outcome> {
        let index = self.outcomes.binary_search_by_key(&offset, |(offset, _)| *offset).ok()?;
        Some(&self.outcomes[index].1)
    }
}

impl ProcessorConfig for Join {
    fn effects(&self) -> Effects {
        Effects { deletes_by_key: true, ..Effects::default() }
    }

    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let decoders = self.value_formats.each_ref().map(Format::decoder);
        Some(Box::new(Pairs { join: self, decoders, json: Vec::new(), headers: Vec::new() }))
    }
}

struct Pairs {
    join: Arc<Join>,
    /// For the left rows, and the right.
    decoders: [Box<dyn Decoder>; 2],
    json: Vec<u8>,
    headers: Vec<u8>,
}

impl Processor for Pairs {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { join, decoders, json, headers } = self;
        let joined = next.origin.attachment.and_then(|it| it.downcast_ref::<Joined>());
        let headers = without_header(message.headers, &[Part::Value.header()], headers);
        let value = match joined.and_then(|joined| joined.outcome(next.record.offset)) {
            None => {
                return Err(BadData::new("the record has no key, so it cannot be joined").into());
            }
            Some(Outcome::Nothing) => return Ok(()),
            Some(Outcome::Delete) => Datum::Absent,
            Some(Outcome::Pair { left, right }) => {
                write_pair([Some(left), right.as_deref()], &join.topics, decoders, json)?;
                Datum::Json(json)
            }
        };
        emit_or_delete(&Message { value, headers, ..*message }, next)
    }
}

fn write_pair(
    rows: [Option<&[u8]>; 2],
    topics: &[String; 2],
    decoders: &mut [Box<dyn Decoder>; 2],
    json: &mut Vec<u8>,
) -> Result<(), ProcessError> {
    json.clear();
    let sides = [("left", "{\"left\":"), ("right", ",\"right\":")];
    for (((name, before), row), (topic, decoder)) in
        sides.into_iter().zip(rows).zip(topics.iter().zip(decoders))
    {
        json.extend_from_slice(before.as_bytes());
        let Some(bytes) = row else {
            json.extend_from_slice(b"null");
            continue;
        };
        let row = Encoded { part: Part::Value, topic, bytes, headers: WireHeaders::EMPTY };
        decoder.decode(row, json).map_err(|error| match error {
            ProcessError::Failed(bad) => {
                bad.at(format_args!("in the {name} row of the join")).into()
            }
            pending => pending,
        })?;
    }
    json.push(b'}');
    Ok(())
}
