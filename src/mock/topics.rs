//! The topics, and the rules for making them.

use std::collections::BTreeMap;

use kajaq_protocol::{ErrorCode, Uuid};

use super::error::ApiError;
use super::log::Log;
use super::topic_config::TopicConfig;

/// In all topics together.
const MAX_PARTITIONS: usize = 100_000;
const MAX_NAME_LENGTH: usize = 249;

#[derive(Default)]
pub(super) struct Topics {
    by_name: BTreeMap<String, Topic>,
}

pub(super) struct Topic {
    pub(super) name: String,
    pub(super) id: Uuid,
    pub(super) config: TopicConfig,
    pub(super) logs: Vec<Log>,
}

impl Topics {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Topic> {
        self.by_name.values()
    }

    /// The bytes of every batch that is kept.
    pub(super) fn size(&self) -> usize {
        self.iter().flat_map(|topic| &topic.logs).map(Log::size).sum()
    }

    /// Finds a topic by its id if the request's version has one, and otherwise by its name.
    pub(super) fn find(&mut self, name: &str, id: Uuid) -> Result<&mut Topic, ApiError> {
        if id == Uuid::ZERO {
            return self.by_name.get_mut(name).ok_or_else(|| {
                let message = format!("there is no topic {name}");
                ApiError::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message)
            });
        }
        self.by_name.values_mut().find(|topic| topic.id == id).ok_or_else(|| {
            ApiError::new(ErrorCode::UNKNOWN_TOPIC_ID, format!("no topic has the id {id}"))
        })
    }

    pub(super) fn log(&mut self, name: &str, id: Uuid, index: i32) -> Result<&mut Log, ApiError> {
        self.find(name, id)?.partition(index).map(|(log, _)| log)
    }

    pub(super) fn create(
        &mut self,
        name: &str,
        partitions: i32,
        config: TopicConfig,
    ) -> Result<Uuid, ApiError> {
        self.check_new(name, partitions)?;
        let id = Uuid(fastrand::u128(1..).to_be_bytes());
        let logs = (0..partitions).map(|_| Log::default()).collect();
        self.by_name.insert(name.to_owned(), Topic { name: name.to_owned(), id, config, logs });
        Ok(id)
    }

    pub(super) fn check_new(&self, name: &str, partitions: i32) -> Result<(), ApiError> {
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if matches!(name, "" | "." | "..")
            || name.len() > MAX_NAME_LENGTH
            || !name.bytes().all(is_legal)
        {
            let message = format!(
                "{name:?} is not a topic name: use 1 to {MAX_NAME_LENGTH} letters, digits, \
                 dots, underscores and hyphens"
            );
            return Err(ApiError::new(ErrorCode::INVALID_TOPIC_EXCEPTION, message));
        }
        if self.by_name.contains_key(name) {
            let message = format!("topic {name} already exists");
            return Err(ApiError::new(ErrorCode::TOPIC_ALREADY_EXISTS, message));
        }
        self.check_growth(name, 0, partitions)
    }

    pub(super) fn check_growth(&self, name: &str, from: usize, to: i32) -> Result<(), ApiError> {
        let added = usize::try_from(to).unwrap_or(0).saturating_sub(from);
        let message = if added == 0 {
            format!("topic {name} needs more than {from} partitions, not {to}")
        } else if self.iter().map(|topic| topic.logs.len()).sum::<usize>() + added > MAX_PARTITIONS
        {
            format!("topic {name} would take the broker over {MAX_PARTITIONS} partitions")
        } else {
            return Ok(());
        };
        Err(ApiError::new(ErrorCode::INVALID_PARTITIONS, message))
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.by_name.remove(name);
    }
}

impl Topic {
    pub(super) fn partition(&mut self, index: i32) -> Result<(&mut Log, &TopicConfig), ApiError> {
        let log = usize::try_from(index).ok().and_then(|index| self.logs.get_mut(index));
        log.map(|log| (log, &self.config)).ok_or_else(|| {
            let message = format!("topic {} has no partition {index}", self.name);
            ApiError::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message)
        })
    }
}
