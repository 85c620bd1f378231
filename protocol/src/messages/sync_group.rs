//! SyncGroup: the second half of a classic rebalance.

use bytes::Bytes;

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    SyncGroup = 14, SyncGroupRequest -> SyncGroupResponse,
    versions 0..=5, flexible 4, throttle_time_ms
}

structs! {
    /// Asks for the member's assignment. The leader's request carries everyone's.
    struct SyncGroupRequest {
        group_id: String,
        generation_id: i32,
        member_id: String,
        group_instance_id: Option<String> [3..],
        protocol_type: Option<String> [5..],
        protocol_name: Option<String> [5..],
        assignments: Vec<SyncGroupRequestAssignment>,
    }

    /// What the leader gives to one member.
    struct SyncGroupRequestAssignment {
        member_id: String,
        assignment: Bytes,
    }

    /// The member's assignment.
    struct SyncGroupResponse {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode,
        protocol_type: Option<String> [5..],
        protocol_name: Option<String> [5..],
        assignment: Bytes,
    }
}
