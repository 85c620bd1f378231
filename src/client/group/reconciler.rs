//! Membership under `group.protocol=consumer` (KIP-848): the coordinator names a target, and the
//! member works towards it and reports what it holds in its heartbeats.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kajaq_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::membership::{
    Action, MemberConfig, Membership, Ownership, Request, Response, Topics, millis,
};
use crate::client::{Error, GroupMetadata, TopicPartition};

const JOIN_EPOCH: i32 = 0;
const LEAVE_EPOCH: i32 = -1;
/// Keeps a static member's partitions for its return.
const STATIC_LEAVE_EPOCH: i32 = -2;

/// A topic id and a partition number, which tell a recreated topic from the old one.
type TopicIdPartition = (Uuid, i32);

pub(crate) struct Reconciler {
    config: MemberConfig,
    /// Made by the client, and kept for life (KIP-1082).
    member_id: String,
    /// The topics to read; none if this is to be no member.
    subscription: Option<BTreeSet<String>>,
    phase: Phase,
    ownership: Ownership,
    target: BTreeSet<TopicIdPartition>,
    /// The partitions that the application holds.
    held: BTreeMap<TopicIdPartition, TopicPartition>,
    names: BTreeMap<Uuid, String>,
    /// Whether the application has yet to be told that a rebalance ended.
    needs_assign_event: bool,
    /// Whether anything changed that `reconcile` looks at.
    stale: bool,
    /// Whether the coordinator should be told of a change before the next heartbeat is due.
    needs_heartbeat: bool,
    /// When the unanswered request was sent.
    in_flight: Option<Instant>,
    due: Option<Instant>,
    /// The partitions count as lost after this. The broker does not reveal its session timeout,
    /// so `session.timeout.ms`, which has the same default, stands in for it.
    session_expiry: Option<Instant>,
    failures: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Unjoined,
    Joining,
    Member { epoch: i32 },
    Leaving,
}

impl Reconciler {
    pub fn new(config: MemberConfig, member_id: String) -> Self {
        Self {
            config,
            member_id,
            subscription: None,
            phase: Phase::Unjoined,
            ownership: Ownership::default(),
            target: BTreeSet::new(),
            held: BTreeMap::new(),
            names: BTreeMap::new(),
            needs_assign_event: false,
            stale: false,
            needs_heartbeat: false,
            in_flight: None,
            due: None,
            session_expiry: None,
            failures: 0,
        }
    }

    /// Makes the transitions that need no response from the coordinator.
    fn advance(&mut self, now: Instant) {
        if self.session_deadline().is_some_and(|end| end <= now) {
            tracing::warn!(
                group = self.config.group_id,
                "no response from the coordinator within session.timeout.ms"
            );
            self.restart(Phase::Joining);
        }
        match (self.phase, &self.subscription) {
            (Phase::Unjoined, Some(_)) => self.restart(Phase::Joining),
            (Phase::Joining | Phase::Member { .. }, None) => {
                self.ownership.revoke_unless(|_| false);
                if self.ownership.is_settled() {
                    self.restart(Phase::Leaving);
                }
            }
            (Phase::Member { .. }, Some(_)) if self.stale && self.ownership.is_settled() => {
                self.reconcile()
            }
            _ => {}
        }
    }

    /// Takes one step towards the target. Revoking comes first, because a recreated topic's
    /// partition has the name of the one that it replaces.
    fn reconcile(&mut self) {
        self.stale = false;
        let before = self.held.len();
        self.held.retain(|_, partition| self.ownership.holds(partition));
        self.needs_heartbeat |= self.held.len() < before;

        let kept = self.held.iter().filter(|(id, _)| self.target.contains(id));
        let kept: BTreeSet<&TopicPartition> = kept.map(|(_, partition)| partition).collect();
        if self.ownership.revoke_unless(|partition| kept.contains(partition)) {
            return;
        }

        let missing = self.target.iter().filter(|id| !self.held.contains_key(id));
        let named = missing
            .filter_map(|&id| Some((id, TopicPartition::new(&**self.names.get(&id.0)?, id.1))));
        let added: Vec<_> =
            named.filter(|(_, partition)| !self.ownership.holds(partition)).collect();
        if !added.is_empty() || (self.needs_assign_event && self.held.len() == self.target.len()) {
            self.needs_assign_event = false;
            self.ownership.assign(added.iter().map(|(_, partition)| partition.clone()).collect());
            self.held.extend(added);
        }
    }

    fn session_deadline(&self) -> Option<Instant> {
        self.session_expiry.filter(|_| !self.ownership.is_empty())
    }

    /// Whether there is a request to send, once it is due.
    fn is_ready(&self) -> bool {
        self.in_flight.is_none()
            && match self.phase {
                Phase::Unjoined => false,
                Phase::Joining => self.ownership.is_settled(),
                _ => true,
            }
    }

    /// Drops whatever the member had from the group.
    fn restart(&mut self, phase: Phase) {
        self.ownership.lose_all();
        self.target.clear();
        self.held.clear();
        self.phase = phase;
        self.needs_assign_event = true;
        self.in_flight = None;
        self.due = None;
    }

    fn fail(&mut self, error: Error) {
        self.ownership.fail(error);
        self.subscription = None;
        self.restart(Phase::Unjoined);
    }

    /// Every heartbeat states everything. After a lost response the coordinator then accepts the
    /// previous epoch, and repeats the assignment.
    fn heartbeat(&self) -> ConsumerGroupHeartbeatRequest {
        // The target counts as held, for its partitions can start at any moment. Otherwise the
        // coordinator could take one back, and see this heartbeat as proof that it is free.
        let mut reported: BTreeMap<Uuid, Vec<i32>> = BTreeMap::new();
        for (topic, partition) in self.held.keys().chain(&self.target).collect::<BTreeSet<_>>() {
            reported.entry(*topic).or_default().push(*partition);
        }
        let reported = reported
            .into_iter()
            .map(|(topic_id, partitions)| TopicPartitions { topic_id, partitions });
        let identity = ConsumerGroupHeartbeatRequest {
            group_id: self.config.group_id.clone(),
            member_id: self.member_id.clone(),
            instance_id: self.config.instance_id.clone(),
            ..Default::default()
        };
        let member_epoch = match self.phase {
            Phase::Member { epoch } => epoch,
            Phase::Joining => JOIN_EPOCH,
            Phase::Unjoined | Phase::Leaving => {
                let member_epoch = if self.config.instance_id.is_some() {
                    STATIC_LEAVE_EPOCH
                } else {
                    LEAVE_EPOCH
                };
                return ConsumerGroupHeartbeatRequest { member_epoch, ..identity };
            }
        };
        ConsumerGroupHeartbeatRequest {
            member_epoch,
            rack_id: self.config.rack.clone(),
            rebalance_timeout_ms: millis(self.config.rebalance_timeout),
            subscribed_topic_names: self
                .subscription
                .as_ref()
                .map(|topics| topics.iter().cloned().collect()),
            server_assignor: self.config.remote_assignor.clone(),
            topic_partitions: Some(reported.collect()),
            ..identity
        }
    }

    fn handle_heartbeat(
        &mut self,
        now: Instant,
        sent: Instant,
        response: ConsumerGroupHeartbeatResponse,
    ) {
        match response.error_code {
            ErrorCode::NONE => {}
            ErrorCode::FENCED_MEMBER_EPOCH | ErrorCode::UNKNOWN_MEMBER_ID => {
                self.restart(Phase::Joining);
                return self.retry(now);
            }
            ErrorCode::UNRELEASED_INSTANCE_ID => {
                if self.failures.is_multiple_of(10) {
                    tracing::warn!(
                        group = self.config.group_id,
                        "waiting for the group.instance.id to be released"
                    );
                }
                return self.retry(now);
            }
            code if code.is_retriable() || code == ErrorCode::UNKNOWN_SERVER_ERROR => {
                return self.retry(now);
            }
            code => {
                return self.fail(self.config.rejection(code, response.error_message.as_deref()));
            }
        }
        let interval = Duration::from_millis(response.heartbeat_interval_ms.max(1) as u64);
        self.phase = Phase::Member { epoch: response.member_epoch };
        self.failures = 0;
        self.session_expiry = Some(sent + self.config.session_timeout.max(interval * 3));
        self.due = Some(sent + interval);
        let Some(assignment) = response.assignment else { return };
        let topics = assignment.topic_partitions.iter();
        let target = topics
            .flat_map(|topic| topic.partitions.iter().map(|&index| (topic.topic_id, index)))
            .collect();
        if target != self.target {
            // What left the target before it was started is free at once.
            self.needs_heartbeat |=
                self.target.difference(&target).any(|id| !self.held.contains_key(id));
            self.target = target;
            self.needs_assign_event = true;
        }
        self.stale |= self.needs_assign_event;
    }

    fn retry(&mut self, now: Instant) {
        self.due = Some(now + self.config.backoff(self.failures));
        self.failures += 1;
    }
}

impl Membership for Reconciler {
    fn subscribe(&mut self, topics: BTreeSet<String>) {
        if self.subscription.as_ref() != Some(&topics) {
            self.subscription = Some(topics);
            self.needs_heartbeat = true;
            self.stale = true;
        }
    }

    fn leave(&mut self) {
        self.subscription = None;
    }

    fn abandon(&mut self) {
        self.subscription = None;
        if matches!(self.phase, Phase::Joining | Phase::Member { .. }) {
            self.restart(Phase::Leaving);
        }
    }

    fn handle_response(&mut self, now: Instant, response: Response) {
        let Some(sent) = self.in_flight.take() else { return };
        match response {
            // If the request failed, the session's end does the same job.
            _ if self.phase == Phase::Leaving => self.restart(Phase::Unjoined),
            Response::ConsumerHeartbeat(response) => self.handle_heartbeat(now, sent, response),
            Response::Failed(error) if !error.is_retriable() => self.fail(error),
            _ => self.retry(now),
        }
    }

    fn handle_topics(&mut self, topics: &Topics) {
        self.names = topics.iter().map(|(name, (id, _))| (*id, name.clone())).collect();
        self.stale = true;
    }

    fn handle_applied(&mut self) {
        self.ownership.handle_applied();
        self.stale = true;
    }

    fn poll(&mut self, now: Instant) -> Option<Action> {
        self.advance(now);
        if let Some(action) = self.ownership.poll() {
            return Some(action);
        }
        let is_urgent = self.needs_heartbeat && self.failures == 0;
        if !self.is_ready() || (!is_urgent && self.due.is_some_and(|due| now < due)) {
            return None;
        }
        self.needs_heartbeat = false;
        self.in_flight = Some(now);
        Some(Action::Send(Request::ConsumerHeartbeat(self.heartbeat())))
    }

    fn deadline(&self) -> Option<Instant> {
        self.due.filter(|_| self.is_ready()).into_iter().chain(self.session_deadline()).min()
    }

    fn watched(&self) -> BTreeSet<String> {
        self.subscription.clone().unwrap_or_default()
    }

    fn lacks_metadata(&self) -> bool {
        self.target.iter().any(|(topic, _)| !self.names.contains_key(topic))
    }

    fn metadata(&self) -> Option<GroupMetadata> {
        let Phase::Member { epoch } = self.phase else { return None };
        Some(self.config.metadata(epoch, &self.member_id))
    }

    fn has_left(&self) -> bool {
        self.subscription.is_none() && self.phase == Phase::Unjoined
    }
}
