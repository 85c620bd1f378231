//! The topics, and the rules for making them.

use std::collections::{BTreeMap, BTreeSet};

use kajaq_protocol::{ErrorCode, Uuid};

use super::cluster::Cluster;
use super::config::Config;
use super::error::ApiError;
use super::partition::Partition;

/// In all topics together.
const MAX_PARTITIONS: usize = 100_000;
const MAX_NAME_LENGTH: usize = 249;

/// A topic's id and a partition's index.
pub(super) type PartitionId = (Uuid, i32);

#[derive(Default)]
pub(super) struct Topics {
    by_name: BTreeMap<String, Topic>,
}

pub(super) struct Topic {
    pub(super) name: String,
    pub(super) id: Uuid,
    pub(super) config: Config,
    pub(super) partitions: Vec<Partition>,
}

/// A partition, with what it needs of its topic.
pub(super) struct Found<'a> {
    pub(super) topic: &'a str,
    pub(super) id: PartitionId,
    pub(super) config: &'a Config,
    pub(super) partition: &'a mut Partition,
}

impl Topics {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Topic> {
        self.by_name.values()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Topic> {
        self.by_name.values_mut()
    }

    /// Every partition of the topics whose names are wanted.
    pub(super) fn partition_ids(&self, is_wanted: impl Fn(&str) -> bool) -> BTreeSet<PartitionId> {
        let topics = self.iter().filter(|topic| is_wanted(&topic.name));
        topics.flat_map(|it| (0..it.partitions.len() as i32).map(|index| (it.id, index))).collect()
    }

    /// The bytes of every batch that is kept.
    pub(super) fn size(&self) -> usize {
        self.iter().flat_map(|topic| &topic.partitions).map(|it| it.log.size()).sum()
    }

    /// Finds a topic by its id if the request's version has one, and otherwise by its name.
    pub(super) fn find(&mut self, name: &str, id: Uuid) -> Result<&mut Topic, ApiError> {
        if id == Uuid::ZERO {
            return self.by_name.get_mut(name).ok_or_else(|| {
                let message = format!("there is no topic {name}");
                ApiError::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message)
            });
        }
        self.by_name.values_mut().find(|topic| topic.id == id).ok_or_else(|| {
            ApiError::new(ErrorCode::UNKNOWN_TOPIC_ID, format!("no topic has the id {id}"))
        })
    }

    pub(super) fn partition(&mut self, name: &str, index: i32) -> Result<&mut Partition, ApiError> {
        Ok(self.find(name, Uuid::ZERO)?.partition(index)?.partition)
    }

    /// Creates a topic with the default settings and replication factor.
    pub(super) fn create(
        &mut self,
        name: &str,
        count: i32,
        cluster: &Cluster,
    ) -> Result<(), ApiError> {
        self.check_new(name, count)?;
        let factor = cluster.replication_factor(-1)?;
        let partition = |index| Partition::new(cluster.place(index, factor), cluster);
        self.insert(name, (0..count as usize).map(partition).collect(), Config::topic());
        Ok(())
    }

    /// Adds a topic that has passed [`check_new`](Self::check_new).
    pub(super) fn insert(
        &mut self,
        name: &str,
        partitions: Vec<Partition>,
        config: Config,
    ) -> Uuid {
        let id = Uuid(fastrand::u128(1..).to_be_bytes());
        self.by_name
            .insert(name.to_owned(), Topic { name: name.to_owned(), id, config, partitions });
        id
    }

    pub(super) fn check_new(&self, name: &str, partitions: i32) -> Result<(), ApiError> {
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if matches!(name, "" | "." | "..")
            || name.len() > MAX_NAME_LENGTH
            || !name.bytes().all(is_legal)
        {
            let message = format!(
                "{name:?} is not a topic name: use 1 to {MAX_NAME_LENGTH} letters, digits, \
                 dots, underscores and hyphens"
            );
            return Err(ApiError::new(ErrorCode::INVALID_TOPIC_EXCEPTION, message));
        }
        if self.by_name.contains_key(name) {
            let message = format!("topic {name} already exists");
            return Err(ApiError::new(ErrorCode::TOPIC_ALREADY_EXISTS, message));
        }
        self.check_growth(name, 0, partitions)
    }

    pub(super) fn check_growth(&self, name: &str, from: usize, to: i32) -> Result<(), ApiError> {
        let added = usize::try_from(to).unwrap_or(0).saturating_sub(from);
        let message = if added == 0 {
            let partitions = if from == 1 { "partition" } else { "partitions" };
            format!("topic {name} needs more than {from} {partitions}, not {to}")
        } else if self.iter().map(|topic| topic.partitions.len()).sum::<usize>() + added
            > MAX_PARTITIONS
        {
            format!("topic {name} would take the broker over {MAX_PARTITIONS} partitions")
        } else {
            return Ok(());
        };
        Err(ApiError::new(ErrorCode::INVALID_PARTITIONS, message))
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.by_name.remove(name);
    }
}

impl Topic {
    pub(super) fn partition(&mut self, index: i32) -> Result<Found<'_>, ApiError> {
        let partition = usize::try_from(index).ok().and_then(|at| self.partitions.get_mut(at));
        let (topic, id, config) = (&*self.name, (self.id, index), &self.config);
        partition.map(|partition| Found { topic, id, config, partition }).ok_or_else(|| {
            let message = format!("topic {} has no partition {index}", self.name);
            ApiError::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message)
        })
    }
}
