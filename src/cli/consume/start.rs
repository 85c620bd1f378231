//! Which partitions are read, and from where.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kajaq::client::{Config, Consumer, Position, RebalanceHooks, TopicPartition};
use tokio::sync::Mutex;

use super::{Arguments, Bound};
use crate::cli::Failure;
use crate::cli::session::chosen;

pub(super) struct Plan<'a> {
    arguments: &'a Arguments,
    start: Position,
    /// The time at which to stop.
    pub(super) before: Option<i64>,
    seeks: PendingSeeks,
}

impl<'a> Plan<'a> {
    pub(super) fn new(arguments: &'a Arguments) -> Result<Self, Failure> {
        let (mut start, mut before) = (None, None);
        for bound in &arguments.offsets {
            let is_second = match *bound {
                Bound::Start(position) => start.replace(position).is_some(),
                Bound::Before(time) => before.replace(time).is_some(),
            };
            if is_second {
                return Err(Failure::usage("-o takes one start, and one e@TIME to stop at"));
            }
        }
        let default =
            if arguments.group.is_some() { Position::Committed } else { Position::Beginning };
        Ok(Self {
            arguments,
            start: start.unwrap_or(default),
            before,
            seeks: PendingSeeks::default(),
        })
    }

    pub(super) fn commits(&self) -> bool {
        self.arguments.group.is_some() || self.start == Position::Committed
    }

    /// Connects, and finds the partitions. It never creates a topic.
    pub(super) async fn connect(
        &self,
        config: Config,
    ) -> Result<(Consumer, Vec<TopicPartition>), Failure> {
        let config = match &self.arguments.group {
            Some(group) => config.group_id(group),
            None if self.commits() => config,
            // A `group.id` in a shared file of properties must not have its offsets committed by a plain read.
            None => config.auto_commit(false),
        };
        let config = config.set("allow.auto.create.topics", "false")?;
        let consumer = Consumer::connect_with(&config, self.seeks.clone()).await?;
        let mut partitions = Vec::new();
        for topic in self.arguments.topics.iter().collect::<BTreeSet<_>>() {
            let all = consumer.partitions(topic).await?;
            let of_key =
                self.placing_key().and_then(|key| config.partition_of(key.as_bytes(), all.len()));
            let numbers =
                if of_key.is_some() { of_key.as_slice() } else { &self.arguments.partitions };
            partitions.extend(chosen(all, numbers)?);
        }
        Ok((consumer, partitions))
    }

    /// The key that picks the partitions. The bytes of one that has a schema are not known.
    fn placing_key(&self) -> Option<&str> {
        let Arguments { key, partitions, formats, .. } = self.arguments;
        key.as_deref().filter(|_| partitions.is_empty() && !formats.has_key_schema())
    }

    /// A key that is not in its partition may still be in another.
    pub(super) fn note_if_key_is_missing(&self, partitions: &[TopicPartition]) -> Option<String> {
        self.placing_key().map(|_| {
            let read = Vec::from_iter(partitions.iter().map(ToString::to_string)).join(", ");
            format!(
                "note: no record with this key was found in {read}\n  \
                 hint: it may be elsewhere if partitions were added, or if its producer is on \
                 librdkafka (-X partitioner=consistent_random); the filter select($key == \"…\") \
                 reads every partition"
            )
        })
    }

    pub(super) async fn begin(
        &self,
        consumer: &Consumer,
        partitions: Vec<TopicPartition>,
    ) -> Result<(), Failure> {
        let positions = match self.start {
            // One offset serves every partition, so it may lie outside some of them.
            Position::Offset(offset) => (consumer.watermarks(&partitions).await?.iter())
                .map(|marks| Position::Offset(offset.max(marks.low).min(marks.high)))
                .collect(),
            start => vec![start; partitions.len()],
        };
        let starts = partitions.into_iter().zip(positions);
        if self.arguments.group.is_some() {
            self.seeks.0.lock().await.extend(starts.filter(|(_, to)| *to != Position::Committed));
            return Ok(consumer.subscribe(&self.arguments.topics)?);
        }
        if self.start == Position::Committed && consumer.group_metadata().is_none() {
            return Err(Failure::usage(
                "-o stored needs a group: give -G NAME, or -X group.id=NAME",
            ));
        }
        Ok(consumer.assign(starts)?)
    }
}

/// Where to seek the first time that each partition is assigned to this member.
#[derive(Clone, Default)]
struct PendingSeeks(Arc<Mutex<BTreeMap<TopicPartition, Position>>>);

impl RebalanceHooks for PendingSeeks {
    async fn assigned(&self, consumer: &Consumer, partitions: &[TopicPartition]) {
        let mut seeks = self.0.lock().await;
        for partition in partitions {
            // A partition that is already lost again keeps its seek for the next assignment.
            if seeks.get(partition).is_some_and(|to| consumer.seek(partition, *to).is_ok()) {
                seeks.remove(partition);
            }
        }
    }
}
