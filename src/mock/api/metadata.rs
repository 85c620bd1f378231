//! Metadata and FindCoordinator, which always name this broker.

use std::collections::BTreeSet;

use kajaq_protocol::messages::find_coordinator::{
    Coordinator, FindCoordinatorRequest, FindCoordinatorResponse,
};
use kajaq_protocol::messages::metadata::{
    MetadataRequest, MetadataResponse, MetadataResponseBroker, MetadataResponsePartition,
    MetadataResponseTopic,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::RequestContext;
use crate::mock::log::LEADER_EPOCH;
use crate::mock::state::NODE_ID;
use crate::mock::topic_config::TopicConfig;
use crate::mock::topics::{Topic, Topics};

pub(super) fn metadata(context: &RequestContext<'_>, request: MetadataRequest) -> MetadataResponse {
    let topics = &mut context.core.lock().topics;
    let create = request.allow_auto_topic_creation && context.core.auto_create_topics;
    // Version 0 has no null, and asks for every topic by naming none.
    let topics =
        match request.topics.filter(|names| context.header.version > 0 || !names.is_empty()) {
            None => topics.iter().map(describe).collect(),
            Some(wanted) => {
                let wanted: BTreeSet<_> =
                    wanted.into_iter().map(|it| (it.name, it.topic_id)).collect();
                wanted.into_iter().map(|(name, id)| look_up(topics, name, id, create)).collect()
            }
        };
    let address = context.core.address;
    let (host, port) = (address.ip().to_string(), address.port().into());
    MetadataResponse {
        brokers: vec![MetadataResponseBroker { node_id: NODE_ID, host, port, rack: None }],
        cluster_id: Some("kajaq-embedded".into()),
        controller_id: NODE_ID,
        topics,
        ..Default::default()
    }
}

fn look_up(
    topics: &mut Topics,
    name: Option<String>,
    topic_id: Uuid,
    create: bool,
) -> MetadataResponseTopic {
    let text = name.as_deref().unwrap_or_default();
    let error = match topics.find(text, topic_id) {
        Ok(topic) => return describe(topic),
        Err(_) if create && topic_id == Uuid::ZERO => {
            match topics.create(text, 1, TopicConfig::default()) {
                Ok(id) => return look_up(topics, name, id, false),
                Err(error) => error,
            }
        }
        Err(error) => error,
    };
    MetadataResponseTopic { error_code: error.code, name, topic_id, ..Default::default() }
}

fn describe(topic: &Topic) -> MetadataResponseTopic {
    let partition = |partition_index| MetadataResponsePartition {
        partition_index,
        leader_id: NODE_ID,
        leader_epoch: LEADER_EPOCH,
        replica_nodes: vec![NODE_ID],
        isr_nodes: vec![NODE_ID],
        ..Default::default()
    };
    MetadataResponseTopic {
        name: Some(topic.name.clone()),
        topic_id: topic.id,
        partitions: (0..topic.logs.len() as i32).map(partition).collect(),
        ..Default::default()
    }
}

pub(super) fn find_coordinator(
    context: &RequestContext<'_>,
    request: FindCoordinatorRequest,
) -> FindCoordinatorResponse {
    const GROUP: i8 = 0;
    const TRANSACTION: i8 = 1;
    let address = context.core.address;
    let (host, port) = (address.ip().to_string(), address.port().into());
    let mut found = Coordinator { node_id: NODE_ID, host, port, ..Default::default() };
    if ![GROUP, TRANSACTION].contains(&request.key_type) {
        found.error_code = ErrorCode::INVALID_REQUEST;
    }
    let keys = request.coordinator_keys.into_iter();
    let coordinators = keys.map(|key| Coordinator { key, ..found.clone() }).collect();
    let Coordinator { node_id, host, port, error_code, error_message, .. } = found;
    FindCoordinatorResponse {
        throttle_time_ms: 0,
        error_code,
        error_message,
        node_id,
        host,
        port,
        coordinators,
    }
}
