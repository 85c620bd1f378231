//! TxnOffsetCommit: stores a group's positions as part of a transaction.

use crate::wire::{api, structs};
use crate::{ErrorCode, Uuid};

api! {
    TxnOffsetCommit = 28, TxnOffsetCommitRequest -> TxnOffsetCommitResponse,
    versions 0..=6, flexible 3, throttle_time_ms;
    "committing a group member's offsets in a transaction" needs 3 of "2.5"
    if |request| request.generation_id_or_member_epoch >= 0
}

structs! {
    /// Positions that take effect if the transaction commits.
    struct TxnOffsetCommitRequest {
        transactional_id: String,
        group_id: String,
        producer_id: i64,
        producer_epoch: i16,
        generation_id_or_member_epoch: i32 [3..] = -1,
        member_id: String [3..],
        group_instance_id: Option<String> [3..],
        topics: Vec<TxnOffsetCommitRequestTopic>,
    }

    /// The positions in one topic.
    struct TxnOffsetCommitRequestTopic {
        name: String [..=5],
        topic_id: Uuid [6..],
        partitions: Vec<TxnOffsetCommitRequestPartition>,
    }

    /// The next offset to read in one partition.
    struct TxnOffsetCommitRequestPartition {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: i32 [2..] = -1,
        committed_metadata: Option<String>,
    }

    /// Which positions were accepted.
    struct TxnOffsetCommitResponse {
        throttle_time_ms: i32,
        topics: Vec<TxnOffsetCommitResponseTopic>,
    }

    /// The outcomes in one topic.
    struct TxnOffsetCommitResponseTopic {
        name: String [..=5],
        topic_id: Uuid [6..],
        partitions: Vec<TxnOffsetCommitResponsePartition>,
    }

    /// The outcome for one partition.
    struct TxnOffsetCommitResponsePartition {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
