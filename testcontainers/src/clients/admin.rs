//! Java's admin client.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::driver::Driver;
use crate::proxy::Broker;
use crate::{wait_for, wait_until};

/// Sets a cluster up and inspects it. Lists of offsets are indexed by partition.
#[derive(Clone, Debug)]
pub struct Admin {
    bootstrap: String,
    /// Whether the cluster outlives this process, so that topics must be deleted in the end.
    lasting: bool,
}

/// Where a partition lives.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Partition {
    /// The leading broker, if there is one.
    pub leader: Option<i32>,
    /// The brokers that hold it.
    pub replicas: Vec<i32>,
    /// Those of them that are in sync.
    pub in_sync: Vec<i32>,
}

/// A consumer group as its coordinator sees it.
#[derive(Clone, Debug, Deserialize)]
pub struct Group {
    /// Such as `Stable`, `Empty` or `PreparingRebalance`.
    pub state: String,
    /// `Classic`, or `Consumer` for KIP-848.
    pub protocol: String,
    /// The name of the assignor in use.
    pub assignor: String,
    /// The id of the coordinating broker.
    pub coordinator: i32,
    /// Its members.
    pub members: Vec<GroupMember>,
}

/// A member of a [`Group`].
#[derive(Clone, Debug, Deserialize)]
pub struct GroupMember {
    /// Its member id.
    pub id: String,
    /// Its `client.id`.
    pub client_id: String,
    /// Its `group.instance.id`.
    pub instance_id: Option<String>,
    /// Its topics and partitions.
    pub assignment: Vec<(String, i32)>,
}

/// What [`Admin::list`] lists, and the words of each line. A partition is written `topic-0`.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "what", content = "name")]
pub enum Listing<'a> {
    /// Resource type, pattern type, name, principal, host, operation, permission.
    Acls,
    /// The entity and its quotas, both as Java prints a map.
    Quotas,
    /// User, mechanism, iterations.
    ScramUsers,
    /// Partition, replicas, those being added, those being removed.
    Reassignments,
    /// Broker, path, partition, size.
    LogDirs,
    /// Transactional id, state, producer id, epoch, timeout, partitions.
    Transactions,
    /// Of a topic: partition, producer id, epoch, last sequence, start of the open transaction.
    Producers(&'a str),
    /// Of a group: name, value.
    GroupConfigs(&'a str),
    /// Of a share group: client id, number of partitions.
    ShareMembers(&'a str),
    /// Of a share group: partition, start offset.
    ShareOffsets(&'a str),
}

impl Admin {
    pub(crate) fn new(bootstrap: String, lasting: bool) -> Self {
        Self { bootstrap, lasting }
    }

    /// Creates a topic, with the cluster's default replication unless given, and waits for its leaders.
    pub fn create_topic(
        &self,
        topic: &str,
        partitions: i32,
        replication: Option<i16>,
        configs: &[(&str, &str)],
    ) {
        let configs: BTreeMap<_, _> = configs.iter().copied().collect();
        let arguments = json!({
            "topic": topic, "partitions": partitions, "replication": replication.unwrap_or(-1),
            "configs": configs, "temporary": self.lasting,
        });
        self.call::<()>("createTopic", arguments);
        self.await_leaders(topic, partitions);
    }

    /// Grows a topic to `total` partitions, and waits for their leaders.
    pub fn add_partitions(&self, topic: &str, total: i32) {
        self.call::<()>("addPartitions", json!({"topic": topic, "partitions": total}));
        self.await_leaders(topic, total);
    }

    fn await_leaders(&self, topic: &str, partitions: i32) {
        let arguments =
            json!({"bootstrap": self.bootstrap, "topic": topic, "which": "end", "stable": false});
        wait_until(&format!("the leaders of {topic}"), || {
            let offsets = Driver::java().try_call::<Vec<i64>>("offsets", arguments.clone());
            offsets.is_ok_and(|offsets| offsets.len() == partitions as usize)
        });
    }

    /// Deletes a topic, and waits until it is no longer listed.
    pub fn delete_topic(&self, topic: &str) {
        self.call::<()>("deleteTopic", json!({"topic": topic}));
        wait_until(&format!("{topic} to go"), || !self.topics().iter().any(|name| name == topic));
    }

    /// The names of all topics but the internal ones.
    pub fn topics(&self) -> Vec<String> {
        self.call("topics", json!({}))
    }

    /// The partitions of a topic.
    pub fn partitions(&self, topic: &str) -> Vec<Partition> {
        self.call("partitions", json!({"topic": topic}))
    }

    /// Waits until every replica of a topic is in sync, as before the next step of a rolling restart.
    pub fn await_in_sync(&self, topic: &str) {
        wait_until(&format!("the replicas of {topic}"), || {
            self.partitions(topic).iter().all(|p| p.in_sync.len() == p.replicas.len())
        });
    }

    /// Moves a partition to `replicas`, and waits until the first of them leads it.
    pub fn reassign(&self, topic: &str, partition: i32, replicas: &[i32]) {
        let arguments = json!({"topic": topic, "partition": partition, "replicas": replicas});
        self.call::<()>("reassign", arguments.clone());
        wait_until(&format!("{topic}[{partition}] to move"), || {
            self.call::<()>("elect", arguments.clone());
            self.partitions(topic)[partition as usize].leader == replicas.first().copied()
        });
    }

    /// Every configuration value of a topic, defaults included.
    pub fn topic_configs(&self, topic: &str) -> BTreeMap<String, Option<String>> {
        self.call("configs", json!({"topic": topic}))
    }

    /// Sets one configuration value of a topic, and waits until it shows.
    pub fn set_topic_config(&self, topic: &str, name: &str, value: &str) {
        self.call::<()>("setConfig", json!({"topic": topic, "name": name, "value": value}));
        wait_until(name, || self.topic_configs(topic)[name].as_deref() == Some(value));
    }

    /// Sets a quota, such as `producer_byte_rate` or `consumer_byte_rate`, for one `client.id`.
    pub fn set_quota(&self, client_id: &str, name: &str, value: f64) {
        self.call("setQuota", json!({"client": client_id, "name": name, "value": value}))
    }

    /// The first offsets.
    pub fn start_offsets(&self, topic: &str) -> Vec<i64> {
        self.call("offsets", json!({"topic": topic, "which": "start", "stable": false}))
    }

    /// The high watermarks.
    pub fn end_offsets(&self, topic: &str) -> Vec<i64> {
        self.call("offsets", json!({"topic": topic, "which": "end", "stable": false}))
    }

    /// The last stable offsets: the high watermarks, or the starts of open transactions.
    pub fn stable_offsets(&self, topic: &str) -> Vec<i64> {
        self.call("offsets", json!({"topic": topic, "which": "end", "stable": true}))
    }

    /// Deletes the records of a partition that lie before `offset`.
    pub fn delete_records(&self, topic: &str, partition: i32, offset: i64) {
        self.call(
            "deleteRecords",
            json!({"topic": topic, "partition": partition, "offset": offset}),
        )
    }

    /// The offsets that a group has committed.
    pub fn committed(&self, group: &str, topic: &str) -> Vec<Option<i64>> {
        self.call("committed", json!({"group": group, "topic": topic}))
    }

    /// Commits an offset for a group that has no members.
    pub fn commit(&self, group: &str, topic: &str, partition: i32, offset: i64) {
        let at = json!({"group": group, "topic": topic, "partition": partition, "offset": offset});
        self.call("commit", at)
    }

    /// Describes a group, if it exists.
    pub fn group(&self, group: &str) -> Option<Group> {
        self.call("group", json!({"group": group}))
    }

    /// The broker that coordinates a transactional id which is in use.
    pub fn transaction_coordinator(&self, transactional_id: &str) -> i32 {
        self.call("transactionCoordinator", json!({"id": transactional_id}))
    }

    /// The finalized level of a feature such as `transaction.version`; 0 if it is off.
    pub fn feature(&self, name: &str) -> i16 {
        self.call("feature", json!({"name": name}))
    }

    /// Forbids a user an operation, such as `READ` or `WRITE`, on a `TOPIC` or `GROUP` of this name.
    /// Clients of a plaintext listener are the user `ANONYMOUS`.
    pub fn deny(&self, user: &str, operation: &str, kind: &str, name: &str) {
        let rule = json!({"user": user, "operation": operation, "kind": kind, "name": name});
        self.call("deny", rule)
    }

    /// Adds a user for both SCRAM mechanisms. A broker may take a moment to learn of it.
    pub fn add_scram_user(&self, user: &str, password: &str) {
        self.call("addScramUser", json!({"name": user, "password": password}))
    }

    /// The sorted lines of a listing that contain `word`.
    pub fn list(&self, listing: Listing<'_>, word: &str) -> Vec<String> {
        let mut lines: Vec<String> = self.call("list", json!(listing));
        lines.retain(|line| line.contains(word));
        lines
    }

    /// The brokers in order of id, once there are `at_least` so many.
    pub(crate) fn brokers(&self, at_least: usize) -> Vec<Broker> {
        wait_for("every broker to be listed", || {
            let mut brokers: Vec<Broker> = self.call("brokers", json!({}));
            brokers.sort_by_key(|broker| broker.id);
            (brokers.len() >= at_least).then_some(brokers)
        })
    }

    /// Closes the connections to a cluster that is going away.
    pub(crate) fn disconnect(&self) {
        if let Some(driver) = Driver::java_if_started() {
            let _ = driver.try_call::<()>("disconnect", json!({"bootstrap": self.bootstrap}));
        }
    }

    fn call<T: DeserializeOwned>(&self, name: &str, mut arguments: Value) -> T {
        arguments["bootstrap"] = self.bootstrap.as_str().into();
        Driver::java().call(name, arguments)
    }
}
