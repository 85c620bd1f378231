//! The offsets that groups commit.

use std::time::Instant;

use kajaq_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestTopic, OffsetCommitResponse,
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kajaq_protocol::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteResponse, OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
};
use kajaq_protocol::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestTopics, OffsetFetchResponse, OffsetFetchResponseGroup,
    OffsetFetchResponsePartition, OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use kajaq_protocol::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestTopic, TxnOffsetCommitResponse,
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::RequestContext;
use crate::mock::error::{ApiError, code, split};
use crate::mock::group::{MemberIdentity, Offset};
use crate::mock::state::State;
use crate::mock::transaction::{Participant, ProducerIdAndEpoch, WriteProtocol};

/// Kafka's default `offset.metadata.max.bytes`.
const MAX_METADATA: usize = 4096;

/// Who commits, under either API.
struct Committer<'a> {
    group: &'a str,
    identity: MemberIdentity<'a>,
    generation: i32,
    /// That of the transaction, if there is one.
    producer_id: Option<i64>,
    /// Whether the version has the error codes of KIP-848.
    knows_member_epochs: bool,
}

impl Committer<'_> {
    fn store(
        &self,
        context: &RequestContext<'_>,
        topic: (&str, Uuid),
        index: i32,
        offset: Offset,
    ) -> Result<(), ErrorCode> {
        let State { topics, groups, cluster, .. } = &mut *context.core.lock();
        context.check_coordinator(cluster, self.group)?;
        let found = context.partition(topics, topic, index)?;
        let (is_transactional, now) = (self.producer_id.is_some(), Instant::now());
        let allowed = match groups.get_mut(self.group) {
            Some(group) => {
                group.allow_commit(self.identity, self.generation, found.id, is_transactional, now)
            }
            None if self.generation < 0 => Ok(()),
            None => Err(ErrorCode::GROUP_ID_NOT_FOUND),
        };
        allowed.map_err(|code| match code {
            ErrorCode::GROUP_ID_NOT_FOUND | ErrorCode::STALE_MEMBER_EPOCH
                if !self.knows_member_epochs =>
            {
                ErrorCode::ILLEGAL_GENERATION
            }
            code => code,
        })?;
        if offset.metadata.as_ref().is_some_and(|text| text.len() > MAX_METADATA) {
            return Err(ErrorCode::OFFSET_METADATA_TOO_LARGE);
        }
        let offsets = &mut groups.entry(self.group.to_owned()).or_default().offsets;
        offsets.store((found.topic.to_owned(), index), offset, self.producer_id);
        Ok(())
    }
}

pub(super) fn commit(
    context: &RequestContext<'_>,
    request: OffsetCommitRequest,
) -> OffsetCommitResponse {
    let committer = Committer {
        group: &request.group_id,
        identity: MemberIdentity::new(&request.member_id, &request.group_instance_id),
        generation: request.generation_id_or_member_epoch,
        producer_id: None,
        knows_member_epochs: context.header.version >= 9,
    };
    let topics = request.topics.into_iter().map(
        |OffsetCommitRequestTopic { name, topic_id, partitions }| {
            let partitions = partitions.into_iter().map(|it| {
                let offset = Offset::new(
                    it.committed_offset,
                    it.committed_leader_epoch,
                    it.committed_metadata,
                );
                let stored =
                    committer.store(context, (&name, topic_id), it.partition_index, offset);
                OffsetCommitResponsePartition {
                    partition_index: it.partition_index,
                    error_code: code(stored),
                }
            });
            OffsetCommitResponseTopic { partitions: partitions.collect(), name, topic_id }
        },
    );
    OffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}

pub(super) fn commit_in_transaction(
    context: &RequestContext<'_>,
    request: TxnOffsetCommitRequest,
) -> TxnOffsetCommitResponse {
    let committer = Committer {
        group: &request.group_id,
        identity: MemberIdentity::new(&request.member_id, &request.group_instance_id),
        generation: request.generation_id_or_member_epoch,
        producer_id: Some(request.producer_id),
        knows_member_epochs: context.header.version >= 6,
    };
    let admit = || {
        let State { transactions, cluster, .. } = &mut *context.core.lock();
        context.check_coordinator(cluster, committer.group)?;
        let producer =
            ProducerIdAndEpoch { id: request.producer_id, epoch: request.producer_epoch };
        let group = Participant::Group(committer.group.to_owned());
        let protocol = WriteProtocol::of(context.header.version, 4);
        transactions.admit_write(
            &request.transactional_id,
            producer,
            group,
            protocol,
            Instant::now(),
        )
    };
    let admitted = admit();
    let topics = request.topics.into_iter().map(
        |TxnOffsetCommitRequestTopic { name, topic_id, partitions }| {
            let partitions = partitions.into_iter().map(|it| {
                let offset = Offset::new(
                    it.committed_offset,
                    it.committed_leader_epoch,
                    it.committed_metadata,
                );
                let store =
                    |()| committer.store(context, (&name, topic_id), it.partition_index, offset);
                let error_code = code(admitted.and_then(store));
                TxnOffsetCommitResponsePartition { partition_index: it.partition_index, error_code }
            });
            TxnOffsetCommitResponseTopic { partitions: partitions.collect(), name, topic_id }
        },
    );
    TxnOffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}

pub(super) fn delete(
    context: &RequestContext<'_>,
    request: OffsetDeleteRequest,
) -> OffsetDeleteResponse {
    let State { topics, groups, cluster, .. } = &mut *context.core.lock();
    let group = context.check_coordinator(cluster, &request.group_id).map_err(ErrorCode::from);
    let group =
        match group.and(groups.get_mut(&request.group_id).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)) {
            Ok(group) => group,
            Err(error_code) => return OffsetDeleteResponse { error_code, ..Default::default() },
        };
    let mut delete = |topic: &str, index| {
        context.partition(topics, (topic, Uuid::ZERO), index)?;
        if group.is_subscribed_to(topic) {
            return Err(ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC);
        }
        group.offsets.remove(|partition| (&*partition.0, partition.1) == (topic, index));
        Ok(())
    };
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|it| OffsetDeleteResponsePartition {
            partition_index: it.partition_index,
            error_code: code(delete(&topic.name, it.partition_index)),
        });
        OffsetDeleteResponseTopic { partitions: partitions.collect(), name: topic.name }
    });
    OffsetDeleteResponse { topics: topics.collect(), ..Default::default() }
}

pub(super) fn fetch(
    context: &RequestContext<'_>,
    request: OffsetFetchRequest,
) -> OffsetFetchResponse {
    let state = &mut context.core.lock();
    if context.header.version >= 8 {
        let groups = request.groups.into_iter().map(|group| {
            let found =
                fetch_group(context, state, &group.group_id, group.topics, request.require_stable);
            let (error_code, topics) = split(found);
            OffsetFetchResponseGroup { group_id: group.group_id, topics, error_code }
        });
        return OffsetFetchResponse { groups: groups.collect(), ..Default::default() };
    }
    let wanted = request.topics.map(|topics| {
        topics.into_iter().map(|topic| by_name(topic.name, topic.partition_indexes)).collect()
    });
    let found = fetch_group(context, state, &request.group_id, wanted, request.require_stable);
    let (error_code, topics) = split(found);
    let topics = topics
        .into_iter()
        .map(|it| OffsetFetchResponseTopic { name: it.name, partitions: it.partitions });
    OffsetFetchResponse { topics: topics.collect(), error_code, ..Default::default() }
}

fn by_name(name: String, partition_indexes: Vec<i32>) -> OffsetFetchRequestTopics {
    OffsetFetchRequestTopics { name, topic_id: Uuid::ZERO, partition_indexes }
}

fn fetch_group(
    context: &RequestContext<'_>,
    state: &mut State,
    group: &str,
    wanted: Option<Vec<OffsetFetchRequestTopics>>,
    require_stable: bool,
) -> Result<Vec<OffsetFetchResponseTopics>, ApiError> {
    context.check_coordinator(&state.cluster, group)?;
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
            let mut error_code = context
                .check_partition(&wanted.name, partition_index)
                .map_or_else(Into::into, |()| error_code);
            if require_stable && offsets.is_some_and(|it| it.is_pending(&partition)) {
                error_code = ErrorCode::UNSTABLE_OFFSET_COMMIT;
            }
            let stored = offsets.and_then(|it| it.get(&partition)).filter(|_| error_code.is_ok());
            let metadata = stored.and_then(|stored| stored.metadata.clone());
            OffsetFetchResponsePartition {
                partition_index,
                committed_offset: stored.map_or(-1, |stored| stored.offset),
                committed_leader_epoch: stored.map_or(-1, |stored| stored.leader_epoch),
                metadata: Some(metadata.unwrap_or_default()),
                error_code,
            }
        });
        let partitions = partitions.collect();
        let (name, topic_id) = (wanted.name, wanted.topic_id);
        OffsetFetchResponseTopics { name, topic_id, partitions }
    };
    Ok(wanted.into_iter().map(handle_request).collect())
}
