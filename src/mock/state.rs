//! All that the broker knows, behind one lock that is never held across an await.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kajaq_protocol::ErrorCode;
use kajaq_protocol::compression::Decompressor;
use tokio::sync::Notify;

use super::Builder;
use super::group::Group;
use super::topics::Topics;

/// The only broker leads every partition, in the only epoch.
pub(super) const NODE_ID: i32 = 0;
pub(super) const LEADER_EPOCH: i32 = 0;

pub(super) struct Shared {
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
    pub(super) unpacker: Unpacker,
}

/// What it takes to look inside batches.
#[derive(Default)]
pub(super) struct Unpacker {
    pub(super) decompressor: Decompressor,
    pub(super) scratch: Vec<u8>,
}

impl Shared {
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

/// An error code, with the words that go beside it where a response has room for them.
#[derive(Debug)]
pub(super) struct Refusal {
    pub(super) code: ErrorCode,
    pub(super) message: String,
}

impl Refusal {
    pub(super) fn new(code: ErrorCode, message: impl ToString) -> Self {
        let mut message = message.to_string();
        // It may quote a client's string, and must still fit in one.
        message.truncate(message.floor_char_boundary(1000));
        Self { code, message }
    }

    /// An outcome as a response's error code and message.
    pub(super) fn fields<T>(outcome: Result<T, Self>) -> (ErrorCode, Option<String>) {
        outcome.map_or_else(|this| (this.code, Some(this.message)), |_| (ErrorCode::NONE, None))
    }
}
