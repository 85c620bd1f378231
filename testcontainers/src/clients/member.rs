//! A member of a consumer group.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::json;

use super::driver::Driver;
use crate::Record;

/// What a rebalance did to some partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// The member gained them.
    Assigned,
    /// The member gave them up in good order.
    Revoked,
    /// The member found that they were no longer its own.
    Lost,
}

/// One call of the member's rebalance listener.
#[derive(Clone, Debug, Deserialize)]
pub struct Event {
    /// What happened.
    pub change: Change,
    /// To which topics and partitions.
    pub partitions: Vec<(String, i32)>,
    micros: u64,
}

impl Event {
    /// When the listener was called.
    pub fn at(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_micros(self.micros)
    }
}

#[derive(Debug, Default, Deserialize)]
struct Report {
    events: Vec<Event>,
    records: Vec<Record>,
}

/// A group member that runs in the background. Dropping it makes it commit and leave.
///
/// Its methods panic if the consumer has failed.
#[derive(Debug)]
pub struct Member {
    driver: &'static Driver,
    handle: String,
    history: Mutex<Report>,
    left: bool,
}

impl Member {
    pub(super) fn new(driver: &'static Driver, handle: String) -> Self {
        Self { driver, handle, history: Mutex::default(), left: false }
    }

    /// The topics and partitions that it owns now.
    pub fn assignment(&self) -> BTreeSet<(String, i32)> {
        let mut owned = BTreeSet::new();
        for event in &self.history().events {
            match event.change {
                Change::Assigned => owned.extend(event.partitions.iter().cloned()),
                Change::Revoked | Change::Lost => owned.retain(|p| !event.partitions.contains(p)),
            }
        }
        owned
    }

    /// Every rebalance event so far.
    pub fn events(&self) -> Vec<Event> {
        self.history().events.clone()
    }

    /// Every record that it has read so far.
    pub fn records(&self) -> Vec<Record> {
        self.history().records.clone()
    }

    /// Commits and leaves the group. Its events and records can still be read.
    pub fn leave(&mut self) {
        self.driver.call::<()>("close", json!({"handle": self.handle}));
        self.left = true;
    }

    fn history(&self) -> MutexGuard<'_, Report> {
        let mut history = self.history.lock().unwrap();
        let news: Report = self.driver.call("report", json!({"handle": self.handle}));
        history.events.extend(news.events);
        history.records.extend(news.records);
        history
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if !self.left {
            let _ = self.driver.try_call::<()>("close", json!({"handle": self.handle}));
        }
    }
}
