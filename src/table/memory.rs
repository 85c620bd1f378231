//! The account of what stored rows take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A share of a limit, which is given back when this is dropped.
pub(crate) struct Memory {
    limit: usize,
    /// By all the shares together.
    total: Arc<AtomicUsize>,
    own: usize,
}

/// The limit, in bytes, that a row would have gone past.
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

    /// Notes that something of `before` bytes is to take `after`, unless that does not fit.
    pub(super) fn resize(&mut self, before: usize, after: usize) -> Result<(), Full> {
        let resized =
            |total: usize| Some(total - before + after).filter(|total| *total <= self.limit);
        self.total.fetch_update(Relaxed, Relaxed, resized).map_err(|_| Full(self.limit))?;
        self.own = self.own - before + after;
        Ok(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.total.fetch_sub(self.own, Relaxed);
    }
}
