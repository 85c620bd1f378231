//! Brokers, topics and partitions.

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::create_partitions::{CreatePartitionsRequest, CreatePartitionsTopic};
use kajaq_protocol::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreateTopicsRequest,
};
use kajaq_protocol::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use kajaq_protocol::messages::metadata::{
    MetadataRequest, MetadataRequestTopic, MetadataResponse, MetadataResponseTopic,
};

use super::{Admin, check, only};
use crate::client::backoff::Backoff;
use crate::client::topic_name::check_topic_name;
use crate::client::{Error, ErrorKind, TopicPartition};

/// A topic to create. What is not set takes the broker's default.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewTopic {
    name: String,
    partitions: Option<i32>,
    replication: Option<i16>,
    configs: Vec<CreatableTopicConfig>,
}

impl NewTopic {
    /// A topic with this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), partitions: None, replication: None, configs: Vec::new() }
    }

    /// Sets the number of partitions.
    pub fn partitions(self, count: i32) -> Self {
        Self { partitions: Some(count), ..self }
    }

    /// Sets the replication factor.
    pub fn replicas(self, count: i16) -> Self {
        Self { replication: Some(count), ..self }
    }

    /// Sets a configuration value, such as `cleanup.policy`.
    pub fn config(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let name = name.into();
        self.configs.retain(|earlier| earlier.name != name);
        self.configs.push(CreatableTopicConfig { name, value: Some(value.into()) });
        self
    }
}

/// A cluster and its live brokers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterDescription {
    /// The cluster's id, if it has one.
    pub id: Option<String>,
    /// Its brokers, by id.
    pub brokers: Vec<BrokerDescription>,
}

/// A broker as it advertises itself to this client.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BrokerDescription {
    /// Its `node.id`.
    pub id: i32,
    /// Its host.
    pub host: String,
    /// Its port.
    pub port: u16,
    /// Its `broker.rack`.
    pub rack: Option<String>,
}

/// A topic and its partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicDescription {
    /// Its name.
    pub name: String,
    /// Whether it is one of Kafka's own, such as `__consumer_offsets`.
    pub internal: bool,
    /// Its partitions, by number.
    pub partitions: Vec<PartitionDescription>,
}

/// A partition's leader and replicas.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionDescription {
    /// The partition.
    pub partition: TopicPartition,
    /// The broker that leads it, if any does.
    pub leader: Option<i32>,
    /// Its replicas, the preferred leader first.
    pub replicas: Vec<i32>,
    /// Its in-sync replicas.
    pub in_sync: Vec<i32>,
}

impl Admin {
    /// Describes the cluster.
    pub async fn describe_cluster(&self) -> Result<ClusterDescription, Error> {
        let response = self.cluster.retry(|| self.metadata(Some(&[]))).await?;
        let brokers = response.brokers.into_iter().map(|broker| BrokerDescription {
            id: broker.node_id,
            host: broker.host,
            port: u16::try_from(broker.port).unwrap_or(0),
            rack: broker.rack,
        });
        let mut brokers: Vec<_> = brokers.collect();
        brokers.sort_by_key(|broker| broker.id);
        Ok(ClusterDescription { id: response.cluster_id, brokers })
    }

    /// Describes every topic that this client may see, in order of name.
    pub async fn list_topics(&self) -> Result<Vec<TopicDescription>, Error> {
        let response = self.cluster.retry(|| self.metadata(None)).await?;
        let mut topics: Vec<_> = response.topics.into_iter().map(description).collect();
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(topics)
    }

    /// Describes a topic. A missing one is an [`ErrorKind::UnknownTopic`].
    pub async fn describe_topic(&self, name: &str) -> Result<TopicDescription, Error> {
        let names = [name];
        only(
            self.cluster.retry(|| self.describe_once(&names)).await?,
            format_args!("topic {name:?}"),
        )
    }

    /// Creates a topic, and waits until this client sees it.
    ///
    /// If there is one of this name already, the error is an [`ErrorKind::TopicExists`].
    pub async fn create_topic(&self, topic: &NewTopic) -> Result<(), Error> {
        let NewTopic { name, partitions, replication, configs } = topic;
        check_topic_name(name)?;
        let what = format!("creating topic {name:?}");
        // On the wire, -1 asks for the default.
        if partitions.is_some_and(|count| count < 1) || replication.is_some_and(|factor| factor < 1)
        {
            let message = format!("{what}: partitions and replicas must be at least 1");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let wanted = CreatableTopic {
            name: name.clone(),
            num_partitions: partitions.unwrap_or(-1),
            replication_factor: replication.unwrap_or(-1),
            assignments: Vec::new(),
            configs: configs.clone(),
        };
        let request = CreateTopicsRequest {
            topics: vec![wanted],
            timeout_ms: self.timeout_ms(),
            validate_only: false,
        };
        let attempt = || async {
            let result = only(self.call_controller(&request).await?.topics, &what)?;
            check(result.error_code, result.error_message.as_deref(), &what)
        };
        self.change(ErrorCode::TOPIC_ALREADY_EXISTS, attempt, maybe_applied).await?;
        self.wait_for_metadata(name, |partitions| partitions > 0).await;
        Ok(())
    }

    /// Grows a topic to `total` partitions, and waits until this client sees them.
    ///
    /// Most keys then map to other partitions than before.
    pub async fn add_partitions(&self, name: &str, total: i32) -> Result<(), Error> {
        check_topic_name(name)?;
        let what = format!("growing topic {name:?} to {total} partitions");
        let request = CreatePartitionsRequest {
            topics: vec![CreatePartitionsTopic {
                name: name.to_owned(),
                count: total,
                assignments: None,
            }],
            timeout_ms: self.timeout_ms(),
            validate_only: false,
        };
        let attempt = || async {
            let result = only(self.call_controller(&request).await?.results, &what)?;
            check(result.error_code, result.error_message.as_deref(), &what)
        };
        self.change(ErrorCode::INVALID_PARTITIONS, attempt, maybe_applied).await?;
        self.wait_for_metadata(name, |partitions| {
            partitions >= usize::try_from(total).unwrap_or(0)
        })
        .await;
        Ok(())
    }

    /// Deletes a topic with its records, and waits until this client no longer sees it.
    pub async fn delete_topic(&self, name: &str) -> Result<(), Error> {
        check_topic_name(name)?;
        let what = format!("deleting topic {name:?}");
        let request = DeleteTopicsRequest {
            topics: vec![DeleteTopicState { name: Some(name.to_owned()), ..Default::default() }],
            topic_names: vec![name.to_owned()],
            timeout_ms: self.timeout_ms(),
        };
        let attempt = || async {
            let result = only(self.call_controller(&request).await?.responses, &what)?;
            check(result.error_code, result.error_message.as_deref(), &what)
        };
        self.change(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, attempt, |_| Ok(())).await?;
        self.wait_for_metadata(name, |partitions| partitions == 0).await;
        Ok(())
    }

    /// Waits for a change to reach the broker that this client reads from, which lags the
    /// controller. The change is made either way, so running out of time is no failure.
    async fn wait_for_metadata(&self, name: &str, arrived: impl Fn(usize) -> bool) {
        let probe = || async {
            let partitions = match self.describe_once(&[name]).await {
                Err(error) if error.kind() == ErrorKind::UnknownTopic => 0,
                described => described?.iter().map(|topic| topic.partitions.len()).sum(),
            };
            let late = || Error::new(ErrorKind::Timeout, "the change does not show yet");
            arrived(partitions).then_some(()).ok_or_else(late)
        };
        let settings = self.cluster.settings();
        if let Err(error) = Backoff::for_retries(settings).retry(settings.topic_wait, probe).await {
            tracing::debug!(topic = name, %error, "not waiting any longer");
        }
    }

    pub(super) async fn describe_once(
        &self,
        names: &[&str],
    ) -> Result<Vec<TopicDescription>, Error> {
        names.iter().copied().try_for_each(check_topic_name)?;
        let checked = |topic: MetadataResponseTopic| {
            let name = topic.name.as_deref().unwrap_or_default();
            check(topic.error_code, None, format_args!("topic {name:?}"))?;
            Ok(description(topic))
        };
        self.metadata(Some(names)).await?.topics.into_iter().map(checked).collect()
    }

    /// The cluster's own cache keeps no replicas, and would go on tracking each name.
    async fn metadata(&self, names: Option<&[&str]>) -> Result<MetadataResponse, Error> {
        let named = |&name: &&str| MetadataRequestTopic {
            name: Some(name.to_owned()),
            ..Default::default()
        };
        let request = MetadataRequest {
            topics: names.map(|names| names.iter().map(named).collect()),
            allow_auto_topic_creation: false,
            ..Default::default()
        };
        let response = self.cluster.any().await?.call(&request).await?;
        Error::check(response.error_code, "reading metadata").map_err(|error| {
            self.cluster.refresh();
            error.with_retriable(true)
        })?;
        Ok(response)
    }
}

/// Someone else may have made the change, with other settings, so the caller has to look.
fn maybe_applied(error: Error) -> Result<(), Error> {
    Err(error.detail(Some("perhaps by an earlier attempt of this call, whose answer was lost")))
}

fn description(mut topic: MetadataResponseTopic) -> TopicDescription {
    let name = topic.name.unwrap_or_default();
    let shared: std::sync::Arc<str> = name.as_str().into();
    topic.partitions.sort_by_key(|partition| partition.partition_index);
    let partitions = topic.partitions.into_iter().map(|partition| PartitionDescription {
        partition: TopicPartition::new(shared.clone(), partition.partition_index),
        leader: (partition.leader_id >= 0).then_some(partition.leader_id),
        replicas: partition.replica_nodes,
        in_sync: partition.isr_nodes,
    });
    TopicDescription { name, internal: topic.is_internal, partitions: partitions.collect() }
}
