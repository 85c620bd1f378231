//! ShareAcknowledge: says what became of acquired records.

pub use super::produce::{LeaderIdAndEpoch, NodeEndpoint};
use crate::wire::{api, structs};
use crate::{ErrorCode, Uuid};

api! {
    ShareAcknowledge = 79, ShareAcknowledgeRequest -> ShareAcknowledgeResponse,
    versions 1..=2, flexible 0, throttle_time_ms
}

structs! {
    /// Continues a share session, or closes it (epoch -1).
    struct ShareAcknowledgeRequest {
        group_id: Option<String>,
        member_id: Option<String>,
        share_session_epoch: i32,
        is_renew_ack: bool [2..],
        topics: Vec<AcknowledgeTopic>,
    }

    /// The acknowledgements in one topic.
    struct AcknowledgeTopic {
        topic_id: Uuid,
        partitions: Vec<AcknowledgePartition>,
    }

    /// The acknowledgements in one partition.
    struct AcknowledgePartition {
        partition_index: i32,
        acknowledgement_batches: Vec<AcknowledgementBatch>,
    }

    /// A range, with one type for all or one each: gap (0), accept, release, reject, renew (4).
    struct AcknowledgementBatch {
        first_offset: i64,
        last_offset: i64,
        acknowledge_types: Vec<i8>,
    }

    /// Which acknowledgements took effect.
    struct ShareAcknowledgeResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        acquisition_lock_timeout_ms: i32 [2..],
        responses: Vec<ShareAcknowledgeTopicResponse>,
        node_endpoints: Vec<NodeEndpoint>,
    }

    /// The outcomes in one topic.
    struct ShareAcknowledgeTopicResponse {
        topic_id: Uuid,
        partitions: Vec<PartitionData>,
    }

    /// The outcome for one partition.
    struct PartitionData {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        current_leader: LeaderIdAndEpoch,
    }
}
