//! Brokers, topics and partitions.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::create_partitions::{CreatePartitionsRequest, CreatePartitionsTopic};
use kajaq_protocol::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreateTopicsRequest,
};
use kajaq_protocol::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use kajaq_protocol::messages::metadata::{
    MetadataRequest, MetadataRequestTopic, MetadataResponse, MetadataResponseTopic,
};

use super::each::{gone_is_done, single};
use super::{Admin, check};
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

    fn check(&self) -> Result<(), Error> {
        let Self { name, partitions, replication, .. } = self;
        check_topic_name(name)?;
        // On the wire, -1 asks for the default.
        if partitions.is_some_and(|count| count < 1) || replication.is_some_and(|factor| factor < 1)
        {
            let message =
                format!("creating topic {name:?}: partitions and replicas must be at least 1");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        Ok(())
    }

    fn to_wire(&self) -> CreatableTopic {
        CreatableTopic {
            name: self.name.clone(),
            num_partitions: self.partitions.unwrap_or(-1),
            replication_factor: self.replication.unwrap_or(-1),
            assignments: Vec::new(),
            configs: self.configs.clone(),
        }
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
        single(self.describe_topics(&[name]).await)
    }

    /// Describes several topics with one request.
    #[must_use]
    pub async fn describe_topics(&self, names: &[&str]) -> Vec<Result<TopicDescription, Error>> {
        let attempt = |open: Vec<&&str>| {
            let names = Vec::from_iter(open.into_iter().map(|name| (*name).to_owned()));
            async move {
                let topics = self.metadata(Some(&names)).await?.topics.into_iter();
                Ok(topics.map(|it| (it.name.clone().unwrap_or_default(), checked(it))).collect())
            }
        };
        self.each(names, |name| topic_key(name), attempt, Err).await
    }

    /// Creates a topic, and waits until this client sees it.
    ///
    /// If there is one of this name already, the error is an [`ErrorKind::TopicExists`].
    pub async fn create_topic(&self, topic: &NewTopic) -> Result<(), Error> {
        single(self.create_topics(std::slice::from_ref(topic)).await)
    }

    /// As [`create_topic`](Self::create_topic), for several topics with one request.
    #[must_use]
    pub async fn create_topics(&self, topics: &[NewTopic]) -> Vec<Result<(), Error>> {
        let results = self.create_or_validate(topics, false).await;
        self.wait_for_metadata(
            topics.iter().map(|it| (&*it.name, 1..=usize::MAX)).collect(),
            &results,
        )
        .await;
        results
    }

    pub(super) async fn create_or_validate(
        &self,
        topics: &[NewTopic],
        validate_only: bool,
    ) -> Vec<Result<(), Error>> {
        let attempt = |open: Vec<&NewTopic>| {
            let topics = open.into_iter().map(NewTopic::to_wire).collect();
            let request =
                CreateTopicsRequest { topics, timeout_ms: self.timeout_ms(), validate_only };
            async move {
                let results = self.call_controller(&request).await?.topics.into_iter();
                Ok(results
                    .map(|it| outcome("creating", it.name, it.error_code, it.error_message))
                    .collect())
            }
        };
        self.each(topics, |topic| (topic.name.clone(), topic.check()), attempt, maybe_applied).await
    }

    /// Grows a topic to `total` partitions, and waits until this client sees them.
    ///
    /// Most keys then map to other partitions than before.
    pub async fn add_partitions(&self, name: &str, total: i32) -> Result<(), Error> {
        single(self.grow_topics(&[(name, total)]).await)
    }

    /// As [`add_partitions`](Self::add_partitions), for several topics with one request.
    #[must_use]
    pub async fn grow_topics(&self, totals: &[(&str, i32)]) -> Vec<Result<(), Error>> {
        let results = self.grow_or_validate(totals, false).await;
        let counts = totals.iter().map(|(name, total)| (*name, *total as usize..=usize::MAX));
        self.wait_for_metadata(counts.collect(), &results).await;
        results
    }

    pub(super) async fn grow_or_validate(
        &self,
        totals: &[(&str, i32)],
        validate_only: bool,
    ) -> Vec<Result<(), Error>> {
        let attempt = |open: Vec<&(&str, i32)>| {
            let topics = open.into_iter().map(|&(name, count)| CreatePartitionsTopic {
                name: name.to_owned(),
                count,
                assignments: None,
            });
            let request = CreatePartitionsRequest {
                topics: topics.collect(),
                timeout_ms: self.timeout_ms(),
                validate_only,
            };
            async move {
                let results = self.call_controller(&request).await?.results.into_iter();
                Ok(results
                    .map(|it| outcome("growing", it.name, it.error_code, it.error_message))
                    .collect())
            }
        };
        self.each(totals, |(name, _)| topic_key(name), attempt, maybe_applied).await
    }

    /// Deletes a topic with its records, and waits until this client no longer sees it.
    pub async fn delete_topic(&self, name: &str) -> Result<(), Error> {
        single(self.delete_topics(&[name]).await)
    }

    /// As [`delete_topic`](Self::delete_topic), for several topics with one request.
    #[must_use]
    pub async fn delete_topics(&self, names: &[&str]) -> Vec<Result<(), Error>> {
        let attempt = |open: Vec<&&str>| {
            let topic_names = Vec::from_iter(open.into_iter().map(|name| (*name).to_owned()));
            let topics = topic_names
                .iter()
                .map(|name| DeleteTopicState { name: Some(name.clone()), ..Default::default() });
            let request = DeleteTopicsRequest {
                topics: topics.collect(),
                topic_names,
                timeout_ms: self.timeout_ms(),
            };
            async move {
                let results = self.call_controller(&request).await?.responses.into_iter();
                Ok(results
                    .map(|it| {
                        outcome(
                            "deleting",
                            it.name.unwrap_or_default(),
                            it.error_code,
                            it.error_message,
                        )
                    })
                    .collect())
            }
        };
        let results = self.each(names, |name| topic_key(name), attempt, gone_is_done).await;
        self.wait_for_metadata(names.iter().map(|name| (*name, 0..=0)).collect(), &results).await;
        results
    }

    /// Waits until the topics that were changed have such numbers of partitions at the broker that
    /// this client reads from, which lags the controller. The changes are made either way, so
    /// running out of time is no failure.
    async fn wait_for_metadata(
        &self,
        counts: Vec<(&str, RangeInclusive<usize>)>,
        results: &[Result<(), Error>],
    ) {
        let changed = counts.into_iter().zip(results).filter(|(_, result)| result.is_ok());
        let counts =
            BTreeMap::from_iter(changed.map(|((name, counts), _)| (name.to_owned(), counts)));
        let names = Vec::from_iter(counts.keys().cloned());
        if names.is_empty() {
            return;
        }
        let probe = || async {
            for topic in self.metadata(Some(&names)).await?.topics {
                let wanted = topic.name.as_ref().and_then(|name| counts.get(name));
                let count = match checked(topic) {
                    Err(error) if error.kind() == ErrorKind::UnknownTopic => 0,
                    described => described?.partitions.len(),
                };
                if wanted.is_some_and(|wanted| !wanted.contains(&count)) {
                    return Err(Error::new(ErrorKind::Timeout, "the change does not show yet"));
                }
            }
            Ok(())
        };
        let settings = self.cluster.settings();
        let waiting = Backoff::for_retries(settings).retry(settings.topic_wait, probe);
        if let Err(error) = self.cluster.in_runtime(waiting).await {
            tracing::debug!(topics = ?names, %error, "not waiting any longer");
        }
    }

    pub(super) async fn describe_once(
        &self,
        names: &[&str],
    ) -> Result<Vec<TopicDescription>, Error> {
        names.iter().copied().try_for_each(check_topic_name)?;
        let names = Vec::from_iter(names.iter().map(|name| (*name).to_owned()));
        self.metadata(Some(&names)).await?.topics.into_iter().map(checked).collect()
    }

    /// The cluster's own cache keeps no replicas, and would go on tracking each name.
    async fn metadata(&self, names: Option<&[String]>) -> Result<MetadataResponse, Error> {
        let named =
            |name: &String| MetadataRequestTopic { name: Some(name.clone()), ..Default::default() };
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

fn topic_key(name: &str) -> (String, Result<(), Error>) {
    (name.to_owned(), check_topic_name(name))
}

fn outcome(
    doing: &str,
    name: String,
    code: ErrorCode,
    message: Option<String>,
) -> (String, Result<(), Error>) {
    let outcome = check(code, message.as_deref(), format_args!("{doing} topic {name:?}"));
    (name, outcome)
}

/// Someone else may have made the change, with other settings, so the caller has to look.
fn maybe_applied(error: Error) -> Result<(), Error> {
    let is_made =
        error.is(ErrorCode::TOPIC_ALREADY_EXISTS) || error.is(ErrorCode::INVALID_PARTITIONS);
    let hint = "perhaps by an earlier attempt of this call, whose answer was lost";
    Err(error.detail(is_made.then_some(hint)))
}

fn checked(topic: MetadataResponseTopic) -> Result<TopicDescription, Error> {
    let name = topic.name.as_deref().unwrap_or_default();
    check(topic.error_code, None, format_args!("topic {name:?}"))?;
    Ok(description(topic))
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
