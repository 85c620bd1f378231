//! What a share consumer, its records and its tasks have in common.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use kajaq_protocol::Uuid;
use tokio::sync::{Notify, watch};

use super::acknowledgement::UnseenFailures;
use super::records::Acquired;
use super::session::Session;
use crate::client::Error;
use crate::client::cluster::{BrokerId, Cluster};
use crate::client::sync::lock;

pub(super) struct ShareCore {
    pub(super) cluster: Cluster,
    pub(super) group: String,
    pub(super) member_id: String,
    pub(super) subscription: watch::Sender<Vec<String>>,
    pub(super) failures: UnseenFailures,
    /// Wakes the sessions' tasks.
    pub(super) work: Notify,
    /// Wakes callers of `recv`.
    pub(super) arrived: Notify,
    pub(super) is_stopped: watch::Sender<bool>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) sessions: BTreeMap<BrokerId, Session>,
    /// Acquired, and not yet given to the application.
    pub(super) ready: VecDeque<Acquired>,
    /// How many calls of `recv` are waiting.
    pub(super) receivers: usize,
    /// For the next of them.
    pub(super) error: Option<Error>,
    pub(super) is_closing: bool,
}

impl ShareCore {
    pub(super) fn new(cluster: Cluster, group: String) -> Self {
        Self {
            cluster,
            group,
            // Brokers parse it as a UUID.
            member_id: Uuid(fastrand::u128(1..).to_be_bytes()).to_string(),
            subscription: watch::Sender::default(),
            failures: UnseenFailures::default(),
            work: Notify::new(),
            arrived: Notify::new(),
            is_stopped: watch::Sender::default(),
            state: Mutex::default(),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn check_open(&self) -> Result<(), Error> {
        self.cluster.check_open()?;
        if self.state().is_closing { Err(Error::closed()) } else { Ok(()) }
    }

    /// Passes an error on to the application, unless trying again may mend it.
    pub(super) fn report(&self, error: Error) {
        if error.is_retriable() {
            return tracing::debug!(group = self.group, %error, "retrying");
        }
        self.state().error = Some(error);
        self.arrived.notify_waiters();
    }

    pub(super) fn start_closing(&self) {
        let mut state = self.state();
        // Closing the sessions gives these back.
        state.ready.clear();
        state.is_closing = true;
        drop(state);
        self.work.notify_waiters();
        self.arrived.notify_waiters();
    }

    pub(super) async fn closing(&self) {
        loop {
            let changed = self.work.notified();
            if self.state().is_closing {
                return;
            }
            changed.await;
        }
    }
}

impl State {
    /// The next record that is still locked for this member. The broker delivers the others again.
    pub(super) fn next_ready(&mut self, now: Instant) -> Option<Acquired> {
        let mut has_warned = false;
        loop {
            let record = self.ready.pop_front()?;
            let Some(session) = self.sessions.get_mut(&record.broker) else { continue };
            let Err(error) = session.check(&record.lock, now) else { return Some(record) };
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(
                    "records from {} offset {} on were never returned, and have used up one of \
                     their deliveries: {error}",
                    record.partition,
                    record.lock.offset
                );
            }
        }
    }
}
