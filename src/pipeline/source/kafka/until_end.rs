//! `--until-end`: waiting until the group, through any of its members, has committed the end
//! offsets that were seen at the start.

use std::collections::BTreeMap;
use std::time::Duration;

use kajaq_protocol::Uuid;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Topics;
use crate::client::internal::RawConsumer;
use crate::client::{self, Commit, TopicPartition};
use crate::pipeline::coordinator::{SourceEvent, Target};
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::retry::retry;
use crate::pipeline::source::{Reporter, Stateful};

/// How soon other members' commits are noticed.
const COMMITTED_PERIOD: Duration = Duration::from_millis(500);
/// How often it is checked that the records are still there.
const LOG_PERIOD: Duration = Duration::from_secs(2);

pub(super) struct UntilEnd {
    targets: Vec<Target>,
    /// Of the topics that have records to read.
    topic_ids: BTreeMap<String, Option<Uuid>>,
    is_due: fn(&str) -> bool,
}

impl UntilEnd {
    /// Cancel-safe.
    pub(super) async fn find(
        consumer: &RawConsumer,
        topics: &Topics,
        stateful: Option<&Stateful>,
    ) -> Result<Self, Error> {
        let is_due = stateful.map_or((|_| false) as fn(&str) -> bool, |it| it.is_due);
        let is_trimmed = stateful.is_some_and(|it| it.upstream_ended.is_some());
        let purpose = "find the end of the input";
        let found = retry(purpose, || topics.find(consumer)).await?;
        match found.problem {
            Some(problem) if topics.is_pattern() => {
                tracing::warn!("{problem}, so there is nothing to read")
            }
            Some(problem) => return Err(failure(format_args!("cannot {purpose}: {problem}"))),
            None => {}
        }
        let partitions = found.topics.concat();
        // In this order, a commit by another member cannot seem to lie past the end.
        let commits = retry(purpose, || consumer.committed(&partitions)).await?;
        let watermarks = retry(purpose, || consumer.watermarks(&partitions)).await?;
        let (mut targets, mut topic_ids) = (Vec::new(), BTreeMap::new());
        for ((partition, commit), marks) in partitions.into_iter().zip(commits).zip(watermarks) {
            let (low, end) = (marks.low, marks.high);
            // Another member may have committed and trimmed more since.
            let start =
                commit.as_ref().map_or(low, Commit::offset).max(if is_trimmed { low } else { 0 });
            if !(low..=end).contains(&start) {
                let cause = match start < low {
                    true => format!("retention has removed the records before offset {low}"),
                    false => format!("the partition ends at offset {end}"),
                };
                return Err(failure(format_args!(
                    "cannot read {partition} at the committed offset {start}: {cause}\n  \
                     hint: decide where to resume, and move the group there with `kajaq groups reset`"
                )));
            }
            let committed = commit.map_or(start, |commit| reached(&commit, end, is_due));
            if committed < end {
                topic_ids
                    .insert(partition.topic().to_owned(), consumer.topic_id(partition.topic()));
                targets.push(Target { partition, start, committed, end });
            }
        }
        Ok(Self { targets, topic_ids, is_due })
    }

    /// Reports the targets as the group advances, and then the end of the source. `committed` says
    /// when this member has committed.
    pub(super) async fn wait(
        &self,
        consumer: &RawConsumer,
        committed: &Notify,
        reporter: &Reporter,
    ) -> Result<(), Error> {
        tokio::select! {
            biased;
            outcome = self.follow_commits(consumer, committed, reporter) => outcome,
            error = self.watch_logs(consumer) => Err(error),
        }
    }

    async fn follow_commits(
        &self,
        consumer: &RawConsumer,
        committed: &Notify,
        reporter: &Reporter,
    ) -> Result<(), Error> {
        let (mut targets, partitions) = (self.targets.clone(), self.partitions());
        loop {
            reporter.event(SourceEvent::Targets(targets.clone()));
            if targets.iter().all(|target| target.committed >= target.end) {
                reporter.event(SourceEvent::Ended);
                return Ok(());
            }
            let _ = timeout(COMMITTED_PERIOD, committed.notified()).await;
            let commits = consumer.committed(&partitions).await?;
            for (topic, id) in &self.topic_ids {
                if id.zip(consumer.topic_id(topic)).is_some_and(|(then, now)| then != now) {
                    return Err(gone(topic));
                }
            }
            for (target, commit) in targets.iter_mut().zip(commits) {
                target.committed =
                    commit.map_or(target.committed, |it| reached(&it, target.end, self.is_due));
            }
        }
    }

    /// Ends if a topic has lost its records. It takes two answers in a row to be sure, since a
    /// broker that has just started may not know better.
    async fn watch_logs(&self, consumer: &RawConsumer) -> Error {
        let mut suspect = None;
        loop {
            sleep(LOG_PERIOD).await;
            let found = timeout(2 * LOG_PERIOD, self.find_lost_topic(consumer)).await;
            match found.ok().and_then(Result::ok).flatten() {
                Some(topic) if suspect == Some(topic) => return gone(topic),
                topic => suspect = topic,
            }
        }
    }

    async fn find_lost_topic(&self, consumer: &RawConsumer) -> Result<Option<&str>, client::Error> {
        for topic in self.topic_ids.keys() {
            let targets = || self.targets.iter().filter(|target| target.partition.topic() == topic);
            let partitions = match consumer.partitions(topic).await {
                Err(error) if error.kind() == client::ErrorKind::UnknownTopic => {
                    return Ok(Some(topic));
                }
                partitions => partitions?,
            };
            let watermarks = consumer.watermarks(&partitions).await?;
            let end = |target: &Target| watermarks.get(target.partition.partition() as usize);
            if targets().any(|target| end(target).is_none_or(|marks| marks.high < target.end)) {
                return Ok(Some(topic));
            }
        }
        Ok(None)
    }

    fn partitions(&self) -> Vec<TopicPartition> {
        self.targets.iter().map(|target| target.partition.clone()).collect()
    }
}

/// A commit that has yet to be followed by the results of closed windows falls short of any end.
fn reached(commit: &Commit, end: i64, is_due: fn(&str) -> bool) -> i64 {
    commit.offset().min(if is_due(commit.metadata()) { end - 1 } else { i64::MAX })
}

fn gone(topic: &str) -> Error {
    failure(format_args!(
        "the input topic {topic} was deleted, recreated or truncated before the group had reached \
         the end offsets that it had at the start"
    ))
}

fn failure(message: std::fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::Kafka, message)
}
