//! Keyed state: bytes under keys, with deadlines, in memory and on disk.
//!
//! A [`Store`] holds one partition of one operator's state. It knows which keys have changed since
//! the last commit, so that they can be written to the changelog or rolled back. The changelog is
//! the truth, and the disk a cache of it. `docs/internals/state-formats.md` defines both.

mod budget;
mod changelog;
mod directory;
mod disk;
mod encoding;
mod entries;
mod error;
mod store;
#[cfg(test)]
mod tests;
mod timers;

pub(crate) use self::budget::MemoryBudget;
pub(crate) use self::changelog::Position;
pub(crate) use self::directory::Directory;
pub(crate) use self::encoding::{Malformed, Put, Reader};
pub(crate) use self::entries::{Entries, Entry};
pub(crate) use self::error::StoreError;
pub(crate) use self::store::{MAX_KEY, Slot, Store};

/// The deadline of an entry that has none.
pub(crate) const NEVER: i64 = i64::MAX;
