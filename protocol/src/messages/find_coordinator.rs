//! FindCoordinator: the broker in charge of a group or a transactional id.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    FindCoordinator = 10, FindCoordinatorRequest -> FindCoordinatorResponse,
    versions 0..=6, flexible 3, throttle_time_ms
}

structs! {
    /// Names groups (`key_type` 0) or transactional ids (1).
    struct FindCoordinatorRequest {
        key: String [..=3],
        key_type: i8 [1..],
        coordinator_keys: Vec<String> [4..],
    }

    /// One coordinator, or from version 4 a list of them.
    struct FindCoordinatorResponse {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode [..=3],
        error_message: Option<String> [1..=3],
        node_id: i32 [..=3],
        host: String [..=3],
        port: i32 [..=3],
        coordinators: Vec<Coordinator> [4..],
    }

    /// The coordinator of one key.
    struct Coordinator {
        key: String,
        node_id: i32,
        host: String,
        port: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
