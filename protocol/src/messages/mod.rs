//! Requests and responses, a module per API, from the lowest version that Kafka 4 accepts to the
//! highest stable one in Kafka 4.4.
//!
//! Structures and fields have the names of Kafka's schemas. `Default` gives the schema's defaults,
//! except that every `Option` starts as `None`. A field that a version lacks is not written, so
//! fill in both a topic's name and its id.

pub mod add_offsets_to_txn;
pub mod add_partitions_to_txn;
pub mod api_versions;
pub mod consumer_group_describe;
pub mod consumer_group_heartbeat;
pub mod consumer_protocol;
pub mod create_partitions;
pub mod create_topics;
pub mod delete_groups;
pub mod delete_records;
pub mod delete_topics;
pub mod describe_configs;
pub mod describe_groups;
pub mod end_txn;
pub mod fetch;
pub mod find_coordinator;
pub mod heartbeat;
pub mod incremental_alter_configs;
pub mod init_producer_id;
pub mod join_group;
pub mod leave_group;
pub mod list_groups;
pub mod list_offsets;
pub mod metadata;
pub mod offset_commit;
pub mod offset_fetch;
pub mod offset_for_leader_epoch;
pub mod produce;
pub mod sasl_authenticate;
pub mod sasl_handshake;
pub mod sync_group;
pub mod txn_offset_commit;

/// Calls a macro with every `module::Request`, so that tests and fuzz targets miss none.
#[doc(hidden)]
#[macro_export]
macro_rules! every_api {
    ($callback:ident) => {
        $callback! {
            add_offsets_to_txn::AddOffsetsToTxnRequest
            add_partitions_to_txn::AddPartitionsToTxnRequest
            api_versions::ApiVersionsRequest
            consumer_group_describe::ConsumerGroupDescribeRequest
            consumer_group_heartbeat::ConsumerGroupHeartbeatRequest
            create_partitions::CreatePartitionsRequest
            create_topics::CreateTopicsRequest
            delete_groups::DeleteGroupsRequest
            delete_records::DeleteRecordsRequest
            delete_topics::DeleteTopicsRequest
            describe_configs::DescribeConfigsRequest
            describe_groups::DescribeGroupsRequest
            end_txn::EndTxnRequest
            fetch::FetchRequest
            find_coordinator::FindCoordinatorRequest
            heartbeat::HeartbeatRequest
            incremental_alter_configs::IncrementalAlterConfigsRequest
            init_producer_id::InitProducerIdRequest
            join_group::JoinGroupRequest
            leave_group::LeaveGroupRequest
            list_groups::ListGroupsRequest
            list_offsets::ListOffsetsRequest
            metadata::MetadataRequest
            offset_commit::OffsetCommitRequest
            offset_fetch::OffsetFetchRequest
            offset_for_leader_epoch::OffsetForLeaderEpochRequest
            produce::ProduceRequest
            sasl_authenticate::SaslAuthenticateRequest
            sasl_handshake::SaslHandshakeRequest
            sync_group::SyncGroupRequest
            txn_offset_commit::TxnOffsetCommitRequest
        }
    };
}
