//! ConsumerGroupHeartbeat: membership under the protocol of KIP-848.

use crate::wire::{api, structs};
use crate::{ErrorCode, Uuid};

api! {
    ConsumerGroupHeartbeat = 68, ConsumerGroupHeartbeatRequest -> ConsumerGroupHeartbeatResponse,
    versions 0..=1, flexible 0, throttle_time_ms
}

structs! {
    /// Joins (epoch 0), stays or leaves (-1, or -2 for a while). `None` means unchanged.
    struct ConsumerGroupHeartbeatRequest {
        group_id: String,
        member_id: String,
        member_epoch: i32,
        instance_id: Option<String>,
        rack_id: Option<String>,
        rebalance_timeout_ms: i32 = -1,
        subscribed_topic_names: Option<Vec<String>>,
        subscribed_topic_regex: Option<String> [1..],
        server_assignor: Option<String>,
        topic_partitions: Option<Vec<TopicPartitions>>,
    }

    /// Some partitions of one topic.
    struct TopicPartitions {
        topic_id: Uuid,
        partitions: Vec<i32>,
    }

    /// The member's epoch, and its assignment if that has changed.
    struct ConsumerGroupHeartbeatResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        member_id: Option<String>,
        member_epoch: i32,
        heartbeat_interval_ms: i32,
        assignment: Option<Assignment>,
    }

    /// The partitions that the member may use.
    struct Assignment {
        topic_partitions: Vec<TopicPartitions>,
    }
}
