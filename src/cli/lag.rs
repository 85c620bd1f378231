//! How far groups are behind, in offsets and in time.
//!
//! The lag in time is the age of the first record that a group has yet to read. Only a fetch tells
//! a record's timestamp, so one small fetch is made at each committed offset.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use kajaq::client::{
    Admin, Commit, Config, Consumer, Error, ErrorKind, OffsetAt, OffsetReset, Position,
    TopicPartition,
};
use serde::Serialize;
use tokio::time::{Instant, timeout};

use super::listing::{Notes, or_dash};
use super::offsets::{self, Offsets};
use super::reader::IDLE_INTERVAL;
use super::table::digits;
use super::units;

/// How long the fetches of one measurement may take together.
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the other partitions get once one has failed.
const AFTER_FAILURE: Duration = Duration::from_millis(500);
const CONCURRENT_GROUPS: usize = 16;

/// Of a partition or of a group. What is not known is absent.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Lag {
    pub(crate) lag: Option<i64>,
    pub(crate) lag_ms: Option<i64>,
}

impl Lag {
    /// The sum of the known offsets, and the oldest age unless that of a lagging partition is unknown.
    pub(crate) fn total(parts: impl Iterator<Item = Self>) -> Self {
        let add = |sum: Self, part: Self| Self {
            lag: sum.lag.zip(part.lag).map(|(sum, part)| sum.saturating_add(part)),
            lag_ms: sum.lag_ms.zip(part.lag_ms).map(|(oldest, part)| oldest.max(part)),
        };
        parts.filter(|part| part.lag.is_some()).reduce(add).unwrap_or_default()
    }

    pub(crate) fn cells(self) -> [String; 2] {
        [or_dash(self.lag.map(|lag| digits(lag as u64))), or_dash(self.lag_ms.map(units::span))]
    }
}

/// A group in a list of groups.
#[derive(Serialize)]
pub(crate) struct GroupLag {
    pub(crate) name: String,
    pub(crate) protocol: String,
    pub(crate) state: String,
    #[serde(flatten)]
    pub(crate) lag: Lag,
    #[serde(skip)]
    pub(crate) committed: Offsets,
}

pub(crate) struct LagMeter<'a> {
    admin: &'a Admin,
    config: Config,
    /// Connected when a group first lags.
    consumer: Option<Consumer>,
    ends: Offsets,
    /// For each committed offset, the timestamp of the next record, or `None` if only markers,
    /// aborted records or an open transaction follow.
    timestamps: BTreeMap<(TopicPartition, i64), Option<i64>>,
}

impl<'a> LagMeter<'a> {
    pub(crate) fn new(admin: &'a Admin, config: Config) -> Self {
        Self { admin, config, consumer: None, ends: Offsets::new(), timestamps: BTreeMap::new() }
    }

    pub(crate) async fn all_groups(&mut self, notes: &mut Notes) -> Result<Vec<GroupLag>, Error> {
        let (admin, listed) = (self.admin, self.admin.list_groups().await?);
        let lookups = stream::iter(&listed).map(|group| admin.group_offsets(&group.id));
        let found: Vec<_> = lookups.buffered(CONCURRENT_GROUPS).collect().await;
        let known = found.into_iter().map(|it| notes.optional("a group's lag is", it));
        let committed =
            Vec::from_iter(known.map(|commits| by_partition(commits.unwrap_or_default())));
        let measured = self.measure(&committed, [], notes).await;
        let is_measured = notes.optional("lag is", measured).is_some();
        let groups = listed.into_iter().zip(committed).map(|(group, committed)| GroupLag {
            name: group.id,
            protocol: group.protocol,
            state: group.state,
            lag: Lag::total(
                committed.iter().filter(|_| is_measured).map(|(name, at)| self.lag(name, *at)),
            ),
            committed,
        });
        Ok(groups.collect())
    }

    /// Looks up what [`Self::lag`] needs for these groups, and the ends of `more` partitions.
    pub(crate) async fn measure<'p>(
        &mut self,
        groups: &'p [Offsets],
        more: impl IntoIterator<Item = &'p TopicPartition>,
        notes: &mut Notes,
    ) -> Result<(), Error> {
        let partitions = groups.iter().flat_map(Offsets::keys).chain(more);
        let names = Vec::from_iter(BTreeSet::from_iter(partitions.map(TopicPartition::topic)));
        let mut topics = self.admin.describe_topics(&names).await;
        topics.retain(|it| !it.as_ref().is_err_and(|it| it.kind() == ErrorKind::UnknownTopic));
        let topics: Vec<_> = topics.into_iter().collect::<Result<_, _>>()?;
        self.ends = offsets::of(self.admin, &topics, OffsetAt::End).await?;

        let behind = groups.iter().flatten().filter(|(name, at)| self.end(name) > Some(**at));
        let mut wanted = BTreeSet::from_iter(behind.map(|(name, at)| (name.clone(), *at)));
        self.timestamps.retain(|place, timestamp| timestamp.is_some() && wanted.remove(place));
        if !wanted.is_empty() {
            notes.optional("some lag times are", self.fetch_timestamps(wanted).await);
        }
        Ok(())
    }

    pub(crate) fn end(&self, partition: &TopicPartition) -> Option<i64> {
        self.ends.get(partition).copied()
    }

    pub(crate) fn lag(&self, partition: &TopicPartition, committed: i64) -> Lag {
        let lag = self.end(partition).map(|end| (end - committed).max(0));
        let lag_ms = match self.timestamps.get(&(partition.clone(), committed)) {
            Some(None) => Some(0),
            // A record need not have a timestamp.
            Some(Some(timestamp)) => (*timestamp >= 0).then(|| units::age(*timestamp)),
            None => lag.filter(|lag| *lag == 0),
        };
        Lag { lag, lag_ms }
    }

    async fn fetch_timestamps(
        &mut self,
        mut wanted: BTreeSet<(TopicPartition, i64)>,
    ) -> Result<(), Error> {
        let consumer = match &self.consumer {
            Some(consumer) => consumer.clone(),
            None => self.consumer.insert(connect(self.config.clone()).await?).clone(),
        };
        let (mut deadline, mut failure) = (Instant::now() + FETCH_TIMEOUT, None);
        // A consumer has one position in each partition, so groups that share one take turns.
        while !wanted.is_empty() && Instant::now() < deadline {
            let mut round = Offsets::new();
            wanted.retain(|(name, at)| *round.entry(name.clone()).or_insert(*at) != *at);
            consumer
                .assign(round.iter().map(|(name, at)| (name.clone(), Position::Offset(*at))))?;
            while !round.is_empty() && Instant::now() < deadline {
                let found = match timeout(IDLE_INTERVAL, consumer.recv()).await {
                    Ok(Ok(batch)) => {
                        vec![(
                            batch.partition().clone(),
                            batch.iter().next().map(|it| it.timestamp()),
                        )]
                    }
                    Ok(Err(error)) => {
                        deadline = deadline.min(Instant::now() + AFTER_FAILURE);
                        failure.get_or_insert(error);
                        continue;
                    }
                    Err(_) => {
                        let at_end = consumer.lag().into_iter().filter(|(_, lag)| *lag == 0);
                        at_end.map(|(name, _)| (name, None)).collect()
                    }
                };
                for (name, timestamp) in found {
                    consumer.pause(std::slice::from_ref(&name));
                    self.timestamps.extend(round.remove(&name).map(|at| ((name, at), timestamp)));
                }
            }
        }
        consumer.assign([])?;
        failure.map_or(Ok(()), Err)
    }
}

pub(crate) fn by_partition(commits: Vec<Commit>) -> Offsets {
    commits.iter().map(|commit| (commit.partition().clone(), commit.offset())).collect()
}

async fn connect(config: Config) -> Result<Consumer, Error> {
    // Where retention has passed a group, its oldest unread record is the first that is left.
    let config = (config.auto_commit(false).offset_reset(OffsetReset::Earliest))
        .set("allow.auto.create.topics", "false")?
        .set("max.partition.fetch.bytes", "16384")?
        .set("fetch.wait.max.ms", "10")?
        .set("max.poll.records", "1")?;
    Consumer::connect(&config).await
}
