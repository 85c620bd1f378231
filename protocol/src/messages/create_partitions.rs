//! CreatePartitions: adds partitions to topics.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    CreatePartitions = 37, CreatePartitionsRequest -> CreatePartitionsResponse,
    versions 0..=3, flexible 2, throttle_time_ms
}

structs! {
    /// The topics to grow.
    struct CreatePartitionsRequest {
        topics: Vec<CreatePartitionsTopic>,
        timeout_ms: i32,
        validate_only: bool,
    }

    /// A topic and its new total of partitions.
    struct CreatePartitionsTopic {
        name: String,
        count: i32,
        assignments: Option<Vec<CreatePartitionsAssignment>>,
    }

    /// The brokers chosen for one new partition.
    struct CreatePartitionsAssignment {
        broker_ids: Vec<i32>,
    }

    /// Which topics grew.
    struct CreatePartitionsResponse {
        throttle_time_ms: i32,
        results: Vec<CreatePartitionsTopicResult>,
    }

    /// The outcome for one topic.
    struct CreatePartitionsTopicResult {
        name: String,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
