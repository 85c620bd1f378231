//! ListOffsets: finds offsets by time.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    ListOffsets = 2, ListOffsetsRequest -> ListOffsetsResponse,
    versions 1..=11, flexible 6, throttle_time_ms;
    "finding the latest timestamp" needs 7 of "3.0"
    if |request| request.topics.iter().flat_map(|topic| &topic.partitions).any(|each| each.timestamp == -3);
    "isolation.level=read_committed" needs 2 of "0.11" if |request| request.isolation_level != 0
}

structs! {
    /// Asks for one offset in each of some partitions. Clients set `replica_id` to -1.
    struct ListOffsetsRequest {
        replica_id: i32,
        isolation_level: i8 [2..],
        topics: Vec<ListOffsetsTopic>,
        timeout_ms: i32 [10..],
    }

    /// The partitions of one topic.
    struct ListOffsetsTopic {
        name: String,
        partitions: Vec<ListOffsetsPartition>,
    }

    /// A time to look for: -1 is the log's end, -2 its start, -3 its latest record.
    struct ListOffsetsPartition {
        partition_index: i32,
        current_leader_epoch: i32 [4..] = -1,
        timestamp: i64,
    }

    /// The offsets that were found.
    struct ListOffsetsResponse {
        throttle_time_ms: i32 [2..],
        topics: Vec<ListOffsetsTopicResponse>,
    }

    /// The offsets in one topic.
    struct ListOffsetsTopicResponse {
        name: String,
        partitions: Vec<ListOffsetsPartitionResponse>,
    }

    /// The first record at or after the time; offset -1 if there is none.
    struct ListOffsetsPartitionResponse {
        partition_index: i32,
        error_code: ErrorCode,
        timestamp: i64 = -1,
        offset: i64 = -1,
        leader_epoch: i32 [4..] = -1,
    }
}
