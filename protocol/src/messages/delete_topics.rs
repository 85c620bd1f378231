//! DeleteTopics: removes topics.

use crate::wire::{api, structs};
use crate::{ErrorCode, Uuid};

api! {
    DeleteTopics = 20, DeleteTopicsRequest -> DeleteTopicsResponse,
    versions 1..=6, flexible 4, throttle_time_ms
}

structs! {
    /// The topics to remove.
    struct DeleteTopicsRequest {
        topics: Vec<DeleteTopicState> [6..],
        topic_names: Vec<String> [..=5],
        timeout_ms: i32,
    }

    /// A topic, by name or by id but not both.
    struct DeleteTopicState {
        name: Option<String>,
        topic_id: Uuid,
    }

    /// Which topics were removed.
    struct DeleteTopicsResponse {
        throttle_time_ms: i32,
        responses: Vec<DeletableTopicResult>,
    }

    /// The outcome for one topic.
    struct DeletableTopicResult {
        name: Option<String> {null 6..},
        topic_id: Uuid [6..],
        error_code: ErrorCode,
        error_message: Option<String> [5..],
    }
}
