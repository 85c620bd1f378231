//! The kinds of request that the broker answers.

use kajaq_protocol::{Request, messages};

macro_rules! apis {
    ($($name:ident = $module:ident::$request:ident,)*) => {
        /// A kind of request, by Kafka's name for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Api {
            $(#[doc = concat!("The ", stringify!($name), " API.")] $name,)*
        }

        impl Api {
            pub(super) const ALL: &[Self] = &[$(Self::$name),*];

            pub(super) fn key(self) -> i16 {
                match self {
                    $(Self::$name => messages::$module::$request::KEY,)*
                }
            }

            pub(super) fn versions(self) -> std::ops::RangeInclusive<i16> {
                match self {
                    $(Self::$name => messages::$module::$request::VERSIONS,)*
                }
            }
        }
    };
}

apis! {
    ApiVersions = api_versions::ApiVersionsRequest,
    Metadata = metadata::MetadataRequest,
    FindCoordinator = find_coordinator::FindCoordinatorRequest,
    Produce = produce::ProduceRequest,
    Fetch = fetch::FetchRequest,
    ListOffsets = list_offsets::ListOffsetsRequest,
    OffsetForLeaderEpoch = offset_for_leader_epoch::OffsetForLeaderEpochRequest,
    InitProducerId = init_producer_id::InitProducerIdRequest,
    AddPartitionsToTxn = add_partitions_to_txn::AddPartitionsToTxnRequest,
    AddOffsetsToTxn = add_offsets_to_txn::AddOffsetsToTxnRequest,
    TxnOffsetCommit = txn_offset_commit::TxnOffsetCommitRequest,
    EndTxn = end_txn::EndTxnRequest,
    ListTransactions = list_transactions::ListTransactionsRequest,
    DescribeTransactions = describe_transactions::DescribeTransactionsRequest,
    DescribeProducers = describe_producers::DescribeProducersRequest,
    JoinGroup = join_group::JoinGroupRequest,
    SyncGroup = sync_group::SyncGroupRequest,
    Heartbeat = heartbeat::HeartbeatRequest,
    LeaveGroup = leave_group::LeaveGroupRequest,
    ConsumerGroupHeartbeat = consumer_group_heartbeat::ConsumerGroupHeartbeatRequest,
    ShareGroupHeartbeat = share_group_heartbeat::ShareGroupHeartbeatRequest,
    ShareFetch = share_fetch::ShareFetchRequest,
    ShareAcknowledge = share_acknowledge::ShareAcknowledgeRequest,
    ListGroups = list_groups::ListGroupsRequest,
    DescribeGroups = describe_groups::DescribeGroupsRequest,
    ConsumerGroupDescribe = consumer_group_describe::ConsumerGroupDescribeRequest,
    DeleteGroups = delete_groups::DeleteGroupsRequest,
    OffsetCommit = offset_commit::OffsetCommitRequest,
    OffsetFetch = offset_fetch::OffsetFetchRequest,
    OffsetDelete = offset_delete::OffsetDeleteRequest,
    CreateTopics = create_topics::CreateTopicsRequest,
    DeleteTopics = delete_topics::DeleteTopicsRequest,
    CreatePartitions = create_partitions::CreatePartitionsRequest,
    DeleteRecords = delete_records::DeleteRecordsRequest,
    DescribeConfigs = describe_configs::DescribeConfigsRequest,
    IncrementalAlterConfigs = incremental_alter_configs::IncrementalAlterConfigsRequest,
    AlterPartitionReassignments = alter_partition_reassignments::AlterPartitionReassignmentsRequest,
    ListPartitionReassignments = list_partition_reassignments::ListPartitionReassignmentsRequest,
    ElectLeaders = elect_leaders::ElectLeadersRequest,
    DescribeLogDirs = describe_log_dirs::DescribeLogDirsRequest,
}
