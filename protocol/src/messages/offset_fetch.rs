//! OffsetFetch: reads a group's positions.

use crate::wire::{api, structs};
use crate::{ErrorCode, Uuid};

api! {
    OffsetFetch = 9, OffsetFetchRequest -> OffsetFetchResponse,
    versions 1..=10, flexible 6, throttle_time_ms
}

structs! {
    /// Names one group, or from version 8 a list. `topics: None` means all.
    struct OffsetFetchRequest {
        group_id: String [..=7],
        topics: Option<Vec<OffsetFetchRequestTopic>> [..=7] {null 2..},
        groups: Vec<OffsetFetchRequestGroup> [8..],
        require_stable: bool [7..],
    }

    /// The partitions of one topic, up to version 7.
    struct OffsetFetchRequestTopic {
        name: String,
        partition_indexes: Vec<i32>,
    }

    /// One group to read.
    struct OffsetFetchRequestGroup {
        group_id: String,
        member_id: Option<String> [9..],
        member_epoch: i32 [9..] = -1,
        topics: Option<Vec<OffsetFetchRequestTopics>>,
    }

    /// The partitions of one topic, from version 8.
    struct OffsetFetchRequestTopics {
        name: String [..=9],
        topic_id: Uuid [10..],
        partition_indexes: Vec<i32>,
    }

    /// The committed positions.
    struct OffsetFetchResponse {
        throttle_time_ms: i32 [3..],
        topics: Vec<OffsetFetchResponseTopic> [..=7],
        error_code: ErrorCode [2..=7],
        groups: Vec<OffsetFetchResponseGroup> [8..],
    }

    /// The positions in one topic, up to version 7.
    struct OffsetFetchResponseTopic {
        name: String,
        partitions: Vec<OffsetFetchResponsePartition>,
    }

    /// One position; offset -1 if none is committed.
    struct OffsetFetchResponsePartition {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: i32 [5..] = -1,
        metadata: Option<String>,
        error_code: ErrorCode,
    }

    /// The positions of one group.
    struct OffsetFetchResponseGroup {
        group_id: String,
        topics: Vec<OffsetFetchResponseTopics>,
        error_code: ErrorCode,
    }

    /// The positions in one topic, from version 8.
    struct OffsetFetchResponseTopics {
        name: String [..=9],
        topic_id: Uuid [10..],
        partitions: Vec<OffsetFetchResponsePartitions>,
    }
}

/// Kafka's schema declares the same fields again under this name, from version 8.
pub type OffsetFetchResponsePartitions = OffsetFetchResponsePartition;
