//! The first processor after a join, which writes `{left, right}` for each record.

use std::sync::Arc;

use tokio::sync::OwnedRwLockReadGuard;

use super::Join;
use super::decoder::RowDecoder;
use crate::pipeline::codec::Part;
use crate::pipeline::error::{BadData, ProcessError};
use crate::pipeline::processor::{
    Datum, Effects, Emitter, Message, PlaceholderCheck, Placement, Processor, ProcessorConfig,
    emit_or_delete, without_header,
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

    fn instantiate(self: Arc<Self>, placement: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let (check, (json, headers)) = (PlaceholderCheck::new(placement), Default::default());
        Some(Box::new(Pairs { decoders: RowDecoder::both(&self), check, json, headers }))
    }
}

struct Pairs {
    /// For the left rows, and the right.
    decoders: [RowDecoder; 2],
    check: PlaceholderCheck,
    json: Vec<u8>,
    headers: Vec<u8>,
}

impl Processor for Pairs {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { decoders, check, json, headers } = self;
        let joined = next.origin.attachment.and_then(|it| it.downcast_ref::<Joined>());
        let headers = without_header(message.headers, &[Part::Value.header()], headers);
        let value = match joined.and_then(|joined| joined.outcome(next.record.offset)) {
            None => {
                return Err(BadData::new("the record has no key, so it cannot be joined").into());
            }
            Some(Outcome::Nothing) => return Ok(()),
            Some(Outcome::Delete) => Datum::Absent,
            Some(Outcome::Pair { left, right }) => {
                write_pair([Some(left), right.as_deref()], decoders, json)?;
                Datum::Json(json)
            }
        };
        emit_or_delete(&Message { value, headers, ..*message }, check, next)
    }
}

fn write_pair(
    rows: [Option<&[u8]>; 2],
    decoders: &mut [RowDecoder; 2],
    json: &mut Vec<u8>,
) -> Result<(), ProcessError> {
    json.clear();
    let sides = [("left", "{\"left\":"), ("right", ",\"right\":")];
    for (((name, before), row), decoder) in sides.into_iter().zip(rows).zip(decoders) {
        json.extend_from_slice(before.as_bytes());
        let Some(row) = row else {
            json.extend_from_slice(b"null");
            continue;
        };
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
