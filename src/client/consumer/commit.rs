//! Storing and reading the group's offsets.

use std::collections::HashMap;
use std::time::Duration;

use kajaq_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kajaq_protocol::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use kajaq_protocol::{ErrorCode, Uuid};
use tokio::time::timeout;

use super::Position;
use super::core::ConsumerCore;
use super::partition::Partition;
use super::run::AssignmentId;
use super::table::{Source, Table};
use crate::client::cluster::ConnectionKind;
use crate::client::offsets::in_order;
use crate::client::partition::{LAST_OFFSETS_WITH_NAMES, by_topic};
use crate::client::{Commit, Error, ErrorKind, GroupMetadata, TopicPartition};

/// An offset to store, and the assignment in which it was read, if it was read by this consumer.
pub(super) type PendingCommit = (Option<AssignmentId>, Commit);

impl ConsumerCore {
    /// Commits what the application has marked as done.
    pub async fn commit_marks(&self) -> Result<(), Error> {
        self.commit_marks_of(|_| true).await
    }

    /// The same, for the partitions that `include` picks.
    pub async fn commit_marks_of(
        &self,
        include: impl Fn(&Partition) -> bool + Sync,
    ) -> Result<(), Error> {
        let marks = |table: &Table| {
            let included = table.partitions.iter().filter(|(_, partition)| include(partition));
            let marks = included.filter_map(|(name, partition)| {
                let commit = Commit::new(name.clone(), partition.uncommitted()?);
                Some((Some(partition.assignment), commit))
            });
            Ok(marks.collect())
        };
        self.commit(marks).await.map(drop)
    }

    /// Fails, once, if marks went with their partition and the group has not passed them since.
    /// It asks the coordinator for `limit` at most. Cancel-safe.
    pub async fn check_lost_marks(&self, limit: Duration) -> Result<(), Error> {
        let lost = self.table().former.lost_marks();
        if lost.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = lost.iter().map(|(mark, _)| mark.partition.clone()).collect();
        let read = async { Ok(timeout(limit, self.read_committed_offsets(&names)).await) };
        let found =
            self.cluster.in_runtime(read).await?.ok().and_then(Result::ok).unwrap_or_default();
        let (metadata, mut table) = (self.cluster.metadata(), self.table());
        let mut first = None;
        for (index, (mark, topic_id)) in lost.iter().enumerate() {
            table.former.forget(mark);
            let is_passed =
                matches!(found.get(index), Some(Ok(Some(commit))) if commit.offset >= mark.offset);
            let topic = metadata.topics.get(mark.partition.topic());
            let is_recreated = topic.is_some_and(|topic| topic.id != *topic_id);
            if !is_passed && !is_recreated {
                first.get_or_insert(mark);
            }
        }
        let Some(Commit { partition, offset, .. }) = first else { return Ok(()) };
        let message = format_args!(
            "cannot commit offset {offset} of {partition}, which this consumer has given up or lost \
             since it read the records; they will be read again"
        );
        Err(Error::new(ErrorKind::NotAssigned, message))
    }

    /// Commits offsets that the application names. In a group, their partitions must stay assigned.
    pub async fn commit_offsets(&self, commits: &[Commit]) -> Result<(), Error> {
        for commit in commits {
            Position::Offset(commit.offset)
                .check()
                .map_err(|error| error.context(&commit.partition))?;
        }
        let offsets: Vec<PendingCommit> = {
            let table = self.table();
            let assignment = |commit: &Commit| {
                table.partitions.get(&commit.partition).map(|partition| partition.assignment)
            };
            commits.iter().map(|commit| (assignment(commit), commit.clone())).collect()
        };
        let check = |table: &Table| {
            let is_stale = |(assignment, commit): &&PendingCommit| match assignment {
                Some(assignment) => !table.is_current(&commit.partition, *assignment),
                None => table.source == Source::Group,
            };
            match offsets.iter().find(is_stale) {
                Some((_, commit)) => Err(not_assigned(&commit.partition).context("cannot commit")),
                None => Ok(offsets.clone()),
            }
        };
        let stored = self.commit(check).await?;
        match commits
            .iter()
            .find(|commit| !stored.iter().any(|stored| stored.partition == commit.partition))
        {
            None => Ok(()),
            Some(Commit { partition, .. }) => Err(Error::new(
                ErrorKind::UnknownTopic,
                format_args!("cannot commit {partition}, which does not exist"),
            )),
        }
    }

    /// Commits what `select` picks, and returns what was stored: all of it but deleted partitions.
    ///
    /// Commits run one at a time, and each attempt picks afresh, so none can undo a later one, or store
    /// an offset for a partition that has gone to another member.
    pub async fn commit(
        &self,
        select: impl Fn(&Table) -> Result<Vec<PendingCommit>, Error> + Sync,
    ) -> Result<Vec<Commit>, Error> {
        let group_id = self.group_id()?;
        let _guard = self.committing.lock().await;
        self.retry("committing offsets", || self.commit_once(group_id, &select)).await
    }

    async fn commit_once(
        &self,
        group_id: &str,
        select: &impl Fn(&Table) -> Result<Vec<PendingCommit>, Error>,
    ) -> Result<Vec<Commit>, Error> {
        let (offsets, request) = {
            let table = self.table();
            let offsets = select(&table)?;
            let request = commit_request(&table, group_id, &offsets);
            (offsets, request)
        };
        if offsets.is_empty() {
            return Ok(Vec::new());
        }
        // With ids, the broker refuses offsets of a topic that has been recreated since.
        let names: HashMap<Uuid, &str> =
            request.topics.iter().map(|topic| (topic.topic_id, &*topic.name)).collect();
        let max_version =
            if names.contains_key(&Uuid::ZERO) { LAST_OFFSETS_WITH_NAMES } else { i16::MAX };
        let response = self
            .call_coordinator(ConnectionKind::Control, &request, |call| {
                call.max_version(max_version)
            })
            .await?;
        let entries = response.topics.iter().flat_map(|topic| {
            let name = if topic.name.is_empty() {
                names.get(&topic.topic_id).unwrap_or(&"")
            } else {
                &*topic.name
            };
            topic
                .partitions
                .iter()
                .map(move |each| (name, each.partition_index, each.error_code, ()))
        });
        let outcomes =
            in_order("cannot commit", offsets.iter().map(|(_, commit)| &commit.partition), entries);

        let (mut stored, mut failure) = (Vec::new(), None);
        let mut table = self.table();
        for ((assignment, commit), outcome) in offsets.iter().zip(outcomes) {
            match outcome {
                Ok(()) => {
                    if let Some(partition) = table.partitions.get_mut(&commit.partition)
                        && Some(partition.assignment) == *assignment
                    {
                        partition.note_commit(commit.offset);
                    }
                    stored.push(commit.clone());
                }
                // Waiting for a deleted topic would hold up the commits of all the others.
                Err(error) if error.kind() == ErrorKind::UnknownTopic => {
                    tracing::warn!("{error}");
                    self.cluster.refresh();
                }
                Err(error) => failure = Some(error),
            }
        }
        drop(table);
        match failure {
            None => Ok(stored),
            Some(error) => Err(self.explain(error, !request.member_id.is_empty())),
        }
    }

    /// A rejected generation is not the end of the assignment: a cooperative rebalance
    /// changes the one and keeps the other. Only the member's own requests can tell.
    fn explain(&self, error: Error, is_member: bool) -> Error {
        self.check_coordinator(&error);
        let about_membership = [
            ErrorCode::REBALANCE_IN_PROGRESS,
            ErrorCode::ILLEGAL_GENERATION,
            ErrorCode::UNKNOWN_MEMBER_ID,
            ErrorCode::STALE_MEMBER_EPOCH,
            ErrorCode::FENCED_MEMBER_EPOCH,
            ErrorCode::GROUP_ID_NOT_FOUND,
        ];
        match about_membership.into_iter().any(|code| error.is(code)) {
            true if is_member => error.with_retriable(true),
            true => error.detail(Some("the group has members, and only they can commit")),
            false => error,
        }
    }

    /// The committed offsets, in the order asked. One attempt. An offset that an open transaction
    /// may yet replace is a retriable error.
    pub async fn read_committed_offsets(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Result<Option<Commit>, Error>>, Error> {
        let group_id = self.group_id()?;
        let topics: Vec<_> =
            by_topic(partitions.iter().map(|name| (name, name.partition()))).collect();
        let listed = topics.iter().map(|(name, indexes)| (name.to_string(), indexes.clone()));
        let old = listed
            .clone()
            .map(|(name, partition_indexes)| OffsetFetchRequestTopic { name, partition_indexes });
        let new = listed.map(|(name, partition_indexes)| OffsetFetchRequestTopics {
            name,
            partition_indexes,
            ..Default::default()
        });
        let group = OffsetFetchRequestGroup {
            group_id: group_id.into(),
            topics: Some(new.collect()),
            ..Default::default()
        };
        let request = OffsetFetchRequest {
            group_id: group_id.into(),
            topics: Some(old.collect()),
            groups: vec![group],
            require_stable: true,
        };
        let response = self
            .call_coordinator(ConnectionKind::Control, &request, |call| {
                call.max_version(LAST_OFFSETS_WITH_NAMES)
            })
            .await?;
        let code = response.groups.first().map_or(response.error_code, |group| group.error_code);
        Error::check(code, format_args!("cannot read the offsets of group {group_id}"))
            .inspect_err(|error| self.check_coordinator(error))?;

        let old = response.topics.iter().map(|topic| (&*topic.name, &topic.partitions));
        let new = response
            .groups
            .iter()
            .flat_map(|group| &group.topics)
            .map(|topic| (&*topic.name, &topic.partitions));
        let entries = old.chain(new).flat_map(|(topic, partitions)| {
            partitions.iter().map(move |each| (topic, each.partition_index, each.error_code, each))
        });
        let found = in_order("cannot read the committed offset of", partitions, entries);
        let commits = partitions.iter().zip(found).map(|(partition, found)| {
            Ok(Some(found?).filter(|found| found.committed_offset >= 0).map(|found| Commit {
                partition: partition.clone(),
                offset: found.committed_offset,
                leader_epoch: found.committed_leader_epoch,
                metadata: found.metadata.clone().unwrap_or_default(),
            }))
        });
        Ok(commits.collect())
    }
}

fn commit_request(table: &Table, group_id: &str, offsets: &[PendingCommit]) -> OffsetCommitRequest {
    let entries = offsets.iter().map(|(_, commit)| {
        let partition = table.partitions.get(&commit.partition);
        let cursor = partition.and_then(|partition| partition.cursor.as_ref());
        // Only what was read in this assignment has a known leader epoch.
        let cursor =
            cursor.filter(|cursor| (cursor.start..=cursor.fetched).contains(&commit.offset));
        let entry = OffsetCommitRequestPartition {
            partition_index: commit.partition.partition(),
            committed_offset: commit.offset,
            committed_leader_epoch: cursor
                .map_or(commit.leader_epoch, |it| it.leader_epoch_before(commit.offset)),
            committed_metadata: Some(commit.metadata.clone()),
        };
        (&commit.partition, (partition.map_or(Uuid::ZERO, |partition| partition.topic_id), entry))
    });
    let topics = by_topic(entries).map(|(name, entries)| OffsetCommitRequestTopic {
        name: name.into(),
        topic_id: entries[0].0,
        partitions: entries.into_iter().map(|(_, entry)| entry).collect(),
    });
    let member = table.member.clone().unwrap_or_else(|| non_member(group_id));
    OffsetCommitRequest {
        group_id: member.group_id,
        generation_id_or_member_epoch: member.generation,
        member_id: member.member_id,
        group_instance_id: member.instance_id,
        topics: topics.collect(),
        ..Default::default()
    }
}

/// How a consumer that is no member commits to a group.
pub(super) fn non_member(group_id: &str) -> GroupMetadata {
    GroupMetadata {
        group_id: group_id.into(),
        generation: -1,
        member_id: String::new(),
        instance_id: None,
        consumer: Default::default(),
    }
}

pub(super) fn not_assigned(partition: &TopicPartition) -> Error {
    Error::new(ErrorKind::NotAssigned, format_args!("{partition} is not assigned to this consumer"))
}
