//! What the application's side tells the consumer's tasks, without a lock.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};

use tokio::sync::Notify;

/// How far the application has got in one assignment of one partition.
#[derive(Debug)]
pub(super) struct Progress {
    /// Everything before this offset is done.
    done: AtomicI64,
    /// Whether records that were handed out already should still reach the application.
    fetchable: AtomicBool,
    /// The batches that the application holds.
    pub held: AtomicUsize,
}

impl Progress {
    pub fn new(start: i64) -> Self {
        Self {
            done: AtomicI64::new(start),
            fetchable: AtomicBool::new(true),
            held: AtomicUsize::new(0),
        }
    }

    #[inline]
    pub fn mark(&self, next_offset: i64) {
        self.done.fetch_max(next_offset, SeqCst);
    }

    pub fn done(&self) -> i64 {
        self.done.load(SeqCst)
    }

    pub fn is_held(&self) -> bool {
        self.held.load(SeqCst) > 0
    }

    #[inline]
    pub fn is_fetchable(&self) -> bool {
        self.fetchable.load(Relaxed)
    }

    pub fn set_fetchable(&self, fetchable: bool) {
        self.fetchable.store(fetchable, Relaxed);
    }
}

/// Whether the application is asking for records.
///
/// A future that is pending may never be polled again, as in a `select!` whose handler is running,
/// so only a poll counts. To learn whether a caller still waits, wake it.
#[derive(Debug, Default)]
pub(super) struct Activity {
    /// The polls for a batch so far.
    polls: AtomicUsize,
    /// Whether the application has asked for a record since the last check.
    polled: AtomicBool,
    /// The calls to `unsubscribe` that are under way.
    pub unsubscribing: AtomicUsize,
    /// Whether `for_each_concurrent` is running.
    dispatching: AtomicBool,
    /// Fires when any of these but `polled` changes, or a batch is dropped.
    pub changed: Notify,
}

impl Activity {
    pub fn note_poll(&self) {
        self.polls.fetch_add(1, SeqCst);
        self.touch();
        self.changed.notify_waiters();
    }

    #[inline]
    pub fn touch(&self) {
        self.polled.store(true, Relaxed);
    }

    /// Whether the application has asked for a record since the last call to this.
    pub fn take_polled(&self) -> bool {
        self.polled.swap(false, Relaxed) || self.is_unsubscribing()
    }

    pub fn polls(&self) -> usize {
        self.polls.load(SeqCst)
    }

    pub fn is_unsubscribing(&self) -> bool {
        self.unsubscribing.load(SeqCst) > 0
    }

    pub fn is_dispatching(&self) -> bool {
        self.dispatching.load(SeqCst)
    }

    /// Returns what it was before.
    pub fn set_dispatching(&self, dispatching: bool) -> bool {
        let before = self.dispatching.swap(dispatching, SeqCst);
        self.changed.notify_waiters();
        before
    }

    pub async fn end_of_dispatching(&self) {
        loop {
            let changed = self.changed.notified();
            if !self.is_dispatching() {
                return;
            }
            changed.await;
        }
    }
}
