//! All that the broker knows, behind one lock that is never held across an await.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::Builder;
use super::group::Group;
use super::log::BatchDecoder;
use super::topics::Topics;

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
    pub(super) producers: i64,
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
}
