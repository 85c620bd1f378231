//! The memory that all stores of a pipeline share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct MemoryBudget(Arc<Totals>);

struct Totals {
    limit: usize,
    stores: AtomicUsize,
    used: AtomicUsize,
    committed: AtomicUsize,
}

impl MemoryBudget {
    pub(crate) fn new(limit: usize) -> Self {
        let (stores, used, committed) = Default::default();
        Self(Arc::new(Totals { limit, stores, used, committed }))
    }

    pub(crate) fn limit(&self) -> usize {
        self.0.limit
    }

    pub(super) fn stores(&self) -> usize {
        self.0.stores.load(Relaxed).max(1)
    }

    /// All that the stores hold, with what only a rollback needs and what is not freed yet.
    pub(super) fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    /// What their live entries took at their last commits.
    pub(super) fn committed(&self) -> usize {
        self.0.committed.load(Relaxed)
    }

    pub(super) fn share(&self) -> Share {
        self.0.stores.fetch_add(1, Relaxed);
        Share { budget: self.clone(), used: 0, committed: 0 }
    }
}

/// One store's part of the totals, which leaves them on drop.
pub(super) struct Share {
    pub(super) budget: MemoryBudget,
    used: usize,
    committed: usize,
}

impl Share {
    pub(super) fn set_used(&mut self, bytes: usize) {
        replace(&self.budget.0.used, &mut self.used, bytes);
    }

    pub(super) fn set_committed(&mut self, bytes: usize) {
        replace(&self.budget.0.committed, &mut self.committed, bytes);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set_used(0);
        self.set_committed(0);
        self.budget.0.stores.fetch_sub(1, Relaxed);
    }
}

fn replace(total: &AtomicUsize, part: &mut usize, bytes: usize) {
    // The addition wraps around, so it also subtracts.
    total.fetch_add(bytes.wrapping_sub(std::mem::replace(part, bytes)), Relaxed);
}
