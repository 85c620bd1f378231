//! The memory limit of tables and joins, and what an allocation counts towards it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A share of a limit, which is given back when this is dropped.
pub(crate) struct Memory {
    limit: usize,
    /// By all the shares together.
    total: Arc<AtomicUsize>,
    own: usize,
}

/// The limit, in bytes, that a row would have exceeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Full(pub(crate) usize);

impl Memory {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, total: Arc::default(), own: 0 }
    }

    /// Another share of the same limit, empty so far.
    pub(crate) fn share(&self) -> Self {
        Self { limit: self.limit, total: self.total.clone(), own: 0 }
    }

    /// Counts `after` bytes in place of `before`, unless that would exceed the limit.
    pub(super) fn resize(&mut self, before: usize, after: usize) -> Result<(), Full> {
        let resized =
            |total: usize| Some(total - before + after).filter(|total| *total <= self.limit);
        self.total.fetch_update(Relaxed, Relaxed, resized).map_err(|_| Full(self.limit))?;
        self.own = self.own - before + after;
        Ok(())
    }

    pub(super) fn release(&mut self, bytes: usize) {
        self.total.fetch_sub(bytes, Relaxed);
        self.own -= bytes;
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.total.fetch_sub(self.own, Relaxed);
    }
}

/// The memory that an allocation of `bytes` occupies, with the allocator's header and rounding.
pub(super) const fn allocated(bytes: usize) -> usize {
    if cfg!(target_env = "gnu") {
        let chunk = (bytes + 8).next_multiple_of(16);
        return if chunk < 32 { 32 } else { chunk };
    }
    // An upper bound for musl, as measured. Above 128 bytes its size classes are far apart.
    let slot = (bytes + 4).next_multiple_of(16);
    slot + slot / if slot <= 128 { 8 } else { 4 }
}

/// As [`allocated`], for an `Arc<[u8]>`, which also holds two reference counts.
pub(super) const fn allocated_in_arc(bytes: usize) -> usize {
    allocated(2 * size_of::<usize>() + bytes)
}
