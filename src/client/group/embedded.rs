//! The subscriptions and assignments that classic members pass through the coordinator.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use kajaq_protocol::messages::consumer_protocol::{
    self, ConsumerProtocolAssignment, ConsumerProtocolSubscription, HIGHEST_VERSION,
};
use kajaq_protocol::{DecodeError, EncodeError};

use super::Partitions;
use super::assignor::Member;
use crate::client::TopicPartition;
use crate::client::partition::by_topic;

pub(super) fn encode_subscription(
    topics: &BTreeSet<String>,
    owned: &Partitions,
    generation: i32,
    rack: Option<&str>,
) -> Result<Bytes, EncodeError> {
    let subscription = ConsumerProtocolSubscription {
        topics: topics.iter().cloned().collect(),
        // A Java leader older than 3.4 looks for the generation here.
        user_data: Some(Bytes::copy_from_slice(&generation.to_be_bytes())),
        owned_partitions: to_wire(owned),
        generation_id: generation,
        rack_id: rack.map(str::to_owned),
    };
    subscription.to_bytes(HIGHEST_VERSION)
}

/// Returns all of a [`Member`] but its ids.
pub(super) fn decode_subscription(bytes: Bytes) -> Result<Member, DecodeError> {
    let subscription = ConsumerProtocolSubscription::from_bytes(bytes)?;
    let generation = match (subscription.generation_id, subscription.user_data.as_deref()) {
        (..0, Some(&[a, b, c, d])) => i32::from_be_bytes([a, b, c, d]),
        (generation, _) => generation,
    };
    Ok(Member {
        topics: subscription.topics.into_iter().collect(),
        owned: from_wire(subscription.owned_partitions),
        generation,
        ..Member::default()
    })
}

pub(super) fn encode_assignment(partitions: &Partitions) -> Result<Bytes, EncodeError> {
    ConsumerProtocolAssignment { assigned_partitions: to_wire(partitions), user_data: None }
        .to_bytes(HIGHEST_VERSION)
}

pub(super) fn decode_assignment(bytes: Bytes) -> Result<Partitions, DecodeError> {
    Ok(from_wire(ConsumerProtocolAssignment::from_bytes(bytes)?.assigned_partitions))
}

fn to_wire(partitions: &Partitions) -> Vec<consumer_protocol::TopicPartition> {
    let topics = by_topic(partitions.iter().map(|partition| (partition, partition.partition())));
    topics
        .map(|(topic, partitions)| consumer_protocol::TopicPartition {
            topic: topic.into(),
            partitions,
        })
        .collect()
}

fn from_wire(topics: Vec<consumer_protocol::TopicPartition>) -> Partitions {
    let partitions = topics.into_iter().flat_map(|topic| {
        let name: Arc<str> = topic.topic.into();
        topic.partitions.into_iter().map(move |index| TopicPartition::new(name.clone(), index))
    });
    partitions.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWNED: &[u8] = b"\0\0\0\x01\0\x01t\0\0\0\x01\0\0\0\x02";

    #[test]
    fn a_subscription_has_every_field_of_the_version_that_it_declares() {
        let written = encode_subscription(
            &["t".into()].into(),
            &[TopicPartition::new("t", 2)].into(),
            7,
            Some("r"),
        );
        let expected =
            [b"\0\x03\0\0\0\x01\0\x01t\0\0\0\x04\0\0\0\x07", OWNED, b"\0\0\0\x07\0\x01r"].concat();
        assert_eq!(written.unwrap(), expected);
    }

    #[test]
    fn fields_from_a_newer_version_are_ignored() {
        let subscription =
            [b"\0\x09\0\0\0\x01\0\x01t\xff\xff\xff\xff", OWNED, b"\0\0\0\x07\xff\xffnew"].concat();
        let member = decode_subscription(subscription.into()).unwrap();
        assert_eq!((member.generation, &member.owned), (7, &[TopicPartition::new("t", 2)].into()));
        let assignment = [b"\0\x09", OWNED, b"\xff\xff\xff\xffnew"].concat();
        assert_eq!(decode_assignment(assignment.into()).unwrap(), member.owned);
    }

    #[test]
    fn an_older_member_gives_its_generation_as_user_data() {
        let subscription = [b"\0\x01\0\0\0\x01\0\x01t\0\0\0\x04\0\0\0\x05", OWNED].concat();
        assert_eq!(decode_subscription(subscription.into()).unwrap().generation, 5);
    }
}
