//! Keeping the metadata current.

use std::collections::BTreeSet;
use std::sync::Arc;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::metadata::{MetadataRequest, MetadataRequestTopic};
use tokio::time::{Instant, sleep, timeout};

use super::{Cluster, Metadata};
use crate::client::Error;
use crate::client::backoff::Backoff;
use crate::client::sync::lock;
use crate::client::topic_name::is_topic_name;

/// The topics that metadata is asked for.
#[derive(Default)]
pub(super) struct Tracked {
    names: BTreeSet<String>,
    all: bool,
}

/// The start and outcome of the latest read.
pub(super) type LastRead = Option<(Instant, Result<Arc<Metadata>, Error>)>;

impl Cluster {
    /// Includes `topics` in the metadata from now on. Names that cannot exist are left out.
    pub(crate) fn track(&self, topics: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut tracked = lock(&self.core.tracked);
        let before = tracked.names.len();
        let valid = topics.into_iter().filter(|name| is_topic_name(name.as_ref().as_bytes()));
        tracked.names.extend(valid.map(|name| name.as_ref().to_owned()));
        if tracked.names.len() > before {
            self.refresh();
        }
    }

    pub(crate) fn untrack(&self, topic: &str) {
        lock(&self.core.tracked).names.remove(topic);
    }

    /// Includes every topic in the metadata from now on.
    pub(crate) fn track_all(&self) {
        lock(&self.core.tracked).all = true;
        self.refresh();
    }

    /// Has the metadata read again soon, in the background. Calls in quick succession share a read.
    pub(crate) fn refresh(&self) {
        self.core.stale.notify_one();
    }

    /// Metadata that was asked for after this call began. One attempt; cancel-safe.
    pub(crate) async fn fetch_metadata(&self) -> Result<Arc<Metadata>, Error> {
        let requested_at = Instant::now();
        let mut last = self.core.last_read.lock().await;
        if let Some((_, outcome)) = last.as_ref().filter(|(started, _)| *started > requested_at) {
            return outcome.clone();
        }
        let started = Instant::now();
        let outcome = self.read_metadata().await;
        *last = Some((started, outcome.clone()));
        outcome
    }

    async fn read_metadata(&self) -> Result<Arc<Metadata>, Error> {
        let connection = self.any().await?;
        let mut response = connection.call(&self.metadata_request()).await?;
        // Before version 9, a reassignment can leave stale epochs here, which leaders would reject.
        if connection.version::<MetadataRequest>()? < 9 {
            let partitions = response.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
            partitions.for_each(|partition| partition.leader_epoch = -1);
        }
        if response.error_code == ErrorCode::REBOOTSTRAP_REQUIRED {
            self.rebootstrap();
        }
        // A broker that has just started may know no brokers yet, itself included.
        let code = match response.error_code {
            ErrorCode::NONE if response.brokers.is_empty() => ErrorCode::BROKER_NOT_AVAILABLE,
            code => code,
        };
        Error::check(code, "reading metadata").map_err(|error| {
            connection.close();
            error.with_retriable(true)
        })?;
        let metadata = Arc::new(self.metadata().updated(response));
        for (id, broker) in &metadata.brokers {
            self.core.connections.set_address(*id, &broker.address);
        }
        self.core.metadata.send_replace(Arc::clone(&metadata));
        Ok(metadata)
    }

    fn metadata_request(&self) -> MetadataRequest {
        let tracked = lock(&self.core.tracked);
        let named =
            |name: &String| MetadataRequestTopic { name: Some(name.clone()), ..Default::default() };
        MetadataRequest {
            topics: (!tracked.all).then(|| tracked.names.iter().map(named).collect()),
            allow_auto_topic_creation: self.settings().auto_create_topics == Some(true),
            ..Default::default()
        }
    }

    /// Forgets every broker, so that the bootstrap names are resolved again (KIP-1102).
    fn rebootstrap(&self) {
        tracing::info!("the cluster asks for a new bootstrap");
        self.disconnect();
        self.core.metadata.send_modify(|metadata| Arc::make_mut(metadata).brokers.clear());
    }

    pub(super) async fn refresh_forever(self) {
        let mut backoff = Backoff::for_retries(self.settings());
        loop {
            // Either a request or the age is a reason to read.
            let _ = timeout(self.settings().metadata_max_age, self.core.stale.notified()).await;
            let mut reported = false;
            while let Err(error) = self.fetch_metadata().await {
                if !std::mem::replace(&mut reported, true) {
                    tracing::warn!("cannot read metadata, and will keep trying: {error}");
                }
                backoff.wait().await;
            }
            backoff.reset();
            sleep(self.settings().retry_backoff).await;
        }
    }
}
