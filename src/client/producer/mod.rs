//! The producer.
//!
//! A record is copied into its partition's open batch (`accumulator`, `topic`). `dispatch` picks
//! the batches for each request, `queue` sequences them and handles their results, and `driver` and
//! `sender` do the I/O.

mod accumulator;
mod completions;
mod coordinator;
mod core;
mod delivery;
mod discovery;
mod dispatch;
mod driver;
mod failure_log;
#[allow(dead_code, reason = "each feature of the crate uses a part of the internal API")]
mod internal;
mod outcome;
mod owned;
pub(super) mod partitioner;
mod payload;
mod queue;
mod record;
mod sender;
mod sequence;
#[cfg(test)]
mod simulation;
mod topic;
mod transaction;
mod transactional;
mod unrouted;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use tokio::sync::oneshot;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, timeout};

use self::accumulator::{Accumulator, AppendError, Now};
use self::completions::Origin;
use self::core::ProducerCore;
use self::delivery::DeliveryTracker;
pub use self::delivery::{Deliveries, Delivery, DeliveryError, Failures, Receipt};
use self::failure_log::SenderId;
pub use self::owned::OwnedRecord;
pub use self::record::Record;
use super::cluster::Cluster;
use super::sync::{OnDrop, Task};
use super::{Config, Error, Statistics};

/// How many records of a `send_many` are appended under one hold of the lock.
const CHUNK: usize = 128;

/// Writes records to Kafka: batched, retried, in order per partition and without duplicates.
///
/// Clones share one buffer and one set of connections. Dropping the last clone does not wait: it
/// fails what is not yet acknowledged, so call [`flush`](Self::flush) or [`close`](Self::close).
///
/// ```no_run
/// use kajaq::client::{Config, Producer, Record};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let producer = Producer::connect(&Config::new("localhost:9092")).await?;
/// let delivery = producer.send(Record::new("orders").key("7").value("paid")).await?;
/// println!("written at {:?}", delivery.await?.offset);
/// # Ok(()) }
/// ```
pub struct Producer(
    Arc<Handle>,
    /// This clone's [`SenderId`], which changes only under the accumulator's lock.
    AtomicU64,
);

struct Handle {
    core: Arc<ProducerCore>,
    driver: Task,
}

impl Producer {
    /// Connects to the cluster, trying each bootstrap address once. Cancel-safe.
    pub async fn connect(config: &Config) -> Result<Self, Error> {
        let mut settings = config.resolve()?;
        Arc::make_mut(&mut settings).auto_create_topics.get_or_insert(true);
        let core = Arc::new(ProducerCore::new(Cluster::connect(settings).await?));
        core.cluster
            .environment()
            .pool
            .keep_at_most(core.cluster.settings().buffer_bytes.saturating_mul(2));
        let (driving, closing) = (Arc::clone(&core), Arc::clone(&core));
        let close = OnDrop(move || closing.abandon(Error::runtime_gone()));
        let driver = Task::spawn(async move {
            let _close = close;
            driver::run(driving).await;
        });
        Ok(Self(Arc::new(Handle { core, driver }), SenderId::NONE.0.into()))
    }

    fn sender(&self) -> SenderId {
        SenderId(self.1.load(Relaxed))
    }

    /// Checks that records may be sent, and returns the id to send them under.
    #[inline]
    fn start_sending(&self, state: &mut Accumulator) -> Result<SenderId, Error> {
        state.check_open()?;
        if self.sender() == SenderId::NONE {
            self.1.store(state.failures.add_sender().0, Relaxed);
        }
        Ok(self.sender())
    }

    /// Queues a record, waiting only for buffer space and for a new topic's metadata. The result
    /// is a future for its acknowledgement, which need not be awaited before the next send.
    ///
    /// Cancel-safe: nothing is queued unless this returns `Ok`.
    pub async fn send(&self, record: Record<'_>) -> Result<Delivery, Error> {
        consume_budget().await;
        let (reply, delivery) = oneshot::channel();
        let mut reply = Some(reply);
        loop {
            let appended = self.0.core.change(|state| {
                let origin = Origin::Single(self.start_sending(state)?, &mut reply);
                Ok::<_, Error>(state.append(&record, origin, now()))
            })?;
            match appended {
                Ok(()) => return Ok(Delivery(delivery)),
                Err(error) => self.handle_append_error(error, &record).await?,
            }
        }
    }

    /// Queues a record without waiting, from any thread. With no room in the buffer it fails as
    /// [`ErrorKind::QueueFull`](super::ErrorKind::QueueFull).
    ///
    /// A record for a new topic waits in the buffer for the metadata, so that if the topic does
    /// not exist, it is the delivery that fails.
    pub fn try_send(&self, record: Record<'_>) -> Result<Delivery, Error> {
        let core = &self.0.core;
        let (reply, delivery) = oneshot::channel();
        let (mut reply, now) = (Some(reply), now());
        let is_new_topic = core.change(|state| {
            let sender = self.start_sending(state)?;
            match state.append(&record, Origin::Single(sender, &mut reply), now) {
                Ok(()) => Ok(false),
                Err(AppendError::Unknown) if !state.knows(record.topic) => {
                    Ok(state.hold(record, sender, reply, now))
                }
                Err(error) => {
                    if matches!(error, AppendError::Unknown) {
                        core.cluster.refresh();
                    }
                    Err(state.explain(error, &record))
                }
            }
        })?;
        if is_new_topic {
            core.discover_later(record.topic);
        }
        Ok(Delivery(delivery))
    }

    /// Queues records in order, with no allocation per record, and returns one future for them all.
    /// A record that cannot be sent fails alone, in that future.
    ///
    /// An error here means that the producer takes no records at all. After that, or if this is
    /// cancelled, the records from the first up to some point have been queued.
    // An `async fn` would leave `Send` to inference, which fails for closures that borrow, so
    // that callers could not be spawned.
    pub fn send_many<'a, I>(
        &self,
        records: I,
    ) -> impl Future<Output = Result<Deliveries, Error>> + Send
    where
        I: IntoIterator<Item = Record<'a>, IntoIter: Send>,
    {
        self.queue_all(records.into_iter().fuse())
    }

    async fn queue_all<'a>(
        &self,
        mut records: impl Iterator<Item = Record<'a>>,
    ) -> Result<Deliveries, Error> {
        let tracker = Arc::new(DeliveryTracker::default());
        let mut chunk = Vec::new();
        let mut count = 0;
        loop {
            consume_budget().await;
            // The caller's iterator runs outside the lock.
            chunk.extend(records.by_ref().take(CHUNK - chunk.len()));
            if chunk.is_empty() {
                return Ok(Deliveries { tracker, count });
            }
            let (before, now) = (count, now());
            let appended = self.0.core.change(|state| {
                let sender = self.start_sending(state)?;
                Ok::<_, Error>(chunk.iter().try_for_each(|record| {
                    state
                        .append(record, Origin::Many(sender, &tracker, count), now)
                        .map(|()| count += 1)
                }))
            })?;
            if let Err(error) = appended
                && let Err(cause) = self.handle_append_error(error, &chunk[count - before]).await
            {
                let error = self.0.core.change(|state| state.fail_record(self.sender(), cause));
                tracker.settle(&[count], Some(&error));
                count += 1;
            }
            chunk.drain(..count - before);
        }
    }

    async fn handle_append_error(
        &self,
        error: AppendError,
        record: &Record<'_>,
    ) -> Result<(), Error> {
        match error {
            AppendError::Full => self.0.core.wait_until(|state| !state.is_full()).await,
            AppendError::Unknown => {
                self.0.core.discover(record.topic, record.partition).await?;
            }
            AppendError::Refused(error) => return Err(error),
        }
        Ok(())
    }

    /// Sends every record queued so far at once, for every clone, and waits until each is
    /// acknowledged or has failed.
    ///
    /// The error is the first failure, outside transactions, among the records that this clone has
    /// sent since its last flush. It also reports a failure that nobody has seen if its clone was
    /// dropped, or if this clone has never sent a record.
    ///
    /// Cancel-safe: the records stay on their way.
    pub async fn flush(&self) -> Result<(), DeliveryError> {
        self.0.core.drain().await;
        self.0.core.change(|state| state.failures.take_for_flush(self.sender())).map_or(Ok(()), Err)
    }

    /// Flushes for `default.api.timeout.ms` at most, fails what is left, and disconnects, for
    /// every clone. An open transaction is left to the broker, which aborts it in time.
    ///
    /// The error is the first failure, of any clone, that no delivery or flush has returned.
    ///
    /// Cancel-safe: until it returns, the producer is still open.
    pub async fn close(&self) -> Result<(), DeliveryError> {
        let core = &self.0.core;
        let drain = async { Ok(timeout(core.cluster.settings().api_timeout, core.drain()).await) };
        // What has not settled by then is reported below.
        let _ = core.cluster.in_runtime(drain).await;
        core.shut_down(Error::closed());
        self.0.driver.abort();
        core.change(|state| state.failures.take_for_close()).map_or(Ok(()), Err)
    }

    /// How many records are queued or in flight, for all clones together.
    pub fn queue_depth(&self) -> usize {
        self.0.core.change(|state| state.buffered_records)
    }

    /// What this producer has done so far.
    pub fn statistics(&self) -> Statistics {
        let core = &self.0.core;
        let (queued_records, queued_bytes) =
            core.change(|state| (state.buffered_records as u64, state.buffered_bytes as u64));
        Statistics { queued_records, queued_bytes, ..core.cluster.statistics() }
    }
}

impl Clone for Producer {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0), SenderId::NONE.0.into())
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        if self.sender() != SenderId::NONE {
            self.0.core.change(|state| state.failures.remove_sender(self.sender()));
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.core.abandon(Error::closed());
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Producer").finish_non_exhaustive()
    }
}

fn now() -> Now {
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Now { instant: Instant::now(), unix_millis: since_1970.as_millis() as i64 }
}
