//! Membership of consumer groups (KIP-848) and share groups, and listing and deleting any group.

use std::time::Instant;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::consumer_group_describe::{
    Assignment, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DescribedGroup,
    Member, TopicPartitions,
};
use kajaq_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};
use kajaq_protocol::messages::delete_groups::{
    DeletableGroupResult, DeleteGroupsRequest, DeleteGroupsResponse,
};
use kajaq_protocol::messages::list_groups::{ListGroupsRequest, ListGroupsResponse, ListedGroup};
use kajaq_protocol::messages::share_group_heartbeat::{
    ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse,
};

use super::RequestContext;
use crate::mock::error::{ApiError, code};
use crate::mock::group::{Group, Membership, assignment};
use crate::mock::state::State;
use crate::mock::topics::{PartitionId, Topics};

/// Every client is on loopback. Kafka writes an address as Java does.
pub(super) const CLIENT_HOST: &str = "/127.0.0.1";

pub(super) fn consumer_heartbeat(
    context: &RequestContext<'_>,
    request: ConsumerGroupHeartbeatRequest,
) -> ConsumerGroupHeartbeatResponse {
    let heartbeat = || {
        let State { groups, topics, cluster, .. } = &mut *context.core.lock();
        context.check_coordinator(cluster, &request.group_id)?;
        if request.member_epoch == 0 {
            let group = groups.entry(request.group_id.clone()).or_default();
            group.convert_if_empty(Membership::Consumer(Default::default()));
        }
        let Some(Group { membership: Membership::Consumer(group), .. }) =
            groups.get_mut(&request.group_id)
        else {
            return Err(not_found(&request.group_id, "consumer"));
        };
        let timeouts = context.core.settings.group_timeouts;
        group.heartbeat(request, &context.header.client_id, topics, timeouts, Instant::now())
    };
    heartbeat().unwrap_or_else(|ApiError { code, message }| ConsumerGroupHeartbeatResponse {
        error_code: code,
        error_message: Some(message),
        ..Default::default()
    })
}

pub(super) fn share_heartbeat(
    context: &RequestContext<'_>,
    request: ShareGroupHeartbeatRequest,
) -> ShareGroupHeartbeatResponse {
    let heartbeat = || {
        let State { groups, topics, cluster, .. } = &mut *context.core.lock();
        context.check_coordinator(cluster, &request.group_id)?;
        if request.member_epoch == 0 {
            let new = || Group {
                membership: Membership::Share(Default::default()),
                ..Default::default()
            };
            groups.entry(request.group_id.clone()).or_insert_with(new);
        }
        let Some(Group { membership: Membership::Share(group), .. }) =
            groups.get_mut(&request.group_id)
        else {
            return Err(not_found(&request.group_id, "share"));
        };
        group.heartbeat(request, topics, context.core.settings.group_timeouts, Instant::now())
    };
    heartbeat().unwrap_or_else(|ApiError { code, message }| ShareGroupHeartbeatResponse {
        error_code: code,
        error_message: Some(message),
        ..Default::default()
    })
}

fn not_found(group: &str, kind: &str) -> ApiError {
    ApiError::new(ErrorCode::GROUP_ID_NOT_FOUND, format!("{group} is not a {kind} group"))
}

pub(super) fn list(context: &RequestContext<'_>, request: ListGroupsRequest) -> ListGroupsResponse {
    if let Err(error) = context.check() {
        return ListGroupsResponse { error_code: error.code, ..Default::default() };
    }
    let passes = |filter: &[String], word: &str| {
        filter.is_empty() || filter.iter().any(|wanted| wanted.eq_ignore_ascii_case(word))
    };
    let state = context.core.lock();
    let groups = state.groups.iter().map(|(name, group)| ListedGroup {
        group_id: name.clone(),
        protocol_type: group.types().1.into(),
        group_state: group.state().into(),
        group_type: group.types().0.into(),
    });
    let groups = groups.filter(|group| {
        state.cluster.coordinator(&group.group_id) == Some(context.origin.broker)
            && passes(&request.states_filter, &group.group_state)
            && passes(&request.types_filter, &group.group_type)
    });
    ListGroupsResponse { groups: groups.collect(), ..Default::default() }
}

pub(super) fn describe(
    context: &RequestContext<'_>,
    request: ConsumerGroupDescribeRequest,
) -> ConsumerGroupDescribeResponse {
    const CONSUMER_PROTOCOL: i8 = 1;
    let State { groups, topics, cluster, .. } = &*context.core.lock();
    let describe = |name: &str| {
        context.check_coordinator(cluster, name)?;
        let found = groups.get(name).map(|group| (group.state(), &group.membership));
        let Some((state, Membership::Consumer(group))) = found else {
            return Err(not_found(name, "consumer"));
        };
        let members = group.members.iter().map(|(id, member)| Member {
            member_id: id.clone(),
            instance_id: member.instance_id.clone(),
            rack_id: None,
            member_epoch: member.epoch,
            client_id: member.client_id.clone(),
            client_host: CLIENT_HOST.into(),
            subscribed_topic_names: member.topics.clone(),
            subscribed_topic_regex: member.pattern.as_ref().map(|(text, _)| text.clone()),
            assignment: named(member.assigned.keys(), topics),
            target_assignment: named(&member.target, topics),
            member_type: CONSUMER_PROTOCOL,
        });
        Ok(DescribedGroup {
            group_state: state.into(),
            group_epoch: group.epoch,
            assignment_epoch: group.epoch,
            assignor_name: group.assignor().into(),
            members: members.collect(),
            ..Default::default()
        })
    };
    let groups = request.group_ids.into_iter().map(|group_id| {
        let described = describe(&group_id).unwrap_or_else(|ApiError { code, message }| {
            DescribedGroup { error_code: code, error_message: Some(message), ..Default::default() }
        });
        DescribedGroup { group_id, ..described }
    });
    ConsumerGroupDescribeResponse { groups: groups.collect(), ..Default::default() }
}

fn named<'a>(partitions: impl IntoIterator<Item = &'a PartitionId>, topics: &Topics) -> Assignment {
    let named = assignment(partitions).topic_partitions.into_iter().filter_map(|it| {
        let topic_name = topics.iter().find(|topic| topic.id == it.topic_id)?.name.clone();
        Some(TopicPartitions { topic_id: it.topic_id, topic_name, partitions: it.partitions })
    });
    Assignment { topic_partitions: named.collect() }
}

pub(super) fn delete(
    context: &RequestContext<'_>,
    request: DeleteGroupsRequest,
) -> DeleteGroupsResponse {
    let State { groups, shares, cluster, .. } = &mut *context.core.lock();
    let mut delete = |name: &str| {
        context.check_coordinator(cluster, name)?;
        if !groups.get(name).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?.is_empty() {
            return Err(ErrorCode::NON_EMPTY_GROUP);
        }
        groups.remove(name);
        shares.partitions.retain(|(group, _), _| group != name);
        Ok(())
    };
    let results = request.groups_names.into_iter().map(|group_id| DeletableGroupResult {
        error_code: code(delete(&group_id)),
        group_id,
        error_message: None,
    });
    DeleteGroupsResponse { results: results.collect(), ..Default::default() }
}
