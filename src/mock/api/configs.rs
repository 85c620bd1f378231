//! Reading and changing the settings of topics and groups.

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
use crate::mock::config::Config;
use crate::mock::error::ApiError;
use crate::mock::state::State;

pub(super) const TOPIC: i8 = 2;
const GROUP: i8 = 32;

pub(super) fn describe(
    context: &RequestContext<'_>,
    request: DescribeConfigsRequest,
) -> DescribeConfigsResponse {
    let state = &mut *context.core.lock();
    let results = request.resources.into_iter().map(|wanted| {
        let (resource_type, resource_name) = (wanted.resource_type, wanted.resource_name);
        let keys = wanted.configuration_keys.unwrap_or_default();
        let config = config_of(context, state, resource_type, &resource_name);
        let entries = config.iter().flat_map(|config| config.entries());
        let entries =
            entries.filter(|entry| keys.is_empty() || keys.iter().any(|it| it == entry.0));
        let configs = entries.map(|(name, value, is_default)| DescribeConfigsResourceResult {
            name: name.into(),
            value: Some(value.into()),
            config_source: source(resource_type, is_default),
            ..Default::default()
        });
        let configs = configs.collect();
        let (error_code, error_message) = ApiError::fields(config);
        DescribeConfigsResult { error_code, error_message, resource_type, resource_name, configs }
    });
    DescribeConfigsResponse { results: results.collect(), ..Default::default() }
}

pub(super) fn alter(
    context: &RequestContext<'_>,
    request: IncrementalAlterConfigsRequest,
) -> IncrementalAlterConfigsResponse {
    let state = &mut *context.core.lock();
    let responses = request.resources.into_iter().map(|wanted| {
        let outcome = alter_config(context, state, &wanted, request.validate_only);
        let (error_code, error_message) = ApiError::fields(outcome);
        let (resource_type, resource_name) = (wanted.resource_type, wanted.resource_name);
        AlterConfigsResourceResponse { error_code, error_message, resource_type, resource_name }
    });
    IncrementalAlterConfigsResponse { responses: responses.collect(), ..Default::default() }
}

/// Makes all of a resource's changes or none.
fn alter_config(
    context: &RequestContext<'_>,
    state: &mut State,
    wanted: &AlterConfigsResource,
    validate_only: bool,
) -> Result<(), ApiError> {
    const SET: i8 = 0;
    const DELETE: i8 = 1;
    const APPEND: i8 = 2;
    const SUBTRACT: i8 = 3;

    let present = config_of(context, state, wanted.resource_type, &wanted.resource_name)?;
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
    context: &RequestContext<'_>,
    state: &'a mut State,
    resource_type: i8,
    name: &str,
) -> Result<&'a mut Config, ApiError> {
    context.check()?;
    match resource_type {
        TOPIC => Ok(&mut context.topic(&mut state.topics, name, Uuid::ZERO)?.config),
        GROUP => Ok(state.group_configs.entry(name.to_owned()).or_insert_with(Config::group)),
        _ => {
            let message = "the embedded broker has settings for topics and groups only";
            Err(ApiError::new(ErrorCode::INVALID_REQUEST, message))
        }
    }
}

/// Kafka's number for where a setting's value comes from.
pub(super) fn source(resource_type: i8, is_default: bool) -> i8 {
    const DYNAMIC_TOPIC_CONFIG: i8 = 1;
    const DEFAULT_CONFIG: i8 = 5;
    const DYNAMIC_GROUP_CONFIG: i8 = 8;
    match resource_type {
        _ if is_default => DEFAULT_CONFIG,
        TOPIC => DYNAMIC_TOPIC_CONFIG,
        _ => DYNAMIC_GROUP_CONFIG,
    }
}
