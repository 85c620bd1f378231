use std::time::{Duration, Instant};

use bytes::Bytes;
use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse,
};
use kajaq_protocol::messages::sync_group::SyncGroupResponse;
use tokio::sync::oneshot::Sender;

pub(in crate::mock) struct Member {
    pub(in crate::mock) id: String,
    pub(in crate::mock) instance_id: Option<String>,
    pub(in crate::mock) client_id: String,
    pub(in crate::mock) assignment: Bytes,
    /// In the member's order of preference.
    pub(super) protocols: Vec<JoinGroupRequestProtocol>,
    pub(super) session_timeout: Duration,
    pub(super) rebalance_timeout: Duration,
    pub(super) last_heard: Instant,
    /// Its JoinGroup, while that waits for the other members.
    pub(super) joining: Option<Sender<JoinGroupResponse>>,
    /// Its SyncGroup, while that waits for the leader.
    pub(super) syncing: Option<Sender<SyncGroupResponse>>,
}

impl Member {
    pub(super) fn new(request: JoinGroupRequest, client_id: &str, now: Instant) -> Self {
        let session_timeout = Duration::from_millis(request.session_timeout_ms as u64);
        // Version 0 has no rebalance timeout.
        let rebalance_timeout = u64::try_from(request.rebalance_timeout_ms);
        Self {
            id: request.member_id,
            instance_id: request.group_instance_id,
            client_id: client_id.to_owned(),
            assignment: Bytes::new(),
            protocols: request.protocols,
            session_timeout,
            rebalance_timeout: rebalance_timeout.map_or(session_timeout, Duration::from_millis),
            last_heard: now,
            joining: None,
            syncing: None,
        }
    }

    /// Its subscription for an assignor, if it knows that one.
    pub(in crate::mock) fn metadata(&self, protocol: &str) -> Option<&Bytes> {
        self.protocols.iter().find(|known| known.name == protocol).map(|known| &known.metadata)
    }

    /// A member cannot heartbeat while the broker holds its request.
    pub(super) fn is_alive(&self, now: Instant) -> bool {
        self.is_waiting() || now < self.last_heard + self.session_timeout
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.joining.is_some() || self.syncing.is_some()
    }

    pub(super) fn reject_join(&mut self, error_code: ErrorCode) {
        if let Some(reply) = self.joining.take() {
            let _ = reply.send(JoinGroupResponse { error_code, ..Default::default() });
        }
    }

    pub(super) fn reject_sync(&mut self, error_code: ErrorCode, now: Instant) {
        if let Some(reply) = self.syncing.take() {
            self.last_heard = now;
            let _ = reply.send(SyncGroupResponse { error_code, ..Default::default() });
        }
    }
}
