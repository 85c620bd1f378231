//! A task, as the runtime and the workers share it.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use super::{Metadata, Task};
use crate::client::internal::lock;
use crate::pipeline::records::now;

/// The runtime never waits for the task's lock. It changes the ticket, which voids all work that
/// has not begun, and leaves word of a commit for whoever takes the lock next.
#[derive(Default)]
pub(crate) struct Handle {
    ticket: AtomicU64,
    committed: Mutex<Option<Metadata>>,
    /// `None` while it is closed.
    task: Mutex<Option<Task>>,
}

impl Handle {
    /// Voids the tickets so far, and gives a new one.
    pub(crate) fn renew(&self) -> u64 {
        self.ticket.fetch_add(1, SeqCst) + 1
    }

    pub(crate) fn note_commit(&self, metadata: Metadata) {
        *lock(&self.committed) = Some(metadata);
    }

    /// Runs `work` on the task, unless `ticket` is void. It may block.
    pub(crate) fn with<T>(
        &self,
        ticket: u64,
        work: impl FnOnce(&mut Option<Task>) -> T,
    ) -> Option<T> {
        let mut task = lock(&self.task);
        if self.ticket.load(SeqCst) != ticket {
            return None;
        }
        let committed = lock(&self.committed).take();
        if let Some((task, committed)) = task.as_mut().zip(committed) {
            task.commit(&committed, now());
        }
        Some(work(&mut task))
    }
}
