//! The calls that both kinds of consumer offer. [`Consumer`](super::Consumer) documents them.

use std::collections::BTreeSet;

use regex_lite::Regex;

use super::core::ConsumerCore;
use super::member::{Command, Subscription};
use super::partition::AssignmentState;
use super::table::{Source, Table};
use super::{Position, Watermarks, commit};
use crate::client::topic_name::check_topic_name;
use crate::client::{Commit, Error, ErrorKind, TopicPartition, offsets};

impl ConsumerCore {
    pub fn subscribe(&self, topics: BTreeSet<String>) -> Result<(), Error> {
        if topics.is_empty() {
            return Err(Error::new(ErrorKind::Usage, "a subscription needs at least one topic"));
        }
        topics.iter().try_for_each(|name| check_topic_name(name))?;
        self.cluster.track(&topics);
        self.join(Subscription::Topics(topics))
    }

    pub fn subscribe_pattern(&self, regex: &str) -> Result<(), Error> {
        // On its own first, so that a stray parenthesis cannot escape the anchors.
        let pattern = Regex::new(regex).and_then(|_| Regex::new(&format!("^(?:{regex})$")));
        let invalid = |error| {
            Error::new(ErrorKind::Usage, format_args!("{regex:?} is not a valid pattern: {error}"))
        };
        self.join(Subscription::Pattern(pattern.map_err(invalid)?))
    }

    fn join(&self, subscription: Subscription) -> Result<(), Error> {
        self.group_id().map_err(|error| error.context("cannot subscribe"))?;
        self.update(|table| {
            choose_source(table, Source::Group)?;
            (table.failure, table.close_error) = (None, None);
            self.command(Command::Subscribe(subscription));
            Ok(())
        })
    }

    pub fn assign(&self, partitions: Vec<(TopicPartition, Position)>) -> Result<(), Error> {
        for (name, position) in &partitions {
            check_topic_name(name.topic())?;
            position.check().map_err(|error| error.context(name))?;
        }
        self.cluster.track(partitions.iter().map(|(name, _)| name.topic()));
        self.update(|table| {
            choose_source(table, Source::Assigned)?;
            table.remove_all();
            partitions
                .iter()
                .for_each(|(name, position)| table.add(name, AssignmentState::Owned, *position));
            Ok(())
        })
    }

    pub fn assignment(&self) -> Vec<TopicPartition> {
        self.table().partitions.keys().cloned().collect()
    }

    pub fn seek(&self, partition: &TopicPartition, to: Position) -> Result<(), Error> {
        let to = to.check()?;
        let is_assigned =
            self.update(|table| table.change(partition, |each, context| each.seek(to, context)));
        if is_assigned { Ok(()) } else { Err(commit::not_assigned(partition)) }
    }

    pub fn set_paused(&self, partitions: &[TopicPartition], paused: bool) {
        self.update(|table| {
            for name in partitions {
                table.change(name, |partition, context| partition.set_paused(paused, context));
            }
        });
    }

    pub async fn committed(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Option<Commit>>, Error> {
        let attempt =
            || async { self.read_committed_offsets(partitions).await?.into_iter().collect() };
        self.retry("reading committed offsets", attempt).await
    }

    pub async fn watermarks(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Watermarks>, Error> {
        // The ends only ever rise, so this order keeps `low <= high` and `stable <= high`.
        let low = self.list_offsets(partitions, offsets::EARLIEST, false).await?;
        let stable = self.list_offsets(partitions, offsets::LATEST, true).await?;
        let high = self.list_offsets(partitions, offsets::LATEST, false).await?;
        Ok(low
            .into_iter()
            .zip(stable)
            .zip(high)
            .map(|((low, stable), high)| Watermarks { low, high, stable })
            .collect())
    }

    pub async fn list_offsets(
        &self,
        partitions: &[TopicPartition],
        time: i64,
        stable: bool,
    ) -> Result<Vec<i64>, Error> {
        let attempt = || offsets::list_from_leaders(&self.cluster, partitions, time, stable);
        self.retry("listing offsets", attempt).await
    }

    pub async fn partitions(&self, topic: &str) -> Result<Vec<TopicPartition>, Error> {
        check_topic_name(topic)?;
        self.cluster.track([topic]);
        let metadata = self.retry("reading metadata", || self.cluster.fetch_metadata()).await?;
        let topic = metadata.topic(topic)?;
        Ok((0..topic.partitions.len() as i32)
            .map(|index| TopicPartition::new(topic.name.clone(), index))
            .collect())
    }

    pub async fn close(&self) -> Result<(), Error> {
        self.update(|table| table.closed = true);
        self.closing.notify_one();
        self.wait_until_closed().await
    }

    pub async fn wait_until_closed(&self) -> Result<(), Error> {
        let mut closed = self.closed.subscribe();
        let outcome =
            closed.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or(Ok(()))
    }
}

fn choose_source(table: &mut Table, source: Source) -> Result<(), Error> {
    if table.closed {
        return Err(Error::closed());
    }
    if ![Source::None, source].contains(&table.source) {
        return Err(Error::new(
            ErrorKind::Usage,
            "a consumer cannot both subscribe and assign; unsubscribe first",
        ));
    }
    table.source = source;
    table.was_subscribed = source == Source::Group;
    Ok(())
}
