//! The consumer's side of a transaction.

use std::sync::Arc;

use super::commit::not_assigned;
use super::core::ConsumerCore;
use super::run::AssignmentId;
use super::table::Table;
use super::{Batch, Consumer};
use crate::client::group_metadata::{ConsumerLink, OffsetOwner};
use crate::client::{Commit, Error, ErrorKind, GroupMetadata, TopicPartition};

impl OffsetOwner for ConsumerCore {
    fn admit(&self, offsets: &[Commit]) -> Result<(), Error> {
        let mut table = self.table();
        let untransacted = table.former.take_untransacted();
        for commit in offsets {
            match table.partitions.get(&commit.partition) {
                None => return Err(not_assigned(&commit.partition)),
                Some(now) if table.former.is_stale(commit, now) => {
                    return Err(given_up(&commit.partition));
                }
                Some(_) => {}
            }
        }
        if let Some(partition) = untransacted {
            return Err(given_up(&partition));
        }
        for Commit { partition, offset, .. } in offsets {
            if let Some(cursor) =
                table.partitions.get_mut(partition).and_then(|it| it.cursor.as_mut())
            {
                cursor.transacted = cursor.transacted.max(*offset);
            }
        }
        Ok(())
    }
}

impl ConsumerCore {
    /// The group metadata for a transaction, if every one of `assignments` is still current.
    pub fn group_metadata_for(
        self: &Arc<Self>,
        assignments: Vec<(TopicPartition, AssignmentId)>,
    ) -> Option<GroupMetadata> {
        let core = Arc::downgrade(self);
        let current = move || {
            let core = core.upgrade()?;
            let table = core.table();
            let is_current = assignments.iter().all(|(name, id)| table.is_current(name, *id));
            core.group_metadata(&table).filter(|_| is_current)
        };
        let metadata = current()?;
        Some(GroupMetadata { consumer: ConsumerLink::renewing(current), ..metadata })
    }
}

fn given_up(partition: &TopicPartition) -> Error {
    let message = format_args!("{partition} was given up after its records were read");
    Error::new(ErrorKind::NotAssigned, message)
}

impl Consumer {
    /// Waits for a batch, and adds those that are queued, up to `max.poll.records`. Cancel-safe.
    pub(in crate::client) async fn recv_many(&self) -> Result<Vec<Batch>, Error> {
        let mut batches = vec![self.recv().await?];
        let mut room = self.core.settings.max_poll_records.saturating_sub(batches[0].len());
        while room > 0 {
            match self.take_batch(room) {
                Some(Ok(batch)) => {
                    room = room.saturating_sub(batch.len());
                    batches.push(batch);
                }
                Some(Err(error)) => {
                    self.core.update(|table| table.queue.report(None, error));
                    break;
                }
                None => break,
            }
        }
        Ok(batches)
    }

    /// Commits the start of each partition that began at its end, ahead of a transaction on `input`.
    /// If that aborts, a successor would otherwise begin at a later end, and skip records.
    pub(in crate::client) async fn commit_starts(&self, input: &[Batch]) -> Result<(), Error> {
        let starts = |table: &Table| {
            let starts = table.partitions.iter().filter_map(|(name, partition)| {
                let start = partition.cursor.as_ref()?.uncommitted_start()?;
                Some((Some(partition.assignment), Commit::new(name.clone(), start)))
            });
            Ok(starts.collect())
        };
        self.core.commit(starts).await?;
        // A start that the broker left out must not be tried again: it would undo the transaction's offset.
        let mut table = self.core.table();
        for batch in input {
            if let Some(cursor) = table.cursor(batch.partition(), batch.0.assignment) {
                let start = cursor.start;
                cursor.note_commit(start);
            }
        }
        Ok(())
    }

    /// The group metadata for a transaction, if no assignment of `batches` has ended.
    pub(in crate::client) fn group_metadata_for(&self, batches: &[Batch]) -> Option<GroupMetadata> {
        let assignment = |batch: &Batch| (batch.partition().clone(), batch.0.assignment);
        self.core.group_metadata_for(batches.iter().map(assignment).collect())
    }

    /// Has `batches` handed out again, if their partitions are still here.
    pub(in crate::client) fn rewind(&self, batches: &[Batch]) {
        self.core.update(|table| {
            for batch in batches {
                if let Some(first) = batch.iter().next() {
                    table.return_unread(batch.partition(), batch.0.assignment, first.offset());
                }
            }
        });
    }
}
