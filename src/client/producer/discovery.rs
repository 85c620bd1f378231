//! Finding the topic or partition of a record, when the producer does not know it yet.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kajaq_protocol::ErrorCode;
use tokio::time::Instant;

use super::ProducerCore;
use super::accumulator::no_partition;
use crate::client::backoff::Backoff;
use crate::client::cluster::Topic;
use crate::client::sync::lock;
use crate::client::topic_name::{check_topic_name, is_internal_topic};
use crate::client::{Error, ErrorKind};

/// For this long, more records for a destination that was just found missing fail without asking again.
const MISSING_CACHE_TTL: Duration = Duration::from_secs(1);

/// For this long after a wait has timed out, the wait for another topic or partition is a tenth as long.
/// Otherwise a stream of bad names would hold up all other records for the whole time each.
const SHORT_WAIT_PERIOD: Duration = Duration::from_secs(60);

const MAX_MISSING: usize = 1000;

/// Topics and partitions whose wait timed out. A second wait would stall the sender.
#[derive(Default)]
pub(super) struct MissingDestinations(Mutex<HashMap<Destination, (Instant, Error)>>);

/// A topic, and the partition if one was named.
type Destination = (String, Option<i32>);

impl MissingDestinations {
    /// Whether a wait has recently ended in an error of this `kind`.
    fn has_recent(&self, kind: ErrorKind) -> bool {
        lock(&self.0).values().any(|(at, it)| it.kind() == kind && at.elapsed() < SHORT_WAIT_PERIOD)
    }
}

impl ProducerCore {
    /// Makes a topic and partition known to the accumulator, and returns the partition count.
    ///
    /// Outages are waited out up to `message.timeout.ms`, and a missing topic or partition up to
    /// `topic.metadata.propagation.max.ms`, since it may have just been created.
    pub(super) async fn discover(
        &self,
        name: &str,
        partition: Option<i32>,
    ) -> Result<usize, Error> {
        self.cluster.in_runtime(self.wait_for_metadata(name, partition)).await
    }

    /// Discovers a topic in the background, for the records that wait for it.
    pub(super) fn discover_later(self: &Arc<Self>, name: &str) {
        let (core, name) = (Arc::clone(self), name.to_owned());
        // It ends by itself once the producer is closed.
        self.cluster.runtime().spawn(async move {
            if let Err(error) = core.discover(&name, None).await {
                core.change(|state| state.fail_unrouted(&name, &error));
                core.progress.notify_waiters();
            }
        });
    }

    async fn wait_for_metadata(&self, name: &str, partition: Option<i32>) -> Result<usize, Error> {
        check_topic_name(name).map_err(|error| error.with_kind(ErrorKind::InvalidRecord))?;
        // Checked before any request, since asking for such a topic's metadata can create it.
        if is_internal_topic(name) {
            return Err(internal_topic(name));
        }
        let settings = self.cluster.settings();
        let key = (name.to_owned(), partition);
        let max_wait = match lock(&self.missing.0).get(&key) {
            Some((at, error)) if at.elapsed() < MISSING_CACHE_TTL => return Err(error.clone()),
            Some(_) => Duration::ZERO,
            None => settings.topic_wait,
        };
        let started = Instant::now();
        let mut missing_since = None;
        let mut backoff = Backoff::for_retries(settings);
        loop {
            let error = match self.look_up(name, partition).await {
                Ok(topic) if topic.internal => {
                    return Err(self.cache_failure(key, internal_topic(name)));
                }
                Ok(topic) => {
                    let count = topic.partitions.len();
                    lock(&self.missing.0).remove(&key);
                    self.change(|state| state.add_topic(topic));
                    self.progress.notify_waiters();
                    return Ok(count);
                }
                // Such as a name that collides with another topic's once `.` is read as `_`.
                Err(error) if error.is(ErrorCode::INVALID_TOPIC_EXCEPTION) => {
                    return Err(self.cache_failure(key, error.with_kind(ErrorKind::InvalidRecord)));
                }
                Err(error) => error,
            };
            let is_missing =
                matches!(error.kind(), ErrorKind::UnknownTopic | ErrorKind::InvalidRecord);
            let limit = settings.delivery_timeout;
            let is_final = if is_missing {
                let max_wait =
                    max_wait / if self.missing.has_recent(error.kind()) { 10 } else { 1 };
                missing_since.get_or_insert_with(Instant::now).elapsed() >= max_wait
            } else {
                !error.is_retriable() || !limit.is_zero() && started.elapsed() >= limit
            };
            if is_final {
                return Err(self.cache_failure(key, error));
            }
            if !is_missing {
                self.log_outage(format_args!("cannot find topic {name:?}"), &error);
            }
            backoff.wait().await;
        }
    }

    async fn look_up(&self, name: &str, partition: Option<i32>) -> Result<Arc<Topic>, Error> {
        self.cluster.track([name]);
        let topic = Arc::clone(self.cluster.fetch_metadata().await?.topic(name)?);
        let count = topic.partitions.len();
        match partition {
            Some(number) if !topic.has_partition(number) => Err(no_partition(name, number, count)),
            _ => Ok(topic),
        }
    }

    fn cache_failure(&self, key: (String, Option<i32>), error: Error) -> Error {
        if !lock(&self.state).knows(&key.0) {
            self.cluster.untrack(&key.0);
        }
        let mut missing = lock(&self.missing.0);
        if missing.len() >= MAX_MISSING {
            missing.clear();
        }
        missing.insert(key, (Instant::now(), error.clone()));
        error
    }
}

fn internal_topic(name: &str) -> Error {
    let message = format!("topic {name:?} is internal to Kafka, and clients cannot write to it");
    Error::new(ErrorKind::InvalidRecord, message)
}
