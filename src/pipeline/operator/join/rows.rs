//! Remembering each row's value of `by`, so that a row which moves or is deleted leaves its match.
//! Of change events it keeps the whole row, for the values that Debezium does not send again.

use super::Join;
use super::change::{Change, Kind, Version, row_key};
use crate::pipeline::debezium::complete_row;
use crate::pipeline::operator::bag::Bags;
use crate::pipeline::operator::{Context, Fault, Operator, Row};
use crate::state::NEVER;
use crate::table::Side;

pub(super) struct Rows {
    /// By side: whether a row may lack values that its last version had.
    keeps_values: [bool; 2],
    ids: Bags,
    buffers: [Vec<u8>; 2],
}

impl Rows {
    pub(super) fn new(join: &Join) -> Self {
        let keeps_values = join.sides.each_ref().map(|side| side.is_unwrapped());
        Self { keeps_values, ids: Bags::default(), buffers: Default::default() }
    }
}

impl Operator for Rows {
    fn process(&mut self, row: &Row<'_>, context: &mut Context<'_>) -> Result<(), Fault> {
        let Self { keeps_values, ids, buffers: [key, body] } = self;
        let mut change = Change::read(row.body)?;
        let (key, keeps_value) =
            (row_key(change.side, change.id, key), keeps_values[change.side as usize]);
        let slot = context.store.find(key)?;
        let old = context.store.value(slot).map(Change::read_stored).transpose()?;
        let earlier = old.filter(|_| keeps_value).map(|(_, old)| old.value);
        let value = earlier.map_or(change.value.into(), |it| complete_row(it, change.value));
        if value.len() > change.value.len() {
            context.check_size(
                row.key,
                key.len() + row.body.len() + value.len() - change.value.len(),
            )?;
        }
        change.value = &value;
        if let Some((by, old)) = old {
            change.version = old.version;
            if change.kind == Kind::Delete || by != row.key {
                let kind = if change.kind == Kind::Delete { Kind::Delete } else { Kind::Leave };
                body.clear();
                Change { kind, record: &[], value: &[], ..change }.write(body);
                context.output.row(by, body, i64::MIN);
                change.version.moves += 1;
            }
        }
        if change.kind == Kind::Delete {
            context.store.delete(slot);
            return Ok(());
        }
        if old.is_none() && change.side == Side::Left {
            change.version = Version { generation: ids.next_id(context.store)?, moves: 0 };
        }
        body.clear();
        change.write(body);
        context.output.row(row.key, body, row.timestamp);
        let value = if keeps_value { change.value } else { &[] };
        Change { id: &[], timestamp: 0, record: &[], value, ..change }.write_stored(row.key, body);
        if context.store.value(slot) != Some(body) {
            context.store.put(slot, key, body, NEVER);
        }
        Ok(())
    }
}
