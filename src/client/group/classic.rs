//! Membership under the classic protocol, in which one of the members assigns the partitions.
//!
//! ```text
//! Unjoined → Joining → (the leader: Assigning) → Syncing → Stable
//!               ↑─────────── a rebalance, or any failure ────┘
//! ```

use std::collections::BTreeSet;
use std::time::Instant;

use kajaq_protocol::messages::heartbeat::HeartbeatRequest;
use kajaq_protocol::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse,
};
use kajaq_protocol::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use kajaq_protocol::messages::sync_group::{
    SyncGroupRequest, SyncGroupRequestAssignment, SyncGroupResponse,
};
use kajaq_protocol::{EncodeError, ErrorCode};

use super::assignor::{self, Member, PartitionCounts};
use super::embedded;
use super::membership::{
    Action, MemberConfig, Membership, Ownership, Request, Response, Topics, millis,
};
use crate::client::config::Assignor;
use crate::client::{Error, ErrorKind, GroupMetadata};

const PROTOCOL_TYPE: &str = "consumer";
const NO_GENERATION: i32 = -1;

pub(crate) struct Classic {
    config: MemberConfig,
    /// The topics to read; none if this is to be no member.
    subscription: Option<BTreeSet<String>>,
    /// The topics that the latest join named.
    joined_with: BTreeSet<String>,
    phase: Phase,
    ownership: Ownership,
    member_id: String,
    generation: i32,
    /// The generation of the latest assignment, which dates the claim to the partitions.
    assigned_in: i32,
    /// For the leader: every member's topics, and the counts on which the assignment rests.
    leader_metadata: Option<(BTreeSet<String>, PartitionCounts)>,
    /// When the unanswered request was sent.
    in_flight: Option<Instant>,
    /// No request is due before this.
    not_before: Option<Instant>,
    /// The coordinator keeps this member at least until then.
    session_expiry: Option<Instant>,
    failures: u32,
}

enum Phase {
    Unjoined,
    Joining,
    Assigning { assignor: Assignor, members: Vec<Member>, skip: bool },
    Syncing { assignor: Assignor, assignments: Vec<SyncGroupRequestAssignment> },
    Stable { rejoin: bool },
    Leaving,
}

impl Classic {
    pub fn new(config: MemberConfig) -> Self {
        Self {
            config,
            subscription: None,
            joined_with: BTreeSet::new(),
            phase: Phase::Unjoined,
            ownership: Ownership::default(),
            member_id: String::new(),
            generation: NO_GENERATION,
            assigned_in: NO_GENERATION,
            leader_metadata: None,
            in_flight: None,
            not_before: None,
            session_expiry: None,
            failures: 0,
        }
    }

    /// Partitions can be kept through a rebalance only if no strategy on offer would take them.
    fn is_cooperative(&self) -> bool {
        self.config.assignors.iter().all(|assignor| *assignor == Assignor::CooperativeSticky)
    }

    /// Makes the transitions that need no response from the coordinator.
    fn advance(&mut self, now: Instant) {
        if self.session_deadline().is_some_and(|end| end <= now) {
            tracing::warn!(
                group = self.config.group_id,
                "no response from the coordinator within session.timeout.ms"
            );
            self.reset_generation();
        }
        let must_rejoin = match self.phase {
            Phase::Unjoined if self.subscription.is_some() => return self.enter(Phase::Joining),
            Phase::Unjoined | Phase::Leaving => return,
            // Changing the topics back does not undo a revocation, so the need to rejoin stays.
            Phase::Stable { ref mut rejoin } => {
                *rejoin |= self.subscription.as_ref() != Some(&self.joined_with);
                *rejoin
            }
            Phase::Joining if self.in_flight.is_none() => true,
            // A member that leaves does not wait for a rebalance, which a slow member can hold up. It
            // takes part until it has handed over, since its last commit may need the new generation.
            _ => self.subscription.is_none(),
        };
        if !must_rejoin {
            return;
        }
        let keep = self.subscription.as_ref().filter(|_| self.is_cooperative());
        self.ownership.revoke_unless(|partition| {
            keep.is_some_and(|topics| topics.contains(partition.topic()))
        });
        if !self.ownership.is_settled() {
            return;
        }
        match (&self.subscription, &self.phase) {
            (None, _) => self.leave_group(),
            (Some(_), Phase::Joining) => {}
            (Some(_), _) => self.enter(Phase::Joining),
        }
    }

    /// The coordinator keeps a member for as long as it holds back the response to a join or sync.
    fn session_deadline(&self) -> Option<Instant> {
        let held = self.in_flight.is_some()
            && matches!(self.phase, Phase::Joining | Phase::Syncing { .. });
        self.session_expiry.filter(|_| !held && !self.ownership.is_empty())
    }

    /// Whether there is a request to send, once `not_before` has come.
    fn is_ready(&self) -> bool {
        self.in_flight.is_none()
            && match self.phase {
                Phase::Unjoined => false,
                Phase::Joining => self.ownership.is_settled(),
                _ => true,
            }
    }

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.in_flight = None;
        self.not_before = None;
    }

    fn leave_group(&mut self) {
        self.generation = NO_GENERATION;
        self.leader_metadata = None;
        // A static member's partitions wait for its return until its session ends (KIP-345).
        if self.member_id.is_empty() || self.config.instance_id.is_some() {
            return self.enter(Phase::Unjoined);
        }
        self.enter(Phase::Leaving);
    }

    fn reset_generation(&mut self) {
        self.ownership.lose_all();
        self.generation = NO_GENERATION;
        self.assigned_in = NO_GENERATION;
        self.leader_metadata = None;
        self.enter(Phase::Joining);
    }

    fn fail(&mut self, error: Error) {
        self.ownership.fail(error);
        self.subscription = None;
        self.leave_group();
    }

    fn request(&mut self) -> Result<Request, EncodeError> {
        let group_id = self.config.group_id.clone();
        let member_id = self.member_id.clone();
        let group_instance_id = self.config.instance_id.clone();
        let generation_id = self.generation;
        Ok(match &self.phase {
            Phase::Joining => {
                self.joined_with = self.subscription.clone().unwrap_or_default();
                let rack = self.config.rack.as_deref();
                let metadata = embedded::encode_subscription(
                    &self.joined_with,
                    self.ownership.owned(),
                    self.assigned_in,
                    rack,
                )?;
                let offer = |&assignor| JoinGroupRequestProtocol {
                    name: assignor::name(assignor).to_owned(),
                    metadata: metadata.clone(),
                };
                Request::Join(JoinGroupRequest {
                    group_id,
                    member_id,
                    group_instance_id,
                    session_timeout_ms: millis(self.config.session_timeout),
                    rebalance_timeout_ms: millis(self.config.rebalance_timeout),
                    protocol_type: PROTOCOL_TYPE.to_owned(),
                    protocols: self.config.assignors.iter().map(offer).collect(),
                    ..Default::default()
                })
            }
            Phase::Assigning { members, .. } => Request::Topics(topics_of(members)),
            Phase::Syncing { assignor, assignments } => Request::Sync(SyncGroupRequest {
                group_id,
                generation_id,
                member_id,
                group_instance_id,
                protocol_type: Some(PROTOCOL_TYPE.to_owned()),
                protocol_name: Some(assignor::name(*assignor).to_owned()),
                assignments: assignments.clone(),
            }),
            Phase::Stable { .. } => Request::Heartbeat(HeartbeatRequest {
                group_id,
                generation_id,
                member_id,
                group_instance_id,
            }),
            Phase::Leaving | Phase::Unjoined => Request::Leave(LeaveGroupRequest {
                group_id,
                members: vec![MemberIdentity {
                    member_id: member_id.clone(),
                    ..Default::default()
                }],
                member_id,
            }),
        })
    }

    fn handle_join(&mut self, now: Instant, sent: Instant, response: JoinGroupResponse) {
        if response.error_code == ErrorCode::MEMBER_ID_REQUIRED {
            self.member_id = response.member_id;
            return;
        }
        if !response.error_code.is_ok() {
            return self.handle_code(now, response.error_code);
        }
        self.member_id = response.member_id;
        self.generation = response.generation_id;
        // A repeated join whose first response was lost is answered at once, with no new session.
        if self.failures == 0 || now > sent + self.config.heartbeat_interval {
            self.session_expiry = Some(now + self.config.session_timeout);
        }
        self.leader_metadata = None;
        let chosen = response.protocol_name.unwrap_or_default();
        let Some(&assignor) =
            self.config.assignors.iter().find(|offer| assignor::name(**offer) == chosen)
        else {
            return self.fail(self.config.rejection(ErrorCode::INCONSISTENT_GROUP_PROTOCOL, None));
        };
        if response.leader != self.member_id {
            return self.enter(Phase::Syncing { assignor, assignments: Vec::new() });
        }
        let members = response.members.into_iter().map(|member| {
            // One member's garbled subscription must not stop all the others from reading.
            let subscription =
                embedded::decode_subscription(member.metadata).unwrap_or_else(|error| {
                    tracing::warn!(
                        member = member.member_id,
                        "assigning nothing to a member: {error}"
                    );
                    Member::default()
                });
            Member { id: member.member_id, instance_id: member.group_instance_id, ..subscription }
        });
        self.enter(Phase::Assigning {
            assignor,
            members: members.collect(),
            skip: response.skip_assignment,
        });
    }

    fn assign(&mut self, topics: &Topics) {
        let Phase::Assigning { assignor, members, skip } = &self.phase else { return };
        let names = topics_of(members);
        let counts = counts_of(&names, topics);
        // A static leader that returns to a stable group only watches the topics (KIP-814).
        let shares = if *skip { Vec::new() } else { assignor::assign(*assignor, members, &counts) };
        let assignments =
            members.iter().zip(shares).map(|(member, share)| SyncGroupRequestAssignment {
                member_id: member.id.clone(),
                // The names were read from the same format, so they fit it.
                assignment: embedded::encode_assignment(&share).unwrap_or_default(),
            });
        let phase = Phase::Syncing { assignor: *assignor, assignments: assignments.collect() };
        self.leader_metadata = Some((names, counts));
        self.enter(phase);
    }

    fn handle_sync(&mut self, now: Instant, response: SyncGroupResponse) {
        if !response.error_code.is_ok() {
            return self.handle_code(now, response.error_code);
        }
        let mut assigned = match embedded::decode_assignment(response.assignment) {
            Ok(assigned) => assigned,
            Err(error) => {
                let message = format!(
                    "the leader of group {} sent a bad assignment: {error}",
                    self.config.group_id
                );
                return self.fail(Error::new(ErrorKind::Protocol, message));
            }
        };
        self.failures = 0;
        self.assigned_in = self.generation;
        self.session_expiry = Some(now + self.config.session_timeout);

        // A static member that restarts with other topics is handed its old partitions, and one that
        // has unsubscribed and subscribed again during the rebalance may still be giving them up.
        let count = assigned.len();
        assigned.retain(|partition| {
            self.subscription.as_ref().is_some_and(|topics| topics.contains(partition.topic()))
                && !self.ownership.is_revoking(partition)
        });
        let revoked = self.ownership.revoke_unless(|partition| assigned.contains(partition));
        let rejoin = revoked || assigned.len() < count;
        self.ownership.assign(assigned);
        self.enter(Phase::Stable { rejoin });
        self.not_before = Some(now + self.config.heartbeat_interval);
    }

    fn handle_heartbeat(&mut self, now: Instant, sent: Instant, code: ErrorCode) {
        match (code, &mut self.phase) {
            (ErrorCode::NONE, _) => {}
            (ErrorCode::REBALANCE_IN_PROGRESS, Phase::Stable { rejoin }) => *rejoin = true,
            _ => return self.handle_code(now, code),
        }
        self.failures = 0;
        self.session_expiry = Some(sent + self.config.session_timeout);
        self.not_before = Some(sent + self.config.heartbeat_interval);
    }

    fn handle_code(&mut self, now: Instant, code: ErrorCode) {
        match code {
            ErrorCode::UNKNOWN_MEMBER_ID => {
                self.member_id.clear();
                self.reset_generation();
            }
            ErrorCode::ILLEGAL_GENERATION => self.reset_generation(),
            ErrorCode::REBALANCE_IN_PROGRESS => {
                self.session_expiry = Some(now + self.config.session_timeout);
                self.retry(now);
            }
            _ if code.is_retriable() || code == ErrorCode::UNKNOWN_SERVER_ERROR => self.retry(now),
            _ => self.fail(self.config.rejection(code, None)),
        }
    }

    fn retry(&mut self, now: Instant) {
        if !matches!(self.phase, Phase::Stable { .. }) {
            self.enter(Phase::Joining);
        }
        self.not_before = Some(now + self.config.backoff(self.failures));
        self.failures += 1;
    }
}

impl Membership for Classic {
    fn subscribe(&mut self, topics: BTreeSet<String>) {
        self.subscription = Some(topics);
    }

    fn leave(&mut self) {
        self.subscription = None;
    }

    fn abandon(&mut self) {
        self.subscription = None;
        self.ownership.lose_all();
        if !matches!(self.phase, Phase::Unjoined | Phase::Leaving) {
            self.leave_group();
        }
    }

    fn handle_response(&mut self, now: Instant, response: Response) {
        let Some(sent) = self.in_flight.take() else { return };
        if matches!(self.phase, Phase::Leaving) {
            // If the request failed, the session's end does the same job.
            self.member_id.clear();
            return self.enter(Phase::Unjoined);
        }
        match response {
            Response::Join(response) => self.handle_join(now, sent, response),
            Response::Topics(topics) => self.assign(&topics),
            Response::Sync(response) => self.handle_sync(now, response),
            Response::Heartbeat(response) => self.handle_heartbeat(now, sent, response.error_code),
            Response::Failed(error) if !error.is_retriable() => self.fail(error),
            _ => self.retry(now),
        }
    }

    fn handle_topics(&mut self, topics: &Topics) {
        if let (Phase::Stable { rejoin }, Some((names, counts))) =
            (&mut self.phase, &self.leader_metadata)
        {
            *rejoin |= counts_of(names, topics) != *counts;
        }
    }

    fn handle_applied(&mut self) {
        self.ownership.handle_applied();
    }

    fn poll(&mut self, now: Instant) -> Option<Action> {
        self.advance(now);
        if let Some(action) = self.ownership.poll() {
            return Some(action);
        }
        if !self.is_ready() || self.not_before.is_some_and(|due| now < due) {
            return None;
        }
        match self.request() {
            Ok(request) => {
                self.in_flight = Some(now);
                Some(Action::Send(request))
            }
            Err(error) => {
                self.fail(Error::new(ErrorKind::Usage, format!("cannot subscribe: {error}")));
                self.ownership.poll()
            }
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.not_before.filter(|_| self.is_ready()).into_iter().chain(self.session_deadline()).min()
    }

    fn watched(&self) -> BTreeSet<String> {
        let led = self.leader_metadata.iter().flat_map(|(names, _)| names);
        self.subscription.iter().flatten().chain(led).cloned().collect()
    }

    fn metadata(&self) -> Option<GroupMetadata> {
        (self.generation != NO_GENERATION)
            .then(|| self.config.metadata(self.generation, &self.member_id))
    }

    fn has_left(&self) -> bool {
        self.subscription.is_none() && matches!(self.phase, Phase::Unjoined)
    }
}

fn topics_of(members: &[Member]) -> BTreeSet<String> {
    members.iter().flat_map(|member| &member.topics).cloned().collect()
}

fn counts_of(names: &BTreeSet<String>, topics: &Topics) -> PartitionCounts {
    names.iter().filter_map(|name| Some((name.clone(), topics.get(name)?.1))).collect()
}
