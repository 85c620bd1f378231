//! The offsets of whole topics.

use std::collections::BTreeMap;

use kajaq::client::{Admin, Error, OffsetAt, TopicDescription, TopicPartition};

pub(crate) type Offsets = BTreeMap<TopicPartition, i64>;

/// Leaves out the partitions that have no leader, which are just what one may be looking for.
pub(crate) async fn of(
    admin: &Admin,
    topics: &[TopicDescription],
    at: OffsetAt,
) -> Result<Offsets, Error> {
    let led = topics.iter().flat_map(|topic| &topic.partitions).filter(|it| it.leader.is_some());
    let led = Vec::from_iter(led.map(|each| each.partition.clone()));
    let offsets = admin.list_offsets(&led, at).await?;
    Ok(led.into_iter().zip(offsets).collect())
}
