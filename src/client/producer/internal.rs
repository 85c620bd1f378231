//! The producer's part of the client's internal API.

use kajaq_protocol::messages::offset_fetch::OffsetFetchRequest;
use kajaq_protocol::messages::txn_offset_commit::TxnOffsetCommitRequest;

use super::Producer;
use super::coordinator::{FENCING_OFFSET_COMMIT, STABLE_OFFSET_FETCH, require_version};
use crate::client::Error;

impl Producer {
    /// Finds `topic` as for a record, with the same waits, and returns its partition count. A
    /// topic that the producer already knows costs no request.
    ///
    /// A missing topic is `UnknownTopic`. A missing partition, an invalid name and an internal
    /// topic are `InvalidRecord`. No error affects an open transaction. Cancel-safe.
    pub(crate) async fn find_destination(
        &self,
        topic: &str,
        partition: Option<i32>,
    ) -> Result<usize, Error> {
        let core = &self.0.core;
        match core.change(|state| state.partition_count(topic, partition)) {
            Some(count) => Ok(count),
            None => core.discover(topic, partition).await,
        }
    }

    /// Fails as `Unsupported` unless the cluster can fence a group's stale members and hold back
    /// offsets that a transaction has yet to commit (KIP-447). Cancel-safe.
    pub(crate) async fn check_exactly_once_support(&self) -> Result<(), Error> {
        let cluster = &self.0.core.cluster;
        let connection = cluster.retry(|| cluster.any()).await?;
        require_version::<TxnOffsetCommitRequest>(&connection, FENCING_OFFSET_COMMIT)?;
        require_version::<OffsetFetchRequest>(&connection, STABLE_OFFSET_FETCH)
    }
}
