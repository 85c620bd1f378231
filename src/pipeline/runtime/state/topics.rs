//! Creating the internal topics, and checking that they and the groups' commits fit the pipeline.

use std::sync::Arc;
use std::time::Duration;

use crate::client::{self, Admin, NewTopic, TopicPartition};
use crate::pipeline::definition::Definition;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::retry::retry;
use crate::pipeline::source::{Source, TopicSettings};
use crate::pipeline::task::Metadata;
use crate::pipeline::topology::{Cluster, Node, Topology};
use crate::plural::quantity;

/// More than a batch, a record and a frame add to one row or one entry.
const RECORD_OVERHEAD: usize = 1024;
const MAX_MESSAGE_BYTES: &str = "max.message.bytes";
const KAFKA_DEFAULT_MESSAGE_BYTES: usize = 1_048_588;

/// Small segments let compaction and trimming begin soon.
const CHANGELOG: &[(&str, &str)] = &[("cleanup.policy", "compact"), ("segment.bytes", "104857600")];
const REPARTITION: &[(&str, &str)] = &[
    ("cleanup.policy", "delete"),
    ("retention.ms", "-1"),
    ("retention.bytes", "-1"),
    ("segment.bytes", "52428800"),
];

pub(super) struct InternalTopics {
    pub(super) admin: Admin,
    /// By stage, the partitions that it reads.
    pub(super) partitions: Vec<Arc<[TopicPartition]>>,
    /// By node.
    pub(super) changelogs: Vec<Topic>,
}

pub(super) struct Topic {
    pub(super) name: String,
    pub(super) partitions: usize,
    /// How long compaction keeps a tombstone.
    pub(super) delete_retention: Duration,
    max_message_bytes: usize,
}

/// The partitions of all `inputs`, and what is missing among their topics.
pub(super) fn find_inputs(
    inputs: &[Box<dyn Source>],
) -> impl Future<Output = Result<(Vec<TopicPartition>, Option<String>), client::Error>> + use<> {
    let lookups: Vec<_> = inputs.iter().map(|source| source.partitions()).collect();
    async {
        let (mut all, mut problem) = (Vec::new(), None);
        for lookup in lookups {
            let found = lookup.await?;
            all.extend(found.topics.into_iter().flatten());
            problem = problem.or(found.problem);
        }
        Ok((all, problem))
    }
}

/// The inputs decide how many partitions the internal topics get, so they are waited for.
pub(super) async fn await_inputs(
    inputs: &mut [Box<dyn Source>],
    until_end: bool,
) -> Result<Vec<TopicPartition>, Error> {
    let mut logged = None;
    loop {
        match find_inputs(inputs).await {
            Ok((partitions, None)) => return Ok(partitions),
            Ok((_, Some(problem))) if until_end => {
                return Err(Error::new(ErrorKind::Kafka, problem));
            }
            Ok((_, Some(problem))) if logged.as_ref() == Some(&problem) => {}
            Ok((_, Some(problem))) => tracing::warn!("{}; waiting for it", logged.insert(problem)),
            Err(error) if error.is_retriable() => {
                tracing::warn!("cannot find the input, and will try again: {error}")
            }
            Err(error) => return Err(error.into()),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

impl InternalTopics {
    /// Cancel-safe.
    pub(super) async fn prepare(
        definition: &Definition,
        topology: &Topology,
        cluster: &Cluster,
        inputs: Vec<TopicPartition>,
    ) -> Result<Self, Error> {
        let admin = retry("connect to the input", || Admin::connect(&cluster.client)).await?;
        check_commits(&admin, definition, topology, cluster).await?;
        let mut count = inputs.iter().map(|it| it.partition() as usize + 1).max().unwrap_or(1);
        // Whatever fits the input should fit the internal topics.
        let mut largest = None;
        for first in inputs.iter().filter(|it| it.partition() == 0).take(16) {
            largest = largest.max(
                TopicSettings::read(&admin, first.topic()).await.own_number(MAX_MESSAGE_BYTES),
            );
        }
        let (mut partitions, mut changelogs) = (vec![Arc::from(inputs)], Vec::new());
        let mut most = definition
            .transactional_client()
            .map_or(usize::MAX, |it| it.guarantees().max_record_bytes);
        for (stage, nodes) in topology.stages.iter().enumerate() {
            if stage > 0 {
                let name = cluster.repartition_topic(&topology.nodes[nodes.start]);
                let topic = Topic::ensure(&admin, name, (count, largest), REPARTITION).await?;
                (count, most) = (topic.partitions, most.min(topic.max_message_bytes));
                let name: Arc<str> = topic.name.into();
                partitions.push(
                    (0..count as i32).map(|it| TopicPartition::new(name.clone(), it)).collect(),
                );
            }
            for node in &topology.nodes[nodes.clone()] {
                let count = node.partition_count(&partitions[stage]);
                let topic =
                    Topic::ensure(&admin, cluster.changelog(node), (count, largest), CHANGELOG)
                        .await?;
                topic.check_partition_count(node, count)?;
                most = most.min(topic.max_message_bytes);
                changelogs.push(topic);
            }
        }
        topology.limit.lower(most.saturating_sub(RECORD_OVERHEAD));
        Ok(Self { admin, partitions, changelogs })
    }
}

impl Topic {
    async fn ensure(
        admin: &Admin,
        name: String,
        (partitions, max_message_bytes): (usize, Option<usize>),
        configs: &[(&str, &str)],
    ) -> Result<Self, Error> {
        let new = NewTopic::new(&name).partitions(partitions as i32);
        let new = configs.iter().fold(new, |new, (key, value)| new.config(*key, *value));
        let new = max_message_bytes
            .into_iter()
            .fold(new, |new, it| new.config(MAX_MESSAGE_BYTES, it.to_string()));
        let find_or_create = || async {
            match admin.describe_topic(&name).await {
                Err(error) if error.kind() == client::ErrorKind::UnknownTopic => {}
                found => return found.map(|topic| Some(topic.partitions.len())),
            }
            match admin.create_topic(&new).await {
                Ok(()) => tracing::info!("created {name}, with a partition count of {partitions}"),
                // Another process was first, and this broker may not know yet.
                Err(error) if error.kind() == client::ErrorKind::TopicExists => return Ok(None),
                Err(error) => return Err(error),
            }
            Ok(Some(partitions))
        };
        let purpose = format!("create the internal topic {name}");
        let partitions = loop {
            match retry(&purpose, find_or_create).await? {
                Some(partitions) => break partitions,
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        };
        let settings = TopicSettings::read(admin, &name).await;
        for (key, wanted) in configs.iter().filter(|(key, _)| *key != "segment.bytes") {
            if let Some(value) = settings.get(key).filter(|value| value != wanted) {
                let message = format_args!(
                    "the internal topic {name} has {key}={value}, so Kafka may remove records that are still needed\n  \
                     hint: set it to {wanted}"
                );
                return Err(Error::new(ErrorKind::State, message));
            }
        }
        let number = |key| settings.get(key)?.parse::<u64>().ok();
        Ok(Self {
            partitions,
            delete_retention: settings.tombstone_retention(),
            max_message_bytes: number(MAX_MESSAGE_BYTES)
                .map_or(KAFKA_DEFAULT_MESSAGE_BYTES, |it| it as usize),
            name,
        })
    }

    /// A changelog has the partitions of the topic that its operator reads.
    pub(super) fn check_partition_count(&self, node: &Node, count: usize) -> Result<(), Error> {
        if count == self.partitions {
            return Ok(());
        }
        let message = format!(
            "{} reads {}, but its state in {} has {}, so keys are no longer where their state is\n  \
             hint: give it a new `name`, to go on from here with empty state; \
             or take a new consumer_group, to process the input again",
            node.name(),
            quantity(count, "partition"),
            self.name,
            self.partitions
        );
        Err(Error::new(ErrorKind::State, message))
    }
}

/// Refuses changed settings, and a group that has lost its offsets, before anything is written.
async fn check_commits(
    admin: &Admin,
    definition: &Definition,
    topology: &Topology,
    cluster: &Cluster,
) -> Result<(), Error> {
    let (mut input_commits, mut with_state) = (0, None);
    // The inputs are read last, so that they cannot seem to be behind the stages after them.
    for (index, input) in definition.inputs.iter().enumerate().rev() {
        let Some(group) = input.source.info().group else { continue };
        let commits = retry("read the committed offsets", || admin.group_offsets(&group)).await?;
        input_commits += if index < topology.inputs { commits.len() } else { 0 };
        for commit in commits {
            let metadata = Metadata::decode(commit.metadata())?;
            topology.nodes.iter().try_for_each(|node| metadata.check(node))?;
            let has_rows =
                |node: &&Node| metadata.of(node.name()).is_some_and(|it| !it.signature.is_empty());
            with_state = with_state.or(topology.nodes.iter().find(has_rows));
        }
    }
    match with_state {
        Some(node) if input_commits == 0 => {
            Err(missing_offsets(node, format_args!("the group {}", cluster.group)))
        }
        _ => Ok(()),
    }
}

pub(super) fn missing_offsets(node: &Node, what: impl std::fmt::Display) -> Error {
    let message = format_args!(
        "{} has state, but {what} has no committed offset, so records would be counted twice\n  \
         hint: the offsets were deleted or have expired: set them with `kajaq groups reset`, \
         or take a new consumer_group, to process the input again",
        node.name()
    );
    Error::new(ErrorKind::State, message)
}
