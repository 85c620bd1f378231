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

    #[inline]
    pub fn is_fetchable(&self) -> bool {
        self.fetchable.load(Relaxed)
    }

    pub fn set_fetchable(&self, fetchable: bool) {
        self.fetchable.store(fetchable, Relaxed);
    }
}

/// Whether the application is asking for records.
#[derive(Debug, Default)]
pub(super) struct Activity {
    /// The calls to `recv` that are under way.
    waiting: AtomicUsize,
    /// The calls so far.
    calls: AtomicUsize,
    /// Whether the application has asked for a record since the last check.
    polled: AtomicBool,
    /// Fires when `recv` is called or a batch is dropped.
    pub changed: Notify,
}

impl Activity {
    /// Counts a call to `recv` as under way until the guard is dropped.
    pub fn enter(&self) -> Waiting<'_> {
        self.waiting.fetch_add(1, SeqCst);
        self.calls.fetch_add(1, SeqCst);
        self.touch();
        self.changed.notify_waiters();
        Waiting(self)
    }

    #[inline]
    pub fn touch(&self) {
        self.polled.store(true, Relaxed);
    }

    /// Whether the application has asked for a record since the last call to this.
    pub fn take_polled(&self) -> bool {
        self.polled.swap(false, Relaxed) || self.is_waiting()
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.load(SeqCst) > 0
    }

    pub fn calls(&self) -> usize {
        self.calls.load(SeqCst)
    }
}

pub(super) struct Waiting<'a>(&'a Activity);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.touch();
        self.0.waiting.fetch_sub(1, SeqCst);
    }
}
