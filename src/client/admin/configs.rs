//! The configuration of topics, brokers and groups.

use std::fmt;

use kajaq_protocol::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResource};
use kajaq_protocol::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};

use super::{Admin, check, only};
use crate::client::Error;
use crate::client::connection::Connection;
use crate::client::topic_name::check_topic_name;

// Where a value comes from, as DescribeConfigs numbers it.
const SET_ON_TOPIC: i8 = 1;
const SET_ON_BROKER: i8 = 2;
const SET_ON_ALL_BROKERS: i8 = 3;
const SET_ON_GROUP: i8 = 8;

/// Something that has a configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resource<'a> {
    /// The topic of this name.
    Topic(&'a str),
    /// The broker with this id.
    Broker(i32),
    /// The dynamic defaults that all brokers share.
    AllBrokers,
    /// The group of this name, which need not exist yet. It needs Kafka 4.
    Group(&'a str),
}

impl Resource<'_> {
    /// Its type and name on the wire, and the source of the values that are set on it.
    fn wire(self) -> (i8, String, i8) {
        match self {
            Self::Topic(name) => (2, name.to_owned(), SET_ON_TOPIC),
            Self::Broker(id) => (4, id.to_string(), SET_ON_BROKER),
            Self::AllBrokers => (4, String::new(), SET_ON_ALL_BROKERS),
            Self::Group(name) => (32, name.to_owned(), SET_ON_GROUP),
        }
    }
}

impl fmt::Display for Resource<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic(name) => write!(formatter, "topic {name:?}"),
            Self::Broker(id) => write!(formatter, "broker {id}"),
            Self::AllBrokers => formatter.write_str("all brokers"),
            Self::Group(name) => write!(formatter, "group {name:?}"),
        }
    }
}

/// One configuration value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConfigEntry {
    /// Its name.
    pub name: String,
    /// Its value, unless it has none or is sensitive.
    pub value: Option<String>,
    /// Whether it was set on this very resource, so that [`ConfigChange::reset`] would remove it.
    pub overridden: bool,
    /// Whether it can be changed only by restarting the broker.
    pub read_only: bool,
    /// Whether the broker keeps the value secret.
    pub sensitive: bool,
}

/// A change to one configuration value. `Debug` hides the value, which may be a secret.
#[derive(Clone)]
pub struct ConfigChange(AlterableConfig);

impl ConfigChange {
    /// Sets the value.
    pub fn set(name: &str, value: &str) -> Self {
        Self::new(0, name, Some(value))
    }

    /// Returns to the inherited value.
    pub fn reset(name: &str) -> Self {
        Self::new(1, name, None)
    }

    /// Adds an item to a list, such as `cleanup.policy`.
    pub fn append(name: &str, item: &str) -> Self {
        Self::new(2, name, Some(item))
    }

    /// Removes an item from a list.
    pub fn subtract(name: &str, item: &str) -> Self {
        Self::new(3, name, Some(item))
    }

    fn new(config_operation: i8, name: &str, value: Option<&str>) -> Self {
        Self(AlterableConfig {
            name: name.to_owned(),
            config_operation,
            value: value.map(str::to_owned),
        })
    }
}

impl fmt::Debug for ConfigChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ConfigChange").field("name", &self.0.name).finish_non_exhaustive()
    }
}

impl Admin {
    /// Every configuration value of `resource`, inherited ones included, in order of name.
    pub async fn describe_configs(
        &self,
        resource: Resource<'_>,
    ) -> Result<Vec<ConfigEntry>, Error> {
        let what = format!("reading the configuration of {resource}");
        let (resource_type, resource_name, own) = resource.wire();
        let wanted =
            DescribeConfigsResource { resource_type, resource_name, configuration_keys: None };
        let request = DescribeConfigsRequest { resources: vec![wanted], ..Default::default() };
        let attempt = || async {
            let result =
                only(self.config_owner(resource).await?.call(&request).await?.results, &what)?;
            check(result.error_code, result.error_message.as_deref(), &what)
                .map(|()| result.configs)
        };
        let mut found = self.cluster.retry(attempt).await?;
        found.sort_by(|a, b| a.name.cmp(&b.name));
        let entries = found.into_iter().map(|entry| ConfigEntry {
            name: entry.name,
            value: entry.value,
            overridden: entry.config_source == own,
            read_only: entry.read_only,
            sensitive: entry.is_sensitive,
        });
        Ok(entries.collect())
    }

    /// Makes all of `changes` or none, and leaves the other values as they are.
    ///
    /// Brokers apply them a moment after this returns.
    pub async fn alter_configs(
        &self,
        resource: Resource<'_>,
        changes: &[ConfigChange],
    ) -> Result<(), Error> {
        self.alter_or_validate_configs(resource, changes, false).await
    }

    pub(super) async fn alter_or_validate_configs(
        &self,
        resource: Resource<'_>,
        changes: &[ConfigChange],
        validate_only: bool,
    ) -> Result<(), Error> {
        let what = format!("changing the configuration of {resource}");
        let (resource_type, resource_name, _) = resource.wire();
        let configs = changes.iter().map(|change| change.0.clone()).collect();
        let resources = vec![AlterConfigsResource { resource_type, resource_name, configs }];
        let request = IncrementalAlterConfigsRequest { resources, validate_only };
        let attempt = || async {
            let result =
                only(self.config_owner(resource).await?.call(&request).await?.responses, &what)?;
            check(result.error_code, result.error_message.as_deref(), &what)
        };
        self.cluster.retry(attempt).await
    }

    /// A broker's configuration is known only to that broker.
    async fn config_owner(&self, resource: Resource<'_>) -> Result<Connection, Error> {
        match resource {
            Resource::Topic(name) => check_topic_name(name)?,
            Resource::AllBrokers | Resource::Group(_) => {}
            Resource::Broker(id) => return self.named_broker(id).await,
        }
        self.cluster.any().await
    }
}
