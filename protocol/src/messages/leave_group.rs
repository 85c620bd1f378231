//! LeaveGroup: takes members out of a classic group.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    LeaveGroup = 13, LeaveGroupRequest -> LeaveGroupResponse,
    versions 0..=5, flexible 4, throttle_time_ms
}

structs! {
    /// Names one member, or from version 3 a list of them.
    struct LeaveGroupRequest {
        group_id: String,
        member_id: String [..=2],
        members: Vec<MemberIdentity> [3..],
    }

    /// A member that leaves.
    struct MemberIdentity {
        member_id: String,
        group_instance_id: Option<String>,
        reason: Option<String> [5..],
    }

    /// Whether they left.
    struct LeaveGroupResponse {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode,
        members: Vec<MemberResponse> [3..],
    }

    /// The outcome for one member.
    struct MemberResponse {
        member_id: String,
        group_instance_id: Option<String>,
        error_code: ErrorCode,
    }
}
