//! The requests that a producer makes of its coordinators.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::time::Duration;

use kajaq_protocol::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;
use kajaq_protocol::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnTopic,
};
use kajaq_protocol::messages::end_txn::EndTxnRequest;
use kajaq_protocol::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use kajaq_protocol::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kajaq_protocol::{ErrorCode, Request};

use super::ProducerCore;
use super::sequence::ProducerIdAndEpoch;
use super::transaction::Protocol;
use crate::client::backoff::Backoff;
use crate::client::cluster::{BrokerId, ConnectionKind, Coordinator};
use crate::client::connection::Connection;
use crate::client::partition::by_topic;
use crate::client::sync::lock;
use crate::client::{Commit, Error, ErrorKind, GroupMetadata, TopicPartition};

/// The coordinator is often still writing the last transaction's markers, which takes milliseconds.
const INITIAL_BACKOFF: Duration = Duration::from_millis(4);

/// The first TxnOffsetCommit version that carries the generation and member id (KIP-447).
pub(super) const FENCING_OFFSET_COMMIT: i16 = 3;

/// The first OffsetFetch version that carries `require_stable` (KIP-447).
pub(super) const STABLE_OFFSET_FETCH: i16 = 7;

const ANY_VERSION: RangeInclusive<i16> = 0..=i16::MAX;

/// The coordinators found so far: of a group, or with no name, of the transactions.
#[derive(Default)]
pub(super) struct Coordinators(Mutex<HashMap<Option<String>, BrokerId>>);

impl ProducerCore {
    /// An id for a producer with no transactions, which any broker can give. One attempt.
    pub(super) async fn new_producer_id(&self) -> Result<ProducerIdAndEpoch, Error> {
        let request =
            InitProducerIdRequest { transaction_timeout_ms: i32::MAX, ..Default::default() };
        id_and_epoch_of(&self.cluster.any().await?.call(&request).await?)
    }

    /// Fences every other holder of the transactional id, or with `current`, moves to a new epoch.
    pub(super) async fn new_epoch(
        &self,
        current: Option<ProducerIdAndEpoch>,
    ) -> Result<(ProducerIdAndEpoch, Protocol), Error> {
        let request = InitProducerIdRequest {
            transactional_id: Some(self.transactional_id()),
            transaction_timeout_ms: self.cluster.settings().transaction_timeout.as_millis() as i32,
            producer_id: current.map_or(-1, |id_and_epoch| id_and_epoch.id),
            producer_epoch: current.map_or(-1, |id_and_epoch| id_and_epoch.epoch),
        };
        self.call_coordinator(None, &request, ANY_VERSION, |response, connection| {
            let v2 = connection.feature_level("transaction.version") >= 2
                && connection.version::<EndTxnRequest>()? >= 5;
            Ok((id_and_epoch_of(&response)?, if v2 { Protocol::V2 } else { Protocol::V1 }))
        })
        .await
    }

    pub(super) async fn add_partitions(
        &self,
        id_and_epoch: ProducerIdAndEpoch,
        partitions: &[TopicPartition],
    ) -> Result<(), Error> {
        let topics = by_topic(partitions.iter().map(|each| (each, each.partition))).map(
            |(name, partitions)| AddPartitionsToTxnTopic { name: name.to_owned(), partitions },
        );
        let request = AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.transactional_id(),
            v3_and_below_producer_id: id_and_epoch.id,
            v3_and_below_producer_epoch: id_and_epoch.epoch,
            v3_and_below_topics: topics.collect(),
        };
        self.call_coordinator(None, &request, ANY_VERSION, |response, _| {
            let codes = response.results_by_topic_v3_and_below.iter().flat_map(|topic| {
                let results = topic.results_by_partition.iter();
                results.map(|each| (&*topic.name, each.partition_index, each.partition_error_code))
            });
            check_partitions("adding to the transaction", codes)
        })
        .await
    }

    pub(super) async fn add_offsets(
        &self,
        id_and_epoch: ProducerIdAndEpoch,
        protocol: Protocol,
        offsets: &[Commit],
        group: &GroupMetadata,
    ) -> Result<(), Error> {
        if protocol == Protocol::V1 {
            let request = AddOffsetsToTxnRequest {
                transactional_id: self.transactional_id(),
                producer_id: id_and_epoch.id,
                producer_epoch: id_and_epoch.epoch,
                group_id: group.group_id.clone(),
            };
            let what = "adding the group to the transaction";
            self.call_coordinator(None, &request, ANY_VERSION, |reply, _| {
                Error::check(reply.error_code, what)
            })
            .await?;
        }
        let position = |commit: &Commit| TxnOffsetCommitRequestPartition {
            partition_index: commit.partition.partition,
            committed_offset: commit.offset,
            committed_leader_epoch: commit.leader_epoch,
            committed_metadata: Some(commit.metadata.clone()),
        };
        let topics = by_topic(offsets.iter().map(|commit| (&commit.partition, position(commit))));
        let request = TxnOffsetCommitRequest {
            transactional_id: self.transactional_id(),
            group_id: group.group_id.clone(),
            producer_id: id_and_epoch.id,
            producer_epoch: id_and_epoch.epoch,
            generation_id_or_member_epoch: group.generation,
            member_id: group.member_id.clone(),
            group_instance_id: group.instance_id.clone(),
            topics: topics
                .map(|(name, partitions)| TxnOffsetCommitRequestTopic {
                    name: name.to_owned(),
                    partitions,
                    ..Default::default()
                })
                .collect(),
        };
        let is_member = group.generation >= 0 || !group.member_id.is_empty();
        let oldest = if is_member { FENCING_OFFSET_COMMIT } else { 0 };
        // From version 6 on it takes topic ids, which a `Commit` does not have.
        self.call_coordinator(
            Some(&group.group_id),
            &request,
            oldest..=protocol.cap(4).min(5),
            |response, _| {
                let codes = response.topics.iter().flat_map(|topic| {
                    topic
                        .partitions
                        .iter()
                        .map(|each| (&*topic.name, each.partition_index, each.error_code))
                });
                check_partitions("committing the offset of", codes)
            },
        )
        .await
    }

    /// Commits or aborts, and returns the next transaction's producer id and epoch if the protocol has one.
    pub(super) async fn end(
        &self,
        id_and_epoch: ProducerIdAndEpoch,
        protocol: Protocol,
        committed: bool,
    ) -> Result<Option<ProducerIdAndEpoch>, Error> {
        let request = EndTxnRequest {
            transactional_id: self.transactional_id(),
            producer_id: id_and_epoch.id,
            producer_epoch: id_and_epoch.epoch,
            committed,
        };
        self.call_coordinator(None, &request, 0..=protocol.cap(4), |response, _| {
            Error::check(response.error_code, "ending the transaction")?;
            let next =
                ProducerIdAndEpoch { id: response.producer_id, epoch: response.producer_epoch };
            Ok((next.id >= 0).then_some(next))
        })
        .await
    }

    /// Sends `request` to the coordinator of `group`, or of the transactions, with retries.
    async fn call_coordinator<R: Request, T>(
        &self,
        group: Option<&str>,
        request: &R,
        versions: RangeInclusive<i16>,
        read: impl Fn(R::Response, &Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let key = group.map(str::to_owned);
        let once = || async {
            let connection = self.connect_to(&key).await?;
            if *versions.start() > 0 {
                require_version::<R>(&connection, *versions.start())?;
            }
            let answer =
                connection.request(request).max_version(*versions.end()).send()?.response();
            let response = answer.await.inspect_err(|_| {
                lock(&self.state)
                    .transaction
                    .iter_mut()
                    .for_each(|open| open.note_unanswered_request());
            })?;
            read(response, &connection)
        };
        let attempt = || async {
            once().await.map_err(|error| {
                if error.is(ErrorCode::CONCURRENT_TRANSACTIONS) {
                    return error.with_retriable(true);
                }
                lock(&self.coordinators.0).remove(&key);
                error
            })
        };
        let settings = self.cluster.settings();
        let backoff = Backoff::new(INITIAL_BACKOFF, settings.retry_backoff_max);
        self.cluster.in_runtime(backoff.retry(settings.api_timeout, attempt)).await
    }

    async fn connect_to(&self, group: &Option<String>) -> Result<Connection, Error> {
        let known = lock(&self.coordinators.0).get(group).copied();
        let broker = match (known, group) {
            (Some(broker), _) => broker,
            (None, Some(group)) => self.cluster.coordinator(Coordinator::Group, group).await?,
            (None, None) => {
                self.cluster.coordinator(Coordinator::Transaction, &self.transactional_id()).await?
            }
        };
        lock(&self.coordinators.0).insert(group.clone(), broker);
        self.cluster.connection(broker, ConnectionKind::Control).await
    }

    fn transactional_id(&self) -> String {
        self.cluster.settings().transactional_id.clone().unwrap_or_default()
    }
}

/// Fails unless the broker has the version of `R` that KIP-447 added. Older versions encode
/// without the fields that prevent duplicates.
pub(super) fn require_version<R: Request>(
    connection: &Connection,
    oldest: i16,
) -> Result<(), Error> {
    if connection.version::<R>().is_ok_and(|version| version >= oldest) {
        return Ok(());
    }
    let message = format!(
        "exactly-once processing in a consumer group needs Kafka 2.5 or later: \
         the broker at {} does not support {} version {oldest}",
        connection.address(),
        R::NAME
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

fn id_and_epoch_of(response: &InitProducerIdResponse) -> Result<ProducerIdAndEpoch, Error> {
    Error::check(response.error_code, "getting a producer id")?;
    Ok(ProducerIdAndEpoch { id: response.producer_id, epoch: response.producer_epoch })
}

/// The most informative error among some partitions' codes.
fn check_partitions<'a>(
    what: &str,
    codes: impl Iterator<Item = (&'a str, i32, ErrorCode)>,
) -> Result<(), Error> {
    let failures = codes.filter(|(.., code)| !code.is_ok());
    let rank = |code: ErrorCode| (code == ErrorCode::OPERATION_NOT_ATTEMPTED, code.is_retriable());
    match failures.min_by_key(|(.., code)| rank(*code)) {
        Some((topic, number, code)) => Error::check(code, format_args!("{what} {topic}[{number}]")),
        None => Ok(()),
    }
}
