//! The offsets of partitions and of groups.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::delete_records::{
    DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic,
};
use kajaq_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kajaq_protocol::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestGroup};

use super::{Admin, RESPONSE_MARGIN, missing_from_response};
use crate::client::cluster::BrokerId;
use crate::client::offsets::{EARLIEST, LATEST, Query, list_at_once};
use crate::client::partition::{LAST_OFFSETS_WITH_NAMES, by_topic};
use crate::client::{Commit, Error, ErrorKind, TopicPartition};

/// A position in a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OffsetAt {
    /// The oldest record that is kept.
    Beginning,
    /// The high watermark: one past the newest record.
    End,
    /// The start of the oldest open transaction, or else the high watermark.
    Stable,
    /// The first record at or after this time, in milliseconds since 1970, or else the high watermark.
    Time(i64),
}

/// The offsets that leaders have given so far.
type FoundOffsets = HashMap<TopicPartition, i64>;

impl Admin {
    /// The offset at a position in each of `partitions`, in the same order.
    pub async fn list_offsets(
        &self,
        partitions: &[TopicPartition],
        at: OffsetAt,
    ) -> Result<Vec<i64>, Error> {
        let look_up = |timestamp, stable| {
            self.cluster.retry(move || self.list_offsets_once(partitions, timestamp, stable))
        };
        match at {
            OffsetAt::Beginning => look_up(EARLIEST, false).await,
            OffsetAt::End => look_up(LATEST, false).await,
            OffsetAt::Stable => look_up(LATEST, true).await,
            OffsetAt::Time(millis) => {
                // The ends are read first, so that a record which arrives meanwhile is not skipped.
                let ends = look_up(LATEST, false).await?;
                let found = look_up(millis.max(0), false).await?.into_iter().zip(ends);
                Ok(found.map(|(found, end)| if found < 0 { end } else { found }).collect())
            }
        }
    }

    /// Deletes the records before an offset in each partition, and returns their new first offsets,
    /// in the same order. On an error, some partitions may have been truncated.
    pub async fn delete_records(
        &self,
        before: &[(TopicPartition, i64)],
    ) -> Result<Vec<i64>, Error> {
        check_offsets(before.iter().map(|(partition, offset)| (partition, *offset)))?;
        let offsets: &HashMap<_, _> = &before.iter().cloned().collect();
        let partitions: &Vec<_> = &before.iter().map(|(partition, _)| partition.clone()).collect();
        let attempt = || async move {
            let mut offsets_found = FoundOffsets::new();
            for (leader, led) in self.by_leader(partitions).await? {
                let cuts = led.into_iter().map(|each| {
                    (
                        each,
                        DeleteRecordsPartition {
                            partition_index: each.partition,
                            offset: offsets[each],
                        },
                    )
                });
                let topics = by_topic(cuts).map(|(name, partitions)| DeleteRecordsTopic {
                    name: name.to_owned(),
                    partitions,
                });
                let request = DeleteRecordsRequest {
                    topics: topics.collect(),
                    timeout_ms: self.timeout_ms(),
                };
                let pending = self
                    .broker(leader)
                    .await?
                    .request(&request)
                    .extra_time(RESPONSE_MARGIN)
                    .send()?;
                for topic in pending.response().await?.topics {
                    for result in topic.partitions {
                        let partition = TopicPartition::new(&*topic.name, result.partition_index);
                        Error::check(
                            result.error_code,
                            format_args!("deleting records of {partition}"),
                        )?;
                        offsets_found.insert(partition, result.low_watermark);
                    }
                }
            }
            in_order(partitions, &offsets_found)
        };
        self.cluster.retry(attempt).await
    }

    /// Every offset that a group has committed, in order of partition. A missing group has none.
    pub async fn group_offsets(&self, group: &str) -> Result<Vec<Commit>, Error> {
        let what = format!("reading the offsets of group {group:?}");
        let request = OffsetFetchRequest {
            group_id: group.to_owned(),
            groups: vec![OffsetFetchRequestGroup {
                group_id: group.to_owned(),
                ..Default::default()
            }],
            ..Default::default()
        };
        let attempt = || async {
            let pending = self
                .coordinator(group)
                .await?
                .request(&request)
                .max_version(LAST_OFFSETS_WITH_NAMES)
                .send()?;
            let mut response = pending.response().await?;
            let (code, topics): (_, Vec<_>) = match response.groups.pop() {
                Some(group) => (
                    group.error_code,
                    group.topics.into_iter().map(|t| (t.name, t.partitions)).collect(),
                ),
                None => (
                    response.error_code,
                    response.topics.into_iter().map(|t| (t.name, t.partitions)).collect(),
                ),
            };
            if code != ErrorCode::GROUP_ID_NOT_FOUND {
                Error::check(code, &what)?;
            }
            let mut commits = Vec::new();
            for (topic, partitions) in topics {
                for found in partitions {
                    let partition = TopicPartition::new(&*topic, found.partition_index);
                    Error::check(found.error_code, format_args!("{what} in {partition}"))?;
                    let commit = Commit::new(partition, found.committed_offset)
                        .with_metadata(found.metadata.unwrap_or_default());
                    commits.push(Commit { leader_epoch: found.committed_leader_epoch, ..commit });
                }
            }
            commits.retain(|commit| commit.offset >= 0);
            commits.sort_by(|a, b| a.partition.cmp(&b.partition));
            Ok(commits)
        };
        self.cluster.retry(attempt).await
    }

    /// Commits offsets for a group, creating it if need be. One that has members is an
    /// [`ErrorKind::GroupInUse`].
    ///
    /// If a partition does not exist, nothing is committed.
    pub async fn set_group_offsets(&self, group: &str, offsets: &[Commit]) -> Result<(), Error> {
        check_offsets(offsets.iter().map(|commit| (&commit.partition, commit.offset)))?;
        let partitions: Vec<_> = offsets.iter().map(|commit| commit.partition.clone()).collect();
        let entries = offsets.iter().map(|commit| {
            let entry = OffsetCommitRequestPartition {
                partition_index: commit.partition.partition,
                committed_offset: commit.offset,
                // An epoch that was read from another cluster would look like a truncated log.
                committed_leader_epoch: -1,
                committed_metadata: Some(commit.metadata.clone()),
            };
            (&commit.partition, entry)
        });
        let topics = by_topic(entries).map(|(name, partitions)| OffsetCommitRequestTopic {
            name: name.to_owned(),
            partitions,
            ..Default::default()
        });
        let request = OffsetCommitRequest {
            group_id: group.to_owned(),
            topics: topics.collect(),
            ..Default::default()
        };
        let attempt = || async {
            self.leaders(&partitions).await?;
            let pending = self
                .coordinator(group)
                .await?
                .request(&request)
                .max_version(LAST_OFFSETS_WITH_NAMES)
                .send()?;
            for topic in pending.response().await?.topics {
                for result in topic.partitions {
                    let partition = TopicPartition::new(&*topic.name, result.partition_index);
                    let what = format_args!("setting the offset of group {group:?} in {partition}");
                    Error::check(result.error_code, what).map_err(explain_members)?;
                }
            }
            Ok(())
        };
        self.cluster.retry(attempt).await
    }

    async fn list_offsets_once(
        &self,
        partitions: &[TopicPartition],
        timestamp: i64,
        stable: bool,
    ) -> Result<Vec<i64>, Error> {
        let mut queries: BTreeMap<BrokerId, Vec<Query<'_, i64>>> = BTreeMap::new();
        for (leader, led) in self.by_leader(partitions).await? {
            for partition in led {
                let query = Query { partition, leader_epoch: -1, key: timestamp };
                queries.entry(leader).or_default().push(query);
            }
        }
        list_at_once(&self.cluster, "listing offsets of", partitions, &queries, stable).await
    }

    /// Each distinct partition, under the broker that leads it.
    pub(super) async fn by_leader<'a>(
        &self,
        partitions: &'a [TopicPartition],
    ) -> Result<BTreeMap<BrokerId, BTreeSet<&'a TopicPartition>>, Error> {
        let mut led = BTreeMap::<_, BTreeSet<_>>::new();
        for (partition, leader) in partitions.iter().zip(self.leaders(partitions).await?) {
            let leader =
                leader.ok_or_else(|| Error::broker(ErrorCode::LEADER_NOT_AVAILABLE, partition))?;
            led.entry(BrokerId(leader)).or_default().insert(partition);
        }
        Ok(led)
    }

    /// The leaders of `partitions`, which must exist.
    async fn leaders(&self, partitions: &[TopicPartition]) -> Result<Vec<Option<i32>>, Error> {
        let names =
            Vec::from_iter(BTreeSet::from_iter(partitions.iter().map(TopicPartition::topic)));
        let known =
            self.describe_once(&names).await?.into_iter().flat_map(|topic| topic.partitions);
        let known: HashMap<_, _> = known.map(|each| (each.partition, each.leader)).collect();
        let leader = |partition| {
            let missing =
                || Error::new(ErrorKind::UnknownTopic, format_args!("{partition} does not exist"));
            known.get(partition).copied().ok_or_else(missing)
        };
        partitions.iter().map(leader).collect()
    }
}

/// Negative offsets have other meanings on the wire: in DeleteRecords, -1 deletes everything.
fn check_offsets<'a>(
    offsets: impl Iterator<Item = (&'a TopicPartition, i64)>,
) -> Result<(), Error> {
    let mut seen = BTreeSet::new();
    for (partition, offset) in offsets {
        let problem = match offset {
            ..0 => format!("{partition}: the offset {offset} is negative"),
            _ if !seen.insert(partition) => format!("{partition} is given twice"),
            _ => continue,
        };
        return Err(Error::new(ErrorKind::Usage, problem));
    }
    Ok(())
}

fn in_order(
    partitions: &[TopicPartition],
    offsets_found: &FoundOffsets,
) -> Result<Vec<i64>, Error> {
    partitions
        .iter()
        .map(|each| offsets_found.get(each).copied().ok_or_else(|| missing_from_response(each)))
        .collect()
}

/// A coordinator rejects a non-member's commit to an active group as one from an unknown member.
fn explain_members(error: Error) -> Error {
    if error.is(ErrorCode::UNKNOWN_MEMBER_ID) || error.is(ErrorCode::REBALANCE_IN_PROGRESS) {
        let hint = "the group has members: stop them first";
        return error.with_kind(ErrorKind::GroupInUse).with_retriable(false).detail(Some(hint));
    }
    error
}
