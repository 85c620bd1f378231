//! The members of one share group (KIP-932). Each is assigned every partition that it subscribes to.

use std::collections::BTreeMap;
use std::time::Instant;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::share_group_heartbeat::{
    ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse,
};

use super::consumer::unknown;
use super::{Partitions, Timeouts, assignment};
use crate::mock::error::ApiError;
use crate::mock::topics::Topics;

#[derive(Default)]
pub(in crate::mock) struct ShareGroup {
    members: BTreeMap<String, Member>,
}

struct Member {
    epoch: i32,
    topics: Vec<String>,
    assigned: Partitions,
    session_deadline: Instant,
}

impl ShareGroup {
    pub(super) fn state(&self) -> &'static str {
        if self.members.is_empty() { "Empty" } else { "Stable" }
    }

    pub(in crate::mock) fn heartbeat(
        &mut self,
        request: ShareGroupHeartbeatRequest,
        topics: &Topics,
        timeouts: Timeouts,
        now: Instant,
    ) -> Result<ShareGroupHeartbeatResponse, ApiError> {
        let ShareGroupHeartbeatRequest { member_id: id, member_epoch, .. } = request;
        let session_deadline = now + timeouts.session;
        let is_full = request.subscribed_topic_names.is_some();
        if member_epoch == 0 {
            if id.is_empty() || request.subscribed_topic_names.as_ref().is_none_or(Vec::is_empty) {
                let message = "a member joins with an id and a subscription";
                return Err(ApiError::new(ErrorCode::INVALID_REQUEST, message));
            }
            let (topics, assigned) = Default::default();
            self.members
                .insert(id.clone(), Member { epoch: 1, topics, assigned, session_deadline });
        }
        let member = self.members.get_mut(&id).ok_or_else(|| unknown(&id))?;
        let mut response = ShareGroupHeartbeatResponse {
            member_id: Some(id.clone()),
            member_epoch,
            heartbeat_interval_ms: timeouts.heartbeat_interval_ms(),
            ..Default::default()
        };
        if member_epoch < 0 {
            self.members.remove(&id);
            return Ok(response);
        }
        // The response that raised its epoch may have been lost.
        if member_epoch > 0 && !(member.epoch - 1..=member.epoch).contains(&member_epoch) {
            let message = format!("the member's epoch is {}, not {member_epoch}", member.epoch);
            return Err(ApiError::new(ErrorCode::FENCED_MEMBER_EPOCH, message));
        }
        member.session_deadline = session_deadline;
        if let Some(names) = request.subscribed_topic_names {
            member.topics = names;
        }
        let assigned = topics.partition_ids(|topic| member.topics.iter().any(|name| name == topic));
        if assigned != member.assigned {
            (member.epoch, member.assigned) = (member.epoch + 1, assigned);
        }
        response.member_epoch = member.epoch;
        if is_full || member.epoch != member_epoch {
            response.assignment = Some(assignment(&member.assigned));
        }
        Ok(response)
    }

    pub(super) fn tick(&mut self, now: Instant) {
        self.members.retain(|_, member| now < member.session_deadline);
    }
}
