//! DeleteRecords: moves the start of partitions forward.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    DeleteRecords = 21, DeleteRecordsRequest -> DeleteRecordsResponse,
    versions 0..=2, flexible 2, throttle_time_ms
}

structs! {
    /// The partitions to cut.
    struct DeleteRecordsRequest {
        topics: Vec<DeleteRecordsTopic>,
        timeout_ms: i32,
    }

    /// The partitions of one topic.
    struct DeleteRecordsTopic {
        name: String,
        partitions: Vec<DeleteRecordsPartition>,
    }

    /// The first offset to keep; -1 keeps nothing.
    struct DeleteRecordsPartition {
        partition_index: i32,
        offset: i64,
    }

    /// Where the partitions now start.
    struct DeleteRecordsResponse {
        throttle_time_ms: i32,
        topics: Vec<DeleteRecordsTopicResult>,
    }

    /// The outcomes in one topic.
    struct DeleteRecordsTopicResult {
        name: String,
        partitions: Vec<DeleteRecordsPartitionResult>,
    }

    /// The outcome for one partition.
    struct DeleteRecordsPartitionResult {
        partition_index: i32,
        low_watermark: i64,
        error_code: ErrorCode,
    }
}
