//! The producer's transaction calls.

use kajaq_protocol::ErrorCode;

use super::sequence::ProducerIdAndEpoch;
use super::transaction::{Protocol, Transaction};
use super::{Producer, ProducerCore};
use crate::client::{Commit, Error, ErrorKind, GroupMetadata};

/// Transactions, for a producer with a `transactional.id`.
///
/// After an error of the kind [`ErrorKind::AbortRequired`], abort and begin again. After a retriable
/// one, repeat the same call. After [`ErrorKind::Fenced`], this producer should stop.
impl Producer {
    /// Fences every earlier producer with this `transactional.id`, and aborts what it left open.
    /// Call it once, first. Calling it again takes the id back after a fence.
    ///
    /// Cancel-safe: call it again.
    pub async fn init_transactions(&self) -> Result<(), Error> {
        let core = &*self.0.core;
        let _guard = core.transaction_lock.lock().await;
        core.update(Transaction::reset)?;
        core.wait_until(|state| state.buffered_records == 0 && state.is_idle()).await;
        core.set_id_and_epoch(core.new_epoch(None).await?)
    }

    /// Opens a transaction, which holds every record sent until it ends.
    ///
    /// Cancel-safe: no transaction is open until this returns.
    pub async fn begin_transaction(&self) -> Result<(), Error> {
        let core = &*self.0.core;
        let _guard = core.transaction_lock.lock().await;
        if core.step(|transaction| transaction.needs_epoch_bump())? {
            match core.new_epoch(Some(core.id_and_protocol()?.0)).await {
                Ok(renewed) => core.set_id_and_epoch(renewed)?,
                Err(error) => return core.step(|transaction| Err(transaction.fail(error))),
            }
        }
        core.update(Transaction::begin)
    }

    /// Makes a consumer's `offsets` part of the transaction. A
    /// [`TransactionalSession`](crate::client::TransactionalSession) does this for you.
    ///
    /// They are refused, as [`ErrorKind::AbortRequired`], if `group` is out of date, if the
    /// consumer no longer holds one of their partitions, or if it has given up a partition with
    /// records that it had returned and that no transaction covered. Brokers before Kafka 2.5
    /// cannot check a member, so there its `group` fails as [`ErrorKind::Unsupported`].
    ///
    /// If this is cancelled, the transaction has to be aborted too.
    pub async fn send_offsets(
        &self,
        offsets: &[Commit],
        group: &GroupMetadata,
    ) -> Result<(), Error> {
        let core = &*self.0.core;
        let _guard = core.transaction_lock.lock().await;
        if offsets.is_empty() {
            return core.step(|transaction| transaction.check_open());
        }
        core.step(Transaction::start_offsets)?;
        let (id_and_epoch, protocol) = core.id_and_protocol()?;
        let outcome = match group.consumer.admit(offsets) {
            Ok(()) => core.add_offsets_as_member(id_and_epoch, protocol, offsets, group).await,
            refused => refused,
        };
        core.step(|transaction| transaction.finish_offsets(outcome))
    }

    /// Waits for the transaction's records, then commits. It refuses if any of them failed.
    ///
    /// Cancel-safe: the outcome is unknown until a later call returns.
    pub async fn commit_transaction(&self) -> Result<(), Error> {
        let core = &*self.0.core;
        let _guard = core.transaction_lock.lock().await;
        core.step(Transaction::start_commit)?;
        core.drain().await;
        core.end_transaction(core.step(Transaction::decide_commit)?, true).await
    }

    /// Fails the records that are not yet acknowledged, and aborts.
    ///
    /// Cancel-safe: call it again to finish.
    pub async fn abort_transaction(&self) -> Result<(), Error> {
        let core = &*self.0.core;
        let _guard = core.transaction_lock.lock().await;
        core.step(Transaction::start_abort)?;
        core.wait_until(|state| state.buffered_records == 0 && state.is_idle()).await;
        core.end_transaction(core.step(Transaction::decide_abort)?, false).await
    }
}

impl ProducerCore {
    /// Moves the transaction on, and lets the driver and waiting senders see the change.
    fn step<T>(&self, step: impl FnOnce(&mut Transaction) -> Result<T, Error>) -> Result<T, Error> {
        let outcome = self.change(|state| {
            state.urgent = true;
            match (&state.closed, &mut state.transaction) {
                (Some(reason), _) => Err(reason.clone()),
                (None, Some(transaction)) => step(transaction),
                (None, None) => {
                    Err(Error::new(ErrorKind::Usage, "transactions need a transactional.id"))
                }
            }
        });
        self.progress.notify_waiters();
        outcome
    }

    /// A step that cannot fail of itself.
    fn update<T>(&self, step: impl FnOnce(&mut Transaction) -> T) -> Result<T, Error> {
        self.step(|transaction| Ok(step(transaction)))
    }

    fn id_and_protocol(&self) -> Result<(ProducerIdAndEpoch, Protocol), Error> {
        let protocol = self.update(|transaction| transaction.protocol)?;
        Ok((self.change(|state| state.id_and_epoch).ok_or_else(Error::closed)?, protocol))
    }

    fn set_id_and_epoch(
        &self,
        (id_and_epoch, protocol): (ProducerIdAndEpoch, Protocol),
    ) -> Result<(), Error> {
        self.change(|state| state.id_and_epoch = Some(id_and_epoch));
        self.update(|transaction| transaction.initialised(protocol))
    }

    /// A cooperative rebalance changes the generation of members that keep their partitions too.
    /// A refusal leaves the transaction as it was, so they can send their offsets again.
    async fn add_offsets_as_member(
        &self,
        id_and_epoch: ProducerIdAndEpoch,
        protocol: Protocol,
        offsets: &[Commit],
        group: &GroupMetadata,
    ) -> Result<(), Error> {
        let mut group = group.clone();
        loop {
            match self.add_offsets(id_and_epoch, protocol, offsets, &group).await {
                Err(error) if error.is(ErrorCode::ILLEGAL_GENERATION) => {
                    let next = async { group.next_generation().await.ok_or(error) };
                    group = self.cluster.in_runtime(next).await?;
                }
                outcome => return outcome,
            }
        }
    }

    async fn end_transaction(&self, started: bool, commit: bool) -> Result<(), Error> {
        let (id_and_epoch, protocol) = self.id_and_protocol()?;
        let result =
            if started { self.end(id_and_epoch, protocol, commit).await } else { Ok(None) };
        if let Ok(Some(next)) = result {
            self.change(|state| state.id_and_epoch = Some(next));
        }
        self.step(|transaction| transaction.finish(result.map(|next| next.is_some())))
    }
}
