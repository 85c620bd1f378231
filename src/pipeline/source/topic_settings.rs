//! A topic's configuration, as far as it may be read.

use std::time::Duration;

use crate::client::{Admin, ConfigEntry, Resource};
use crate::pipeline::retry::retry;

const KAFKA_DEFAULT_TOMBSTONE_RETENTION: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct TopicSettings(Vec<ConfigEntry>);

impl TopicSettings {
    pub(crate) async fn read(admin: &Admin, topic: &str) -> Self {
        let purpose = format!("read the configuration of {topic}");
        let entries = retry(&purpose, || admin.describe_configs(Resource::Topic(topic))).await;
        Self(
            entries
                .inspect_err(|error| tracing::warn!("{error}; assuming Kafka's defaults"))
                .unwrap_or_default(),
        )
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|entry| entry.name == name)?.value.as_deref()
    }

    /// A number that is set on the topic itself.
    pub(crate) fn own_number(&self, name: &str) -> Option<usize> {
        let entry = self.0.iter().find(|entry| entry.name == name && entry.overridden)?;
        entry.value.as_ref()?.parse().ok()
    }

    /// How long compaction keeps a tombstone.
    pub(crate) fn tombstone_retention(&self) -> Duration {
        let millis = self.get("delete.retention.ms").and_then(|millis| millis.parse().ok());
        millis.map_or(KAFKA_DEFAULT_TOMBSTONE_RETENTION, Duration::from_millis)
    }
}
