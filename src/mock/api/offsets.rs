//! The offsets that groups commit.

use std::time::Instant;

use kajaq_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
    OffsetCommitResponse, OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kajaq_protocol::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestTopics, OffsetFetchResponse, OffsetFetchResponseGroup,
    OffsetFetchResponsePartition, OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::RequestContext;
use crate::mock::group::MemberIdentity;
use crate::mock::state::State;

/// Kafka's default `offset.metadata.max.bytes`.
const MAX_METADATA: usize = 4096;

pub(super) fn commit(
    context: &RequestContext<'_>,
    request: OffsetCommitRequest,
) -> OffsetCommitResponse {
    let State { topics, groups, .. } = &mut *context.core.lock();
    let identity = MemberIdentity::new(&request.member_id, &request.group_instance_id);
    let generation = request.generation_id_or_member_epoch;
    let allowed = match groups.get_mut(&request.group_id) {
        Some(group) => group.allow_commit(identity, generation, Instant::now()),
        None if generation < 0 => Ok(()),
        None => Err(ErrorCode::ILLEGAL_GENERATION),
    };
    let mut store = |topic: &OffsetCommitRequestTopic, offset: &OffsetCommitRequestPartition| {
        let topic = topics.find(&topic.name, topic.topic_id).map_err(|error| error.code)?;
        topic.partition(offset.partition_index).map_err(|error| error.code)?;
        allowed?;
        if offset.committed_metadata.as_ref().is_some_and(|text| text.len() > MAX_METADATA) {
            return Err(ErrorCode::OFFSET_METADATA_TOO_LARGE);
        }
        let offsets = &mut groups.entry(request.group_id.clone()).or_default().offsets;
        let offsets = offsets.entry(topic.name.clone()).or_default();
        offsets.insert(offset.partition_index, offset.clone());
        Ok(())
    };
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|offset| OffsetCommitResponsePartition {
            partition_index: offset.partition_index,
            error_code: store(topic, offset).err().unwrap_or_default(),
        });
        let (name, topic_id) = (topic.name.clone(), topic.topic_id);
        OffsetCommitResponseTopic { name, topic_id, partitions: partitions.collect() }
    });
    OffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}

pub(super) fn fetch(
    context: &RequestContext<'_>,
    request: OffsetFetchRequest,
) -> OffsetFetchResponse {
    let state = &mut context.core.lock();
    if context.header.version >= 8 {
        let groups = request.groups.into_iter().map(|group| OffsetFetchResponseGroup {
            topics: fetch_group(state, &group.group_id, group.topics),
            group_id: group.group_id,
            error_code: ErrorCode::NONE,
        });
        return OffsetFetchResponse { groups: groups.collect(), ..Default::default() };
    }
    let wanted = request.topics.map(|topics| {
        topics.into_iter().map(|topic| by_name(topic.name, topic.partition_indexes)).collect()
    });
    let topics = fetch_group(state, &request.group_id, wanted).into_iter();
    let topics =
        topics.map(|it| OffsetFetchResponseTopic { name: it.name, partitions: it.partitions });
    OffsetFetchResponse { topics: topics.collect(), ..Default::default() }
}

fn by_name(name: String, partition_indexes: Vec<i32>) -> OffsetFetchRequestTopics {
    OffsetFetchRequestTopics { name, topic_id: Uuid::ZERO, partition_indexes }
}

fn fetch_group(
    state: &mut State,
    group: &str,
    wanted: Option<Vec<OffsetFetchRequestTopics>>,
) -> Vec<OffsetFetchResponseTopics> {
    let offsets = state.groups.get(group).map(|group| &group.offsets);
    let wanted = wanted.unwrap_or_else(|| {
        let all = offsets.into_iter().flatten();
        all.map(|(name, offsets)| by_name(name.clone(), offsets.keys().copied().collect()))
            .collect()
    });
    let handle_request = |mut wanted: OffsetFetchRequestTopics| {
        let mut error_code = ErrorCode::NONE;
        match state.topics.find(&wanted.name, wanted.topic_id) {
            Ok(topic) => (wanted.name, wanted.topic_id) = (topic.name.clone(), topic.id),
            Err(error) if wanted.topic_id != Uuid::ZERO => error_code = error.code,
            // Kafka answers for an unknown name that nothing is committed.
            Err(_) => {}
        }
        let offsets = offsets.and_then(|offsets| offsets.get(&wanted.name));
        let partitions = wanted.partition_indexes.into_iter().map(|partition_index| {
            let stored = offsets.and_then(|offsets| offsets.get(&partition_index));
            let metadata = stored.and_then(|stored| stored.committed_metadata.clone());
            OffsetFetchResponsePartition {
                partition_index,
                committed_offset: stored.map_or(-1, |stored| stored.committed_offset),
                committed_leader_epoch: stored.map_or(-1, |stored| stored.committed_leader_epoch),
                metadata: Some(metadata.unwrap_or_default()),
                error_code,
            }
        });
        let (name, topic_id) = (wanted.name, wanted.topic_id);
        OffsetFetchResponseTopics { name, topic_id, partitions: partitions.collect() }
    };
    wanted.into_iter().map(handle_request).collect()
}
