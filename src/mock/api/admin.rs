//! Making, changing and removing topics.

use kajaq_protocol::messages::create_partitions::{
    CreatePartitionsRequest, CreatePartitionsResponse, CreatePartitionsTopic,
    CreatePartitionsTopicResult,
};
use kajaq_protocol::messages::create_topics::{
    CreatableTopic, CreatableTopicConfigs, CreatableTopicResult, CreateTopicsRequest,
    CreateTopicsResponse,
};
use kajaq_protocol::messages::delete_records::{
    DeleteRecordsPartition, DeleteRecordsPartitionResult, DeleteRecordsRequest,
    DeleteRecordsResponse, DeleteRecordsTopicResult,
};
use kajaq_protocol::messages::delete_topics::{
    DeletableTopicResult, DeleteTopicsRequest, DeleteTopicsResponse,
};
use kajaq_protocol::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResourceResult, DescribeConfigsResponse,
    DescribeConfigsResult,
};
use kajaq_protocol::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterConfigsResourceResponse, IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::RequestContext;
use crate::mock::error::ApiError;
use crate::mock::log::Log;
use crate::mock::state::{NODE_ID, State};
use crate::mock::topic_config::TopicConfig;
use crate::mock::topics::Topics;

pub(super) fn create_topics(
    context: &RequestContext<'_>,
    request: CreateTopicsRequest,
) -> CreateTopicsResponse {
    let topics = &mut context.core.lock().topics;
    let results = request.topics.into_iter().map(|wanted| {
        create_topic(topics, &wanted, request.validate_only).unwrap_or_else(|error| {
            let (name, error_code, error_message) = (wanted.name, error.code, Some(error.message));
            CreatableTopicResult { name, error_code, error_message, ..Default::default() }
        })
    });
    CreateTopicsResponse { topics: results.collect(), ..Default::default() }
}

fn create_topic(
    topics: &mut Topics,
    wanted: &CreatableTopic,
    validate_only: bool,
) -> Result<CreatableTopicResult, ApiError> {
    if !matches!(wanted.replication_factor, -1 | 1) {
        let factor = wanted.replication_factor;
        let message = format!("there is one broker, so the replication factor cannot be {factor}");
        return Err(ApiError::new(ErrorCode::INVALID_REPLICATION_FACTOR, message));
    }
    wanted.assignments.iter().try_for_each(|assignment| check_replicas(&assignment.broker_ids))?;
    let num_partitions = match wanted.num_partitions {
        -1 => wanted.assignments.len().max(1) as i32,
        count => count,
    };
    let mut config = TopicConfig::default();
    for setting in &wanted.configs {
        config.set(&setting.name, setting.value.as_deref())?;
    }
    let configs = config.entries().map(|(name, value, is_default)| CreatableTopicConfigs {
        name: name.into(),
        value: Some(value.into()),
        config_source: source(is_default),
        ..Default::default()
    });
    let configs = Some(configs.collect());
    let topic_id = match validate_only {
        true => topics.check_new(&wanted.name, num_partitions).map(|()| Uuid::ZERO)?,
        false => topics.create(&wanted.name, num_partitions, config)?,
    };
    Ok(CreatableTopicResult {
        name: wanted.name.clone(),
        topic_id,
        num_partitions,
        replication_factor: 1,
        configs,
        ..Default::default()
    })
}

fn check_replicas(brokers: &[i32]) -> Result<(), ApiError> {
    if brokers != [NODE_ID] {
        let message = format!("the only broker has the id {NODE_ID}");
        return Err(ApiError::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message));
    }
    Ok(())
}

pub(super) fn create_partitions(
    context: &RequestContext<'_>,
    request: CreatePartitionsRequest,
) -> CreatePartitionsResponse {
    let topics = &mut context.core.lock().topics;
    let mut grow = |wanted: &CreatePartitionsTopic| {
        let present = topics.find(&wanted.name, Uuid::ZERO)?.logs.len();
        topics.check_growth(&wanted.name, present, wanted.count)?;
        wanted.assignments.iter().flatten().try_for_each(|it| check_replicas(&it.broker_ids))?;
        if !request.validate_only {
            let logs = &mut topics.find(&wanted.name, Uuid::ZERO)?.logs;
            logs.resize_with(wanted.count as usize, Log::default);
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
        let found = topics.find(name.as_deref().unwrap_or_default(), topic_id);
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

pub(super) fn delete_records(
    context: &RequestContext<'_>,
    request: DeleteRecordsRequest,
) -> DeleteRecordsResponse {
    let topics = &mut context.core.lock().topics;
    let mut cut = |topic: &str, wanted: &DeleteRecordsPartition| {
        let log = topics.log(topic, Uuid::ZERO, wanted.partition_index).map_err(|it| it.code)?;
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

pub(super) fn describe_configs(
    context: &RequestContext<'_>,
    request: DescribeConfigsRequest,
) -> DescribeConfigsResponse {
    let topics = &mut context.core.lock().topics;
    let results = request.resources.into_iter().map(|wanted| {
        let (resource_type, resource_name) = (wanted.resource_type, wanted.resource_name);
        let keys = wanted.configuration_keys.unwrap_or_default();
        let config = config_of(topics, resource_type, &resource_name);
        let entries = config.iter().flat_map(|config| config.entries());
        let entries =
            entries.filter(|entry| keys.is_empty() || keys.iter().any(|it| it == entry.0));
        let configs = entries.map(|(name, value, is_default)| DescribeConfigsResourceResult {
            name: name.into(),
            value: Some(value.into()),
            config_source: source(is_default),
            ..Default::default()
        });
        let configs = configs.collect();
        let (error_code, error_message) = ApiError::fields(config);
        DescribeConfigsResult { error_code, error_message, resource_type, resource_name, configs }
    });
    DescribeConfigsResponse { results: results.collect(), ..Default::default() }
}

pub(super) fn alter_configs(
    context: &RequestContext<'_>,
    request: IncrementalAlterConfigsRequest,
) -> IncrementalAlterConfigsResponse {
    let topics = &mut context.core.lock().topics;
    let responses = request.resources.into_iter().map(|wanted| {
        let outcome = alter_config(topics, &wanted, request.validate_only);
        let (error_code, error_message) = ApiError::fields(outcome);
        let (resource_type, resource_name) = (wanted.resource_type, wanted.resource_name);
        AlterConfigsResourceResponse { error_code, error_message, resource_type, resource_name }
    });
    IncrementalAlterConfigsResponse { responses: responses.collect(), ..Default::default() }
}

/// Makes all of a resource's changes or none.
fn alter_config(
    topics: &mut Topics,
    wanted: &AlterConfigsResource,
    validate_only: bool,
) -> Result<(), ApiError> {
    const SET: i8 = 0;
    const DELETE: i8 = 1;
    const APPEND: i8 = 2;
    const SUBTRACT: i8 = 3;

    let present = config_of(topics, wanted.resource_type, &wanted.resource_name)?;
    let mut config = present.clone();
    for change in &wanted.configs {
        match (change.config_operation, change.value.as_deref()) {
            (SET, Some(value)) => config.set(&change.name, Some(value))?,
            (DELETE, _) => config.set(&change.name, None)?,
            (APPEND, Some(items)) => config.edit_list(&change.name, items, true)?,
            (SUBTRACT, Some(items)) => config.edit_list(&change.name, items, false)?,
            _ => {
                let message =
                    format!("the change to {} lacks an operation or a value", change.name);
                return Err(ApiError::new(ErrorCode::INVALID_REQUEST, message));
            }
        }
    }
    if !validate_only {
        *present = config;
    }
    Ok(())
}

fn config_of<'a>(
    topics: &'a mut Topics,
    resource_type: i8,
    name: &str,
) -> Result<&'a mut TopicConfig, ApiError> {
    const TOPIC: i8 = 2;
    if resource_type != TOPIC {
        let message = "the embedded broker has settings for topics only";
        return Err(ApiError::new(ErrorCode::INVALID_REQUEST, message));
    }
    Ok(&mut topics.find(name, Uuid::ZERO)?.config)
}

/// Kafka's number for where a setting's value comes from.
fn source(is_default: bool) -> i8 {
    const DYNAMIC_TOPIC_CONFIG: i8 = 1;
    const DEFAULT_CONFIG: i8 = 5;
    if is_default { DEFAULT_CONFIG } else { DYNAMIC_TOPIC_CONFIG }
}
