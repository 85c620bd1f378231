//! Everything that the consumer's tasks and the application share under one lock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::Position;
use super::cursor::Cursor;
use super::former::Former;
use super::partition::{AssignmentState, Context, Partition};
use super::policy::Policies;
use super::queue::Queue;
use super::run::AssignmentId;
use crate::client::config::Settings;
use crate::client::group::Change;
use crate::client::{Error, GroupMetadata, TopicPartition};

/// Where the partitions come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    None,
    Assigned,
    Group,
}

pub(super) struct Table {
    pub partitions: BTreeMap<TopicPartition, Partition>,
    pub queue: Queue,
    pub source: Source,
    /// Whether its latest partitions came from the group, even if it has left since.
    pub was_subscribed: bool,
    /// Changes together with the partitions, so that a commit never pairs one generation with
    /// another's assignment.
    pub member: Option<GroupMetadata>,
    pub former: Former,
    /// Why this consumer is out of its group: the group refuses it, or a hook has failed.
    pub failure: Option<Error>,
    /// A failure of a hook or of the last commit, which closing has to report.
    pub close_error: Option<Error>,
    pub closed: bool,
    /// Counts the changes to what must be fetched or looked up, other than advances.
    pub revision: u64,
    settings: Arc<Settings>,
    policies: Policies,
    /// The time of the change under way.
    pub now: Instant,
}

impl Table {
    pub fn new(settings: Arc<Settings>, policies: Policies, now: Instant) -> Self {
        Self {
            partitions: BTreeMap::new(),
            queue: Queue::default(),
            source: Source::None,
            was_subscribed: false,
            member: None,
            former: Former::default(),
            failure: None,
            close_error: None,
            closed: false,
            revision: 0,
            settings,
            policies,
            now,
        }
    }

    fn with_context<T>(
        &mut self,
        change: impl FnOnce(&mut BTreeMap<TopicPartition, Partition>, &mut Context<'_>) -> T,
    ) -> T {
        let Self { partitions, queue, settings, policies, now, .. } = self;
        let mut context = Context { settings, queue, policies, now: *now, changed: false };
        let outcome = change(partitions, &mut context);
        self.revision += u64::from(context.changed);
        outcome
    }

    /// Changes a partition, and says whether it is assigned.
    pub fn change(
        &mut self,
        name: &TopicPartition,
        change: impl FnOnce(&mut Partition, &mut Context<'_>),
    ) -> bool {
        self.with_context(|partitions, context| {
            partitions.get_mut(name).map(|each| change(each, context)).is_some()
        })
    }

    pub fn change_all(&mut self, mut change: impl FnMut(&mut Partition, &mut Context<'_>)) {
        self.with_context(|partitions, context| {
            partitions.values_mut().for_each(|each| change(each, context))
        });
    }

    pub fn is_current(&self, name: &TopicPartition, assignment: AssignmentId) -> bool {
        self.partitions.get(name).is_some_and(|partition| partition.assignment == assignment)
    }

    /// The cursor of a partition, if that is still in `assignment`.
    pub fn cursor(
        &mut self,
        name: &TopicPartition,
        assignment: AssignmentId,
    ) -> Option<&mut Cursor> {
        self.partitions
            .get_mut(name)
            .filter(|partition| partition.assignment == assignment)?
            .cursor
            .as_mut()
    }

    pub fn cursors(&self) -> impl Iterator<Item = (&TopicPartition, &Cursor)> {
        self.partitions
            .iter()
            .filter_map(|(name, partition)| Some((name, partition.cursor.as_ref()?)))
    }

    /// Whether any mark has moved on since the last call to this.
    pub fn take_progress(&mut self) -> bool {
        let cursors = self.partitions.values_mut().filter_map(|each| each.cursor.as_mut());
        cursors.map(Cursor::take_progress).filter(|moved| *moved).count() > 0
    }

    pub fn add(&mut self, name: &TopicPartition, state: AssignmentState, from: Position) {
        self.partitions.insert(name.clone(), Partition::new(name.clone(), state));
        self.change(name, |partition, context| partition.restart(from, context));
    }

    /// Forgets a partition and its offsets, so that it resumes from the group's if it returns.
    fn remove(&mut self, name: &TopicPartition) {
        if let Some(partition) = self.partitions.remove(name) {
            self.former.add(name, &partition);
        }
        self.queue.forget(name);
        self.revision += 1;
    }

    pub fn remove_all(&mut self) {
        while let Some(name) = self.partitions.keys().next().cloned() {
            self.remove(&name);
        }
    }

    /// Does the part of a rebalance that comes before the application hears of it.
    pub fn begin(&mut self, change: &Change) {
        match change {
            Change::Assign(names) => names
                .iter()
                .for_each(|name| self.add(name, AssignmentState::Assigning, Position::Committed)),
            Change::Lose(names) => names.iter().for_each(|name| self.remove(name)),
            Change::Revoke(names) => {
                for name in names {
                    self.queue.forget(name);
                    self.change(name, |partition, context| {
                        partition.state = AssignmentState::Revoking;
                        partition.refetch_from(i64::MAX, context);
                    });
                }
            }
        }
    }

    /// Does the part that comes after the application has finished with it.
    pub fn finish(&mut self, change: &Change) {
        match change {
            Change::Assign(names) => {
                for name in names {
                    self.change(name, |partition, context| {
                        if partition.state == AssignmentState::Assigning {
                            partition.state = AssignmentState::Owned;
                            partition.refetch_from(i64::MAX, context);
                        }
                    });
                }
            }
            Change::Revoke(names) => names.iter().for_each(|name| self.remove(name)),
            Change::Lose(_) => {}
        }
    }

    /// Takes back the records from `offset` on, which the application did not get to see.
    pub fn return_unread(&mut self, name: &TopicPartition, assignment: AssignmentId, offset: i64) {
        if self.is_current(name, assignment) {
            self.change(name, |partition, context| partition.refetch_from(offset, context));
        }
    }
}
