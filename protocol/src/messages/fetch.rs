//! Fetch: reads batches from partitions.

use bytes::Bytes;

pub use super::produce::{LeaderIdAndEpoch, NodeEndpoint};
use crate::wire::{api, structs};
use crate::{ErrorCode, Uuid};

api! {
    Fetch = 1, FetchRequest -> FetchResponse,
    versions 4..=18, flexible 12, throttle_time_ms
}

structs! {
    /// Waits up to `max_wait_ms` for `min_bytes` of batches.
    struct FetchRequest {
        replica_id: i32 [..=14] = -1,
        max_wait_ms: i32,
        min_bytes: i32,
        max_bytes: i32 = i32::MAX,
        isolation_level: i8,
        session_id: i32 [7..],
        session_epoch: i32 [7..] = -1,
        topics: Vec<FetchTopic>,
        forgotten_topics_data: Vec<ForgottenTopic> [7..],
        rack_id: String [11..],
        0 => cluster_id: Option<String> [12..],
        1 => replica_state: ReplicaState [15..],
    }

    /// Identifies a follower. Consumers leave it alone.
    struct ReplicaState {
        replica_id: i32 = -1,
        replica_epoch: i64 = -1,
    }

    /// The partitions to read in one topic.
    struct FetchTopic {
        topic: String [..=12],
        topic_id: Uuid [13..],
        partitions: Vec<FetchPartition>,
    }

    /// Where to read a partition, and how much.
    struct FetchPartition {
        partition: i32,
        current_leader_epoch: i32 [9..] = -1,
        fetch_offset: i64,
        last_fetched_epoch: i32 [12..] = -1,
        log_start_offset: i64 [5..] = -1,
        partition_max_bytes: i32,
        0 => replica_directory_id: Uuid [17..],
        1 => high_watermark: i64 [18..] = i64::MAX,
    }

    /// Partitions to drop from a fetch session (KIP-227).
    struct ForgottenTopic {
        topic: String [..=12],
        topic_id: Uuid [13..],
        partitions: Vec<i32>,
    }

    /// The batches that were found.
    struct FetchResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode [7..],
        session_id: i32 [7..],
        responses: Vec<FetchableTopicResponse>,
        0 => node_endpoints: Vec<NodeEndpoint> [16..],
    }

    /// The batches of one topic.
    struct FetchableTopicResponse {
        topic: String [..=12],
        topic_id: Uuid [13..],
        partitions: Vec<PartitionData>,
    }

    /// One partition's batches, of which the last may be cut short.
    struct PartitionData {
        partition_index: i32,
        error_code: ErrorCode,
        high_watermark: i64,
        last_stable_offset: i64 = -1,
        log_start_offset: i64 [5..] = -1,
        aborted_transactions: Option<Vec<AbortedTransaction>>,
        preferred_read_replica: i32 [11..] = -1,
        records: Option<Bytes>,
        0 => diverging_epoch: EpochEndOffset [12..],
        1 => current_leader: LeaderIdAndEpoch [12..],
        2 => snapshot_id: SnapshotId [12..],
    }

    /// A transaction whose records `read_committed` hides.
    struct AbortedTransaction {
        producer_id: i64,
        first_offset: i64,
    }

    /// Where the reader's log parts from the leader's.
    struct EpochEndOffset {
        epoch: i32 = -1,
        end_offset: i64 = -1,
    }

    /// A snapshot of the metadata log, for controllers.
    struct SnapshotId {
        end_offset: i64 = -1,
        epoch: i32 = -1,
    }
}
