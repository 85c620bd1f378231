//! The settings of a topic or a group.

use std::collections::BTreeMap;
use std::time::Duration;

use kajaq_protocol::ErrorCode;

use super::error::ApiError;

#[derive(Clone, Copy)]
enum Kind {
    /// A whole number, no less than this.
    Integer(i64),
    Ratio,
    OneOf(&'static [&'static str]),
    ListOf(&'static [&'static str]),
}

/// Names, defaults and allowed values.
type Settings = &'static [(&'static str, &'static str, Kind)];

/// Those about disks and cleaning are kept and reported, but start no cleaning, which Kafka too is
/// free to put off.
const TOPIC: Settings = &[
    ("cleanup.policy", "delete", Kind::ListOf(&["delete", "compact"])),
    ("compression.type", "producer", Kind::OneOf(&["producer"])),
    ("delete.retention.ms", "86400000", Kind::Integer(0)),
    ("flush.messages", "9223372036854775807", Kind::Integer(1)),
    ("flush.ms", "9223372036854775807", Kind::Integer(0)),
    ("max.compaction.lag.ms", "9223372036854775807", Kind::Integer(1)),
    ("max.message.bytes", "1048588", Kind::Integer(0)),
    ("message.timestamp.type", "CreateTime", Kind::OneOf(&["CreateTime", "LogAppendTime"])),
    ("min.cleanable.dirty.ratio", "0.5", Kind::Ratio),
    ("min.compaction.lag.ms", "0", Kind::Integer(0)),
    ("min.insync.replicas", "1", Kind::Integer(1)),
    ("retention.bytes", "-1", Kind::Integer(-1)),
    ("retention.ms", "604800000", Kind::Integer(-1)),
    ("segment.bytes", "1073741824", Kind::Integer(1)),
    ("segment.ms", "604800000", Kind::Integer(1)),
];

const GROUP: Settings = &[
    ("share.auto.offset.reset", "latest", Kind::OneOf(&["earliest", "latest"])),
    ("share.delivery.count.limit", "5", Kind::Integer(1)),
    (
        "share.isolation.level",
        "read_uncommitted",
        Kind::OneOf(&["read_committed", "read_uncommitted"]),
    ),
    ("share.record.lock.duration.ms", "30000", Kind::Integer(1)),
];

#[derive(Clone)]
pub(super) struct Config {
    settings: Settings,
    /// The values that were set.
    values: BTreeMap<&'static str, String>,
}

/// How a share group hands out records.
#[derive(Clone, Copy)]
pub(super) struct ShareSettings {
    pub(super) starts_at_earliest: bool,
    pub(super) delivery_limit: i16,
    pub(super) read_committed: bool,
    pub(super) lock_duration: Duration,
}

impl Config {
    pub(super) fn topic() -> Self {
        Self { settings: TOPIC, values: BTreeMap::new() }
    }

    pub(super) fn group() -> Self {
        Self { settings: GROUP, values: BTreeMap::new() }
    }

    /// Sets a value, or with `None` restores the default.
    pub(super) fn set(&mut self, name: &str, value: Option<&str>) -> Result<(), ApiError> {
        let reject = |message| Err(ApiError::new(ErrorCode::INVALID_CONFIG, message));
        let Some(&(name, _, kind)) = self.settings.iter().find(|setting| setting.0 == name) else {
            return reject(format!("the embedded broker has no setting {name}"));
        };
        let Some(value) = value else {
            self.values.remove(name);
            return Ok(());
        };
        let allowed = match kind {
            Kind::Integer(least) => value.parse().is_ok_and(|number: i64| number >= least),
            Kind::Ratio => value.parse().is_ok_and(|ratio: f64| (0.0..=1.0).contains(&ratio)),
            Kind::OneOf(words) => words.contains(&value),
            Kind::ListOf(words) => items(value).all(|item| words.contains(&item)),
        };
        if !allowed {
            return reject(format!("the embedded broker does not allow {name}={value}"));
        }
        self.values.insert(name, value.to_owned());
        Ok(())
    }

    /// Adds items to a list, or takes them out.
    pub(super) fn edit_list(&mut self, name: &str, edit: &str, add: bool) -> Result<(), ApiError> {
        if !self
            .settings
            .iter()
            .any(|setting| setting.0 == name && matches!(setting.2, Kind::ListOf(_)))
        {
            return Err(ApiError::new(ErrorCode::INVALID_CONFIG, format!("{name} is not a list")));
        }
        let kept = items(self.get(name)).filter(|item| items(edit).all(|edited| edited != *item));
        let list = kept.chain(items(edit).filter(|_| add)).collect::<Vec<_>>().join(",");
        self.set(name, Some(&list))
    }

    /// Every setting's name and value, and whether that is the default.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&'static str, &str, bool)> {
        self.settings.iter().map(|&(name, default, _)| match self.values.get(name) {
            Some(value) => (name, value.as_str(), false),
            None => (name, default, true),
        })
    }

    fn get(&self, name: &str) -> &str {
        self.entries().find(|entry| entry.0 == name).map_or("", |entry| entry.1)
    }

    pub(super) fn max_message_bytes(&self) -> usize {
        self.get("max.message.bytes").parse().unwrap_or(usize::MAX)
    }

    pub(super) fn min_insync_replicas(&self) -> usize {
        self.get("min.insync.replicas").parse().unwrap_or(usize::MAX)
    }

    pub(super) fn share(&self) -> ShareSettings {
        let lock_ms = self.get("share.record.lock.duration.ms").parse().unwrap_or(i32::MAX);
        ShareSettings {
            starts_at_earliest: self.get("share.auto.offset.reset") == "earliest",
            delivery_limit: self.get("share.delivery.count.limit").parse().unwrap_or(i16::MAX),
            read_committed: self.get("share.isolation.level") == "read_committed",
            lock_duration: Duration::from_millis(lock_ms as u64),
        }
    }

    pub(super) fn is_compacted(&self) -> bool {
        self.get("cleanup.policy").contains("compact")
    }

    pub(super) fn uses_log_append_time(&self) -> bool {
        self.get("message.timestamp.type") == "LogAppendTime"
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
