//! Consuming, processing and producing exactly once.

use std::collections::BTreeMap;
use std::fmt;

use super::topic_name::IntoTopicName;
use super::{Batch, Commit, Config, Consumer, Error, ErrorKind, MessageRef, Producer, Record};

/// A group member and a transactional producer, joined so that the results of each record are
/// committed exactly once.
///
/// Each [`Transaction`] comes with its input. It commits the offsets of all of that together with
/// what was sent, or else aborts and has the input read again. A rebalance waits for it.
///
/// ```no_run
/// use kajaq::client::{Config, Record, TransactionalSession};
///
/// # async fn example() -> Result<(), kajaq::client::Error> {
/// // Each running copy of the program needs a transactional id of its own.
/// let config = Config::new("localhost:9092").group_id("upper").transactional_id("upper-0");
/// let mut session = TransactionalSession::connect(&config).await?;
/// session.subscribe(["words"])?;
/// loop {
///     let transaction = session.begin().await?;
///     for word in transaction.messages() {
///         let upper = word.value().map(<[u8]>::to_ascii_uppercase);
///         transaction.send(Record::new("upper").key_and_value(word.key(), upper.as_deref())).await?;
///     }
///     transaction.commit().await?;
/// }
/// # }
/// ```
pub struct TransactionalSession {
    consumer: Consumer,
    producer: Producer,
    state: State,
    /// The batches of the transaction. Holding them makes a revocation wait.
    input: Vec<Batch>,
}

/// It changes between awaits, so that the next call can finish what a cancelled one has left.
#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Idle,
    /// A transaction is open, and has no input yet.
    Waiting,
    /// It has its input, and is aborted unless it gets further.
    Processing,
    /// It has its offsets, and the coordinator may have been told to commit.
    Committing,
}

impl TransactionalSession {
    /// Connects, and fences every earlier producer with this `transactional.id`. The configuration
    /// needs that and a `group.id`; `enable.auto.commit` plays no part. Cancel-safe.
    pub async fn connect(config: &Config) -> Result<Self, Error> {
        let settings = config.resolve()?;
        if settings.group_id.is_none() || settings.transactional_id.is_none() {
            let message = "a transactional session needs group.id and transactional.id";
            return Err(Error::new(ErrorKind::Config, message));
        }
        let config = config.clone().auto_commit(false);
        let (consumer, producer) =
            tokio::try_join!(Consumer::connect(&config), Producer::connect(&config))?;
        producer.check_exactly_once_support().await?;
        producer.init_transactions().await?;
        Ok(Self { consumer, producer, state: State::Idle, input: Vec::new() })
    }

    /// As [`Consumer::subscribe`].
    pub fn subscribe<Kind>(
        &self,
        topics: impl IntoIterator<Item = impl IntoTopicName<Kind>>,
    ) -> Result<(), Error> {
        self.consumer.subscribe(topics)
    }

    /// Waits for records, `max.poll.records` at most, and opens a transaction for them. It first
    /// ends any earlier transaction that was dropped, or whose commit was cancelled or failed.
    ///
    /// Cancel-safe. After any error but [`ErrorKind::Fenced`] it can be called again.
    pub async fn begin(&mut self) -> Result<Transaction<'_>, Error> {
        if self.state != State::Waiting {
            self.conclude().await?;
            self.producer.begin_transaction().await?;
            self.state = State::Waiting;
        }
        self.input = self.consumer.recv_many().await?;
        self.state = State::Processing;
        self.consumer.commit_starts(&self.input).await?;
        Ok(Transaction(self))
    }

    /// Ends any transaction as [`begin`](Self::begin) does, leaves the group and disconnects.
    pub async fn close(mut self) -> Result<(), Error> {
        let concluded = self.conclude().await;
        let (left, closed) = tokio::join!(self.consumer.close(), self.producer.close());
        concluded.and(left).and(closed.map_err(Error::from))
    }

    /// Brings what an earlier call has left to its end.
    async fn conclude(&mut self) -> Result<(), Error> {
        match self.state {
            State::Idle => Ok(()),
            State::Waiting | State::Processing => self.abort().await,
            State::Committing => self.finish_commit().await.map(drop),
        }
    }

    async fn commit(&mut self) -> Result<bool, Error> {
        let Some(group) = self.consumer.group_metadata_for(&self.input) else {
            let lost = Error::new(ErrorKind::NotAssigned, "a partition of its input was lost");
            return self.abort_after(lost.into_abortable()).await;
        };
        let ends: BTreeMap<_, _> =
            self.input.iter().map(|batch| (batch.partition(), batch.next_offset())).collect();
        let offsets: Vec<_> =
            ends.into_iter().map(|(partition, end)| Commit::new(partition.clone(), end)).collect();
        if let Err(error) = self.producer.send_offsets(&offsets, &group).await {
            return self.abort_after(error).await;
        }
        self.state = State::Committing;
        self.finish_commit().await
    }

    async fn finish_commit(&mut self) -> Result<bool, Error> {
        match self.producer.commit_transaction().await {
            Ok(()) => {
                (self.state, self.input) = (State::Idle, Vec::new());
                Ok(true)
            }
            Err(error) if error.kind() == ErrorKind::AbortRequired => self.abort_after(error).await,
            Err(error) => Err(error),
        }
    }

    /// Aborts. `cause` is the result unless the same input may well commit the next time.
    async fn abort_after(&mut self, cause: Error) -> Result<bool, Error> {
        self.abort().await?;
        let is_lasting = cause.kind() != ErrorKind::AbortRequired
            || cause.is_fatal_for_transactions()
            || matches!(cause.cause_kind(), ErrorKind::InvalidRecord | ErrorKind::UnknownTopic);
        if is_lasting {
            return Err(cause);
        }
        tracing::warn!("a transaction was aborted, and its input is read again: {cause}");
        Ok(false)
    }

    async fn abort(&mut self) -> Result<(), Error> {
        // A commit is out of the question from here on, so a rebalance need not wait for the abort.
        self.state = State::Processing;
        self.consumer.rewind(&std::mem::take(&mut self.input));
        self.producer.abort_transaction().await?;
        self.state = State::Idle;
        Ok(())
    }
}

impl fmt::Debug for TransactionalSession {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("TransactionalSession")
            .field("consumer", &self.consumer)
            .field("state", &self.state)
            .finish_non_exhaustive()
    }
}

/// One transaction of a [`TransactionalSession`], and the records that it consumes.
///
/// If it is dropped, the session's next call aborts it.
#[derive(Debug)]
#[must_use = "a transaction that is not committed is aborted"]
pub struct Transaction<'a>(&'a mut TransactionalSession);

impl Transaction<'_> {
    /// The input: at least one record, in order within each partition. It needs no marks.
    pub fn messages(&self) -> impl Iterator<Item = MessageRef<'_>> + Send {
        self.0.input.iter().flatten()
    }

    /// Queues a result, as [`Producer::send`] does. An error is about this record, which is then no
    /// part of the transaction. Failures of the transaction are left to [`commit`](Self::commit).
    ///
    /// Cancel-safe: nothing is queued unless this returns `Ok`.
    pub async fn send(&self, record: Record<'_>) -> Result<(), Error> {
        match self.0.producer.send(record).await {
            Err(error) if error.kind() != ErrorKind::AbortRequired => Err(error),
            _ => Ok(()),
        }
    }

    /// Commits the results and the input's offsets, and returns `true`. After a rebalance or an
    /// outage it may have to abort, and returns `false`: the input is then read again, here or by
    /// another member, so the caller only carries on.
    ///
    /// An error is something that would fail again, such as a record that the broker refuses, or a
    /// commit whose outcome is not known yet. Then, or if this is cancelled, the session's next call
    /// sees the transaction to its end.
    pub async fn commit(self) -> Result<bool, Error> {
        self.0.commit().await
    }

    /// Discards the results, and has the input read again. Cancel-safe.
    pub async fn abort(self) -> Result<(), Error> {
        self.0.abort().await
    }
}
