//! The consumer as a pipeline uses it: rebalances and undecoded runs in one ordered sequence.

use tokio::sync::mpsc;

use super::budget::Budget;
use super::hooks::NoHooks;
use super::member::Command;
use super::queue::Item;
use super::run::{Epoch, Run};
use super::table::Table;
use super::{Consumer, Position, lifecycle};
use crate::client::group::Change;
use crate::client::{Commit, Config, Error, GroupMetadata, TopicPartition};

#[derive(Debug)]
pub(crate) enum Event {
    /// A rebalance has ended, and added these partitions, if any. They start when this is dropped.
    Assigned(Rebalance),
    /// These partitions give no more runs. They can be committed until this is dropped.
    Revoked(Rebalance),
    /// These partitions are gone, even if their `Revoked` is still held.
    Lost(Rebalance),
    /// An epoch of a partition begins, in place of any earlier one.
    Started {
        partition: TopicPartition,
        epoch: Epoch,
        offset: i64,
        /// The group's commit, if that is where it begins.
        committed: Option<Commit>,
    },
    /// The next offsets of an epoch, with no gap. It may hold no record that can be seen.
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

impl Consumer {
    /// Connects a consumer that is read with [`next_event`](Self::next_event), under `budget`.
    ///
    /// It never commits by itself or leaves for lack of polling, it retries outages without limit,
    /// and an offset that is out of range is an error whatever `auto.offset.reset` says.
    pub(crate) async fn connect_raw(config: &Config, budget: Budget) -> Result<Self, Error> {
        lifecycle::start(config, Some(budget), NoHooks).await
    }

    /// Waits for the next event. An error is not worth retrying. Cancel-safe.
    pub(crate) async fn next_event(&self) -> Result<Event, Error> {
        self.next_with(|| self.shared.update(take_event)).await
    }

    /// Commits the offsets whose epoch is still current, and gives those. Calls take effect in
    /// order. If cancelled, it may still take effect.
    pub(crate) async fn commit_current(
        &self,
        offsets: Vec<(Epoch, Commit)>,
    ) -> Result<Vec<Commit>, Error> {
        let current = |table: &Table| {
            let current = offsets
                .iter()
                .filter(|(epoch, commit)| table.is_current(&commit.partition, *epoch));
            Ok(current.map(|(epoch, commit)| (Some(*epoch), commit.clone())).collect())
        };
        self.shared.commit(current).await
    }

    /// The group metadata for a transaction, if every one of its epochs is still current.
    pub(crate) fn group_metadata_for(
        &self,
        epochs: &[(TopicPartition, Epoch)],
    ) -> Option<GroupMetadata> {
        let table = self.shared.table();
        let is_current =
            epochs.iter().all(|(partition, epoch)| table.is_current(partition, *epoch));
        self.shared.group_metadata(&table).filter(|_| is_current)
    }

    /// Starts every partition again from its committed offset, or else from where it first started.
    pub(crate) fn rewind(&self) {
        self.shared.update(|table| {
            table.change_all(|each, context| each.restart(Position::Committed, context))
        });
    }

    /// The name of every topic that a pattern could match. Cancel-safe.
    pub(crate) async fn topics(&self) -> Result<Vec<String>, Error> {
        self.shared.cluster.track_all();
        let metadata = self.shared.cluster.fresh().await?;
        let topics = metadata.topics.values().filter(|topic| !topic.internal);
        Ok(topics.map(|topic| topic.name.to_string()).collect())
    }

    /// The end of what can be read of each partition, as of its latest fetch.
    pub(crate) fn end_offsets(&self) -> Vec<(TopicPartition, i64)> {
        self.shared
            .table()
            .cursors()
            .filter_map(|(name, cursor)| Some((name.clone(), cursor.end?)))
            .collect()
    }
}

pub(super) fn take_event(table: &mut Table) -> Option<Result<Event, Error>> {
    let event = match table.queue.pop()? {
        Item::Event(event) => event,
        Item::Error(_, error) => return Some(Err(error)),
    };
    if let Event::Run(run) = &event
        && let Some(cursor) = table.cursor(run.partition(), run.epoch())
    {
        cursor.deliver(run.next_offset(), None);
    }
    Some(Ok(event))
}
