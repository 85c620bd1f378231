//! A task: the operators of one stage, with their state for one partition.
//!
//! It does no network I/O and reads no clock. A worker runs one [step](Action) of it at a time, and
//! the runtime writes what comes out. Between a checkpoint and the verdict on its transaction, no
//! step runs.

mod clock;
mod failures;
mod frames;
mod handle;
mod level;
mod metadata;
mod sender;
mod shared;
mod sources;
mod step;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use self::failures::{Tally, describe};
pub(crate) use self::handle::Handle;
pub(crate) use self::level::lost_state;
use self::level::{Level, Role};
pub(crate) use self::metadata::Metadata;
pub(crate) use self::shared::{Shared, store_error};
pub(crate) use self::step::{Action, Cursor, InternalRecords, Outcome, Rows, StepContext};
use super::error::Error;
use crate::client::TopicPartition;
use crate::state::{Position, Store};

pub(crate) struct Task {
    shared: Arc<Shared>,
    stage: usize,
    partition: TopicPartition,
    levels: Vec<Level>,
    /// The latest time by the clock up to which all of the partition is known to be processed.
    caught_up: Option<i64>,
    /// Whether the input is a file that has ended.
    has_ended: bool,
    /// Whether the last checkpoint said that something was still due.
    was_due: bool,
}

impl Task {
    /// Opens its stores, which hold what the disk has. It must be [resumed](Self::resume) next.
    pub(crate) fn open(
        shared: &Arc<Shared>,
        stage: usize,
        partition: TopicPartition,
    ) -> Result<Self, Error> {
        let topology = &shared.topology;
        let owned =
            topology.stages[stage].clone().filter(|it| topology.nodes[*it].sees(&partition));
        let owned = owned.map(|node| Level::open(shared, node, &partition));
        let sending =
            topology.receiver_after(stage).map(|node| Ok(Level::sending(shared, node, stage)));
        let levels = owned.chain(sending).collect::<Result<_, _>>()?;
        let shared = shared.clone();
        Ok(Self {
            shared,
            stage,
            partition,
            levels,
            caught_up: None,
            has_ended: false,
            was_due: false,
        })
    }

    /// Each with the index of its node.
    pub(crate) fn stores(&mut self) -> impl Iterator<Item = (usize, &mut Store)> {
        self.levels.iter_mut().filter_map(|level| match &mut level.role {
            Role::Own(instance) => Some((level.node, &mut instance.store)),
            Role::Send(_) => None,
        })
    }

    /// Begins afresh from its stores, which must not be dirty, and from the partition's commit.
    pub(crate) fn resume(&mut self, committed: &Metadata, now: i64) -> Result<(), Error> {
        (self.caught_up, self.was_due) = (None, committed.is_due);
        let Self { shared, stage, levels, .. } = self;
        levels.iter_mut().try_for_each(|level| level.resume(shared, *stage, committed, now))
    }

    /// Whether any of its operators has state.
    pub(crate) fn node_with_state(&self) -> Option<usize> {
        let has_state = |level: &&Level| matches!(level.role, Role::Own(_)) && level.has_rows;
        self.levels.iter().find(has_state).map(|level| level.node)
    }

    /// What a commit of its partition must carry. The offsets are those of the last commit.
    pub(crate) fn metadata(&self) -> Metadata {
        let operators = self.levels.iter().map(|level| level.describe(&self.shared));
        Metadata { is_due: self.was_due, operators: operators.collect() }
    }

    /// Notes that the last checkpoint is committed, with this metadata.
    fn commit(&mut self, committed: &Metadata, now: i64) {
        for (level, operator) in self.levels.iter_mut().zip(&committed.operators) {
            if let Role::Own(instance) = &mut level.role
                && instance.store.is_dirty()
            {
                let unlogged = Position { lineage: instance.header.lineage, offset: 0 };
                instance.store.commit(operator.position.unwrap_or(unlogged), now);
            }
        }
    }

    /// Undoes all since the last commit. It must be [resumed](Self::resume) next.
    pub(crate) fn roll_back(&mut self) {
        self.stores().for_each(|(_, store)| store.roll_back());
    }

    /// Brings the disk up to the last commit.
    pub(crate) fn close(mut self) -> Result<(), Error> {
        self.roll_back();
        self.stores().try_for_each(|(_, store)| store.save()).map_err(store_error)
    }
}
