//! Metadata and FindCoordinator.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use kajaq_protocol::messages::find_coordinator::{
    Coordinator, FindCoordinatorRequest, FindCoordinatorResponse,
};
use kajaq_protocol::messages::metadata::{
    MetadataRequest, MetadataResponse, MetadataResponseBroker, MetadataResponsePartition,
    MetadataResponseTopic,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::RequestContext;
use crate::mock::cluster::Cluster;
use crate::mock::error::{ApiError, code};
use crate::mock::state::State;
use crate::mock::topics::Topic;

pub(super) fn metadata(context: &RequestContext<'_>, request: MetadataRequest) -> MetadataResponse {
    let State { topics, cluster, .. } = &mut *context.core.lock();
    // Version 0 has no null, and asks for every topic by naming none.
    let wanted: BTreeSet<_> =
        match request.topics.filter(|it| context.header.version > 0 || !it.is_empty()) {
            None => topics.iter().map(|topic| (Some(topic.name.clone()), Uuid::ZERO)).collect(),
            Some(wanted) => wanted.into_iter().map(|it| (it.name, it.topic_id)).collect(),
        };
    let may_create = request.allow_auto_topic_creation && context.core.settings.auto_create_topics;
    let mut look_up = |name: &str, id| {
        if may_create && id == Uuid::ZERO && topics.find(name, id).is_err() {
            context.check_topic(name)?;
            topics.create(name, 1, cluster)?;
        }
        context.topic(topics, name, id).map(|topic| describe(context, topic, cluster))
    };
    let topics = wanted.into_iter().map(|(name, topic_id)| {
        look_up(name.as_deref().unwrap_or_default(), topic_id).unwrap_or_else(|error| {
            MetadataResponseTopic { error_code: error.code, name, topic_id, ..Default::default() }
        })
    });
    let topics = topics.collect();
    let brokers = cluster.live().map(|(node_id, address)| {
        let (host, port) = host_and_port(address);
        MetadataResponseBroker { node_id, host, port, rack: cluster.rack(node_id) }
    });
    // Other errors belong to the topics.
    let injected = Some(code(context.check())).filter(|it| *it == ErrorCode::REBOOTSTRAP_REQUIRED);
    MetadataResponse {
        brokers: brokers.collect(),
        cluster_id: Some("kajaq-embedded".into()),
        // Any broker takes admin requests, as under KRaft.
        controller_id: context.origin.broker,
        topics,
        error_code: injected.unwrap_or_default(),
        ..Default::default()
    }
}

fn describe(
    context: &RequestContext<'_>,
    topic: &Topic,
    cluster: &Cluster,
) -> MetadataResponseTopic {
    let partitions = (0..).zip(&topic.partitions).map(|(partition_index, partition)| {
        let leader = context.check_partition(&topic.name, partition_index);
        let leader = leader.map_err(|error| error.code);
        let leader = leader.and(partition.leader().ok_or(ErrorCode::LEADER_NOT_AVAILABLE));
        let (isr_nodes, offline_replicas) =
            partition.replicas.iter().partition(|id| cluster.is_up(**id));
        MetadataResponsePartition {
            error_code: code(leader),
            partition_index,
            leader_id: leader.unwrap_or(-1),
            leader_epoch: partition.log.leader_epoch(),
            replica_nodes: partition.replicas.clone(),
            isr_nodes,
            offline_replicas,
        }
    });
    MetadataResponseTopic {
        name: Some(topic.name.clone()),
        topic_id: topic.id,
        partitions: partitions.collect(),
        ..Default::default()
    }
}

pub(super) fn find_coordinator(
    context: &RequestContext<'_>,
    request: FindCoordinatorRequest,
) -> FindCoordinatorResponse {
    const GROUP: i8 = 0;
    const TRANSACTION: i8 = 1;
    let cluster = &context.core.lock().cluster;
    let locate = |key: &str| -> Result<_, ApiError> {
        context.check()?;
        if ![GROUP, TRANSACTION].contains(&request.key_type) {
            return Err(ErrorCode::INVALID_REQUEST.into());
        }
        let id = cluster.coordinator(key).ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE)?;
        Ok((id, host_and_port(cluster.address(id)?)))
    };
    let find = |key: String| match locate(&key) {
        Ok((node_id, (host, port))) => {
            Coordinator { key, node_id, host, port, ..Default::default() }
        }
        Err(ApiError { code: error_code, message }) => {
            let (host, error_message) = (String::new(), Some(message));
            Coordinator { key, node_id: -1, host, port: -1, error_code, error_message }
        }
    };
    let Coordinator { node_id, host, port, error_code, error_message, .. } = find(request.key);
    FindCoordinatorResponse {
        throttle_time_ms: 0,
        error_code,
        error_message,
        node_id,
        host,
        port,
        coordinators: request.coordinator_keys.into_iter().map(find).collect(),
    }
}

fn host_and_port(address: SocketAddr) -> (String, i32) {
    (address.ip().to_string(), address.port().into())
}
