//! ElectLeaders: preferred (type 0) and unclean (1) leader elections.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    ElectLeaders = 43, ElectLeadersRequest -> ElectLeadersResponse,
    versions 0..=2, flexible 2, throttle_time_ms;
    "an unclean leader election" needs 1 of "2.4" if |request| request.election_type != 0
}

structs! {
    /// Names the partitions; `None` means all.
    struct ElectLeadersRequest {
        election_type: i8 [1..],
        topic_partitions: Option<Vec<TopicPartitions>>,
        timeout_ms: i32 = 60_000,
    }

    /// Some partitions of one topic.
    struct TopicPartitions {
        topic: String,
        partitions: Vec<i32>,
    }

    /// The outcomes.
    struct ElectLeadersResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode [1..],
        replica_election_results: Vec<ReplicaElectionResult>,
    }

    /// The outcomes in one topic.
    struct ReplicaElectionResult {
        topic: String,
        partition_result: Vec<PartitionResult>,
    }

    /// The outcome for one partition.
    struct PartitionResult {
        partition_id: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
