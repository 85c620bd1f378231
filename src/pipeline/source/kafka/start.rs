//! Where a partition with no committed offset starts, under `start_from_oldest: false`.
//!
//! Only what a topic held when the group first came to it is skipped. A partition that appears
//! later starts at its beginning, or the records written before it is noticed would be lost. So the
//! consumer always resets to the earliest offset, and the end offsets are committed up front.

use std::collections::HashMap;

use kajaq_protocol::Uuid;

use super::Topics;
use crate::client::internal::{Event, RawConsumer};
use crate::client::{self, Commit, Position, TopicPartition};
use crate::pipeline::error::Error;
use crate::pipeline::retry::retry;

/// The start offsets that could not be committed up front, since the group already had members.
/// Each has the id of the topic that it is for.
#[derive(Default)]
pub(super) struct StartOffsets(HashMap<TopicPartition, (i64, Option<Uuid>)>);

impl StartOffsets {
    /// For a consumer that has not joined its group yet. Cancel-safe.
    pub(super) async fn at_end(
        consumer: &RawConsumer,
        topics: &Topics,
        is_read_committed: bool,
    ) -> Result<Self, Error> {
        let find = || end_offsets(consumer, topics, is_read_committed);
        let starts = retry("find the end of the input", find).await?;
        let commits: Vec<_> =
            starts.iter().map(|(name, at)| Commit::new(name.clone(), *at)).collect();
        // A broker takes this from a non-member only while the group is empty, so it undoes nothing.
        match consumer.commit_offsets(&commits).await {
            Ok(()) => Ok(Self::default()),
            Err(_) => {
                let with_id = |(name, at): (TopicPartition, _)| {
                    let id = consumer.topic_id(name.topic());
                    (name, (at, id))
                };
                Ok(Self(starts.into_iter().map(with_id).collect()))
            }
        }
    }

    /// Moves a partition that has started too early. Returns whether `event` is void now.
    pub(super) fn redirect(&mut self, consumer: &RawConsumer, event: &Event) -> bool {
        let Event::Started { partition, offset, committed, .. } = event else { return false };
        if committed.is_some() {
            self.0.remove(partition);
        }
        let topic_id = consumer.topic_id(partition.topic());
        let start = self.0.get(partition).filter(|(start, id)| start > offset && *id == topic_id);
        // Seeking fails if the partition is gone already, which voids the event too.
        start.map(|(start, _)| consumer.seek(partition, Position::Offset(*start))).is_some()
    }
}

/// The end of each partition that has no commit and was there when the group came to its topic.
async fn end_offsets(
    consumer: &RawConsumer,
    topics: &Topics,
    is_read_committed: bool,
) -> Result<HashMap<TopicPartition, i64>, client::Error> {
    let (mut skipped, mut unread, mut has_commits) = (Vec::new(), Vec::new(), false);
    for partitions in topics.find(consumer).await?.topics {
        let commits = consumer.committed(&partitions).await?;
        // Partitions are added at the end, so those after the last committed one may be new.
        match commits.iter().rposition(Option::is_some) {
            Some(last) => {
                has_commits = true;
                let old = partitions.into_iter().zip(commits).take(last);
                skipped.extend(old.filter(|(_, commit)| commit.is_none()).map(|(name, _)| name));
            }
            None => unread.extend(partitions),
        }
    }
    // A topic that a pattern matches, and that the group has not read as it has others, is new.
    if !(topics.is_pattern() && has_commits) {
        skipped.extend(unread);
    }
    let watermarks = consumer.watermarks(&skipped).await?;
    let ends =
        watermarks.iter().map(|marks| if is_read_committed { marks.stable } else { marks.high });
    Ok(skipped.into_iter().zip(ends).collect())
}
