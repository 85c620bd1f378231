//! The requests of the classic group protocol.

use std::time::Instant;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::describe_groups::{
    DescribeGroupsRequest, DescribeGroupsResponse, DescribedGroup, DescribedGroupMember,
};
use kajaq_protocol::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use kajaq_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use kajaq_protocol::messages::leave_group::{
    LeaveGroupRequest, LeaveGroupResponse, MemberResponse,
};
use kajaq_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use tokio::sync::oneshot::Receiver;

use super::RequestContext;
use super::groups::CLIENT_HOST;
use crate::mock::error::code;
use crate::mock::group::{ClassicGroup, MemberIdentity, Membership};
use crate::mock::state::State;

pub(super) async fn join(
    context: &RequestContext<'_>,
    request: JoinGroupRequest,
) -> JoinGroupResponse {
    let (name, member_id) = (request.group_id.clone(), request.member_id.clone());
    if !name.is_empty() && member_id.is_empty() {
        let State { groups, cluster, .. } = &mut *context.core.lock();
        if context.check_coordinator(cluster, &name).is_ok() {
            let group = groups.entry(name.clone()).or_default();
            group.convert_if_empty(Membership::default());
            if !matches!(group.membership, Membership::Classic(_)) {
                let error_code = ErrorCode::INCONSISTENT_GROUP_PROTOCOL;
                return JoinGroupResponse { error_code, ..Default::default() };
            }
        }
    }
    let (version, client_id) = (context.header.version, &context.header.client_id);
    let joined = with(context, &name, |group, now| group.join(request, version, client_id, now));
    let reject = |error_code| JoinGroupResponse { error_code, member_id, ..Default::default() };
    wait(joined).await.unwrap_or_else(reject)
}

pub(super) async fn sync(
    context: &RequestContext<'_>,
    request: SyncGroupRequest,
) -> SyncGroupResponse {
    let synced = with(context, &request.group_id.clone(), |group, now| group.sync(request, now));
    let reject = |error_code| SyncGroupResponse { error_code, ..Default::default() };
    wait(synced).await.unwrap_or_else(reject)
}

pub(super) fn heartbeat(
    context: &RequestContext<'_>,
    request: HeartbeatRequest,
) -> HeartbeatResponse {
    let identity = MemberIdentity::new(&request.member_id, &request.group_instance_id);
    let result = with(context, &request.group_id, |group, now| {
        group.heartbeat(identity, request.generation_id, now)
    });
    HeartbeatResponse { error_code: code(result), ..Default::default() }
}

pub(super) fn leave(
    context: &RequestContext<'_>,
    request: LeaveGroupRequest,
) -> LeaveGroupResponse {
    let leave = |id: &str, instance_id: &Option<String>| {
        let identity = MemberIdentity::new(id, instance_id);
        code(with(context, &request.group_id, |group, now| group.leave(identity, now)))
    };
    if let Err(error) = context.check_coordinator(&context.core.lock().cluster, &request.group_id) {
        return LeaveGroupResponse { error_code: error.code, ..Default::default() };
    }
    if context.header.version < 3 {
        let error_code = leave(&request.member_id, &None);
        return LeaveGroupResponse { error_code, ..Default::default() };
    }
    let members = request.members.into_iter().map(|member| MemberResponse {
        error_code: leave(&member.member_id, &member.group_instance_id),
        member_id: member.member_id,
        group_instance_id: member.group_instance_id,
    });
    LeaveGroupResponse { members: members.collect(), ..Default::default() }
}

/// Acts on the group that a member says it is in.
fn with<T>(
    context: &RequestContext<'_>,
    name: &str,
    act: impl FnOnce(&mut ClassicGroup, Instant) -> Result<T, ErrorCode>,
) -> Result<T, ErrorCode> {
    if name.is_empty() {
        return Err(ErrorCode::INVALID_GROUP_ID);
    }
    let mut state = context.core.lock();
    context.check_coordinator(&state.cluster, name)?;
    match state.groups.get_mut(name).map(|group| &mut group.membership) {
        Some(Membership::Classic(group)) => act(group, Instant::now()),
        _ => Err(ErrorCode::UNKNOWN_MEMBER_ID),
    }
}

async fn wait<T>(response: Result<Receiver<T>, ErrorCode>) -> Result<T, ErrorCode> {
    response?.await.map_err(|_| ErrorCode::UNKNOWN_MEMBER_ID)
}

pub(super) fn describe(
    context: &RequestContext<'_>,
    request: DescribeGroupsRequest,
) -> DescribeGroupsResponse {
    let state = context.core.lock();
    let groups = request.groups.into_iter().map(|group_id| {
        if let Err(error) = context.check_coordinator(&state.cluster, &group_id) {
            return DescribedGroup { error_code: error.code, group_id, ..Default::default() };
        }
        let found = state.groups.get(&group_id).map(|group| (group.state(), &group.membership));
        let Some((group_state, Membership::Classic(group))) = found else {
            // Before version 6 a missing group is not an error (KIP-1043).
            let missing = (context.header.version >= 6).then_some(ErrorCode::GROUP_ID_NOT_FOUND);
            let (error_code, group_state) = (missing.unwrap_or_default(), "Dead".into());
            return DescribedGroup { error_code, group_id, group_state, ..Default::default() };
        };
        let members = group.members.iter().map(|member| DescribedGroupMember {
            member_id: member.id.clone(),
            group_instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: CLIENT_HOST.into(),
            member_metadata: member.metadata(&group.protocol).cloned().unwrap_or_default(),
            member_assignment: member.assignment.clone(),
        });
        DescribedGroup {
            group_id,
            group_state: group_state.into(),
            protocol_type: group.protocol_type.clone(),
            protocol_data: group.protocol.clone(),
            members: members.collect(),
            ..Default::default()
        }
    });
    DescribeGroupsResponse { groups: groups.collect(), ..Default::default() }
}
