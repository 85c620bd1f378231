//! All that the broker knows, behind one lock that is never held across an await.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Instant, SystemTime};

use kajaq_protocol::Uuid;
use tokio::sync::Notify;

use super::Builder;
use super::group::Group;
use super::log::BatchDecoder;
use super::topics::Topics;
use super::transaction::{Markers, Participant, Transactions};

/// The only broker, which leads every partition.
pub(super) const NODE_ID: i32 = 0;

pub(super) struct BrokerCore {
    pub(super) address: SocketAddr,
    pub(super) auto_create_topics: bool,
    pub(super) memory_limit: usize,
    /// Wakes waiting fetches.
    pub(super) logs_changed: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) topics: Topics,
    pub(super) groups: BTreeMap<String, Group>,
    pub(super) transactions: Transactions,
    pub(super) decoder: BatchDecoder,
}

impl BrokerCore {
    pub(super) fn new(address: SocketAddr, settings: &Builder) -> Self {
        Self {
            address,
            auto_create_topics: settings.auto_create_topics,
            memory_limit: settings.memory_limit,
            logs_changed: Notify::new(),
            state: Mutex::default(),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the sessions, rebalances and transactions that have timed out.
    pub(super) fn tick(&self, now: Instant) {
        self.lock().groups.values_mut().for_each(|group| group.tick(now));
        self.with_transactions(|transactions| transactions.tick(now));
    }

    /// Acts on the transaction coordinator, and writes the markers of whatever that ended.
    pub(super) fn with_transactions<T>(&self, act: impl FnOnce(&mut Transactions) -> T) -> T {
        let State { topics, groups, transactions, .. } = &mut *self.lock();
        let outcome = act(transactions);
        for Markers { producer, commit, participants } in transactions.take_markers() {
            // A participant may have been deleted meanwhile.
            for participant in participants {
                match participant {
                    Participant::Partition(topic, index) => {
                        if let Ok(log) = topics.log(&topic, Uuid::ZERO, index) {
                            log.append_marker(producer, commit, unix_time_ms());
                        }
                    }
                    Participant::Group(name) => {
                        if let Some(group) = groups.get_mut(&name) {
                            group.offsets.end_transaction(producer.id, commit);
                        }
                    }
                }
            }
            self.logs_changed.notify_waiters();
        }
        outcome
    }
}

pub(super) fn unix_time_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}
