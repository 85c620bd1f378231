//! DescribeGroups: the members of classic groups.

use bytes::Bytes;

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    DescribeGroups = 15, DescribeGroupsRequest -> DescribeGroupsResponse,
    versions 0..=6, flexible 5, throttle_time_ms
}

structs! {
    /// Names the groups.
    struct DescribeGroupsRequest {
        groups: Vec<String>,
        include_authorized_operations: bool [3..],
    }

    /// The groups.
    struct DescribeGroupsResponse {
        throttle_time_ms: i32 [1..],
        groups: Vec<DescribedGroup>,
    }

    /// One group's state and members. `protocol_data` is its assignor.
    struct DescribedGroup {
        error_code: ErrorCode,
        error_message: Option<String> [6..],
        group_id: String,
        group_state: String,
        protocol_type: String,
        protocol_data: String,
        members: Vec<DescribedGroupMember>,
        authorized_operations: i32 [3..] = i32::MIN,
    }

    /// A member, with its subscription and assignment.
    struct DescribedGroupMember {
        member_id: String,
        group_instance_id: Option<String> [4..],
        client_id: String,
        client_host: String,
        member_metadata: Bytes,
        member_assignment: Bytes,
    }
}
