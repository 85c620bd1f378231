//! Transactions, and the producers that partitions know.

use std::time::Duration;

use kajaq_protocol::messages::describe_producers::{DescribeProducersRequest, TopicRequest};
use kajaq_protocol::messages::describe_transactions::DescribeTransactionsRequest;
use kajaq_protocol::messages::list_transactions::ListTransactionsRequest;

use super::groups::topic_partitions;
use super::{Admin, check, only};
use crate::client::cluster::Coordinator;
use crate::client::{Error, TopicPartition};

/// A transactional id in a list of them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransactionListing {
    /// The `transactional.id`.
    pub id: String,
    /// Its state as the broker names it, such as `Ongoing` or `CompleteCommit`.
    pub state: String,
    /// Its producer id.
    pub producer_id: i64,
}

/// A transactional id and its latest transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransactionDescription {
    /// The `transactional.id`.
    pub id: String,
    /// Its state as the broker names it, such as `Ongoing` or `CompleteCommit`.
    pub state: String,
    /// Its producer id.
    pub producer_id: i64,
    /// The epoch of that id.
    pub producer_epoch: i16,
    /// Its `transaction.timeout.ms`.
    pub timeout: Duration,
    /// When the transaction began, in milliseconds since 1970.
    pub start_time: Option<i64>,
    /// The partitions of a transaction that is not complete, in order.
    pub partitions: Vec<TopicPartition>,
}

/// An idempotent or transactional producer, as one partition knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProducerDescription {
    /// Its producer id.
    pub id: i64,
    /// The epoch of that id.
    pub epoch: i32,
    /// The sequence number of its last record in this epoch.
    pub last_sequence: Option<i32>,
    /// The time of its last write, in milliseconds since 1970.
    pub last_timestamp: Option<i64>,
    /// Where its open transaction starts, and so where `read_committed` consumers stop.
    pub transaction_start: Option<i64>,
}

impl Admin {
    /// Lists the transactional ids of every broker, in order.
    pub async fn list_transactions(&self) -> Result<Vec<TransactionListing>, Error> {
        let attempt = || async {
            let mut found = Vec::new();
            for &id in self.cluster.fetch_metadata().await?.brokers.keys() {
                let response =
                    self.broker(id).await?.call(&ListTransactionsRequest::default()).await?;
                check(response.error_code, None, format_args!("listing the transactions of {id}"))?;
                found.extend(response.transaction_states);
            }
            Ok(found)
        };
        let listings =
            self.cluster.retry(attempt).await?.into_iter().map(|each| TransactionListing {
                id: each.transactional_id,
                state: each.transaction_state,
                producer_id: each.producer_id,
            });
        let mut listings = Vec::from_iter(listings);
        listings.sort_by(|a, b| a.id.cmp(&b.id));
        // An id shows twice if its coordinator moves meanwhile.
        listings.dedup_by(|a, b| a.id == b.id);
        Ok(listings)
    }

    /// Describes a transactional id. One that is not in use is an error.
    pub async fn describe_transaction(&self, id: &str) -> Result<TransactionDescription, Error> {
        let what = format!("describing transactional id {id:?}");
        let request = DescribeTransactionsRequest { transactional_ids: vec![id.to_owned()] };
        let attempt = || async {
            let coordinator =
                self.broker(self.cluster.coordinator(Coordinator::Transaction, id).await?).await?;
            let found = only(coordinator.call(&request).await?.transaction_states, &what)?;
            check(found.error_code, None, &what).map(|()| found)
        };
        let found = self.cluster.retry(attempt).await?;
        let partitions =
            found.topics.into_iter().flat_map(|it| topic_partitions(it.topic, it.partitions));
        let mut partitions = Vec::from_iter(partitions);
        partitions.sort();
        Ok(TransactionDescription {
            id: found.transactional_id,
            state: found.transaction_state,
            producer_id: found.producer_id,
            producer_epoch: found.producer_epoch,
            timeout: Duration::from_millis(found.transaction_timeout_ms.try_into().unwrap_or(0)),
            start_time: Some(found.transaction_start_time_ms).filter(|time| *time >= 0),
            partitions,
        })
    }

    /// The producers that a partition's leader knows, in order of id.
    pub async fn describe_producers(
        &self,
        partition: &TopicPartition,
    ) -> Result<Vec<ProducerDescription>, Error> {
        let what = format!("describing the producers of {partition}");
        let topic = TopicRequest {
            name: partition.topic().to_owned(),
            partition_indexes: vec![partition.partition],
        };
        let request = DescribeProducersRequest { topics: vec![topic] };
        let attempt = || async {
            let leaders = self.by_leader(std::slice::from_ref(partition)).await?;
            let leader = self.broker(only(leaders.into_keys().collect(), &what)?).await?;
            let found = only(only(leader.call(&request).await?.topics, &what)?.partitions, &what)?;
            check(found.error_code, found.error_message.as_deref(), &what)
                .map(|()| found.active_producers)
        };
        let producers =
            self.cluster.retry(attempt).await?.into_iter().map(|each| ProducerDescription {
                id: each.producer_id,
                epoch: each.producer_epoch,
                last_sequence: Some(each.last_sequence).filter(|number| *number >= 0),
                last_timestamp: Some(each.last_timestamp).filter(|time| *time >= 0),
                transaction_start: Some(each.current_txn_start_offset)
                    .filter(|offset| *offset >= 0),
            });
        let mut producers = Vec::from_iter(producers);
        producers.sort_by_key(|producer| producer.id);
        Ok(producers)
    }
}
