//! Admin requests about single partitions.

use kajaq_protocol::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse, ReassignablePartition,
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kajaq_protocol::messages::delete_records::{
    DeleteRecordsPartition, DeleteRecordsPartitionResult, DeleteRecordsRequest,
    DeleteRecordsResponse, DeleteRecordsTopicResult,
};
use kajaq_protocol::messages::describe_producers::{
    DescribeProducersRequest, DescribeProducersResponse, PartitionResponse, TopicResponse,
};
use kajaq_protocol::messages::elect_leaders::{
    ElectLeadersRequest, ElectLeadersResponse, PartitionResult, ReplicaElectionResult,
    TopicPartitions,
};
use kajaq_protocol::messages::list_partition_reassignments::{
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::RequestContext;
use crate::mock::error::{ApiError, code, split};
use crate::mock::state::State;

pub(super) fn delete_records(
    context: &RequestContext<'_>,
    request: DeleteRecordsRequest,
) -> DeleteRecordsResponse {
    let topics = &mut context.core.lock().topics;
    let mut cut = |topic: &str, wanted: &DeleteRecordsPartition| {
        let log = &mut context
            .led(topics, (topic, Uuid::ZERO), wanted.partition_index, -1)?
            .partition
            .log;
        let offset = if wanted.offset == -1 { log.end() } else { wanted.offset };
        if !(0..=log.end()).contains(&offset) {
            return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
        }
        log.delete_before(offset);
        Ok(log.start())
    };
    let results = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|wanted| {
            let outcome = cut(&topic.name, wanted);
            DeleteRecordsPartitionResult {
                partition_index: wanted.partition_index,
                low_watermark: outcome.unwrap_or(-1),
                error_code: outcome.err().unwrap_or_default(),
            }
        });
        DeleteRecordsTopicResult { partitions: partitions.collect(), name: topic.name }
    });
    DeleteRecordsResponse { topics: results.collect(), ..Default::default() }
}

pub(super) fn describe_producers(
    context: &RequestContext<'_>,
    request: DescribeProducersRequest,
) -> DescribeProducersResponse {
    let topics = &mut context.core.lock().topics;
    let results = request.topics.into_iter().map(|topic| {
        let partitions = topic.partition_indexes.iter().map(|&partition_index| {
            let found = context.led(topics, (&topic.name, Uuid::ZERO), partition_index, -1);
            let (error_code, active_producers) =
                split(found.map(|it| it.partition.log.producers()));
            PartitionResponse { partition_index, error_code, error_message: None, active_producers }
        });
        TopicResponse { partitions: partitions.collect(), name: topic.name }
    });
    DescribeProducersResponse { topics: results.collect(), ..Default::default() }
}

/// Replicas share one log, so a reassignment is complete at once.
pub(super) fn reassign(
    context: &RequestContext<'_>,
    request: AlterPartitionReassignmentsRequest,
) -> AlterPartitionReassignmentsResponse {
    let State { topics, cluster, .. } = &mut *context.core.lock();
    let mut reassign = |topic: &str, wanted: ReassignablePartition| -> Result<(), ApiError> {
        let partition =
            context.partition(topics, (topic, Uuid::ZERO), wanted.partition_index)?.partition;
        let replicas = wanted.replicas.ok_or(ErrorCode::NO_REASSIGNMENT_IN_PROGRESS)?;
        cluster.check_replicas(&replicas)?;
        if !request.allow_replication_factor_change && replicas.len() != partition.replicas.len() {
            return Err(ErrorCode::INVALID_REPLICATION_FACTOR.into());
        }
        partition.replicas = replicas;
        partition.fail_over(cluster);
        Ok(())
    };
    let responses = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|wanted| {
            let partition_index = wanted.partition_index;
            let (error_code, error_message) = ApiError::fields(reassign(&topic.name, wanted));
            ReassignablePartitionResponse { partition_index, error_code, error_message }
        });
        ReassignableTopicResponse { partitions: partitions.collect(), name: topic.name }
    });
    let responses = responses.collect();
    context.core.logs_changed.notify_waiters();
    AlterPartitionReassignmentsResponse { responses, ..Default::default() }
}

pub(super) fn list_reassignments(
    context: &RequestContext<'_>,
    _: ListPartitionReassignmentsRequest,
) -> ListPartitionReassignmentsResponse {
    ListPartitionReassignmentsResponse { error_code: code(context.check()), ..Default::default() }
}

pub(super) fn elect_leaders(
    context: &RequestContext<'_>,
    request: ElectLeadersRequest,
) -> ElectLeadersResponse {
    const PREFERRED: i8 = 0;
    let State { topics, cluster, .. } = &mut *context.core.lock();
    let is_for_all = request.topic_partitions.is_none();
    let wanted = request.topic_partitions.unwrap_or_else(|| {
        let all =
            topics.iter().map(|it| (it.name.clone(), (0..it.partitions.len() as i32).collect()));
        all.map(|(topic, partitions)| TopicPartitions { topic, partitions }).collect()
    });
    let mut elect = |topic: &str, index| {
        let partition = context.partition(topics, (topic, Uuid::ZERO), index)?.partition;
        let first = partition.in_sync(cluster).next();
        let is_preferred = |broker: &i32| partition.replicas.first() == Some(broker);
        let elected = match request.election_type {
            PREFERRED => {
                first.filter(is_preferred).ok_or(ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE)?
            }
            _ => partition.leader().or(first).ok_or(ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE)?,
        };
        if partition.leader() == Some(elected) {
            return Err(ErrorCode::ELECTION_NOT_NEEDED);
        }
        partition.set_leader(Some(elected));
        Ok(())
    };
    let results = wanted.into_iter().map(|TopicPartitions { topic, partitions }| {
        let results = partitions.into_iter().map(|partition_id| PartitionResult {
            partition_id,
            error_code: code(elect(&topic, partition_id)),
            error_message: None,
        });
        let results =
            results.filter(|it| !is_for_all || it.error_code != ErrorCode::ELECTION_NOT_NEEDED);
        ReplicaElectionResult { partition_result: results.collect(), topic }
    });
    let replica_election_results = results.collect();
    context.core.logs_changed.notify_waiters();
    ElectLeadersResponse { replica_election_results, ..Default::default() }
}
