//! How a pipeline with operators is cut into stages.
//!
//! Stage 0 reads the inputs. Wherever an operator needs another partitioning, one stage ends by
//! writing to that operator's repartition topic, and the next begins by reading it, in a consumer
//! group of its own. Files have no partitions, so a pipeline that reads them is one stage.

mod config;
mod plan;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub(crate) use self::config::StateSettings;
pub(crate) use self::plan::{Plan, plan};
use super::operator::{Description, OperatorConfig, RecordLimit, Signature};
use super::processor::ChainConfig;
use crate::client::{Config, TopicPartition};

pub(crate) struct Topology {
    pub(crate) nodes: Vec<Node>,
    /// The nodes whose state each stage holds. Each stage but the last sends to the node after them.
    pub(crate) stages: Vec<Range<usize>>,
    /// How many of the pipeline's inputs are the user's. Each later one is that of a stage.
    pub(crate) inputs: usize,
    /// `None` if the inputs are files, whose state ends with the process.
    pub(crate) cluster: Option<Cluster>,
    /// With no cluster, the partitions that the one task reads, if it reads any. Each has its own time.
    pub(crate) local_partitions: OnceLock<Vec<TopicPartition>>,
    pub(crate) settings: StateSettings,
    pub(crate) limit: RecordLimit,
}

/// Where the internal topics are.
pub(crate) struct Cluster {
    pub(crate) client: Config,
    pub(crate) group: String,
}

/// An operator in its place.
pub(crate) struct Node {
    pub(crate) config: Arc<dyn OperatorConfig>,
    /// The operator's own, and how its state is partitioned.
    pub(crate) signature: Signature,
    /// From its results to the next node or the output. `None` if it gives rows.
    pub(crate) chain: Option<ChainConfig>,
    pub(crate) time: TimeOrigin,
    /// Whether it or a later node uses event time.
    pub(crate) needs_time: bool,
}

/// Where the time of a node's rows comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TimeOrigin {
    /// Their timestamps, which come in the order of their input partition.
    Input,
    /// Their timestamps, which have been set again since records were repartitioned or aggregated.
    Reset,
    /// The node before, since the order of the input is lost.
    Inherited,
}

impl Node {
    pub(crate) fn description(&self) -> &Description {
        self.config.description()
    }

    pub(crate) fn name(&self) -> &str {
        &self.description().name
    }

    /// Whether the records of `partition` pass it, if its stage reads that.
    pub(crate) fn sees(&self, partition: &TopicPartition) -> bool {
        // The one task of a pipeline with no cluster has no topic, and reads them all.
        partition.topic().is_empty() || self.is_for(partition.topic())
    }

    pub(crate) fn is_for(&self, topic: &str) -> bool {
        self.description().topic.as_ref().is_none_or(|own| own == topic)
    }

    /// How many partitions its state has, if its stage reads `all`.
    pub(crate) fn partition_count(&self, all: &[TopicPartition]) -> usize {
        let own = all.iter().filter(|partition| self.sees(partition));
        own.map(|partition| partition.partition() as usize + 1).max().unwrap_or(0)
    }
}

impl Cluster {
    pub(crate) fn changelog(&self, node: &Node) -> String {
        format!("{}-{}-changelog", self.group, node.name())
    }

    pub(crate) fn repartition_topic(&self, node: &Node) -> String {
        format!("{}-{}-repartition", self.group, node.name())
    }

    /// The group that reads the node's repartition topic.
    pub(crate) fn group_of(&self, node: &Node) -> String {
        format!("{}-{}", self.group, node.name())
    }
}

impl Topology {
    pub(crate) fn local_partitions(&self) -> &[TopicPartition] {
        self.local_partitions.get().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn stage_of_input(&self, input: usize) -> usize {
        (input + 1).saturating_sub(self.inputs)
    }

    /// The node whose repartition topic `stage` writes.
    pub(crate) fn receiver_after(&self, stage: usize) -> Option<usize> {
        self.stages.get(stage + 1).map(|nodes| nodes.start)
    }

    /// The name of a node's changelog, or else of its repartition topic.
    pub(crate) fn internal_topic(&self, node: usize, is_changelog: bool) -> Option<String> {
        let (cluster, node) = (self.cluster.as_ref()?, &self.nodes[node]);
        Some(if is_changelog { cluster.changelog(node) } else { cluster.repartition_topic(node) })
    }

    /// The first node of each stage that reads a repartition topic.
    pub(crate) fn receivers(&self) -> impl Iterator<Item = &Node> {
        self.stages[1..].iter().map(|nodes| &self.nodes[nodes.start])
    }
}
