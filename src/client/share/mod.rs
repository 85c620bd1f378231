//! Share groups (KIP-932): consumers that take records from a topic as from a queue.

mod acknowledgement;
mod core;
mod driver;
mod member;
mod message;
mod records;
mod session;

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use kajaq_protocol::messages::share_group_heartbeat::ShareGroupHeartbeatRequest;

pub use self::acknowledgement::Acknowledgement;
use self::core::ShareCore;
pub use self::message::ShareMessage;
use super::blocking::{Blocking, must_wait_on_drop};
use super::cluster::Cluster;
use super::sync::OnDrop;
use super::topic_name::check_topic_name;
use super::{Config, Error, ErrorKind, IntoTopicName};

/// A member of a share group. Any number of members read the same partitions, and each record is
/// locked for one of them until it is accepted, released or rejected.
///
/// Its methods take `&self`, so several tasks can share it in an `Arc`. Dropping it closes it in
/// the background.
///
/// ```no_run
/// use kajaq::client::{Config, ShareConsumer};
///
/// # fn run(job: Option<&[u8]>) -> Result<(), ()> { Ok(()) }
/// # async fn example() -> Result<(), kajaq::client::Error> {
/// let consumer = ShareConsumer::connect(&Config::new("localhost:9092").group_id("workers")).await?;
/// consumer.subscribe(["jobs"])?;
/// loop {
///     let job = consumer.recv().await?;
///     match run(job.value()) {
///         Ok(()) => job.accept().await?,
///         Err(()) => job.release().await?,
///     }
/// }
/// # }
/// ```
pub struct ShareConsumer(Arc<ShareCore>);

impl ShareConsumer {
    /// Connects, trying each bootstrap address once. It needs a `group.id`, and a cluster with
    /// share groups switched on.
    pub async fn connect(config: &Config) -> Result<Self, Error> {
        let settings = config.resolve()?;
        let no_group = || Error::new(ErrorKind::Config, "a share consumer needs group.id");
        let group = settings.group_id.clone().ok_or_else(no_group)?;
        let cluster = Cluster::connect(settings).await?;
        let broker = cluster.any().await?;
        if broker.version::<ShareGroupHeartbeatRequest>().is_err()
            || broker.feature_level("share.version") < 1
        {
            let message = "share groups need Kafka 4.1 or later, with the feature share.version";
            return Err(Error::new(ErrorKind::Unsupported, message).context(broker.address()));
        }
        let core = Arc::new(ShareCore::new(cluster, group));
        driver::spawn(Arc::clone(&core));
        Ok(Self(core))
    }

    /// Joins the group to read `topics`, in place of any earlier subscription. A topic that does
    /// not exist is waited for.
    ///
    /// Where a group starts is its own setting on the broker, `share.auto.offset.reset`.
    pub fn subscribe<Kind>(
        &self,
        topics: impl IntoIterator<Item = impl IntoTopicName<Kind>>,
    ) -> Result<(), Error> {
        let topics = Vec::from_iter(topics.into_iter().map(IntoTopicName::into_topic_name));
        if topics.is_empty() {
            return Err(Error::new(ErrorKind::Usage, "a subscription needs at least one topic"));
        }
        topics.iter().try_for_each(|name| check_topic_name(name))?;
        self.0.check_open()?;
        self.0.cluster.track(&topics);
        self.0.subscription.send_replace(topics);
        Ok(())
    }

    /// The next record. Records are acquired only while a call of this waits, `max.poll.records`
    /// from each broker at a time. Cancel-safe.
    ///
    /// Outages are waited out. After an error, such as a lack of rights, it may be called again.
    pub async fn recv(&self) -> Result<ShareMessage, Error> {
        let core = &self.0;
        let mut waiting = None;
        loop {
            let changed = core.arrived.notified();
            core.check_open()?;
            if let Some(message) = self.try_recv() {
                return Ok(message);
            }
            if core.subscription.borrow().is_empty() {
                return Err(Error::new(ErrorKind::Usage, "call subscribe before recv"));
            }
            {
                let mut state = core.state();
                if let Some(error) = state.error.take() {
                    return Err(error);
                }
                if waiting.is_none() {
                    state.receivers += 1;
                    waiting = Some(OnDrop(|| core.state().receivers -= 1));
                }
            }
            core.work.notify_waiters();
            changed.await;
        }
    }

    /// The next of the records that are acquired already, if there is one.
    pub fn try_recv(&self) -> Option<ShareMessage> {
        let record = self.0.state().next_ready(Instant::now())?;
        Some(ShareMessage::new(record, Arc::clone(&self.0)))
    }

    /// Sends the acknowledgements that were made, gives every other record back, and leaves the
    /// group. It takes `request.timeout.ms` at most, and goes on if it is cancelled.
    ///
    /// It fails if an acknowledgement has failed whose [`Acknowledgement`] was not awaited.
    pub async fn close(&self) -> Result<(), Error> {
        self.0.start_closing();
        // The sender is in the core, so this cannot fail.
        let _ = self.0.is_stopped.subscribe().wait_for(|is_stopped| *is_stopped).await;
        self.0.failures.check()
    }
}

impl Drop for ShareConsumer {
    fn drop(&mut self) {
        self.0.start_closing();
        if must_wait_on_drop(self.0.cluster.runtime()) {
            let _ = self.close().wait();
        }
    }
}

impl fmt::Debug for ShareConsumer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ShareConsumer")
            .field("group", &self.0.group)
            .finish_non_exhaustive()
    }
}
