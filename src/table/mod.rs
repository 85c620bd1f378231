//! State that is read from compacted topics: lookup tables, and the two sides of a join.
//!
//! Nothing here does I/O. `docs/guides/cdc.md` says what is promised.

mod history;
mod index;
mod join;
mod lookup;
mod map;
mod memory;
mod row;

pub(crate) use self::history::History;
pub(crate) use self::join::{JoinKind, JoinState, Outcome, Side};
pub(crate) use self::lookup::{Problem, Table, Tables};
pub(crate) use self::memory::{Full, Memory};
