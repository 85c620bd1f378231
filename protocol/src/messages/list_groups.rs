//! ListGroups: the groups that one broker coordinates.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    ListGroups = 16, ListGroupsRequest -> ListGroupsResponse,
    versions 0..=5, flexible 3, throttle_time_ms
}

structs! {
    /// An empty filter lets every group through.
    struct ListGroupsRequest {
        states_filter: Vec<String> [4..],
        types_filter: Vec<String> [5..],
    }

    /// The groups.
    struct ListGroupsResponse {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode,
        groups: Vec<ListedGroup>,
    }

    /// One group.
    struct ListedGroup {
        group_id: String,
        protocol_type: String,
        group_state: String [4..],
        group_type: String [5..],
    }
}
