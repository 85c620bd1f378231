//! CreateTopics: makes topics.

use crate::wire::{api, structs};
use crate::{ErrorCode, Uuid};

api! {
    CreateTopics = 19, CreateTopicsRequest -> CreateTopicsResponse,
    versions 2..=7, flexible 5, throttle_time_ms;
    "leaving the partitions or the replication factor to the broker" needs 4 of "2.4"
    if |request| request.topics.iter().any(|topic| {
        topic.assignments.is_empty() && (topic.num_partitions < 0 || topic.replication_factor < 0)
    })
}

structs! {
    /// The topics to make.
    struct CreateTopicsRequest {
        topics: Vec<CreatableTopic>,
        timeout_ms: i32 = 60_000,
        validate_only: bool,
    }

    /// One topic. A count or factor of -1 takes the broker's default.
    struct CreatableTopic {
        name: String,
        num_partitions: i32,
        replication_factor: i16,
        assignments: Vec<CreatableReplicaAssignment>,
        configs: Vec<CreatableTopicConfig>,
    }

    /// The brokers chosen for one partition.
    struct CreatableReplicaAssignment {
        partition_index: i32,
        broker_ids: Vec<i32>,
    }

    /// A setting for the new topic.
    struct CreatableTopicConfig {
        name: String,
        value: Option<String>,
    }

    /// Which topics were made.
    struct CreateTopicsResponse {
        throttle_time_ms: i32,
        topics: Vec<CreatableTopicResult>,
    }

    /// The outcome for one topic.
    struct CreatableTopicResult {
        name: String,
        topic_id: Uuid [7..],
        error_code: ErrorCode,
        error_message: Option<String>,
        num_partitions: i32 [5..] = -1,
        replication_factor: i16 [5..] = -1,
        configs: Option<Vec<CreatableTopicConfigs>> [5..],
        0 => topic_config_error_code: ErrorCode [5..],
    }

    /// A setting that the new topic has.
    struct CreatableTopicConfigs {
        name: String,
        value: Option<String>,
        read_only: bool,
        config_source: i8 = -1,
        is_sensitive: bool,
    }
}
