//! Protobuf to and from its standard JSON mapping, with the field names of the `.proto` file.
//!
//! protox and prost-reflect make the descriptors. The records never pass through them.
//! `docs/reference/protobuf.md` defines the mapping.

mod common;
mod compile;
mod decode;
mod encode;
mod indexes;
mod merge;
mod schema;
#[cfg(test)]
mod tests;
mod well_known;
mod wire;

pub(crate) use self::schema::{MessageId, Schema};
use crate::schema::SchemaMismatch;

/// Google's parsers have the same limit.
const MAX_DEPTH: usize = 100;

#[inline]
fn check_depth(depth: usize) -> Result<(), SchemaMismatch> {
    if depth > MAX_DEPTH { Err(SchemaMismatch::too_deep(MAX_DEPTH)) } else { Ok(()) }
}
