//! AlterPartitionReassignments: starts and cancels moves of replicas.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    AlterPartitionReassignments = 45, AlterPartitionReassignmentsRequest -> AlterPartitionReassignmentsResponse,
    versions 0..=1, flexible 0, throttle_time_ms
}

structs! {
    /// The partitions to move.
    struct AlterPartitionReassignmentsRequest {
        timeout_ms: i32 = 60_000,
        allow_replication_factor_change: bool [1..] = true,
        topics: Vec<ReassignableTopic>,
    }

    /// The moves in one topic.
    struct ReassignableTopic {
        name: String,
        partitions: Vec<ReassignablePartition>,
    }

    /// A partition's new replicas; `None` cancels its move.
    struct ReassignablePartition {
        partition_index: i32,
        replicas: Option<Vec<i32>>,
    }

    /// Which moves were accepted.
    struct AlterPartitionReassignmentsResponse {
        throttle_time_ms: i32,
        allow_replication_factor_change: bool [1..] = true,
        error_code: ErrorCode,
        error_message: Option<String>,
        responses: Vec<ReassignableTopicResponse>,
    }

    /// The outcomes in one topic.
    struct ReassignableTopicResponse {
        name: String,
        partitions: Vec<ReassignablePartitionResponse>,
    }

    /// The outcome for one partition.
    struct ReassignablePartitionResponse {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
