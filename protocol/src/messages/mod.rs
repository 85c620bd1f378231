//! Requests and responses, a module per API, from the lowest version that Kafka 4 accepts to the
//! highest stable one in Kafka 4.4.
//!
//! Structures and fields have the names of Kafka's schemas. `Default` gives the schema's defaults,
//! except that every `Option` starts as `None`. A field that a version lacks is not written, so
//! fill in both a topic's name and its id.

pub mod add_offsets_to_txn;
pub mod add_partitions_to_txn;
pub mod alter_client_quotas;
pub mod alter_partition_reassignments;
pub mod alter_user_scram_credentials;
pub mod api_versions;
pub mod consumer_group_describe;
pub mod consumer_group_heartbeat;
pub mod consumer_protocol;
pub mod create_acls;
pub mod create_partitions;
pub mod create_topics;
pub mod delete_acls;
pub mod delete_groups;
pub mod delete_records;
pub mod delete_topics;
pub mod describe_acls;
pub mod describe_client_quotas;
pub mod describe_configs;
pub mod describe_groups;
pub mod describe_log_dirs;
pub mod describe_producers;
pub mod describe_transactions;
pub mod describe_user_scram_credentials;
pub mod elect_leaders;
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
pub mod list_partition_reassignments;
pub mod list_transactions;
pub mod metadata;
pub mod offset_commit;
pub mod offset_delete;
pub mod offset_fetch;
pub mod offset_for_leader_epoch;
pub mod produce;
pub mod sasl_authenticate;
pub mod sasl_handshake;
pub mod share_acknowledge;
pub mod share_fetch;
pub mod share_group_heartbeat;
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
            alter_client_quotas::AlterClientQuotasRequest
            alter_partition_reassignments::AlterPartitionReassignmentsRequest
            alter_user_scram_credentials::AlterUserScramCredentialsRequest
            api_versions::ApiVersionsRequest
            consumer_group_describe::ConsumerGroupDescribeRequest
            consumer_group_heartbeat::ConsumerGroupHeartbeatRequest
            create_acls::CreateAclsRequest
            create_partitions::CreatePartitionsRequest
            create_topics::CreateTopicsRequest
            delete_acls::DeleteAclsRequest
            delete_groups::DeleteGroupsRequest
            delete_records::DeleteRecordsRequest
            delete_topics::DeleteTopicsRequest
            describe_acls::DescribeAclsRequest
            describe_client_quotas::DescribeClientQuotasRequest
            describe_configs::DescribeConfigsRequest
            describe_groups::DescribeGroupsRequest
            describe_log_dirs::DescribeLogDirsRequest
            describe_producers::DescribeProducersRequest
            describe_transactions::DescribeTransactionsRequest
            describe_user_scram_credentials::DescribeUserScramCredentialsRequest
            elect_leaders::ElectLeadersRequest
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
            list_partition_reassignments::ListPartitionReassignmentsRequest
            list_transactions::ListTransactionsRequest
            metadata::MetadataRequest
            offset_commit::OffsetCommitRequest
            offset_delete::OffsetDeleteRequest
            offset_fetch::OffsetFetchRequest
            offset_for_leader_epoch::OffsetForLeaderEpochRequest
            produce::ProduceRequest
            sasl_authenticate::SaslAuthenticateRequest
            sasl_handshake::SaslHandshakeRequest
            share_acknowledge::ShareAcknowledgeRequest
            share_fetch::ShareFetchRequest
            share_group_heartbeat::ShareGroupHeartbeatRequest
            sync_group::SyncGroupRequest
            txn_offset_commit::TxnOffsetCommitRequest
        }
    };
}
