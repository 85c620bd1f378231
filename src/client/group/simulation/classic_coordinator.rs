//! A model of Kafka's coordinator for classic groups.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::heartbeat::HeartbeatResponse;
use kajaq_protocol::messages::join_group::{
    JoinGroupRequest, JoinGroupResponse, JoinGroupResponseMember,
};
use kajaq_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

use super::{Call, Coordinator, Outbox, REBALANCE, Request, Response, SESSION, Ticks, Topics};

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    Preparing {
        until: Ticks,
    },
    Completing,
    #[default]
    Stable,
}

#[derive(Default)]
struct Member {
    client: usize,
    subscription: Bytes,
    assignment: Bytes,
    joining: Option<Call>,
    syncing: Option<Call>,
    heard: Ticks,
}

#[derive(Default)]
pub(super) struct ClassicCoordinator {
    state: State,
    generation: i32,
    protocol: String,
    leader: String,
    members: BTreeMap<String, Member>,
    /// Ids that were handed out, and have yet to be used.
    offered: BTreeSet<String>,
}

fn refuse_join(error_code: ErrorCode, member_id: String) -> Response {
    Response::Join(JoinGroupResponse { error_code, member_id, ..Default::default() })
}

fn synced(error_code: ErrorCode, assignment: Bytes) -> Response {
    Response::Sync(SyncGroupResponse { error_code, assignment, ..Default::default() })
}

impl ClassicCoordinator {
    fn rebalance(&mut self, now: Ticks, outbox: &mut Outbox) {
        for member in self.members.values_mut() {
            if let Some(call) = member.syncing.take() {
                member.heard = now;
                outbox.replies.push((call, synced(ErrorCode::REBALANCE_IN_PROGRESS, Bytes::new())));
            }
        }
        if !matches!(self.state, State::Preparing { .. }) {
            self.state = State::Preparing { until: now + REBALANCE };
        }
    }

    fn remove(&mut self, id: &str, outbox: &mut Outbox) -> bool {
        let Some(member) = self.members.remove(id) else { return false };
        let unknown = ErrorCode::UNKNOWN_MEMBER_ID;
        outbox
            .replies
            .extend(member.joining.map(|call| (call, refuse_join(unknown, String::new()))));
        outbox.replies.extend(member.syncing.map(|call| (call, synced(unknown, Bytes::new()))));
        true
    }

    fn joined(&self, member_id: &str) -> Response {
        let members =
            self.members.iter().filter(|_| member_id == self.leader).map(|(id, member)| {
                JoinGroupResponseMember {
                    member_id: id.clone(),
                    metadata: member.subscription.clone(),
                    ..Default::default()
                }
            });
        Response::Join(JoinGroupResponse {
            generation_id: self.generation,
            protocol_name: Some(self.protocol.clone()),
            leader: self.leader.clone(),
            member_id: member_id.into(),
            members: members.collect(),
            ..Default::default()
        })
    }

    fn join(
        &mut self,
        now: Ticks,
        call: Call,
        mut request: JoinGroupRequest,
        outbox: &mut Outbox,
    ) -> Option<Response> {
        let (id, offer) = (request.member_id, request.protocols.remove(0));
        if id.is_empty() {
            let id = format!("member-{}", call.number);
            self.offered.insert(id.clone());
            return Some(refuse_join(ErrorCode::MEMBER_ID_REQUIRED, id));
        }
        if self.offered.remove(&id) {
            self.members.insert(id.clone(), Member { client: call.client, ..Member::default() });
        }
        let Some(member) = self.members.get_mut(&id) else {
            return Some(refuse_join(ErrorCode::UNKNOWN_MEMBER_ID, String::new()));
        };
        // A member that asks the same again is taken to have missed the answer.
        let is_repeat = member.subscription == offer.metadata
            && (self.state == State::Completing
                || (self.state == State::Stable && id != self.leader));
        if is_repeat {
            return Some(self.joined(&id));
        }
        (member.subscription, member.joining, self.protocol) =
            (offer.metadata, Some(call), offer.name);
        self.rebalance(now, outbox);
        None
    }

    fn check(&mut self, now: Ticks, member_id: &str, generation: i32) -> ErrorCode {
        let Some(member) = self.members.get_mut(member_id) else {
            return ErrorCode::UNKNOWN_MEMBER_ID;
        };
        if generation != self.generation {
            return ErrorCode::ILLEGAL_GENERATION;
        }
        member.heard = now;
        if matches!(self.state, State::Preparing { .. }) {
            ErrorCode::REBALANCE_IN_PROGRESS
        } else {
            ErrorCode::NONE
        }
    }

    fn sync(
        &mut self,
        now: Ticks,
        call: Call,
        request: SyncGroupRequest,
        outbox: &mut Outbox,
    ) -> Option<Response> {
        let code = self.check(now, &request.member_id, request.generation_id);
        if !code.is_ok() {
            return Some(synced(code, Bytes::new()));
        }
        self.members.get_mut(&request.member_id)?.syncing = Some(call);
        if self.state == State::Completing && request.member_id == self.leader {
            self.state = State::Stable;
            for share in request.assignments {
                self.members.get_mut(&share.member_id).expect("a member").assignment =
                    share.assignment;
            }
        }
        for member in self.members.values_mut().filter(|_| self.state == State::Stable) {
            if let Some(call) = member.syncing.take() {
                member.heard = now;
                outbox.replies.push((call, synced(ErrorCode::NONE, member.assignment.clone())));
            }
        }
        None
    }
}

impl Coordinator for ClassicCoordinator {
    fn handle(&mut self, now: Ticks, call: Call, request: Request, outbox: &mut Outbox) {
        let response = match request {
            Request::Join(request) => self.join(now, call, request, outbox),
            Request::Sync(request) => self.sync(now, call, request, outbox),
            Request::Heartbeat(request) => {
                let error_code = self.check(now, &request.member_id, request.generation_id);
                Some(Response::Heartbeat(HeartbeatResponse { error_code, ..Default::default() }))
            }
            Request::Leave(request) => {
                if self.remove(&request.member_id, outbox) {
                    self.rebalance(now, outbox);
                }
                Some(Response::Leave(Default::default()))
            }
            other => panic!("a classic member sent {other:?}"),
        };
        outbox.replies.extend(response.map(|response| (call, response)));
    }

    fn tick(&mut self, now: Ticks, _: &Topics, outbox: &mut Outbox) {
        let is_silent = |member: &Member| {
            member.joining.or(member.syncing).is_none() && now > member.heard + SESSION
        };
        let silent: Vec<_> = self.members.extract_if(.., |_, member| is_silent(member)).collect();
        for (id, member) in silent {
            outbox.expired.push((member.client, id));
            self.rebalance(now, outbox);
        }
        let State::Preparing { until } = self.state else { return };
        if now < until && self.members.values().any(|member| member.joining.is_none()) {
            return;
        }
        self.members.retain(|_, member| member.joining.is_some());
        self.generation += 1;
        self.state = State::Completing;
        if !self.members.contains_key(&self.leader) {
            self.leader = self.members.keys().next().cloned().unwrap_or_default();
        }
        let joining =
            self.members.iter().filter_map(|(id, member)| Some((member.joining?, self.joined(id))));
        outbox.replies.extend(joining);
        for member in self.members.values_mut() {
            (member.joining, member.assignment, member.heard) = (None, Bytes::new(), now);
        }
    }

    fn knows(&self, member_id: &str) -> bool {
        self.members.contains_key(member_id)
    }

    fn forget(&mut self, outbox: &mut Outbox) {
        while let Some(id) = self.members.keys().next().cloned() {
            self.remove(&id, outbox);
        }
        *self = Self::default();
    }
}
