//! What a producer's handles and tasks have in common.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::accumulator::Accumulator;
use super::coordinator::Coordinators;
use super::discovery::MissingDestinations;
use crate::client::Error;
use crate::client::cluster::Cluster;
use crate::client::sync::lock;
use crate::plural::quantity;

const LOG_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct ProducerCore {
    pub(super) cluster: Cluster,
    pub(super) state: Mutex<Accumulator>,
    /// Wakes the driver.
    pub(super) wake: Notify,
    /// Wakes callers that wait for buffer space or for records to settle.
    pub(super) progress: Notify,
    /// Lets one transaction call run at a time.
    pub(super) transaction_lock: tokio::sync::Mutex<()>,
    pub(super) coordinators: Coordinators,
    pub(super) missing: MissingDestinations,
    last_log: Mutex<Option<Instant>>,
}

impl ProducerCore {
    pub(super) fn new(cluster: Cluster) -> Self {
        Self {
            state: Mutex::new(Accumulator::new(cluster.environment().clone())),
            cluster,
            wake: Notify::new(),
            progress: Notify::new(),
            transaction_lock: tokio::sync::Mutex::default(),
            coordinators: Coordinators::default(),
            missing: MissingDestinations::default(),
            last_log: Mutex::default(),
        }
    }

    /// Changes the accumulator, and wakes the driver if that has made something urgent.
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Accumulator) -> T) -> T {
        let mut state = lock(&self.state);
        let outcome = change(&mut state);
        let urgent = std::mem::take(&mut state.urgent);
        drop(state);
        if urgent {
            self.wake.notify_one();
        }
        outcome
    }

    /// Waits until `condition` holds, or the producer is closed.
    pub(super) async fn wait_until(&self, condition: impl Fn(&Accumulator) -> bool) {
        loop {
            let progress = self.progress.notified();
            if self.change(|state| state.closed.is_some() || condition(state)) {
                return;
            }
            progress.await;
        }
    }

    /// Sends what has been queued so far at once, and waits until it is settled.
    pub(super) async fn drain(&self) {
        self.wait_until(|state| state.unrouted.is_empty()).await;
        let newest = self.change(Accumulator::close_batches);
        self.wait_until(|state| state.is_settled_through(newest)).await;
    }

    /// Fails what is left, and returns the number of those records.
    pub(super) fn shut_down(&self, reason: Error) -> usize {
        let abandoned = self.change(|state| {
            let abandoned = state.buffered_records;
            state.closed.get_or_insert_with(|| reason.clone());
            state.fail_all(&reason);
            abandoned
        });
        self.progress.notify_waiters();
        self.cluster.close_because(reason);
        abandoned
    }

    /// The same, where no caller is left to be told.
    pub(super) fn abandon(&self, reason: Error) {
        let abandoned = self.shut_down(reason);
        if abandoned > 0 {
            let records = quantity(abandoned, "record");
            tracing::warn!("a producer was dropped with {records} unacknowledged");
        }
    }

    pub(super) fn log_outage(&self, what: std::fmt::Arguments<'_>, error: &Error) {
        let mut last = lock(&self.last_log);
        if last.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!("{what}, and will try again: {error}");
        }
    }
}
