//! Membership under `group.protocol=consumer` (KIP-848): the coordinator names a target, and the
//! member works towards it and reports what it holds in its heartbeats.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kajaq_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::membership::{Action, Membership, Ownership, Request, Response, Terms, Topics, millis};
use crate::client::{Error, GroupMetadata, TopicPartition};

const JOIN_EPOCH: i32 = 0;
const LEAVE_EPOCH: i32 = -1;
/// Keeps a static member's partitions for its return.
const STATIC_LEAVE_EPOCH: i32 = -2;

/// A topic id and a partition number, which tell a recreated topic from the old one.
type Slot = (Uuid, i32);

pub(crate) struct Reconciler {
    terms: Terms,
    /// Made by the client, and kept for life (KIP-1082).
    member_id: String,
    /// The topics to read; none if this is to be no member.
    wanted: Option<BTreeSet<String>>,
    phase: Phase,
    ownership: Ownership,
    target: BTreeSet<Slot>,
    /// The partitions that the application holds.
    held: BTreeMap<Slot, TopicPartition>,
    names: BTreeMap<Uuid, String>,
    /// Whether the application has yet to hear that a rebalance ended.
    unannounced: bool,
    /// Whether anything changed that `reconcile` looks at.
    stale: bool,
    /// Whether the coordinator should hear of a change before the next heartbeat is due.
    has_news: bool,
    /// When the unanswered request was sent.
    in_flight: Option<Instant>,
    due: Option<Instant>,
    /// The partitions count as lost after this. The broker does not reveal its session timeout,
    /// so `session.timeout.ms`, which has the same default, stands in for it.
    lease: Option<Instant>,
    failures: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Outside,
    Joining,
    Member { epoch: i32 },
    Leaving,
}

impl Reconciler {
    pub fn new(terms: Terms, member_id: String) -> Self {
        Self {
            terms,
            member_id,
            wanted: None,
            phase: Phase::Outside,
            ownership: Ownership::default(),
            target: BTreeSet::new(),
            held: BTreeMap::new(),
            names: BTreeMap::new(),
            unannounced: false,
            stale: false,
            has_news: false,
            in_flight: None,
            due: None,
            lease: None,
            failures: 0,
        }
    }

    /// Makes the transitions that need no answer from the coordinator.
    fn advance(&mut self, now: Instant) {
        if self.lease_end().is_some_and(|end| end <= now) {
            tracing::warn!(
                group = self.terms.group_id,
                "no answer from the coordinator within session.timeout.ms"
            );
            self.restart(Phase::Joining);
        }
        match (self.phase, &self.wanted) {
            (Phase::Outside, Some(_)) => self.restart(Phase::Joining),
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
        self.has_news |= self.held.len() < before;

        let kept = self.held.iter().filter(|(slot, _)| self.target.contains(slot));
        let kept: BTreeSet<&TopicPartition> = kept.map(|(_, partition)| partition).collect();
        if self.ownership.revoke_unless(|partition| kept.contains(partition)) {
            return;
        }

        let missing = self.target.iter().filter(|slot| !self.held.contains_key(slot));
        let named = missing.filter_map(|&slot| {
            Some((slot, TopicPartition::new(&**self.names.get(&slot.0)?, slot.1)))
        });
        let added: Vec<_> =
            named.filter(|(_, partition)| !self.ownership.holds(partition)).collect();
        if !added.is_empty() || (self.unannounced && self.held.len() == self.target.len()) {
            self.unannounced = false;
            self.ownership.assign(added.iter().map(|(_, partition)| partition.clone()).collect());
            self.held.extend(added);
        }
    }

    fn lease_end(&self) -> Option<Instant> {
        self.lease.filter(|_| !self.ownership.is_empty())
    }

    /// Whether there is a request to send, once it is due.
    fn is_ready(&self) -> bool {
        self.in_flight.is_none()
            && match self.phase {
                Phase::Outside => false,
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
        self.unannounced = true;
        self.in_flight = None;
        self.due = None;
    }

    fn fail(&mut self, error: Error) {
        self.ownership.fail(error);
        self.wanted = None;
        self.restart(Phase::Outside);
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
            group_id: self.terms.group_id.clone(),
            member_id: self.member_id.clone(),
            instance_id: self.terms.instance_id.clone(),
            ..Default::default()
        };
        let member_epoch = match self.phase {
            Phase::Member { epoch } => epoch,
            Phase::Joining => JOIN_EPOCH,
            Phase::Outside | Phase::Leaving => {
                let member_epoch =
                    if self.terms.instance_id.is_some() { STATIC_LEAVE_EPOCH } else { LEAVE_EPOCH };
                return ConsumerGroupHeartbeatRequest { member_epoch, ..identity };
            }
        };
        ConsumerGroupHeartbeatRequest {
            member_epoch,
            rack_id: self.terms.rack.clone(),
            rebalance_timeout_ms: millis(self.terms.rebalance_timeout),
            subscribed_topic_names: self
                .wanted
                .as_ref()
                .map(|topics| topics.iter().cloned().collect()),
            server_assignor: self.terms.remote_assignor.clone(),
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
                        group = self.terms.group_id,
                        "waiting for the group.instance.id to be released"
                    );
                }
                return self.retry(now);
            }
            code if code.is_retriable() || code == ErrorCode::UNKNOWN_SERVER_ERROR => {
                return self.retry(now);
            }
            code => return self.fail(self.terms.refusal(code, response.error_message.as_deref())),
        }
        let interval = Duration::from_millis(response.heartbeat_interval_ms.max(1) as u64);
        self.phase = Phase::Member { epoch: response.member_epoch };
        self.failures = 0;
        self.lease = Some(sent + self.terms.session_timeout.max(interval * 3));
        self.due = Some(sent + interval);
        let Some(assignment) = response.assignment else { return };
        let topics = assignment.topic_partitions.iter();
        let target = topics
            .flat_map(|topic| topic.partitions.iter().map(|&index| (topic.topic_id, index)))
            .collect();
        if target != self.target {
            // What left the target before it was started is free at once.
            self.has_news |=
                self.target.difference(&target).any(|slot| !self.held.contains_key(slot));
            self.target = target;
            self.unannounced = true;
        }
        self.stale |= self.unannounced;
    }

    fn retry(&mut self, now: Instant) {
        self.due = Some(now + self.terms.backoff(self.failures));
        self.failures += 1;
    }
}

impl Membership for Reconciler {
    fn subscribe(&mut self, topics: BTreeSet<String>) {
        if self.wanted.as_ref() != Some(&topics) {
            self.wanted = Some(topics);
            self.has_news = true;
            self.stale = true;
        }
    }

    fn leave(&mut self) {
        self.wanted = None;
    }

    fn abandon(&mut self) {
        self.wanted = None;
        if matches!(self.phase, Phase::Joining | Phase::Member { .. }) {
            self.restart(Phase::Leaving);
        }
    }

    fn handle_response(&mut self, now: Instant, response: Response) {
        let Some(sent) = self.in_flight.take() else { return };
        match response {
            // If the request failed, the session's end does the same job.
            _ if self.phase == Phase::Leaving => self.restart(Phase::Outside),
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
        let is_urgent = self.has_news && self.failures == 0;
        if !self.is_ready() || (!is_urgent && self.due.is_some_and(|due| now < due)) {
            return None;
        }
        self.has_news = false;
        self.in_flight = Some(now);
        Some(Action::Send(Request::ConsumerHeartbeat(self.heartbeat())))
    }

    fn deadline(&self) -> Option<Instant> {
        self.due.filter(|_| self.is_ready()).into_iter().chain(self.lease_end()).min()
    }

    fn watched(&self) -> BTreeSet<String> {
        self.wanted.clone().unwrap_or_default()
    }

    fn lacks_metadata(&self) -> bool {
        self.target.iter().any(|(topic, _)| !self.names.contains_key(topic))
    }

    fn metadata(&self) -> Option<GroupMetadata> {
        let Phase::Member { epoch } = self.phase else { return None };
        Some(self.terms.metadata(epoch, &self.member_id))
    }

    fn has_left(&self) -> bool {
        self.wanted.is_none() && self.phase == Phase::Outside
    }
}
