//! Heartbeat: keeps a member of a classic group alive.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    Heartbeat = 12, HeartbeatRequest -> HeartbeatResponse,
    versions 0..=4, flexible 4, throttle_time_ms
}

structs! {
    /// Renews the member's session.
    struct HeartbeatRequest {
        group_id: String,
        generation_id: i32,
        member_id: String,
        group_instance_id: Option<String> [3..],
    }

    /// Says, by its error code, when to rejoin.
    struct HeartbeatResponse {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode,
    }
}
