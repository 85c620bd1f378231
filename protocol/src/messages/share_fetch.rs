//! ShareFetch: acquires records for a member of a share group, and may acknowledge others.

use bytes::Bytes;

pub use super::produce::{LeaderIdAndEpoch, NodeEndpoint};
pub use super::share_acknowledge::AcknowledgementBatch;
use crate::wire::{api, structs};
use crate::{ErrorCode, Uuid};

api! {
    ShareFetch = 78, ShareFetchRequest -> ShareFetchResponse,
    versions 1..=2, flexible 0, throttle_time_ms
}

structs! {
    /// Opens a share session (epoch 0), continues it or closes it (-1).
    struct ShareFetchRequest {
        group_id: Option<String>,
        member_id: Option<String>,
        share_session_epoch: i32,
        max_wait_ms: i32,
        min_bytes: i32,
        max_bytes: i32 = i32::MAX,
        max_records: i32,
        batch_size: i32,
        share_acquire_mode: i8 [2..],
        is_renew_ack: bool [2..],
        topics: Vec<FetchTopic>,
        forgotten_topics_data: Vec<ForgottenTopic>,
    }

    /// The partitions of one topic to add to the session, or to acknowledge in.
    struct FetchTopic {
        topic_id: Uuid,
        partitions: Vec<FetchPartition>,
    }

    /// One partition.
    struct FetchPartition {
        partition_index: i32,
        acknowledgement_batches: Vec<AcknowledgementBatch>,
    }

    /// Partitions to drop from the session.
    struct ForgottenTopic {
        topic_id: Uuid,
        partitions: Vec<i32>,
    }

    /// The records that were acquired.
    struct ShareFetchResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        acquisition_lock_timeout_ms: i32,
        responses: Vec<ShareFetchableTopicResponse>,
        node_endpoints: Vec<NodeEndpoint>,
    }

    /// The records of one topic.
    struct ShareFetchableTopicResponse {
        topic_id: Uuid,
        partitions: Vec<PartitionData>,
    }

    /// One partition's batches, which may hold more than was acquired.
    struct PartitionData {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        acknowledge_error_code: ErrorCode,
        acknowledge_error_message: Option<String>,
        current_leader: LeaderIdAndEpoch,
        records: Bytes,
        acquired_records: Vec<AcquiredRecords>,
    }

    /// A range of offsets that is locked for this member.
    struct AcquiredRecords {
        first_offset: i64,
        last_offset: i64,
        delivery_count: i16,
    }
}
