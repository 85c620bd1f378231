//! The brokers: which are up, and which coordinates what.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;

use kajaq_protocol::ErrorCode;

use super::error::ApiError;

pub(super) struct Cluster {
    /// By broker id.
    addresses: Vec<SocketAddr>,
    stopped: BTreeSet<i32>,
    /// The group and transactional ids that were given a coordinator.
    coordinators: HashMap<String, i32>,
}

impl Cluster {
    pub(super) fn new(addresses: Vec<SocketAddr>) -> Self {
        Self { addresses, stopped: BTreeSet::new(), coordinators: HashMap::new() }
    }

    pub(super) fn size(&self) -> i32 {
        self.addresses.len() as i32
    }

    pub(super) fn address(&self, broker: i32) -> Result<SocketAddr, ApiError> {
        let address = usize::try_from(broker).ok().and_then(|index| self.addresses.get(index));
        address.copied().ok_or_else(|| {
            let message =
                format!("there is no broker {broker}: the ids are 0 to {}", self.size() - 1);
            ApiError::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message)
        })
    }

    /// A lone broker has no rack.
    pub(super) fn rack(&self, broker: i32) -> Option<String> {
        (self.size() > 1).then(|| format!("rack-{broker}"))
    }

    pub(super) fn is_up(&self, broker: i32) -> bool {
        !self.stopped.contains(&broker)
    }

    pub(super) fn check_up(&self, broker: i32) -> Result<(), ApiError> {
        self.address(broker)?;
        let stopped = || {
            ApiError::new(ErrorCode::BROKER_NOT_AVAILABLE, format!("broker {broker} is stopped"))
        };
        self.is_up(broker).then_some(()).ok_or_else(stopped)
    }

    pub(super) fn set_up(&mut self, broker: i32, is_up: bool) {
        match is_up {
            true => self.stopped.remove(&broker),
            false => self.stopped.insert(broker),
        };
    }

    /// The brokers that are up, with their addresses.
    pub(super) fn live(&self) -> impl Iterator<Item = (i32, SocketAddr)> {
        (0..).zip(self.addresses.iter().copied()).filter(|(id, _)| self.is_up(*id))
    }

    /// Every broker, starting from one that depends only on `name` and `offset`.
    fn rotation(&self, name: &str, offset: usize) -> impl Iterator<Item = i32> + use<> {
        let size = self.addresses.len();
        let first = name.bytes().map(usize::from).sum::<usize>() + offset;
        (first..first + size).map(move |index| (index % size) as i32)
    }

    /// The coordinator of a group or a transactional id. While it is down, the next stands in.
    pub(super) fn coordinator(&self, key: &str) -> Option<i32> {
        let chosen = self.coordinators.get(key).copied();
        chosen.into_iter().chain(self.rotation(key, 0)).find(|broker| self.is_up(*broker))
    }

    pub(super) fn set_coordinator(&mut self, key: &str, broker: i32) {
        self.coordinators.insert(key.to_owned(), broker);
    }

    /// Checks a replication factor, of which -1 asks for the default.
    pub(super) fn replication_factor(&self, wanted: i16) -> Result<usize, ApiError> {
        let size = self.addresses.len();
        match usize::try_from(wanted) {
            _ if wanted == -1 => Ok(size.min(3)),
            Ok(factor) if (1..=size).contains(&factor) => Ok(factor),
            _ => {
                let message =
                    format!("the replication factor is {wanted}, and must be 1 to {size}");
                Err(ApiError::new(ErrorCode::INVALID_REPLICATION_FACTOR, message))
            }
        }
    }

    /// The replicas of a new partition. Those of one topic take turns to lead.
    pub(super) fn place(&self, partition: usize, factor: usize) -> Vec<i32> {
        let mut brokers = Vec::from_iter(self.rotation("", partition));
        brokers.sort_by_key(|broker| !self.is_up(*broker));
        brokers.truncate(factor);
        brokers
    }

    pub(super) fn check_replicas(&self, replicas: &[i32]) -> Result<(), ApiError> {
        replicas.iter().try_for_each(|broker| self.address(*broker).map(drop))?;
        if replicas.is_empty() || BTreeSet::from_iter(replicas).len() < replicas.len() {
            let message =
                format!("the replicas {replicas:?} are not one or more different brokers");
            return Err(ApiError::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message));
        }
        Ok(())
    }
}
