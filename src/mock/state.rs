//! All that the brokers know, behind one lock that is never held across an await.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Instant, SystemTime};

use tokio::sync::Notify;

use super::cluster::Cluster;
use super::config::Config;
use super::fault::Injection;
use super::group::{Group, Timeouts};
use super::key::Api;
use super::log::BatchDecoder;
use super::share::Shares;
use super::topics::Topics;
use super::transaction::{Markers, Participant, Transactions};

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) auto_create_topics: bool,
    pub(super) memory_limit: usize,
    pub(super) group_timeouts: Timeouts,
    pub(super) max_versions: HashMap<Api, i16>,
}

pub(super) struct BrokerCore {
    pub(super) settings: Settings,
    /// Wakes waiting fetches.
    pub(super) logs_changed: Notify,
    /// Oldest first. Its lock may be taken while the state's is held.
    pub(super) injections: Mutex<Vec<Injection>>,
    state: Mutex<State>,
}

pub(super) struct State {
    pub(super) cluster: Cluster,
    pub(super) topics: Topics,
    pub(super) groups: BTreeMap<String, Group>,
    pub(super) group_configs: BTreeMap<String, Config>,
    pub(super) shares: Shares,
    pub(super) transactions: Transactions,
    pub(super) decoder: BatchDecoder,
    /// How many have arrived.
    pub(super) requests: HashMap<Api, usize>,
}

impl BrokerCore {
    pub(super) fn new(cluster: Cluster, settings: Settings) -> Self {
        let (topics, groups, group_configs, shares, transactions, decoder, requests) =
            Default::default();
        let state = State {
            cluster,
            topics,
            groups,
            group_configs,
            shares,
            transactions,
            decoder,
            requests,
        };
        Self {
            settings,
            logs_changed: Notify::new(),
            injections: Mutex::default(),
            state: state.into(),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Notes that a broker is up or down, and elects the leaders that this calls for.
    pub(super) fn set_up(&self, broker: i32, is_up: bool) {
        let State { cluster, topics, .. } = &mut *self.lock();
        cluster.set_up(broker, is_up);
        let partitions = topics.iter_mut().flat_map(|topic| &mut topic.partitions);
        let affected = partitions.filter(|partition| partition.replicas.contains(&broker));
        affected.for_each(|partition| partition.fail_over(cluster));
        self.logs_changed.notify_waiters();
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
                        if let Ok(partition) = topics.partition(&topic, index) {
                            partition.log.append_marker(producer, commit, unix_time_ms());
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

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn unix_time_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}
