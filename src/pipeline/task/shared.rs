//! What all tasks of a process have in common.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::client::TopicPartition;
use crate::client::internal::lock;
use crate::pipeline::definition::Policy;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::topology::Topology;
use crate::state::{Directory, MemoryBudget, StoreError};

pub(crate) struct Shared {
    pub(crate) topology: Arc<Topology>,
    pub(crate) policy: Policy,
    pub(crate) budget: MemoryBudget,
    pub(crate) directory: Option<Arc<Directory>>,
    /// By stage, all of the partitions that it reads. Those of the inputs may change.
    pub(crate) partitions: Vec<Mutex<Arc<[TopicPartition]>>>,
    /// The time of each input partition that last said it had lag, and when that was heard.
    pub(crate) lagging: Mutex<HashMap<TopicPartition, (i64, i64)>>,
}

impl Shared {
    pub(crate) fn partitions_of(&self, stage: usize) -> Arc<[TopicPartition]> {
        lock(&self.partitions[stage]).clone()
    }

    pub(super) fn idle_millis(&self) -> i64 {
        self.topology.settings.idle.as_millis() as i64
    }

    /// How often an idle partition says so again, in milliseconds.
    pub(super) fn heartbeat_period(&self) -> i64 {
        (self.idle_millis() / 3).clamp(500, 10_000)
    }

    /// How long that is believed. It covers some lost heartbeats, commits and the skew of clocks.
    pub(super) fn idle_lease(&self) -> i64 {
        3 * self.heartbeat_period() + 10_000
    }

    pub(crate) fn unreadable(&self, node: usize, partition: &TopicPartition) -> Error {
        let name = self.topology.nodes[node].name();
        let message = format_args!(
            "{partition}: the state or the repartitioned records of {name} cannot be read\n  \
             hint: they come from a later release of kajaq, or something else writes to its internal topics"
        );
        Error::new(ErrorKind::State, message)
    }
}

pub(crate) fn store_error(error: StoreError) -> Error {
    match error {
        StoreError::OutOfMemory(limit) => Error::new(
            ErrorKind::Memory,
            format_args!(
                "the state has outgrown state.memory, which is {limit} bytes\n  \
                 hint: set state.directory, so that the rest goes to disk, or raise state.memory"
            ),
        ),
        StoreError::Unusable(path, cause) => Error::new(
            ErrorKind::Io,
            format_args!(
                "cannot keep state in {}: {cause}\n  \
                 hint: make room there, or change state.directory; nothing that was committed is lost",
                path.display()
            ),
        ),
        StoreError::Damaged(path, cause) => {
            let message = format_args!("the state in {} is damaged: {cause}", path.display());
            Error::new(ErrorKind::Io, message).cured_by_restart()
        }
    }
}
