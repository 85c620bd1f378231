//! From a batch of records to the writes that have its effect.

use std::collections::HashMap;

use mongodb::bson::doc;

use super::document::{self, Write};
use crate::jq::Tape;
use crate::pipeline::codec::Plain;
use crate::pipeline::error::BadData;
use crate::pipeline::records::Records;
use crate::pipeline::sink::Rejections;

/// A command holds deletes or updates, but not both. The deletes go first, which is safe because
/// they only free values of an index, and the updates that they would undo are left out.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) deletes: Vec<Write>,
    /// In the order of their records.
    pub(super) updates: Vec<Write>,
    /// The records that cannot be made a write.
    pub(super) rejections: Rejections,
}

impl Plan {
    pub(super) fn new(records: &Records, key_format: Plain) -> Self {
        let (mut plan, mut tape) = (Self::default(), Tape::default());
        // By `_id`, the key's number, and whether a later record deletes it.
        let mut keys = HashMap::new();
        for index in (0..records.len()).rev() {
            let record = records.get(index);
            let planned = document::id(&record, key_format, &mut tape).and_then(|id| {
                let bytes = doc! {"": id.clone()}.to_vec().map_err(|error| error.to_string())?;
                let (key, is_deleted) = keys.entry(bytes).or_insert((index, false));
                let write = document::write(index, *key, &record, &id, &mut tape)?;
                let is_undone = *is_deleted;
                *is_deleted |= write.is_delete;
                Ok((!is_undone).then_some(write))
            });
            match planned {
                Ok(Some(write)) if write.is_delete => plan.deletes.push(write),
                Ok(write) => plan.updates.extend(write),
                Err(problem) => {
                    let why = BadData::new(format_args!("for MongoDB, {problem}"));
                    plan.rejections.push((index, why));
                }
            }
        }
        plan.updates.reverse();
        plan
    }
}
