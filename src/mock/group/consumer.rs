//! The coordinator's side of one consumer group (KIP-848). It is told the time, and does no I/O.
//!
//! Any change of members or subscriptions starts an epoch with a new target. A member moves to that
//! epoch once it has given up what it must, and gets a partition once no other member holds it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};
use regex_lite::Regex;

use super::{Partitions, Timeouts, assignment, assignor};
use crate::mock::error::ApiError;
use crate::mock::topics::{PartitionId, Topics};

const JOIN: i32 = 0;
/// A static member keeps its partitions while it is away. Any other negative epoch leaves for good.
const LEAVE_FOR_A_WHILE: i32 = -2;

#[derive(Default)]
pub(in crate::mock) struct ConsumerGroup {
    pub(in crate::mock) members: BTreeMap<String, Member>,
    pub(in crate::mock) epoch: i32,
    /// Whether a member has come or gone since the target was computed.
    is_stale: bool,
}

#[derive(Default)]
pub(in crate::mock) struct Member {
    pub(in crate::mock) epoch: i32,
    pub(in crate::mock) instance_id: Option<String>,
    pub(in crate::mock) client_id: String,
    pub(in crate::mock) topics: Vec<String>,
    /// As it was given, and compiled to match whole names.
    pub(in crate::mock) pattern: Option<(String, Regex)>,
    /// What it may use, each with the epoch from which it may.
    pub(in crate::mock) assigned: BTreeMap<PartitionId, i32>,
    pub(in crate::mock) target: Partitions,
    /// What it has been told to give up, and still holds.
    revoking: BTreeMap<PartitionId, i32>,
    subscribed: Partitions,
    assignor: Option<String>,
    previous_epoch: i32,
    rebalance_timeout: Duration,
    session_deadline: Option<Instant>,
    revocation_deadline: Option<Instant>,
}

impl ConsumerGroup {
    pub(super) fn state(&self) -> &'static str {
        let is_settled = |it: &Member| it.epoch == self.epoch && it.assigned.keys().eq(&it.target);
        match self.members.values().all(is_settled) && !self.is_stale {
            _ if self.members.is_empty() => "Empty",
            true => "Stable",
            false => "Reconciling",
        }
    }

    /// The assignor that most members ask for.
    pub(in crate::mock) fn assignor(&self) -> &'static str {
        let votes = |name: &&str| {
            self.members.values().filter(|it| it.assignor.as_deref() == Some(name)).count()
        };
        assignor::NAMES.into_iter().rev().max_by_key(votes).unwrap_or_default()
    }

    pub(in crate::mock) fn heartbeat(
        &mut self,
        mut request: ConsumerGroupHeartbeatRequest,
        client_id: &str,
        topics: &Topics,
        timeouts: Timeouts,
        now: Instant,
    ) -> Result<ConsumerGroupHeartbeatResponse, ApiError> {
        let pattern = check(&request)?;
        let owned = request.topic_partitions.take().map(|topics| {
            let each = topics
                .iter()
                .flat_map(|it| it.partitions.iter().map(|index| (it.topic_id, *index)));
            each.collect::<Partitions>()
        });
        if request.member_epoch == JOIN {
            if request.member_id.is_empty() {
                request.member_id = format!("{:032x}", fastrand::u128(..));
            }
            self.join(&request)?;
        }
        let id = request.member_id.clone();
        let member = self.member(&request, owned.as_ref())?;
        member.session_deadline = Some(now + timeouts.session);
        let mut response = ConsumerGroupHeartbeatResponse {
            member_id: Some(id.clone()),
            member_epoch: request.member_epoch,
            heartbeat_interval_ms: timeouts.heartbeat_interval_ms(),
            ..Default::default()
        };
        if request.member_epoch == LEAVE_FOR_A_WHILE && member.instance_id.is_some() {
            (member.epoch, member.revocation_deadline) = (LEAVE_FOR_A_WHILE, None);
            member.revoking.clear();
            return Ok(response);
        }
        if request.member_epoch < JOIN {
            self.members.remove(&id);
            self.is_stale = true;
            return Ok(response);
        }

        // A client that has missed a response says everything again, and is told everything.
        let is_full = request.rebalance_timeout_ms >= 0 && owned.is_some();
        let before = Vec::from_iter(member.assigned.keys().copied());
        client_id.clone_into(&mut member.client_id);
        member.update(request, pattern);
        self.update_target(topics);
        let member = self.reconcile(&id, owned.as_ref(), now).ok_or_else(|| unknown(&id))?;
        response.member_epoch = member.epoch;
        if is_full || member.assigned.keys().ne(&before) {
            response.assignment = Some(assignment(member.assigned.keys()));
        }
        Ok(response)
    }

    fn join(&mut self, request: &ConsumerGroupHeartbeatRequest) -> Result<(), ApiError> {
        let id = &request.member_id;
        let member = match self.holder(request) {
            Some((holder, member)) if holder != id && member.epoch != LEAVE_FOR_A_WHILE => {
                let message = "another member has this group.instance.id";
                return Err(ApiError::new(ErrorCode::UNRELEASED_INSTANCE_ID, message));
            }
            Some((holder, _)) => self.members.remove(&holder.clone()),
            None => self.members.remove(id),
        };
        self.is_stale |= member.is_none();
        let (epoch, instance_id) = (JOIN, request.instance_id.clone());
        self.members
            .insert(id.clone(), Member { epoch, instance_id, ..member.unwrap_or_default() });
        Ok(())
    }

    /// The member that has the request's instance id.
    fn holder(&self, request: &ConsumerGroupHeartbeatRequest) -> Option<(&String, &Member)> {
        request.instance_id.as_ref()?;
        self.members.iter().find(|(_, member)| member.instance_id == request.instance_id)
    }

    /// The member that sent a request, unless it is fenced.
    fn member(
        &mut self,
        request: &ConsumerGroupHeartbeatRequest,
        owned: Option<&Partitions>,
    ) -> Result<&mut Member, ApiError> {
        let id = &request.member_id;
        if self.holder(request).is_some_and(|(holder, _)| holder != id) {
            let message = "a newer member has this group.instance.id";
            return Err(ApiError::new(ErrorCode::FENCED_INSTANCE_ID, message));
        }
        let member = self.members.get_mut(id).ok_or_else(|| unknown(id))?;
        let epoch = request.member_epoch;
        // The response that raised its epoch may have been lost.
        let is_one_behind = epoch == member.previous_epoch
            && owned.is_some_and(|owned| owned.iter().all(|it| member.assigned.contains_key(it)));
        if epoch > JOIN && epoch != member.epoch && !is_one_behind {
            let message = format!("the member's epoch is {}, not {epoch}", member.epoch);
            return Err(ApiError::new(ErrorCode::FENCED_MEMBER_EPOCH, message));
        }
        Ok(member)
    }

    fn update_target(&mut self, topics: &Topics) {
        for member in self.members.values_mut() {
            let subscribed = topics.partition_ids(|name| member.wants(name));
            self.is_stale |= subscribed != member.subscribed;
            member.subscribed = subscribed;
        }
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        self.epoch += 1;
        let (subscribed, previous): (Vec<_>, Vec<_>) =
            self.members.values().map(|member| (&member.subscribed, &member.target)).unzip();
        let targets = assignor::assign(self.assignor(), &subscribed, &previous);
        self.members.values_mut().zip(targets).for_each(|(member, target)| member.target = target);
    }

    /// Takes a member one step towards its target.
    fn reconcile(&mut self, id: &str, owned: Option<&Partitions>, now: Instant) -> Option<&Member> {
        let is_held = |partition: &&PartitionId| {
            self.members.iter().any(|(other, it)| other != id && it.held_since(partition).is_some())
        };
        let free =
            Vec::from_iter(self.members.get(id)?.target.iter().filter(|it| !is_held(it)).copied());
        let Member { assigned, revoking, target, .. } = self.members.get_mut(id)?;
        revoking.extend(assigned.extract_if(.., |partition, _| !target.contains(partition)));
        let member = self.members.get_mut(id)?;
        let still_owns = |partition| owned.is_none_or(|owned| owned.contains(partition));
        if member.revoking.keys().any(still_owns) {
            member.revocation_deadline.get_or_insert(now + member.rebalance_timeout);
            return Some(member);
        }
        member.revoking.clear();
        member.revocation_deadline = None;
        if member.epoch != self.epoch {
            (member.previous_epoch, member.epoch) = (member.epoch, self.epoch);
        }
        for partition in free {
            member.assigned.entry(partition).or_insert(self.epoch);
        }
        Some(member)
    }

    /// An older epoch will do for a partition that the member has held since then (KIP-1251).
    pub(super) fn allow_commit(
        &self,
        id: &str,
        epoch: i32,
        partition: PartitionId,
    ) -> Result<(), ErrorCode> {
        let member = self.members.get(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        let oldest = member.held_since(&partition).unwrap_or(member.epoch);
        (oldest..=member.epoch).contains(&epoch).then_some(()).ok_or(ErrorCode::STALE_MEMBER_EPOCH)
    }

    /// Removes the members that are silent, or too slow to give up a partition.
    pub(super) fn tick(&mut self, now: Instant) {
        let before = self.members.len();
        self.members.retain(|_, member| {
            [member.session_deadline, member.revocation_deadline]
                .iter()
                .flatten()
                .all(|it| now < *it)
        });
        self.is_stale |= self.members.len() < before;
    }
}

impl Member {
    pub(super) fn wants(&self, topic: &str) -> bool {
        self.topics.iter().any(|name| name == topic)
            || self.pattern.as_ref().is_some_and(|(_, pattern)| pattern.is_match(topic))
    }

    fn held_since(&self, partition: &PartitionId) -> Option<i32> {
        self.assigned.get(partition).or(self.revoking.get(partition)).copied()
    }

    /// Takes over whatever the request does not leave unchanged.
    fn update(&mut self, request: ConsumerGroupHeartbeatRequest, pattern: Option<Regex>) {
        if let Some(topics) = request.subscribed_topic_names {
            self.topics = topics;
        }
        if let Some((text, pattern)) = request.subscribed_topic_regex.zip(pattern) {
            self.pattern = (!text.is_empty()).then_some((text, pattern));
        }
        if let Ok(milliseconds) = u64::try_from(request.rebalance_timeout_ms) {
            self.rebalance_timeout = Duration::from_millis(milliseconds);
        }
        self.assignor = request.server_assignor.or(self.assignor.take());
    }
}

/// Checks a request by itself, and compiles its pattern.
fn check(request: &ConsumerGroupHeartbeatRequest) -> Result<Option<Regex>, ApiError> {
    let is_complete = request.rebalance_timeout_ms >= 0
        && request.topic_partitions.as_ref().is_some_and(Vec::is_empty)
        && (request.subscribed_topic_names.is_some() || request.subscribed_topic_regex.is_some());
    if request.member_epoch == JOIN && !is_complete {
        let message = "a member joins with a subscription, a rebalance timeout and no partitions";
        return Err(ApiError::new(ErrorCode::INVALID_REQUEST, message));
    }
    if let Some(name) =
        request.server_assignor.as_deref().filter(|it| !assignor::NAMES.contains(it))
    {
        let message = format!("the assignors are {:?}, not {name:?}", assignor::NAMES);
        return Err(ApiError::new(ErrorCode::UNSUPPORTED_ASSIGNOR, message));
    }
    request.subscribed_topic_regex.as_deref().map(whole_names).transpose()
}

/// Compiles a pattern so that it has to match the whole of a name.
pub(in crate::mock) fn whole_names(pattern: &str) -> Result<Regex, ApiError> {
    // It is checked alone first, or `a)|(b` would pass.
    let compiled = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
    compiled.map_err(|error| ApiError::new(ErrorCode::INVALID_REGULAR_EXPRESSION, error))
}

pub(super) fn unknown(id: &str) -> ApiError {
    ApiError::new(ErrorCode::UNKNOWN_MEMBER_ID, format!("the group has no member {id}"))
}
