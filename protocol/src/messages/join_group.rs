//! JoinGroup: the first half of a classic rebalance.

use bytes::Bytes;

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    JoinGroup = 11, JoinGroupRequest -> JoinGroupResponse,
    versions 0..=9, flexible 6, throttle_time_ms;
    "group.instance.id" needs 5 of "2.3" if |request| request.group_instance_id.is_some()
}

structs! {
    /// Joins the next generation. The answer waits for the other members.
    struct JoinGroupRequest {
        group_id: String,
        session_timeout_ms: i32,
        rebalance_timeout_ms: i32 [1..] = -1,
        member_id: String,
        group_instance_id: Option<String> [5..],
        protocol_type: String,
        protocols: Vec<JoinGroupRequestProtocol>,
        reason: Option<String> [8..],
    }

    /// An assignor that the member knows, with its subscription.
    struct JoinGroupRequestProtocol {
        name: String,
        metadata: Bytes,
    }

    /// The new generation. Only its leader is told the members.
    struct JoinGroupResponse {
        throttle_time_ms: i32 [2..],
        error_code: ErrorCode,
        generation_id: i32 = -1,
        protocol_type: Option<String> [7..],
        protocol_name: Option<String> {null 7..},
        leader: String,
        skip_assignment: bool [9..],
        member_id: String,
        members: Vec<JoinGroupResponseMember>,
    }

    /// A member and its subscription.
    struct JoinGroupResponseMember {
        member_id: String,
        group_instance_id: Option<String> [5..],
        metadata: Bytes,
    }
}
