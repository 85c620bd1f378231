//! Finding the topic or partition of a record, when the producer does not know it yet.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kajaq_protocol::ErrorCode;
use tokio::time::Instant;

use super::Shared;
use crate::client::backoff::Backoff;
use crate::client::cluster::Topic;
use crate::client::sync::lock;
use crate::client::topic_name::{check_topic_name, is_internal_topic};
use crate::client::{Error, ErrorKind};

/// For this long, more records for a place that was just found missing fail without asking again.
const ABSENCE_LIFETIME: Duration = Duration::from_secs(1);

/// For this long after a vain wait, the wait for another topic or partition is a tenth as long.
/// Otherwise a stream of bad names would hold up all other records for the whole time each.
const SUSPICION_LIFETIME: Duration = Duration::from_secs(60);

const MAX_ABSENCES: usize = 1000;

/// Topics and partitions that were waited for in vain. A second wait would stall the sender.
#[derive(Default)]
pub(super) struct Absences(Mutex<HashMap<Destination, (Instant, Error)>>);

/// A topic, and the partition if one was named.
type Destination = (String, Option<i32>);

impl Absences {
    /// Whether a wait for something missing in the manner of `kind` has lately been in vain.
    fn has_recent(&self, kind: ErrorKind) -> bool {
        lock(&self.0)
            .values()
            .any(|(at, it)| it.kind() == kind && at.elapsed() < SUSPICION_LIFETIME)
    }
}

impl Shared {
    /// Makes a topic and partition known to the accumulator, and returns the partition count.
    ///
    /// Outages are waited out up to `message.timeout.ms`, and a missing topic or partition up to
    /// `topic.metadata.propagation.max.ms`, since it may have just been created.
    pub(super) async fn discover(
        &self,
        name: &str,
        partition: Option<i32>,
    ) -> Result<usize, Error> {
        check_topic_name(name).map_err(|error| error.with_kind(ErrorKind::InvalidRecord))?;
        // Checked before any request, since asking for such a topic's metadata can create it.
        if is_internal_topic(name) {
            return Err(internal_topic(name));
        }
        let settings = self.cluster.settings();
        let key = (name.to_owned(), partition);
        let patience = match lock(&self.absences.0).get(&key) {
            Some((at, error)) if at.elapsed() < ABSENCE_LIFETIME => return Err(error.clone()),
            Some(_) => Duration::ZERO,
            None => settings.topic_wait,
        };
        let started = Instant::now();
        let mut absent_since = None;
        let mut backoff = Backoff::for_retries(settings);
        loop {
            let error = match self.look_up(name, partition).await {
                Ok(topic) if topic.internal => return Err(self.remember(key, internal_topic(name))),
                Ok(topic) => {
                    let count = topic.partitions.len();
                    lock(&self.absences.0).remove(&key);
                    lock(&self.state).learn(topic);
                    return Ok(count);
                }
                // Such as a name that collides with another topic's once `.` is read as `_`.
                Err(error) if error.is(ErrorCode::INVALID_TOPIC_EXCEPTION) => {
                    return Err(self.remember(key, error.with_kind(ErrorKind::InvalidRecord)));
                }
                Err(error) => error,
            };
            let absent = matches!(error.kind(), ErrorKind::UnknownTopic | ErrorKind::InvalidRecord);
            let limit = settings.delivery_timeout;
            let over = if absent {
                let patience =
                    patience / if self.absences.has_recent(error.kind()) { 10 } else { 1 };
                absent_since.get_or_insert_with(Instant::now).elapsed() >= patience
            } else {
                !error.is_retriable() || !limit.is_zero() && started.elapsed() >= limit
            };
            if over {
                return Err(self.remember(key, error));
            }
            if !absent {
                self.log_outage(format_args!("cannot find topic {name:?}"), &error);
            }
            backoff.wait().await;
        }
    }

    async fn look_up(&self, name: &str, partition: Option<i32>) -> Result<Arc<Topic>, Error> {
        self.cluster.track([name]);
        let topic = Arc::clone(self.cluster.fresh().await?.topic(name)?);
        let count = topic.partitions.len();
        match partition {
            Some(number) if !topic.has_partition(number) => {
                let message = format!("{}[{number}]: the topic has {count} partitions", topic.name);
                Err(Error::new(ErrorKind::InvalidRecord, message))
            }
            _ => Ok(topic),
        }
    }

    fn remember(&self, key: (String, Option<i32>), error: Error) -> Error {
        if !lock(&self.state).knows(&key.0) {
            self.cluster.untrack(&key.0);
        }
        let mut absences = lock(&self.absences.0);
        if absences.len() >= MAX_ABSENCES {
            absences.clear();
        }
        absences.insert(key, (Instant::now(), error.clone()));
        error
    }
}

fn internal_topic(name: &str) -> Error {
    let message = format!("topic {name:?} is internal to Kafka, and clients cannot write to it");
    Error::new(ErrorKind::InvalidRecord, message)
}
