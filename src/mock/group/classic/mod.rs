//! The coordinator's side of one classic group. It is told the time, and does no I/O.
//!
//! ```text
//! Empty ──join──▶ Joining ──all have joined──▶ Syncing ──the leader assigns──▶ Stable
//!                    ▲                            │                              │
//!                    └──── a member joins, leaves, changes or times out ─────────┘
//! ```

mod member;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::join_group::{
    JoinGroupRequest, JoinGroupResponse, JoinGroupResponseMember,
};
use kajaq_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use tokio::sync::oneshot::{self, Receiver};

use super::MemberIdentity;
use member::Member;

#[derive(Default)]
pub(in crate::mock) struct ClassicGroup {
    /// Oldest first.
    pub(in crate::mock) members: Vec<Member>,
    pub(in crate::mock) protocol_type: String,
    /// The assignor of this generation.
    pub(in crate::mock) protocol: String,
    phase: GroupState,
    generation: i32,
    leader: String,
    /// Member ids that were handed out and not yet used, and when each lapses (KIP-394).
    offered: BTreeMap<String, Instant>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum GroupState {
    #[default]
    Empty,
    Joining {
        deadline: Instant,
    },
    Syncing {
        deadline: Instant,
    },
    Stable,
}

impl ClassicGroup {
    /// Kafka's name for the phase.
    pub(super) fn state(&self) -> &'static str {
        match self.phase {
            GroupState::Empty => "Empty",
            GroupState::Joining { .. } => "PreparingRebalance",
            GroupState::Syncing { .. } => "CompletingRebalance",
            GroupState::Stable => "Stable",
        }
    }

    pub(in crate::mock) fn join(
        &mut self,
        mut request: JoinGroupRequest,
        version: i16,
        client_id: &str,
        now: Instant,
    ) -> Result<Receiver<JoinGroupResponse>, ErrorCode> {
        let (reply, response) = oneshot::channel();
        let position = self.admit(&request)?;
        let is_new_process = request.member_id.is_empty();
        if is_new_process {
            let prefix = &client_id[..client_id.floor_char_boundary(255)];
            request.member_id = format!("{prefix}-{:032x}", fastrand::u128(..));
            if version >= 4 && request.group_instance_id.is_none() {
                let session_timeout = Duration::from_millis(request.session_timeout_ms as u64);
                self.offered.insert(request.member_id.clone(), now + session_timeout);
                let (error_code, member_id) = (ErrorCode::MEMBER_ID_REQUIRED, request.member_id);
                let _ =
                    reply.send(JoinGroupResponse { error_code, member_id, ..Default::default() });
                return Ok(response);
            }
        }
        self.offered.remove(&request.member_id);
        self.protocol_type.clone_from(&request.protocol_type);
        let mut member = Member::new(request, client_id, now);
        member.joining = Some(reply);

        match position {
            Some(position) => self.rejoin(position, member, version, now),
            None => {
                self.members.push(member);
                self.rebalance(now);
            }
        }
        Ok(response)
    }

    /// Checks a JoinGroup, and returns the member's index if it already has one.
    fn admit(&self, request: &JoinGroupRequest) -> Result<Option<usize>, ErrorCode> {
        if request.session_timeout_ms <= 0 {
            return Err(ErrorCode::INVALID_SESSION_TIMEOUT);
        }
        let identity = MemberIdentity::new(&request.member_id, &request.group_instance_id);
        let position = match identity.id {
            "" => self.find_instance(identity),
            id if self.offered.contains_key(id) => None,
            _ => Some(self.find(identity)?),
        };
        let others = || (0..).zip(&self.members).filter(|(index, _)| Some(*index) != position);
        let all_know = |name| others().all(|(_, member)| member.metadata(name).is_some());
        if !request.protocols.iter().any(|protocol| all_know(&protocol.name))
            || (others().next().is_some() && request.protocol_type != self.protocol_type)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        Ok(position)
    }

    fn rejoin(&mut self, position: usize, mut member: Member, version: i16, now: Instant) {
        member.assignment = self.members[position].assignment.clone();
        let mut old = std::mem::replace(&mut self.members[position], member);
        let member = &self.members[position];
        // A static member that has restarted replaces its old member id (KIP-345).
        let restarted = member.id != old.id;
        let leads = old.id == self.leader;
        let undisturbed = match self.phase {
            GroupState::Stable if restarted => member.metadata(&self.protocol).is_some(),
            // The leader rejoins to have new partitions assigned.
            GroupState::Stable => member.protocols == old.protocols && !leads,
            GroupState::Syncing { .. } => member.protocols == old.protocols && !restarted,
            GroupState::Empty | GroupState::Joining { .. } => false,
        };
        let code = match restarted {
            true => ErrorCode::FENCED_INSTANCE_ID,
            false => ErrorCode::REBALANCE_IN_PROGRESS,
        };
        old.reject_join(code);
        old.reject_sync(code, now);
        if leads {
            self.leader.clone_from(&member.id);
        }
        if !undisturbed {
            return self.rebalance(now);
        }
        let mut response = self.joined(&member.id);
        if restarted && leads {
            // It must not assign again, and before KIP-814 the only way to say so is to deny it leads.
            response.skip_assignment = true;
            if version < 9 {
                (response.leader, response.members) = (old.id, Vec::new());
            }
        }
        if let Some(reply) = self.members[position].joining.take() {
            let _ = reply.send(response);
        }
    }

    /// Makes every member join again, and starts the next generation if all have.
    fn rebalance(&mut self, now: Instant) {
        if !matches!(self.phase, GroupState::Joining { .. }) {
            for member in &mut self.members {
                member.reject_sync(ErrorCode::REBALANCE_IN_PROGRESS, now);
            }
            self.phase = GroupState::Joining { deadline: self.deadline(now) };
        }
        if self.members.iter().any(|member| member.joining.is_none()) {
            return;
        }
        self.generation += 1;
        let Some(oldest) = self.members.first() else {
            (self.phase, self.protocol) = (GroupState::Empty, String::new());
            return;
        };
        self.leader.clone_from(&oldest.id);
        self.protocol = self.elect_protocol().unwrap_or_default().to_owned();
        self.phase = GroupState::Syncing { deadline: self.deadline(now) };
        let responses: Vec<_> = self.members.iter().map(|member| self.joined(&member.id)).collect();
        for (member, response) in self.members.iter_mut().zip(responses) {
            member.last_heard = now;
            member.assignment.clear();
            if let Some(reply) = member.joining.take() {
                let _ = reply.send(response);
            }
        }
    }

    fn deadline(&self, now: Instant) -> Instant {
        now + self.members.iter().map(|member| member.rebalance_timeout).max().unwrap_or_default()
    }

    /// Each member votes for its favourite among the assignors that all know. Age breaks a tie.
    fn elect_protocol(&self) -> Option<&str> {
        let all_know = |name: &&str| self.members.iter().all(|it| it.metadata(name).is_some());
        let favourites = self.members.iter().filter_map(|member| {
            member.protocols.iter().map(|protocol| protocol.name.as_str()).find(all_know)
        });
        let votes: Vec<_> = favourites.collect();
        let count = |name: &&str| votes.iter().filter(|vote| *vote == name).count();
        votes.iter().copied().rev().max_by_key(count)
    }

    fn joined(&self, member_id: &str) -> JoinGroupResponse {
        let members = self.members.iter().filter(|_| member_id == self.leader);
        let members = members.map(|member| JoinGroupResponseMember {
            member_id: member.id.clone(),
            group_instance_id: member.instance_id.clone(),
            metadata: member.metadata(&self.protocol).cloned().unwrap_or_default(),
        });
        JoinGroupResponse {
            generation_id: self.generation,
            protocol_type: Some(self.protocol_type.clone()),
            protocol_name: Some(self.protocol.clone()),
            leader: self.leader.clone(),
            member_id: member_id.to_owned(),
            members: members.collect(),
            ..Default::default()
        }
    }

    pub(in crate::mock) fn sync(
        &mut self,
        request: SyncGroupRequest,
        now: Instant,
    ) -> Result<Receiver<SyncGroupResponse>, ErrorCode> {
        let identity = MemberIdentity::new(&request.member_id, &request.group_instance_id);
        let position = self.heartbeat(identity, request.generation_id, now)?;
        let (reply, response) = oneshot::channel();
        self.members[position].reject_sync(ErrorCode::REBALANCE_IN_PROGRESS, now);
        self.members[position].syncing = Some(reply);
        if self.phase != GroupState::Stable && request.member_id == self.leader {
            for given in request.assignments {
                if let Some(member) = self.members.iter_mut().find(|it| it.id == given.member_id) {
                    member.assignment = given.assignment;
                }
            }
            self.phase = GroupState::Stable;
        }
        if self.phase == GroupState::Stable {
            for member in &mut self.members {
                let Some(reply) = member.syncing.take() else { continue };
                member.last_heard = now;
                let _ = reply.send(SyncGroupResponse {
                    protocol_type: Some(self.protocol_type.clone()),
                    protocol_name: Some(self.protocol.clone()),
                    assignment: member.assignment.clone(),
                    ..Default::default()
                });
            }
        }
        Ok(response)
    }

    /// Renews a member's session, and returns its index unless it must rejoin.
    pub(in crate::mock) fn heartbeat(
        &mut self,
        identity: MemberIdentity<'_>,
        generation: i32,
        now: Instant,
    ) -> Result<usize, ErrorCode> {
        let position = self.check_member(identity, generation, now)?;
        match self.phase {
            GroupState::Joining { .. } => Err(ErrorCode::REBALANCE_IN_PROGRESS),
            _ => Ok(position),
        }
    }

    /// Members may commit until they rejoin, and non-members only while there are no members.
    pub(super) fn allow_commit(
        &mut self,
        identity: MemberIdentity<'_>,
        generation: i32,
        now: Instant,
    ) -> Result<(), ErrorCode> {
        if generation < 0 && self.members.is_empty() {
            return Ok(());
        }
        self.check_member(identity, generation, now)?;
        match self.phase {
            GroupState::Syncing { .. } => Err(ErrorCode::REBALANCE_IN_PROGRESS),
            _ => Ok(()),
        }
    }

    pub(super) fn check_member(
        &mut self,
        identity: MemberIdentity<'_>,
        generation: i32,
        now: Instant,
    ) -> Result<usize, ErrorCode> {
        let position = self.find(identity)?;
        if generation != self.generation {
            return Err(ErrorCode::ILLEGAL_GENERATION);
        }
        self.members[position].last_heard = now;
        Ok(position)
    }

    pub(in crate::mock) fn leave(
        &mut self,
        identity: MemberIdentity<'_>,
        now: Instant,
    ) -> Result<(), ErrorCode> {
        if self.offered.remove(identity.id).is_some() {
            return Ok(());
        }
        let position = match identity.id {
            // An administrator names a static member by its instance id alone.
            "" => self.find_instance(identity).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?,
            _ => self.find(identity)?,
        };
        let mut member = self.members.remove(position);
        member.reject_join(ErrorCode::UNKNOWN_MEMBER_ID);
        member.reject_sync(ErrorCode::UNKNOWN_MEMBER_ID, now);
        self.rebalance(now);
        Ok(())
    }

    /// Removes members whose session has expired, or that hold up a rebalance beyond its deadline.
    pub(super) fn tick(&mut self, now: Instant) {
        self.offered.retain(|_, lapses| now < *lapses);
        let overdue = match self.phase {
            GroupState::Joining { deadline } | GroupState::Syncing { deadline } => deadline <= now,
            GroupState::Empty | GroupState::Stable => false,
        };
        let before = self.members.len();
        self.members.retain(|member| member.is_alive(now) && (!overdue || member.is_waiting()));
        if self.members.len() < before {
            self.rebalance(now);
        }
    }

    fn find(&self, identity: MemberIdentity<'_>) -> Result<usize, ErrorCode> {
        let position = self.members.iter().position(|member| member.id == identity.id);
        match self.find_instance(identity) {
            Some(holder) if Some(holder) != position => Err(ErrorCode::FENCED_INSTANCE_ID),
            _ => position.ok_or(ErrorCode::UNKNOWN_MEMBER_ID),
        }
    }

    fn find_instance(&self, identity: MemberIdentity<'_>) -> Option<usize> {
        let wanted = identity.instance_id?;
        self.members.iter().position(|member| member.instance_id.as_deref() == Some(wanted))
    }
}
