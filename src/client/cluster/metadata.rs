//! What the client knows of brokers and topics, and how a response changes it.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use kajaq_protocol::messages::metadata::{MetadataResponse, MetadataResponseTopic};
use kajaq_protocol::{ErrorCode, Uuid};

use crate::client::config::Address;
use crate::client::{Error, TopicPartition};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BrokerId(pub(crate) i32);

impl fmt::Display for BrokerId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "broker {}", self.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Broker {
    pub(crate) address: Address,
    pub(crate) rack: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Topic {
    pub(crate) name: Arc<str>,
    /// Zero where the broker gives none.
    pub(crate) id: Uuid,
    pub(crate) internal: bool,
    /// By partition number, and never empty.
    pub(crate) partitions: Vec<Partition>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Partition {
    pub(crate) leader: Option<BrokerId>,
    /// -1 where the broker gives none.
    pub(crate) leader_epoch: i32,
}

/// One view of the cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Metadata {
    pub(crate) brokers: BTreeMap<BrokerId, Broker>,
    pub(crate) controller: Option<BrokerId>,
    pub(crate) topics: HashMap<Arc<str>, Arc<Topic>>,
    /// Topics that were asked for, and why they are not in `topics`.
    pub(crate) topic_errors: HashMap<Arc<str>, ErrorCode>,
}

impl Metadata {
    /// The view that `response` gives, less anything in it that is older than what we know.
    pub(super) fn updated(&self, response: MetadataResponse) -> Self {
        let brokers = response.brokers.into_iter().map(|broker| {
            let address = Address::advertised(broker.host, broker.port);
            (BrokerId(broker.node_id), Broker { address, rack: broker.rack })
        });
        let controller = (response.controller_id >= 0).then_some(BrokerId(response.controller_id));
        let mut next = Self { brokers: brokers.collect(), controller, ..Self::default() };
        for described in response.topics {
            let Some(name) = described.name.as_deref() else { continue };
            let known = self.topics.get(name);
            let name = known.map_or_else(|| name.into(), |known| Arc::clone(&known.name));
            if !described.error_code.is_ok() {
                next.topic_errors.insert(name, described.error_code);
            } else if described.partitions.is_empty() {
                next.topic_errors.insert(name, ErrorCode::LEADER_NOT_AVAILABLE);
            } else {
                let topic = Topic::new(Arc::clone(&name), &described, known.map(Arc::as_ref));
                next.topics.insert(name, Arc::new(topic));
            }
        }
        next
    }

    /// The topic, or why it is not known.
    pub(crate) fn topic(&self, name: &str) -> Result<&Arc<Topic>, Error> {
        self.topics.get(name).ok_or_else(|| match self.topic_errors.get(name) {
            None | Some(&ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                let place = format_args!("topic {name:?} does not exist");
                Error::broker(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, place)
            }
            Some(code) => Error::broker(*code, format_args!("topic {name:?}")),
        })
    }

    pub(crate) fn partition(&self, partition: &TopicPartition) -> Option<Partition> {
        let index = usize::try_from(partition.partition).ok()?;
        self.topics.get(&partition.topic)?.partitions.get(index).copied()
    }
}

impl Topic {
    pub(crate) fn has_partition(&self, number: i32) -> bool {
        usize::try_from(number).is_ok_and(|number| number < self.partitions.len())
    }

    fn new(name: Arc<str>, described: &MetadataResponseTopic, known: Option<&Self>) -> Self {
        let leaderless = Partition { leader: None, leader_epoch: -1 };
        let mut partitions = vec![leaderless; described.partitions.len()];
        for partition in &described.partitions {
            let index = usize::try_from(partition.partition_index).unwrap_or(usize::MAX);
            if let Some(slot) = partitions.get_mut(index) {
                let leader = (partition.leader_id >= 0).then_some(BrokerId(partition.leader_id));
                *slot = Partition { leader, leader_epoch: partition.leader_epoch };
            }
        }
        // A broker may lag behind the one that we asked before. Epochs start again in a recreated
        // topic, so they compare only within one id.
        let id = described.topic_id;
        if let Some(known) = known.filter(|known| known.id == id && id != Uuid::ZERO) {
            for (index, old) in known.partitions.iter().enumerate() {
                match partitions.get_mut(index) {
                    Some(new) if (0..old.leader_epoch).contains(&new.leader_epoch) => *new = *old,
                    Some(_) => {}
                    None => partitions.push(*old),
                }
            }
        }
        Self { name, id, internal: described.is_internal, partitions }
    }
}

#[cfg(test)]
mod tests {
    use kajaq_protocol::messages::metadata::MetadataResponsePartition;

    use super::*;

    /// One topic whose partitions have these leaders and epochs.
    fn response(id: u8, leaders: &[(i32, i32)]) -> MetadataResponse {
        let partitions = (0..).zip(leaders).map(|(partition_index, &(leader_id, leader_epoch))| {
            MetadataResponsePartition {
                partition_index,
                leader_id,
                leader_epoch,
                ..Default::default()
            }
        });
        let topic = MetadataResponseTopic {
            name: Some("t".into()),
            topic_id: Uuid([id; 16]),
            partitions: partitions.collect(),
            ..Default::default()
        };
        MetadataResponse { topics: vec![topic], ..Default::default() }
    }

    fn leaders(metadata: &Metadata) -> Vec<i32> {
        metadata.topics["t"].partitions.iter().map(|each| each.leader.unwrap().0).collect()
    }

    #[test]
    fn a_lagging_broker_does_not_bring_back_an_old_leader() {
        let known = Metadata::default().updated(response(1, &[(1, 5), (1, 5), (1, 0)]));
        assert_eq!(leaders(&known.updated(response(1, &[(2, 4), (2, 6)]))), [1, 2, 1]);
    }

    #[test]
    fn a_recreated_topic_starts_afresh() {
        let known = Metadata::default().updated(response(1, &[(1, 5), (1, 5)]));
        assert_eq!(leaders(&known.updated(response(2, &[(2, 0)]))), [2]);
    }
}
