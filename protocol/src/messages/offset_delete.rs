//! OffsetDelete: removes some of a group's committed offsets.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    OffsetDelete = 47, OffsetDeleteRequest -> OffsetDeleteResponse,
    versions 0..=0, flexible i16::MAX, throttle_time_ms
}

structs! {
    /// Names the group and the partitions.
    struct OffsetDeleteRequest {
        group_id: String,
        topics: Vec<OffsetDeleteRequestTopic>,
    }

    /// Some partitions of one topic.
    struct OffsetDeleteRequestTopic {
        name: String,
        partitions: Vec<OffsetDeleteRequestPartition>,
    }

    /// One partition.
    struct OffsetDeleteRequestPartition {
        partition_index: i32,
    }

    /// Which offsets were removed.
    struct OffsetDeleteResponse {
        error_code: ErrorCode,
        throttle_time_ms: i32,
        topics: Vec<OffsetDeleteResponseTopic>,
    }

    /// The outcomes in one topic.
    struct OffsetDeleteResponseTopic {
        name: String,
        partitions: Vec<OffsetDeleteResponsePartition>,
    }

    /// The outcome for one partition.
    struct OffsetDeleteResponsePartition {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
