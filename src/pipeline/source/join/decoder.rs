//! The JSON of the rows that a join holds.

use kajaq_protocol::batch::WireHeaders;

use super::Join;
use crate::pipeline::codec::{Decoder, Encoded, Format, Part};
use crate::pipeline::debezium::complete_row;
use crate::pipeline::error::ProcessError;
use crate::table::Side;

/// In front of a row that is held as JSON rather than as it came. No format begins so.
const COMPLETED: &[u8] = b"\xffkajaq.completed";

/// For one side, and one thread.
pub(super) struct RowDecoder {
    topic: String,
    own: Box<dyn Decoder>,
    completed: Box<dyn Decoder>,
}

impl RowDecoder {
    pub(super) fn both(join: &Join) -> [Self; 2] {
        Side::BOTH.map(|side| Self {
            topic: join.topics[side as usize].clone(),
            own: join.value_formats[side as usize].decoder(),
            completed: Format::JSON.decoder(),
        })
    }

    /// Appends one valid JSON text.
    #[inline]
    pub(super) fn decode(&mut self, row: &[u8], json: &mut Vec<u8>) -> Result<(), ProcessError> {
        let (decoder, bytes) = match row.strip_prefix(COMPLETED) {
            Some(bytes) => (&mut self.completed, bytes),
            None => (&mut self.own, row),
        };
        let (topic, headers) = (&*self.topic, WireHeaders::EMPTY);
        decoder.decode(Encoded { part: Part::Value, topic, bytes, headers }, json)
    }

    /// `row`, with the values of `earlier` for Debezium's placeholders.
    pub(super) fn complete(&mut self, earlier: &[u8], row: &[u8]) -> Result<Vec<u8>, ProcessError> {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        self.decode(earlier, &mut old)?;
        self.decode(row, &mut new)?;
        Ok([COMPLETED, &complete_row(&old, &new)].concat())
    }
}
