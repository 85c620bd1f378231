//! Java's and librdkafka's producers and consumers, behind one interface.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::driver::Driver;
use crate::{Member, Record, unique};

/// The settings from which producers and consumers of one implementation are made.
///
/// Unless told otherwise they partition by murmur2, are idempotent, check CRCs, read only what is
/// committed, and start from the oldest record.
#[derive(Clone, Debug)]
pub struct Client {
    driver: &'static Driver,
    properties: BTreeMap<String, String>,
}

impl Client {
    /// Java's client, for any cluster.
    pub fn java(bootstrap: &str) -> Self {
        Self::new(Driver::java(), bootstrap)
    }

    /// librdkafka, for any cluster.
    pub fn librdkafka(bootstrap: &str) -> Self {
        Self::new(Driver::python(), bootstrap)
    }

    fn new(driver: &'static Driver, bootstrap: &str) -> Self {
        Self { driver, properties: BTreeMap::new() }.set("bootstrap.servers", bootstrap)
    }

    /// Sets a property, by the name that this implementation gives it.
    #[must_use]
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.properties.insert(name.to_owned(), value.to_string());
        self
    }

    /// Writes `records`, and gives the partition and offset of each.
    #[track_caller]
    pub fn produce(&self, topic: &str, records: &[Record]) -> Vec<(i32, i64)> {
        let arguments = json!({"properties": self.properties, "topic": topic, "records": records});
        self.driver.call("produce", arguments)
    }

    /// Reads all that `topic` holds now, ordered by partition and then offset.
    #[track_caller]
    pub fn consume(&self, topic: &str) -> Vec<Record> {
        let arguments = json!({"properties": self.properties, "topic": topic});
        let mut records: Vec<Record> = self.driver.call("consume", arguments);
        records.sort_by_key(|record| record.partition);
        records
    }

    /// Starts a transactional producer, which fences any other with this id.
    #[track_caller]
    pub fn transactor(&self, transactional_id: &str) -> Transactor {
        let properties = self.clone().set("transactional.id", transactional_id).properties;
        let handle = unique("transactor");
        self.driver.call::<()>("transactor", json!({"properties": properties, "handle": handle}));
        Transactor { client: self.clone(), handle }
    }

    /// Starts a member of `group`, which reads and commits in the background. It returns at once.
    #[track_caller]
    pub fn join(&self, group: &str, topics: &[&str]) -> Member {
        self.start_member("join", group, topics)
    }

    /// Starts a member of a share group, which accepts all that it reads. Only Java has one.
    #[track_caller]
    pub fn share(&self, group: &str, topics: &[&str]) -> Member {
        self.start_member("share", group, topics)
    }

    #[track_caller]
    fn start_member(&self, call: &str, group: &str, topics: &[&str]) -> Member {
        let properties = self.clone().set("group.id", group).properties;
        let handle = unique("member");
        let arguments = json!({"properties": properties, "handle": handle, "topics": topics});
        self.driver.call::<()>(call, arguments);
        Member::new(self.driver, handle)
    }
}

/// A transactional producer. Dropping it closes it.
#[derive(Debug)]
pub struct Transactor {
    client: Client,
    handle: String,
}

impl Transactor {
    /// Writes `records` to the log, beginning a transaction if none is open.
    #[track_caller]
    pub fn send(&self, topic: &str, records: &[Record]) -> Vec<(i32, i64)> {
        let arguments = json!({"handle": self.handle, "topic": topic, "records": records});
        self.client.driver.call("send", arguments)
    }

    /// Adds a group's offset in partition 0, beginning a transaction if none is open.
    #[track_caller]
    pub fn send_offset(&self, group: &str, topic: &str, offset: i64) {
        let servers = &self.client.properties["bootstrap.servers"];
        let properties = json!({"bootstrap.servers": servers, "group.id": group});
        let arguments = json!({
            "handle": self.handle, "properties": properties, "topic": topic, "offset": offset,
        });
        self.client.driver.call("sendOffset", arguments)
    }

    /// Commits the open transaction.
    #[track_caller]
    pub fn commit(&self) {
        self.client.driver.call("end", self.ending(true))
    }

    /// Commits the open transaction, or gives the client's error, as when it has been fenced.
    pub fn try_commit(&self) -> Result<(), String> {
        self.client.driver.try_call("end", self.ending(true))
    }

    /// Aborts the open transaction.
    #[track_caller]
    pub fn abort(&self) {
        self.client.driver.call("end", self.ending(false))
    }

    fn ending(&self, commit: bool) -> Value {
        json!({"handle": self.handle, "commit": commit})
    }
}

impl Drop for Transactor {
    fn drop(&mut self) {
        let _ = self.client.driver.try_call::<()>("close", json!({"handle": self.handle}));
    }
}
