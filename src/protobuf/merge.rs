//! Putting a message's fields in order. Any order is valid on the wire, and so is a field that comes
//! twice: the last scalar wins, messages merge, and a member of a oneof clears the others.

use std::collections::HashMap;

use super::schema::{Kind, Label, Message};
use super::wire::Cursor;
use crate::schema::SchemaMismatch;

/// The same message with its known fields in order of number, each once unless it is repeated.
/// The messages inside it are only concatenated.
pub(super) fn merge(message: &Message, bytes: &[u8]) -> Result<Vec<u8>, SchemaMismatch> {
    let (mut cursor, mut found) = (Cursor(bytes), Vec::new());
    loop {
        let before = cursor.0;
        let Some(tag) = cursor.tag()? else { break };
        let payload = cursor.payload(tag)?;
        let whole = &before[..before.len() - cursor.0.len()];
        found.extend(message.place(tag.number).map(|place| (place, tag, payload, whole)));
    }
    // From the end, a oneof keeps its last member until another one is met.
    let mut winners = HashMap::new();
    found.reverse();
    found.retain(|(place, ..)| {
        message.fields[*place].oneof.is_none_or(|oneof| {
            let winner = winners.entry(oneof).or_insert(Some(*place));
            winner.take_if(|winner| winner != place);
            winner.is_some()
        })
    });
    found.reverse();
    found.sort_by_key(|(place, ..)| *place);

    let mut merged = Vec::with_capacity(bytes.len());
    for run in found.chunk_by(|one, other| one.0 == other.0) {
        let field = &message.fields[run[0].0];
        let misfit = run.iter().find(|(_, tag, ..)| tag.wire_type != field.tag.wire_type);
        match (field.label, field.kind, misfit) {
            (Label::Repeated | Label::Packed | Label::Map, ..) => {
                run.iter().for_each(|(.., whole)| merged.extend_from_slice(whole));
            }
            // The decoder reports it, with the field's name.
            (.., Some((.., whole))) => merged.extend_from_slice(whole),
            (_, Kind::Message(_), None) => field.tag.enclose(&mut merged, |merged| {
                run.iter().for_each(|(_, _, payload, _)| merged.extend_from_slice(payload.bytes));
                Ok::<_, SchemaMismatch>(())
            })?,
            _ => merged.extend_from_slice(run[run.len() - 1].3),
        }
    }
    Ok(merged)
}
