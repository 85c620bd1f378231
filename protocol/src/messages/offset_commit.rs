//! OffsetCommit: stores a group's positions.

use crate::wire::{api, structs};
use crate::{ErrorCode, Uuid};

api! {
    OffsetCommit = 8, OffsetCommitRequest -> OffsetCommitResponse,
    versions 2..=10, flexible 8, throttle_time_ms;
    "group.instance.id" needs 7 of "2.3" if |request| request.group_instance_id.is_some()
}

structs! {
    /// Commits as a member, or with generation -1 from outside an empty group.
    struct OffsetCommitRequest {
        group_id: String,
        generation_id_or_member_epoch: i32 = -1,
        member_id: String,
        group_instance_id: Option<String> [7..],
        retention_time_ms: i64 [..=4] = -1,
        topics: Vec<OffsetCommitRequestTopic>,
    }

    /// The positions in one topic.
    struct OffsetCommitRequestTopic {
        name: String [..=9],
        topic_id: Uuid [10..],
        partitions: Vec<OffsetCommitRequestPartition>,
    }

    /// The next offset to read in one partition.
    struct OffsetCommitRequestPartition {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: i32 [6..] = -1,
        committed_metadata: Option<String>,
    }

    /// Which positions were stored.
    struct OffsetCommitResponse {
        throttle_time_ms: i32 [3..],
        topics: Vec<OffsetCommitResponseTopic>,
    }

    /// The outcomes in one topic.
    struct OffsetCommitResponseTopic {
        name: String [..=9],
        topic_id: Uuid [10..],
        partitions: Vec<OffsetCommitResponsePartition>,
    }

    /// The outcome for one partition.
    struct OffsetCommitResponsePartition {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
