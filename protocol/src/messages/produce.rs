//! Produce: appends batches to partitions.

use bytes::Bytes;

use crate::wire::{api, structs};
use crate::{ErrorCode, Uuid};

api! {
    Produce = 0, ProduceRequest -> ProduceResponse,
    versions 3..=13, flexible 9, throttle_time_ms
}

structs! {
    /// One batch for each of some partitions. With `acks: 0` there is no response.
    struct ProduceRequest {
        transactional_id: Option<String>,
        acks: i16,
        timeout_ms: i32,
        topic_data: Vec<TopicProduceData>,
    }

    /// The batches for one topic.
    struct TopicProduceData {
        name: String [..=12],
        topic_id: Uuid [13..],
        partition_data: Vec<PartitionProduceData>,
    }

    /// The batch for one partition.
    struct PartitionProduceData {
        index: i32,
        records: Option<Bytes>,
    }

    /// What became of each batch.
    struct ProduceResponse {
        responses: Vec<TopicProduceResponse>,
        throttle_time_ms: i32,
        0 => node_endpoints: Vec<NodeEndpoint> [10..],
    }

    /// The outcomes in one topic.
    struct TopicProduceResponse {
        name: String [..=12],
        topic_id: Uuid [13..],
        partition_responses: Vec<PartitionProduceResponse>,
    }

    /// Where a batch landed, or why it did not.
    struct PartitionProduceResponse {
        index: i32,
        error_code: ErrorCode,
        base_offset: i64,
        log_append_time_ms: i64 = -1,
        log_start_offset: i64 [5..] = -1,
        record_errors: Vec<BatchIndexAndErrorMessage> [8..],
        error_message: Option<String> [8..],
        0 => current_leader: LeaderIdAndEpoch [10..],
    }

    /// A record for which its batch was refused.
    struct BatchIndexAndErrorMessage {
        batch_index: i32,
        batch_index_error_message: Option<String>,
    }

    /// The leader to ask instead (KIP-951).
    struct LeaderIdAndEpoch {
        leader_id: i32 = -1,
        leader_epoch: i32 = -1,
    }

    /// The address of such a leader.
    struct NodeEndpoint {
        node_id: i32,
        host: String,
        port: i32,
        rack: Option<String>,
    }
}
