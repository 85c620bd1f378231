//! The group coordinator: a group's offsets, and its members under one of three protocols.

mod assignor;
mod classic;
mod consumer;
mod offsets;
mod share;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kajaq_protocol::messages::consumer_group_heartbeat::{Assignment, TopicPartitions};
use kajaq_protocol::messages::consumer_protocol::ConsumerProtocolSubscription;
use kajaq_protocol::{ErrorCode, Uuid};

pub(super) use classic::ClassicGroup;
pub(super) use consumer::{ConsumerGroup, whole_names};
pub(super) use offsets::{Offset, Offsets};
pub(super) use share::ShareGroup;

use super::topics::PartitionId;

/// What the broker tells the members of consumer groups (KIP-848) and share groups.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timeouts {
    pub(super) heartbeat_interval: Duration,
    pub(super) session: Duration,
}

impl Timeouts {
    fn heartbeat_interval_ms(self) -> i32 {
        i32::try_from(self.heartbeat_interval.as_millis()).unwrap_or(i32::MAX)
    }
}

#[derive(Default)]
pub(super) struct Group {
    pub(super) offsets: Offsets,
    pub(super) membership: Membership,
}

pub(super) enum Membership {
    Classic(ClassicGroup),
    Consumer(ConsumerGroup),
    Share(ShareGroup),
}

impl Default for Membership {
    fn default() -> Self {
        Self::Classic(ClassicGroup::default())
    }
}

/// Who a request says it is from.
#[derive(Clone, Copy)]
pub(super) struct MemberIdentity<'a> {
    pub(super) id: &'a str,
    pub(super) instance_id: Option<&'a str>,
}

impl<'a> MemberIdentity<'a> {
    pub(super) fn new(id: &'a str, instance_id: &'a Option<String>) -> Self {
        Self { id, instance_id: instance_id.as_deref() }
    }
}

impl Group {
    pub(super) fn is_empty(&self) -> bool {
        self.state() == "Empty"
    }

    /// Kafka's name for the state.
    pub(super) fn state(&self) -> &'static str {
        match &self.membership {
            Membership::Classic(group) => group.state(),
            Membership::Consumer(group) => group.state(),
            Membership::Share(group) => group.state(),
        }
    }

    /// The group's type and its protocol type, as ListGroups names them.
    pub(super) fn types(&self) -> (&str, &str) {
        match &self.membership {
            Membership::Classic(group) => ("classic", &group.protocol_type),
            Membership::Consumer(_) => ("consumer", "consumer"),
            Membership::Share(_) => ("share", "share"),
        }
    }

    /// Lets an empty group of consumers change between the classic protocol and KIP-848.
    pub(super) fn convert_if_empty(&mut self, to: Membership) {
        let differs = std::mem::discriminant(&self.membership) != std::mem::discriminant(&to);
        if differs && self.is_empty() && !matches!(self.membership, Membership::Share(_)) {
            self.membership = to;
        }
    }

    pub(super) fn allow_commit(
        &mut self,
        identity: MemberIdentity<'_>,
        generation: i32,
        partition: PartitionId,
        is_transactional: bool,
        now: Instant,
    ) -> Result<(), ErrorCode> {
        // A transaction need not name a member, and may commit in any phase (KIP-447).
        let is_anonymous = identity.id.is_empty() && identity.instance_id.is_none();
        let is_unchecked = generation < 0 && (self.is_empty() || is_transactional && is_anonymous);
        match &mut self.membership {
            Membership::Share(_) => Err(ErrorCode::GROUP_ID_NOT_FOUND),
            _ if is_unchecked => Ok(()),
            Membership::Classic(group) if is_transactional => {
                group.check_member(identity, generation, now).map(drop)
            }
            Membership::Classic(group) => group.allow_commit(identity, generation, now),
            Membership::Consumer(group) => group.allow_commit(identity.id, generation, partition),
        }
    }

    pub(super) fn is_subscribed_to(&self, topic: &str) -> bool {
        match &self.membership {
            Membership::Classic(group) => group.members.iter().any(|member| {
                let metadata = member.metadata(&group.protocol).cloned().unwrap_or_default();
                let subscription = ConsumerProtocolSubscription::from_bytes(metadata);
                subscription.map_or(true, |it| it.topics.iter().any(|name| name == topic))
            }),
            Membership::Consumer(group) => group.members.values().any(|it| it.wants(topic)),
            Membership::Share(_) => false,
        }
    }

    pub(super) fn tick(&mut self, now: Instant) {
        match &mut self.membership {
            Membership::Classic(group) => group.tick(now),
            Membership::Consumer(group) => group.tick(now),
            Membership::Share(group) => group.tick(now),
        }
    }
}

/// Partitions as a heartbeat's response nests them.
pub(super) fn assignment<'a>(partitions: impl IntoIterator<Item = &'a PartitionId>) -> Assignment {
    let mut topics = BTreeMap::<Uuid, Vec<i32>>::new();
    for (topic_id, index) in partitions {
        topics.entry(*topic_id).or_default().push(*index);
    }
    let topics = topics.into_iter();
    let topics = topics.map(|(topic_id, partitions)| TopicPartitions { topic_id, partitions });
    Assignment { topic_partitions: topics.collect() }
}

type Partitions = BTreeSet<PartitionId>;
