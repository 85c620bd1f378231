//! DescribeProducers: the idempotent producers that a partition's leader knows.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    DescribeProducers = 61, DescribeProducersRequest -> DescribeProducersResponse,
    versions 0..=0, flexible 0, throttle_time_ms
}

structs! {
    /// Names the partitions.
    struct DescribeProducersRequest {
        topics: Vec<TopicRequest>,
    }

    /// Some partitions of one topic.
    struct TopicRequest {
        name: String,
        partition_indexes: Vec<i32>,
    }

    /// The producers.
    struct DescribeProducersResponse {
        throttle_time_ms: i32,
        topics: Vec<TopicResponse>,
    }

    /// The producers of one topic.
    struct TopicResponse {
        name: String,
        partitions: Vec<PartitionResponse>,
    }

    /// The producers of one partition.
    struct PartitionResponse {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        active_producers: Vec<ProducerState>,
    }

    /// One producer.
    struct ProducerState {
        producer_id: i64,
        producer_epoch: i32,
        last_sequence: i32 = -1,
        last_timestamp: i64 = -1,
        coordinator_epoch: i32,
        current_txn_start_offset: i64 = -1,
    }
}
