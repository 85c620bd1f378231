//! ListOffsets and OffsetForLeaderEpoch requests to a partition's leader.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic,
};
use kajaq_protocol::messages::offset_for_leader_epoch::{
    OffsetForLeaderEpochRequest, OffsetForLeaderPartition, OffsetForLeaderTopic,
};

use crate::client::cluster::{BrokerId, Cluster, ConnectionKind, Metadata};
use crate::client::group::millis;
use crate::client::partition::by_topic;
use crate::client::sync::join_all;
use crate::client::{Error, ErrorKind, TopicPartition};
use crate::plural::quantity;

/// The times that stand for the two ends of a log.
pub(super) const LATEST: i64 = -1;
pub(super) const EARLIEST: i64 = -2;

/// How a consumer's errors begin, before the name of the partition.
pub(super) const CANNOT_FIND: &str = "cannot find an offset in";

/// The replica id of a client.
const CONSUMER: i32 = -1;

pub(super) struct Query<'a, T> {
    pub partition: &'a TopicPartition,
    /// The current epoch, by which a former leader knows to reject the request, or -1.
    pub leader_epoch: i32,
    pub key: T,
}

/// Puts a response's entries, which are topic, partition, code and value, in the order asked.
pub(super) fn in_order<'a, T: Clone>(
    what: &str,
    requested: impl IntoIterator<Item = &'a TopicPartition>,
    entries: impl IntoIterator<Item = (&'a str, i32, ErrorCode, T)>,
) -> Vec<Result<T, Error>> {
    let entries: HashMap<_, _> = entries
        .into_iter()
        .map(|(topic, index, code, value)| ((topic, index), (code, value)))
        .collect();
    let find = |name: &'a TopicPartition| match entries.get(&(name.topic(), name.partition())) {
        Some((code, value)) => {
            Error::check(*code, format_args!("{what} {name}")).map(|()| value.clone())
        }
        None => Err(Error::new(
            ErrorKind::Protocol,
            format_args!("{what} {name}: the broker left it out"),
        )),
    };
    requested.into_iter().map(find).collect()
}

/// The first offset at or after each time, or -1. With `stable`, open transactions end the log.
/// A partition's error begins with `what`.
pub(super) async fn list(
    cluster: &Cluster,
    what: &str,
    broker: BrokerId,
    queries: &[Query<'_, i64>],
    stable: bool,
) -> Result<Vec<Result<i64, Error>>, Error> {
    let entries = queries.iter().map(|&Query { partition, leader_epoch, key }| {
        let partition_index = partition.partition();
        (
            partition,
            ListOffsetsPartition {
                partition_index,
                current_leader_epoch: leader_epoch,
                timestamp: key,
            },
        )
    });
    let topics = by_topic(entries)
        .map(|(name, partitions)| ListOffsetsTopic { name: name.into(), partitions });
    let request = ListOffsetsRequest {
        replica_id: CONSUMER,
        isolation_level: stable.into(),
        topics: topics.collect(),
        timeout_ms: millis(cluster.settings().request_timeout),
    };
    let response =
        cluster.connection(broker, ConnectionKind::Control).await?.call(&request).await?;
    let entries = response.topics.iter().flat_map(|topic| {
        topic
            .partitions
            .iter()
            .map(|each| (&*topic.name, each.partition_index, each.error_code, each.offset))
    });
    Ok(in_order(what, queries.iter().map(|query| query.partition), entries))
}

/// The offset at which each leader epoch ends, or -1 where the broker cannot say.
pub(super) async fn epoch_ends(
    cluster: &Cluster,
    broker: BrokerId,
    queries: &[Query<'_, i32>],
) -> Result<Vec<Result<i64, Error>>, Error> {
    let connection = cluster.connection(broker, ConnectionKind::Control).await?;
    // Before version 3 the request is for brokers alone.
    if !connection.version::<OffsetForLeaderEpochRequest>().is_ok_and(|version| version >= 3) {
        return Ok(vec![Ok(-1); queries.len()]);
    }
    let entries = queries.iter().map(|&Query { partition: name, leader_epoch, key }| {
        let partition = name.partition();
        (
            name,
            OffsetForLeaderPartition {
                partition,
                current_leader_epoch: leader_epoch,
                leader_epoch: key,
            },
        )
    });
    let topics = by_topic(entries)
        .map(|(name, partitions)| OffsetForLeaderTopic { topic: name.into(), partitions });
    let request = OffsetForLeaderEpochRequest { replica_id: CONSUMER, topics: topics.collect() };
    let response = connection.call(&request).await?;
    let entries = response.topics.iter().flat_map(|topic| {
        topic
            .partitions
            .iter()
            .map(|each| (&*topic.topic, each.partition, each.error_code, each.end_offset))
    });
    Ok(in_order("cannot check the log of", queries.iter().map(|query| query.partition), entries))
}

/// As [`list`], for any partitions, from their leaders in the cached metadata. One attempt.
pub(super) async fn list_from_leaders(
    cluster: &Cluster,
    partitions: &[TopicPartition],
    time: i64,
    stable: bool,
) -> Result<Vec<i64>, Error> {
    let mut metadata = cluster.metadata();
    if partitions.iter().any(|name| metadata.partition(name).is_none()) {
        cluster.track(partitions.iter().map(TopicPartition::topic));
        metadata = cluster.fetch_metadata().await?;
    }
    let mut by_leader: BTreeMap<BrokerId, Vec<Query<'_, i64>>> = BTreeMap::new();
    for partition in partitions.iter().collect::<BTreeSet<_>>() {
        let described = metadata.partition(partition);
        let Some((leader, leader_epoch)) =
            described.and_then(|each| Some((each.leader?, each.leader_epoch)))
        else {
            cluster.refresh();
            return Err(no_leader(&metadata, partition));
        };
        by_leader.entry(leader).or_default().push(Query { partition, leader_epoch, key: time });
    }
    let found = list_at_once(cluster, CANNOT_FIND, partitions, &by_leader, stable).await;
    found.inspect_err(|_| cluster.refresh())
}

/// As [`list`], from several leaders at once, in the order of `partitions`. Each of those must
/// have a query in `by_leader`.
pub(super) async fn list_at_once(
    cluster: &Cluster,
    what: &str,
    partitions: &[TopicPartition],
    by_leader: &BTreeMap<BrokerId, Vec<Query<'_, i64>>>,
    stable: bool,
) -> Result<Vec<i64>, Error> {
    let mut requests = Vec::new();
    for (leader, queries) in by_leader {
        requests.push(list(cluster, what, *leader, queries, stable));
    }
    let responses = join_all(requests).await;
    let mut found = HashMap::new();
    for (queries, offsets) in by_leader.values().zip(responses) {
        for (query, offset) in queries.iter().zip(offsets?) {
            found.insert(query.partition, offset?);
        }
    }
    Ok(partitions.iter().map(|name| found[name]).collect())
}

/// Why the metadata shows no leader for a partition. It is retriable only if the partition exists.
pub(super) fn no_leader(metadata: &Metadata, name: &TopicPartition) -> Error {
    let error = match metadata.topic(name.topic()) {
        Err(error) => error,
        Ok(_) if metadata.partition(name).is_some() => {
            Error::broker(ErrorCode::LEADER_NOT_AVAILABLE, name)
        }
        Ok(topic) => {
            let partitions = quantity(topic.partitions.len(), "partition");
            let message = format!("{name} does not exist: the topic has {partitions}");
            Error::new(ErrorKind::UnknownTopic, message)
        }
    };
    if error.kind() == ErrorKind::UnknownTopic { error.with_retriable(false) } else { error }
}
