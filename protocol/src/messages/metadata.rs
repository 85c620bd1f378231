//! Metadata: brokers, topics and the leader of each partition.

use crate::wire::{api, structs};
use crate::{ErrorCode, Uuid};

api! {
    Metadata = 3, MetadataRequest -> MetadataResponse,
    versions 0..=13, flexible 9, throttle_time_ms;
    "allow.auto.create.topics=false" needs 4 of "0.11" if |request| !request.allow_auto_topic_creation
}

structs! {
    /// Asks about some topics, or with `topics: None` about all.
    struct MetadataRequest {
        topics: Option<Vec<MetadataRequestTopic>> {null 1..},
        allow_auto_topic_creation: bool [4..] = true,
        include_cluster_authorized_operations: bool [8..=10],
        include_topic_authorized_operations: bool [8..],
    }

    /// A topic, by name or by id.
    struct MetadataRequestTopic {
        topic_id: Uuid [10..],
        name: Option<String> {null 10..},
    }

    /// The cluster as one broker sees it.
    struct MetadataResponse {
        throttle_time_ms: i32 [3..],
        brokers: Vec<MetadataResponseBroker>,
        cluster_id: Option<String> [2..],
        controller_id: i32 [1..] = -1,
        topics: Vec<MetadataResponseTopic>,
        cluster_authorized_operations: i32 [8..=10] = i32::MIN,
        error_code: ErrorCode [13..],
    }

    /// A broker's advertised address.
    struct MetadataResponseBroker {
        node_id: i32,
        host: String,
        port: i32,
        rack: Option<String> [1..],
    }

    /// A topic and its partitions.
    struct MetadataResponseTopic {
        error_code: ErrorCode,
        name: Option<String> {null 12..},
        topic_id: Uuid [10..],
        is_internal: bool [1..],
        partitions: Vec<MetadataResponsePartition>,
        topic_authorized_operations: i32 [8..] = i32::MIN,
    }

    /// A partition's leader and replicas.
    struct MetadataResponsePartition {
        error_code: ErrorCode,
        partition_index: i32,
        leader_id: i32,
        leader_epoch: i32 [7..] = -1,
        replica_nodes: Vec<i32>,
        isr_nodes: Vec<i32>,
        offline_replicas: Vec<i32> [5..],
    }
}
