//! The limit on fetched bytes, which several consumers can share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::{Mutex, Notify};

/// Admits fetches while the bytes of earlier ones are within a limit. Cheap to clone.
///
/// It is the only place where the data path waits for memory, and nothing that holds a [`Permit`]
/// waits for another, so it cannot deadlock.
#[derive(Clone, Debug)]
pub(crate) struct Budget(Arc<BudgetState>);

#[derive(Debug)]
struct BudgetState {
    limit: usize,
    used: AtomicUsize,
    /// Makes fetches wait in order, so that small ones cannot starve a large one.
    waiters: Mutex<()>,
    freed: Notify,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self(Arc::new(BudgetState {
            limit,
            used: AtomicUsize::new(0),
            waiters: Mutex::new(()),
            freed: Notify::new(),
        }))
    }

    pub(crate) fn limit(&self) -> usize {
        self.0.limit
    }

    pub(crate) fn used(&self) -> usize {
        self.0.used.load(SeqCst)
    }

    /// Waits until `bytes` fit, or nothing else is held. Cancel-safe.
    pub(crate) async fn admit(&self, bytes: usize) -> Permit {
        let _guard = self.0.waiters.lock().await;
        while self.used() > 0 && self.used() + bytes.max(1) > self.limit() {
            self.0.freed.notified().await;
        }
        self.0.used.fetch_add(bytes, SeqCst);
        Permit { budget: self.clone(), bytes }
    }
}

/// A part of the budget, which returns to it on drop.
#[derive(Debug)]
pub(crate) struct Permit {
    budget: Budget,
    bytes: usize,
}

impl Permit {
    /// Corrects the part to what really arrived. It may grow past the limit: the bytes are here.
    pub(super) fn resize(&mut self, bytes: usize) {
        let state = &self.budget.0;
        if bytes < self.bytes {
            state.used.fetch_sub(self.bytes - bytes, SeqCst);
            state.freed.notify_one();
        } else {
            state.used.fetch_add(bytes - self.bytes, SeqCst);
        }
        self.bytes = bytes;
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::{Pin, pin};
    use std::task::{Context, Poll, Waker};

    use super::*;

    fn poll(future: Pin<&mut impl Future<Output = Permit>>) -> Option<Permit> {
        match future.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(permit) => Some(permit),
            Poll::Pending => None,
        }
    }

    #[test]
    fn fetches_are_admitted_in_order_as_bytes_return() {
        let budget = Budget::new(100);
        let mut first = poll(pin!(budget.admit(80))).unwrap();
        let (mut large, mut small) = (pin!(budget.admit(50)), pin!(budget.admit(10)));
        assert!(poll(large.as_mut()).is_none() && poll(small.as_mut()).is_none());
        first.resize(40);
        let permits = (poll(large).unwrap(), poll(small).unwrap());
        assert_eq!(budget.used(), 100);
        assert!(poll(pin!(budget.admit(0))).is_none());
        drop((first, permits));
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn long_polls_do_not_keep_out_a_fetch_larger_than_the_limit() {
        let budget = Budget::new(100);
        let _polls: Vec<_> = (0..50).map(|_| poll(pin!(budget.admit(0))).unwrap()).collect();
        assert!(poll(pin!(budget.admit(500))).is_some());
    }
}
