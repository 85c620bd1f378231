//! AddPartitionsToTxn: enrols partitions in a transaction. Versions above 3 are for brokers.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    AddPartitionsToTxn = 24, AddPartitionsToTxnRequest -> AddPartitionsToTxnResponse,
    versions 0..=3, flexible 3, throttle_time_ms
}

structs! {
    /// Names partitions before the transaction's first write to them.
    struct AddPartitionsToTxnRequest {
        v3_and_below_transactional_id: String,
        v3_and_below_producer_id: i64,
        v3_and_below_producer_epoch: i16,
        v3_and_below_topics: Vec<AddPartitionsToTxnTopic>,
    }

    /// The partitions of one topic.
    struct AddPartitionsToTxnTopic {
        name: String,
        partitions: Vec<i32>,
    }

    /// Which partitions were enrolled.
    struct AddPartitionsToTxnResponse {
        throttle_time_ms: i32,
        results_by_topic_v3_and_below: Vec<AddPartitionsToTxnTopicResult>,
    }

    /// The outcomes in one topic.
    struct AddPartitionsToTxnTopicResult {
        name: String,
        results_by_partition: Vec<AddPartitionsToTxnPartitionResult>,
    }

    /// The outcome for one partition.
    struct AddPartitionsToTxnPartitionResult {
        partition_index: i32,
        partition_error_code: ErrorCode,
    }
}
