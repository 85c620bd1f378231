//! What happens to a consumer's partitions, in the order in which it happens.

use tokio::sync::mpsc;

use super::member::Command;
use super::run::{AssignmentId, Run};
use crate::client::group::Change;
use crate::client::{Commit, TopicPartition};

#[derive(Debug)]
pub(crate) enum Event {
    /// A rebalance has ended, and added these partitions, if any. They start when this is dropped.
    Assigned(Rebalance),
    /// These partitions give no more runs. They can be committed until this is dropped.
    Revoked(Rebalance),
    /// These partitions are gone, even if their `Revoked` is still held.
    Lost(Rebalance),
    /// An assignment of a partition begins, in place of any earlier one.
    #[allow(dead_code, reason = "it is part of the internal API, which some features do not use")]
    Started {
        partition: TopicPartition,
        assignment: AssignmentId,
        offset: i64,
        /// The group's commit, if that is where it begins.
        committed: Option<Commit>,
    },
    /// The next offsets of an assignment, with no gap. It may hold no record that can be seen.
    Run(Run),
}

/// A step of a rebalance, which goes on when this is dropped. Heartbeats do not wait for it.
#[derive(Debug)]
pub(crate) struct Rebalance {
    partitions: Vec<TopicPartition>,
    change: Option<Change>,
    commands: mpsc::UnboundedSender<Command>,
}

impl Rebalance {
    pub(super) fn new(change: Change, commands: mpsc::UnboundedSender<Command>) -> Self {
        let (Change::Assign(partitions) | Change::Revoke(partitions) | Change::Lose(partitions)) =
            &change;
        Self { partitions: partitions.iter().cloned().collect(), change: Some(change), commands }
    }

    pub(crate) fn partitions(&self) -> &[TopicPartition] {
        &self.partitions
    }
}

impl Drop for Rebalance {
    fn drop(&mut self) {
        if let Some(change) = self.change.take() {
            // A closed consumer has no rebalance to go on with.
            let _ = self.commands.send(Command::Applied(change));
        }
    }
}
