//! The producer's transaction calls.

use super::sequence::Identity;
use super::transaction::{Protocol, Transaction};
use super::{Producer, Shared};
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
        let shared = &*self.0.shared;
        let _turn = shared.turn.lock().await;
        shared.update(Transaction::reset)?;
        shared.wait_until(|state| state.buffered_records == 0 && state.is_quiet()).await;
        shared.adopt(shared.new_epoch(None).await?)
    }

    /// Opens a transaction, which holds every record sent until it ends.
    ///
    /// Cancel-safe: no transaction is open until this returns.
    pub async fn begin_transaction(&self) -> Result<(), Error> {
        let shared = &*self.0.shared;
        let _turn = shared.turn.lock().await;
        if shared.step(|transaction| transaction.needs_epoch())? {
            match shared.new_epoch(Some(shared.terms()?.0)).await {
                Ok(renewed) => shared.adopt(renewed)?,
                Err(error) => return shared.step(|transaction| Err(transaction.fail(error))),
            }
        }
        shared.update(Transaction::begin)
    }

    /// Makes a consumer's `offsets` part of the transaction. The broker refuses them if `group`
    /// is out of date, and the transaction then has to be aborted. Brokers before Kafka 2.5 cannot
    /// check that, so there a member's `group` fails as [`ErrorKind::Unsupported`].
    ///
    /// If this is cancelled, the transaction has to be aborted too.
    pub async fn send_offsets(
        &self,
        offsets: &[Commit],
        group: &GroupMetadata,
    ) -> Result<(), Error> {
        let shared = &*self.0.shared;
        let _turn = shared.turn.lock().await;
        if offsets.is_empty() {
            return shared.step(|transaction| transaction.check_open());
        }
        shared.step(Transaction::start_offsets)?;
        let (identity, protocol) = shared.terms()?;
        let outcome = shared.add_offsets(identity, protocol, offsets, group).await;
        shared.step(|transaction| transaction.finish_offsets(outcome))
    }

    /// Waits for the transaction's records, then commits. It refuses if any of them failed.
    ///
    /// Cancel-safe: the outcome is unknown until a later call returns.
    pub async fn commit_transaction(&self) -> Result<(), Error> {
        let shared = &*self.0.shared;
        let _turn = shared.turn.lock().await;
        shared.step(Transaction::start_commit)?;
        shared.drain().await;
        shared.conclude(shared.step(Transaction::decide_commit)?, true).await
    }

    /// Fails the records that are not yet acknowledged, and aborts.
    ///
    /// Cancel-safe: call it again to finish.
    pub async fn abort_transaction(&self) -> Result<(), Error> {
        let shared = &*self.0.shared;
        let _turn = shared.turn.lock().await;
        shared.step(Transaction::start_abort)?;
        shared.wait_until(|state| state.buffered_records == 0 && state.is_quiet()).await;
        shared.conclude(shared.step(Transaction::decide_abort)?, false).await
    }
}

impl Shared {
    /// Moves the transaction on, and lets the driver and waiting senders see the change.
    fn step<T>(&self, step: impl FnOnce(&mut Transaction) -> Result<T, Error>) -> Result<T, Error> {
        let outcome = self.change(|state| {
            state.urgent = true;
            match &mut state.transaction {
                _ if state.closed => Err(Error::closed()),
                Some(transaction) => step(transaction),
                None => Err(Error::new(ErrorKind::Usage, "transactions need a transactional.id")),
            }
        });
        self.progress.notify_waiters();
        outcome
    }

    /// A step that cannot fail of itself.
    fn update<T>(&self, step: impl FnOnce(&mut Transaction) -> T) -> Result<T, Error> {
        self.step(|transaction| Ok(step(transaction)))
    }

    fn terms(&self) -> Result<(Identity, Protocol), Error> {
        let protocol = self.update(|transaction| transaction.protocol)?;
        Ok((self.change(|state| state.identity).ok_or_else(Error::closed)?, protocol))
    }

    fn adopt(&self, (identity, protocol): (Identity, Protocol)) -> Result<(), Error> {
        self.change(|state| state.identity = Some(identity));
        self.update(|transaction| transaction.initialised(protocol))
    }

    async fn conclude(&self, started: bool, commit: bool) -> Result<(), Error> {
        let (identity, protocol) = self.terms()?;
        let verdict = if started { self.end(identity, protocol, commit).await } else { Ok(None) };
        if let Ok(Some(next)) = verdict {
            self.change(|state| state.identity = Some(next));
        }
        self.step(|transaction| transaction.finish(verdict.map(|next| next.is_some())))
    }
}
