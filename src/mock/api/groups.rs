//! Group membership, and the requests that inspect and delete groups.

use std::time::Instant;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::delete_groups::{
    DeletableGroupResult, DeleteGroupsRequest, DeleteGroupsResponse,
};
use kajaq_protocol::messages::describe_groups::{
    DescribeGroupsRequest, DescribeGroupsResponse, DescribedGroup, DescribedGroupMember,
};
use kajaq_protocol::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use kajaq_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use kajaq_protocol::messages::leave_group::{
    LeaveGroupRequest, LeaveGroupResponse, MemberResponse,
};
use kajaq_protocol::messages::list_groups::{ListGroupsRequest, ListGroupsResponse, ListedGroup};
use kajaq_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use tokio::sync::oneshot::Receiver;

use super::RequestContext;
use crate::mock::group::{Group, MemberIdentity};

pub(super) async fn join(
    context: &RequestContext<'_>,
    request: JoinGroupRequest,
) -> JoinGroupResponse {
    let (name, member_id) = (request.group_id.clone(), request.member_id.clone());
    if !name.is_empty() && member_id.is_empty() {
        context.core.lock().groups.entry(name.clone()).or_default();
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
    HeartbeatResponse { error_code: result.err().unwrap_or_default(), ..Default::default() }
}

pub(super) fn leave(
    context: &RequestContext<'_>,
    request: LeaveGroupRequest,
) -> LeaveGroupResponse {
    let leave = |id: &str, instance_id: &Option<String>| {
        let identity = MemberIdentity::new(id, instance_id);
        with(context, &request.group_id, |group, now| group.leave(identity, now))
            .err()
            .unwrap_or_default()
    };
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
    act: impl FnOnce(&mut Group, Instant) -> Result<T, ErrorCode>,
) -> Result<T, ErrorCode> {
    if name.is_empty() {
        return Err(ErrorCode::INVALID_GROUP_ID);
    }
    let mut state = context.core.lock();
    act(state.groups.get_mut(name).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?, Instant::now())
}

async fn wait<T>(response: Result<Receiver<T>, ErrorCode>) -> Result<T, ErrorCode> {
    response?.await.map_err(|_| ErrorCode::UNKNOWN_MEMBER_ID)
}

pub(super) fn list(context: &RequestContext<'_>, request: ListGroupsRequest) -> ListGroupsResponse {
    let passes = |filter: &[String], word: &str| {
        filter.is_empty() || filter.iter().any(|wanted| wanted.eq_ignore_ascii_case(word))
    };
    let state = context.core.lock();
    let groups = state.groups.iter().map(|(name, group)| ListedGroup {
        group_id: name.clone(),
        protocol_type: group.protocol_type.clone(),
        group_state: group.state().into(),
        group_type: "classic".into(),
    });
    let groups = groups.filter(|group| {
        passes(&request.states_filter, &group.group_state)
            && passes(&request.types_filter, &group.group_type)
    });
    ListGroupsResponse { groups: groups.collect(), ..Default::default() }
}

pub(super) fn describe(
    context: &RequestContext<'_>,
    request: DescribeGroupsRequest,
) -> DescribeGroupsResponse {
    let state = context.core.lock();
    let groups = request.groups.into_iter().map(|group_id| {
        let Some(group) = state.groups.get(&group_id) else {
            // Before version 6 a missing group is not an error (KIP-1043).
            let missing = (context.header.version >= 6).then_some(ErrorCode::GROUP_ID_NOT_FOUND);
            let (error_code, group_state) = (missing.unwrap_or_default(), "Dead".into());
            return DescribedGroup { error_code, group_id, group_state, ..Default::default() };
        };
        let members = group.members.iter().map(|member| DescribedGroupMember {
            member_id: member.id.clone(),
            group_instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: format!("/{}", context.core.address.ip()),
            member_metadata: member.metadata(&group.protocol).cloned().unwrap_or_default(),
            member_assignment: member.assignment.clone(),
        });
        DescribedGroup {
            group_id,
            group_state: group.state().into(),
            protocol_type: group.protocol_type.clone(),
            protocol_data: group.protocol.clone(),
            members: members.collect(),
            ..Default::default()
        }
    });
    DescribeGroupsResponse { groups: groups.collect(), ..Default::default() }
}

pub(super) fn delete(
    context: &RequestContext<'_>,
    request: DeleteGroupsRequest,
) -> DeleteGroupsResponse {
    let groups = &mut context.core.lock().groups;
    let results = request.groups_names.into_iter().map(|group_id| {
        let error_code = match groups.get(&group_id) {
            None => ErrorCode::GROUP_ID_NOT_FOUND,
            Some(group) if !group.members.is_empty() => ErrorCode::NON_EMPTY_GROUP,
            Some(_) => {
                groups.remove(&group_id);
                ErrorCode::NONE
            }
        };
        DeletableGroupResult { group_id, error_code, error_message: None }
    });
    DeleteGroupsResponse { results: results.collect(), ..Default::default() }
}
