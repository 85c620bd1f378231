//! Fetch responses that hold message formats v0 and v1.

use bytes::Bytes;
use kajaq_protocol::batch::{self, BatchError, Batches};

/// `records` as they are if the batch at `offset` is in format v2, and otherwise the old messages
/// from there on, converted. Where the format changes, the next fetch takes over.
pub(super) fn as_v2(records: &Bytes, offset: i64, limit: usize) -> Result<Bytes, BatchError> {
    let mut records = records.clone();
    loop {
        let mut batches = Batches::new(&records);
        let old = loop {
            let rest = batches.remainder();
            match batches.next() {
                Some(Ok(batch)) if batch.next_offset() <= offset => {}
                Some(Err(BatchError::Format { version: 0 | 1, .. })) => break rest,
                _ => return Ok(records),
            }
        };
        let upgraded = batch::upgrade(old, offset, limit)?;
        if !upgraded.batches.is_empty() || upgraded.consumed == 0 {
            return Ok(upgraded.batches.into());
        }
        records = records.slice_ref(&old[upgraded.consumed..]);
    }
}
