//! ShareGroupHeartbeat: membership of a share group (KIP-932).

pub use super::consumer_group_heartbeat::{Assignment, TopicPartitions};
use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    ShareGroupHeartbeat = 76, ShareGroupHeartbeatRequest -> ShareGroupHeartbeatResponse,
    versions 1..=1, flexible 0, throttle_time_ms
}

structs! {
    /// Joins (epoch 0), stays or leaves (-1). `None` means unchanged.
    struct ShareGroupHeartbeatRequest {
        group_id: String,
        member_id: String,
        member_epoch: i32,
        rack_id: Option<String>,
        subscribed_topic_names: Option<Vec<String>>,
    }

    /// The member's epoch, and its assignment if that has changed.
    struct ShareGroupHeartbeatResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        member_id: Option<String>,
        member_epoch: i32,
        heartbeat_interval_ms: i32,
        assignment: Option<Assignment>,
    }
}
