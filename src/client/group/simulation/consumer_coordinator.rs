//! A model of Kafka's coordinator for `group.protocol=consumer`.

use std::collections::{BTreeMap, BTreeSet};

use kajaq_protocol::messages::consumer_group_heartbeat::{
    Assignment, ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::{
    Call, Coordinator, HEARTBEAT, Outbox, REBALANCE, Request, Response, SESSION, TICK, Ticks,
    Topics,
};
use crate::client::group::millis;

type Slots = BTreeSet<(Uuid, i32)>;

#[derive(Default)]
struct Member {
    client: usize,
    topics: Vec<String>,
    epoch: i32,
    previous_epoch: i32,
    target: Slots,
    assigned: Slots,
    /// What it has been told to give up, and by when.
    revoking: Option<(Slots, Ticks)>,
    heard: Ticks,
}

#[derive(Default)]
pub(super) struct ConsumerCoordinator {
    epoch: i32,
    topics: Topics,
    members: BTreeMap<String, Member>,
}

impl ConsumerCoordinator {
    /// Deals the partitions out differently in each epoch, which moves far more than Kafka does.
    fn retarget(&mut self) {
        self.epoch += 1;
        self.members.values_mut().for_each(|member| member.target.clear());
        for (name, &(id, count)) in &self.topics {
            let mut readers: Vec<_> =
                self.members.values_mut().filter(|member| member.topics.contains(name)).collect();
            let length = readers.len();
            for index in (0..count).filter(|_| length > 0) {
                readers[(index + self.epoch / 2) as usize % length].target.insert((id, index));
            }
        }
    }

    fn heartbeat(
        &mut self,
        now: Ticks,
        call: Call,
        request: ConsumerGroupHeartbeatRequest,
    ) -> Result<(i32, Slots), ErrorCode> {
        let (id, epoch) = (&request.member_id, request.member_epoch);
        if epoch < 0 {
            self.members.remove(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
            self.retarget();
            return Ok((epoch, Slots::new()));
        }
        let owned = request.topic_partitions.expect("every heartbeat lists the partitions");
        let owned: Slots = owned
            .iter()
            .flat_map(|it| it.partitions.iter().map(|&index| (it.topic_id, index)))
            .collect();
        if epoch == 0 {
            assert!(owned.is_empty(), "Kafka refuses a join that holds partitions");
            self.members
                .entry(id.clone())
                .or_insert(Member { client: call.client, ..Member::default() });
        }
        let member = self.members.get_mut(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        let missed_a_response = epoch == member.previous_epoch && owned.is_subset(&member.assigned);
        if epoch != 0 && epoch != member.epoch && !missed_a_response {
            return Err(ErrorCode::FENCED_MEMBER_EPOCH);
        }
        member.heard = now;
        let topics = request.subscribed_topic_names.unwrap_or_else(|| member.topics.clone());
        if std::mem::replace(&mut member.topics, topics.clone()) != topics {
            self.retarget();
        }
        Ok(self.reconcile(now, id, &owned))
    }

    fn reconcile(&mut self, now: Ticks, id: &str, owned: &Slots) -> (i32, Slots) {
        let others =
            self.members.iter().filter(|(other, _)| *other != id).map(|(_, member)| member);
        let held = others.flat_map(|it| {
            it.assigned.iter().chain(it.revoking.iter().flat_map(|(slots, _)| slots))
        });
        let taken: Slots = held.copied().collect();
        let member = self.members.get_mut(id).expect("a member");
        member.revoking.take_if(|(slots, _)| slots.is_disjoint(owned));
        if member.revoking.is_none() {
            let surplus = &member.assigned - &member.target;
            if surplus.is_disjoint(owned) {
                member.assigned = &member.target - &taken;
                if member.epoch != self.epoch {
                    (member.previous_epoch, member.epoch) = (member.epoch, self.epoch);
                }
            } else {
                member.assigned = &member.assigned - &surplus;
                member.revoking = Some((surplus, now + REBALANCE));
            }
        }
        (member.epoch, member.assigned.clone())
    }
}

impl Coordinator for ConsumerCoordinator {
    fn handle(&mut self, now: Ticks, call: Call, request: Request, outbox: &mut Outbox) {
        let Request::ConsumerHeartbeat(request) = request else {
            panic!("a member sent {request:?}")
        };
        let response = match self.heartbeat(now, call, request) {
            Ok((member_epoch, slots)) => {
                let listed = slots
                    .into_iter()
                    .map(|(topic_id, index)| TopicPartitions { topic_id, partitions: vec![index] });
                ConsumerGroupHeartbeatResponse {
                    member_epoch,
                    heartbeat_interval_ms: millis(TICK * HEARTBEAT),
                    assignment: Some(Assignment { topic_partitions: listed.collect() }),
                    ..Default::default()
                }
            }
            Err(error_code) => ConsumerGroupHeartbeatResponse { error_code, ..Default::default() },
        };
        outbox.replies.push((call, Response::ConsumerHeartbeat(response)));
    }

    fn tick(&mut self, now: Ticks, topics: &Topics, outbox: &mut Outbox) {
        let before = self.members.len();
        let silent = self.members.extract_if(.., |_, member| now > member.heard + SESSION);
        outbox.expired.extend(silent.map(|(id, member)| (member.client, id)));
        self.members
            .retain(|_, member| member.revoking.as_ref().is_none_or(|(_, until)| now < *until));
        if self.members.len() < before || self.topics != *topics {
            self.topics = topics.clone();
            self.retarget();
        }
    }

    fn knows(&self, member_id: &str) -> bool {
        self.members.contains_key(member_id)
    }

    fn forget(&mut self, _: &mut Outbox) {
        *self = Self::default();
    }
}
