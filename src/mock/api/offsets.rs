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
use kajaq_protocol::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
    TxnOffsetCommitResponse, TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::RequestContext;
use crate::mock::group::{MemberIdentity, Offset};
use crate::mock::state::State;
use crate::mock::topics::Topics;
use crate::mock::transaction::{Participant, ProducerIdAndEpoch, WriteProtocol};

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
    let mut store = |topic: &OffsetCommitRequestTopic, wanted: &OffsetCommitRequestPartition| {
        let (offset, leader_epoch) = (wanted.committed_offset, wanted.committed_leader_epoch);
        let offset = Offset { offset, leader_epoch, metadata: wanted.committed_metadata.clone() };
        let partition = find(topics, &topic.name, topic.topic_id, wanted.partition_index)?;
        allowed.and(check_metadata(&offset))?;
        groups.entry(request.group_id.clone()).or_default().offsets.store(partition, offset, None);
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

pub(super) fn commit_in_transaction(
    context: &RequestContext<'_>,
    request: TxnOffsetCommitRequest,
) -> TxnOffsetCommitResponse {
    let State { topics, groups, transactions, .. } = &mut *context.core.lock();
    let (version, now) = (context.header.version, Instant::now());
    let producer = ProducerIdAndEpoch { id: request.producer_id, epoch: request.producer_epoch };
    let identity = MemberIdentity::new(&request.member_id, &request.group_instance_id);
    let generation = request.generation_id_or_member_epoch;
    let (id, group) = (&request.transactional_id, Participant::Group(request.group_id.clone()));
    let admitted =
        transactions.admit_write(id, producer, group, WriteProtocol::of(version, 4), now);
    let allowed = admitted.and_then(|()| match groups.get_mut(&request.group_id) {
        Some(group) => group.allow_transactional_commit(identity, generation, now),
        None if generation < 0 => Ok(()),
        None if version >= 6 => Err(ErrorCode::GROUP_ID_NOT_FOUND),
        None => Err(ErrorCode::ILLEGAL_GENERATION),
    });
    let mut store = |topic: &TxnOffsetCommitRequestTopic,
                     wanted: &TxnOffsetCommitRequestPartition| {
        let (offset, leader_epoch) = (wanted.committed_offset, wanted.committed_leader_epoch);
        let offset = Offset { offset, leader_epoch, metadata: wanted.committed_metadata.clone() };
        let partition = find(topics, &topic.name, topic.topic_id, wanted.partition_index)?;
        allowed.and(check_metadata(&offset))?;
        let offsets = &mut groups.entry(request.group_id.clone()).or_default().offsets;
        offsets.store(partition, offset, Some(producer.id));
        Ok(())
    };
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|offset| TxnOffsetCommitResponsePartition {
            partition_index: offset.partition_index,
            error_code: store(topic, offset).err().unwrap_or_default(),
        });
        let (name, topic_id) = (topic.name.clone(), topic.topic_id);
        TxnOffsetCommitResponseTopic { name, topic_id, partitions: partitions.collect() }
    });
    TxnOffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}

/// A partition that exists, as its topic's name and its index.
fn find(topics: &mut Topics, name: &str, id: Uuid, index: i32) -> Result<(String, i32), ErrorCode> {
    let topic = topics.find(name, id).map_err(|error| error.code)?;
    topic.partition(index).map_err(|error| error.code)?;
    Ok((topic.name.clone(), index))
}

fn check_metadata(offset: &Offset) -> Result<(), ErrorCode> {
    match &offset.metadata {
        Some(text) if text.len() > MAX_METADATA => Err(ErrorCode::OFFSET_METADATA_TOO_LARGE),
        _ => Ok(()),
    }
}

pub(super) fn fetch(
    context: &RequestContext<'_>,
    request: OffsetFetchRequest,
) -> OffsetFetchResponse {
    let state = &mut context.core.lock();
    if context.header.version >= 8 {
        let groups = request.groups.into_iter().map(|group| OffsetFetchResponseGroup {
            topics: fetch_group(state, &group.group_id, group.topics, request.require_stable),
            group_id: group.group_id,
            error_code: ErrorCode::NONE,
        });
        return OffsetFetchResponse { groups: groups.collect(), ..Default::default() };
    }
    let wanted = request.topics.map(|topics| {
        topics.into_iter().map(|topic| by_name(topic.name, topic.partition_indexes)).collect()
    });
    let topics = fetch_group(state, &request.group_id, wanted, request.require_stable).into_iter();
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
    require_stable: bool,
) -> Vec<OffsetFetchResponseTopics> {
    let offsets = state.groups.get(group).map(|group| &group.offsets);
    let wanted = wanted.unwrap_or_else(|| {
        let all = offsets.into_iter().flat_map(|offsets| offsets.partitions());
        all.map(|(name, partitions)| by_name(name, partitions)).collect()
    });
    let handle_request = |mut wanted: OffsetFetchRequestTopics| {
        let mut error_code = ErrorCode::NONE;
        match state.topics.find(&wanted.name, wanted.topic_id) {
            Ok(topic) => (wanted.name, wanted.topic_id) = (topic.name.clone(), topic.id),
            Err(error) if wanted.topic_id != Uuid::ZERO => error_code = error.code,
            // Kafka answers for an unknown name that nothing is committed.
            Err(_) => {}
        }
        let partitions = wanted.partition_indexes.into_iter().map(|partition_index| {
            let partition = (wanted.name.clone(), partition_index);
            let unstable = require_stable && offsets.is_some_and(|it| it.is_pending(&partition));
            let stored = offsets.and_then(|offsets| offsets.get(&partition)).filter(|_| !unstable);
            let metadata = stored.and_then(|stored| stored.metadata.clone());
            OffsetFetchResponsePartition {
                partition_index,
                committed_offset: stored.map_or(-1, |stored| stored.offset),
                committed_leader_epoch: stored.map_or(-1, |stored| stored.leader_epoch),
                metadata: Some(metadata.unwrap_or_default()),
                error_code: if unstable { ErrorCode::UNSTABLE_OFFSET_COMMIT } else { error_code },
            }
        });
        let partitions = partitions.collect();
        let (name, topic_id) = (wanted.name, wanted.topic_id);
        OffsetFetchResponseTopics { name, topic_id, partitions }
    };
    wanted.into_iter().map(handle_request).collect()
}
