//! Making, growing and removing topics.

use std::ops::Range;

use kajaq_protocol::messages::create_partitions::{
    CreatePartitionsRequest, CreatePartitionsResponse, CreatePartitionsTopic,
    CreatePartitionsTopicResult,
};
use kajaq_protocol::messages::create_topics::{
    CreatableTopic, CreatableTopicConfigs, CreatableTopicResult, CreateTopicsRequest,
    CreateTopicsResponse,
};
use kajaq_protocol::messages::delete_topics::{
    DeletableTopicResult, DeleteTopicsRequest, DeleteTopicsResponse,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::RequestContext;
use super::configs::{TOPIC, source};
use crate::mock::cluster::Cluster;
use crate::mock::config::Config;
use crate::mock::error::ApiError;
use crate::mock::partition::Partition;
use crate::mock::state::State;

pub(super) fn create_topics(
    context: &RequestContext<'_>,
    request: CreateTopicsRequest,
) -> CreateTopicsResponse {
    let results = request.topics.into_iter().map(|wanted| {
        create_topic(context, &wanted, request.validate_only).unwrap_or_else(|error| {
            let (name, error_code, error_message) = (wanted.name, error.code, Some(error.message));
            CreatableTopicResult { name, error_code, error_message, ..Default::default() }
        })
    });
    CreateTopicsResponse { topics: results.collect(), ..Default::default() }
}

fn create_topic(
    context: &RequestContext<'_>,
    wanted: &CreatableTopic,
    validate_only: bool,
) -> Result<CreatableTopicResult, ApiError> {
    let State { topics, cluster, .. } = &mut *context.core.lock();
    context.check_topic(&wanted.name)?;
    let factor = cluster.replication_factor(wanted.replication_factor)?;
    let num_partitions = match wanted.num_partitions {
        -1 => wanted.assignments.len().max(1) as i32,
        count => count,
    };
    topics.check_new(&wanted.name, num_partitions)?;
    let mut assignments = Vec::from_iter(&wanted.assignments);
    assignments.sort_by_key(|assignment| assignment.partition_index);
    let assignments = Vec::from_iter(assignments.iter().map(|it| &it.broker_ids));
    let partitions = place(cluster, 0..num_partitions as usize, factor, &assignments)?;
    let replication_factor = partitions[0].replicas.len() as i16;
    let mut config = Config::topic();
    for setting in &wanted.configs {
        config.set(&setting.name, setting.value.as_deref())?;
    }
    let configs = config.entries().map(|(name, value, is_default)| CreatableTopicConfigs {
        name: name.into(),
        value: Some(value.into()),
        config_source: source(TOPIC, is_default),
        ..Default::default()
    });
    let configs = Some(configs.collect());
    let topic_id = match validate_only {
        true => Uuid::ZERO,
        false => topics.insert(&wanted.name, partitions, config),
    };
    Ok(CreatableTopicResult {
        name: wanted.name.clone(),
        topic_id,
        num_partitions,
        replication_factor,
        configs,
        ..Default::default()
    })
}

/// New partitions, on the brokers that the client has chosen if it has.
fn place(
    cluster: &Cluster,
    indexes: Range<usize>,
    factor: usize,
    chosen: &[&Vec<i32>],
) -> Result<Vec<Partition>, ApiError> {
    if chosen.is_empty() {
        return Ok(indexes
            .map(|index| Partition::new(cluster.place(index, factor), cluster))
            .collect());
    }
    if chosen.len() != indexes.len() {
        let message = format!(
            "the number of new partitions is {}, and that of assignments {}",
            indexes.len(),
            chosen.len()
        );
        return Err(ApiError::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message));
    }
    let checked = |replicas: &&Vec<i32>| {
        cluster.check_replicas(replicas).map(|()| Partition::new(replicas.to_vec(), cluster))
    };
    chosen.iter().map(checked).collect()
}

pub(super) fn create_partitions(
    context: &RequestContext<'_>,
    request: CreatePartitionsRequest,
) -> CreatePartitionsResponse {
    let State { topics, cluster, .. } = &mut *context.core.lock();
    let mut grow = |wanted: &CreatePartitionsTopic| {
        let present = &context.topic(topics, &wanted.name, Uuid::ZERO)?.partitions;
        let (count, factor) = (present.len(), present[0].replicas.len());
        topics.check_growth(&wanted.name, count, wanted.count)?;
        let chosen = Vec::from_iter(wanted.assignments.iter().flatten().map(|it| &it.broker_ids));
        let added = place(cluster, count..wanted.count as usize, factor, &chosen)?;
        if !request.validate_only {
            topics.find(&wanted.name, Uuid::ZERO)?.partitions.extend(added);
        }
        Ok(())
    };
    let results = request.topics.into_iter().map(|wanted| {
        let (error_code, error_message) = ApiError::fields(grow(&wanted));
        CreatePartitionsTopicResult { name: wanted.name, error_code, error_message }
    });
    CreatePartitionsResponse { results: results.collect(), ..Default::default() }
}

pub(super) fn delete_topics(
    context: &RequestContext<'_>,
    request: DeleteTopicsRequest,
) -> DeleteTopicsResponse {
    let State { topics, groups, .. } = &mut *context.core.lock();
    let by_name = request.topic_names.into_iter().map(|name| (Some(name), Uuid::ZERO));
    let wanted = by_name.chain(request.topics.into_iter().map(|it| (it.name, it.topic_id)));
    let responses = wanted.map(|(mut name, mut topic_id)| {
        let found = context.topic(topics, name.as_deref().unwrap_or_default(), topic_id);
        let found = found.map(|topic| (topic.name.clone(), topic.id));
        let (error_code, error_message) = ApiError::fields(found.map(|(found, id)| {
            topics.remove(&found);
            for group in groups.values_mut() {
                group.offsets.remove(|(topic, _)| *topic == found);
            }
            (name, topic_id) = (Some(found), id);
        }));
        DeletableTopicResult { name, topic_id, error_code, error_message }
    });
    let responses = responses.collect();
    context.core.logs_changed.notify_waiters();
    DeleteTopicsResponse { responses, ..Default::default() }
}
