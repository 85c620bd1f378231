//! A partition's replicas and leader. The replicas share one log, so all that are up are in sync.

use std::cmp::Ordering;

use kajaq_protocol::ErrorCode;

use super::cluster::Cluster;
use super::error::ApiError;
use super::log::Log;

pub(super) struct Partition {
    pub(super) log: Log,
    /// The preferred leader is first.
    pub(super) replicas: Vec<i32>,
    leader: Option<i32>,
}

impl Partition {
    pub(super) fn new(replicas: Vec<i32>, cluster: &Cluster) -> Self {
        let leader = replicas.iter().copied().find(|broker| cluster.is_up(*broker));
        Self { log: Log::default(), replicas, leader }
    }

    pub(super) fn leader(&self) -> Option<i32> {
        self.leader
    }

    pub(super) fn in_sync<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = i32> + 'a {
        self.replicas.iter().copied().filter(|broker| cluster.is_up(*broker))
    }

    pub(super) fn set_leader(&mut self, leader: Option<i32>) {
        if std::mem::replace(&mut self.leader, leader) != leader {
            self.log.start_epoch();
        }
    }

    /// Elects a leader, unless the present one is still a replica in sync.
    pub(super) fn fail_over(&mut self, cluster: &Cluster) {
        if !self.in_sync(cluster).any(|broker| Some(broker) == self.leader) {
            let successor = self.in_sync(cluster).next();
            self.set_leader(successor);
        }
    }

    /// Checks that `broker` leads, in the epoch that the client knows; -1 if it knows none.
    pub(super) fn check_leader(&self, broker: i32, known_epoch: i32) -> Result<(), ApiError> {
        self.check_replica(broker, known_epoch)?;
        (self.leader == Some(broker)).then_some(()).ok_or_else(|| not_leader(broker))
    }

    pub(super) fn check_replica(&self, broker: i32, known_epoch: i32) -> Result<(), ApiError> {
        if self.leader.is_none() || !self.replicas.contains(&broker) {
            return Err(not_leader(broker));
        }
        let epoch = self.log.leader_epoch();
        let code = match known_epoch.cmp(&epoch) {
            Ordering::Less if known_epoch >= 0 => ErrorCode::FENCED_LEADER_EPOCH,
            Ordering::Greater => ErrorCode::UNKNOWN_LEADER_EPOCH,
            _ => return Ok(()),
        };
        Err(ApiError::new(code, format!("the leader epoch is {epoch}, not {known_epoch}")))
    }
}

fn not_leader(broker: i32) -> ApiError {
    let message = format!("broker {broker} does not lead the partition");
    ApiError::new(ErrorCode::NOT_LEADER_OR_FOLLOWER, message)
}
