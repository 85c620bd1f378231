//! DeleteGroups: removes empty groups and their offsets.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    DeleteGroups = 42, DeleteGroupsRequest -> DeleteGroupsResponse,
    versions 0..=3, flexible 2, throttle_time_ms
}

structs! {
    /// Names the groups.
    struct DeleteGroupsRequest {
        groups_names: Vec<String>,
    }

    /// Which groups were removed.
    struct DeleteGroupsResponse {
        throttle_time_ms: i32,
        results: Vec<DeletableGroupResult>,
    }

    /// The outcome for one group.
    struct DeletableGroupResult {
        group_id: String,
        error_code: ErrorCode,
        error_message: Option<String> [3..],
    }
}
