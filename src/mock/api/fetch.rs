//! Fetch, ListOffsets and OffsetForLeaderEpoch.

use std::time::Duration;

use bytes::Bytes;
use kajaq_protocol::messages::fetch::{
    FetchPartition, FetchRequest, FetchResponse, FetchTopic, FetchableTopicResponse, PartitionData,
};
use kajaq_protocol::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsPartitionResponse, ListOffsetsRequest, ListOffsetsResponse,
    ListOffsetsTopicResponse,
};
use kajaq_protocol::messages::offset_for_leader_epoch::{
    EpochEndOffset, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse,
    OffsetForLeaderPartition, OffsetForLeaderTopicResult,
};
use kajaq_protocol::{ErrorCode, Uuid};
use tokio::time::{Instant, timeout_at};

use super::RequestContext;
use crate::mock::error::{ApiError, code};
use crate::mock::state::State;

/// Kafka's default `fetch.max.bytes`.
const MAX_RESPONSE: i32 = 55 << 20;
const READ_COMMITTED: i8 = 1;

/// Waits until there are `min_bytes` to send, a partition fails, or the time is up.
pub(super) async fn fetch(context: &RequestContext<'_>, request: FetchRequest) -> FetchResponse {
    // A broker may decline to open a session (KIP-227), and this one always does.
    if request.session_epoch > 0 {
        let error_code = ErrorCode::FETCH_SESSION_ID_NOT_FOUND;
        return FetchResponse { error_code, ..Default::default() };
    }
    let deadline = Instant::now() + Duration::from_millis(request.max_wait_ms.max(0) as u64);
    loop {
        let changed = context.core.logs_changed.notified();
        let (responses, size) = read(context, &request);
        let mut partitions = responses.iter().flat_map(|it| &it.partitions);
        let failed = partitions.any(|it| !it.error_code.is_ok() || it.preferred_read_replica >= 0);
        let enough = size >= request.min_bytes.max(0) as usize;
        if failed || enough || timeout_at(deadline, changed).await.is_err() {
            return FetchResponse { responses, ..Default::default() };
        }
    }
}

/// What there is now, and its size.
fn read(
    context: &RequestContext<'_>,
    request: &FetchRequest,
) -> (Vec<FetchableTopicResponse>, usize) {
    let State { topics, cluster, .. } = &mut *context.core.lock();
    let max_bytes = request.max_bytes.clamp(0, MAX_RESPONSE) as usize;
    let (broker, read_committed) =
        (context.origin.broker, request.isolation_level == READ_COMMITTED);
    let mut size = 0;
    let mut fill = |topic: &FetchTopic,
                    wanted: &FetchPartition,
                    data: &mut PartitionData|
     -> Result<(), ApiError> {
        let partition =
            context.partition(topics, (&topic.topic, topic.topic_id), wanted.partition)?.partition;
        // Followers serve those clients that can be sent to one (KIP-392).
        match context.header.version {
            11.. => partition.check_replica(broker, wanted.current_leader_epoch)?,
            _ => partition.check_leader(broker, wanted.current_leader_epoch)?,
        }
        let log = &partition.log;
        if !(log.start()..=log.end()).contains(&wanted.fetch_offset) {
            return Err(ErrorCode::OFFSET_OUT_OF_RANGE.into());
        }
        (data.high_watermark, data.last_stable_offset) = (log.end(), log.stable());
        data.log_start_offset = log.start();
        let is_near = |id: &i32| cluster.rack(*id).is_some_and(|rack| rack == request.rack_id);
        let near = partition.in_sync(cluster).find(is_near).filter(|id| *id != broker);
        if let Some(follower) = near.filter(|_| partition.leader() == Some(broker)) {
            data.preferred_read_replica = follower;
            return Ok(());
        }
        let limit = wanted.partition_max_bytes.max(0) as usize;
        let limit = limit.min(max_bytes.saturating_sub(size));
        let offsets = wanted.fetch_offset..log.visible_end(read_committed);
        let (records, next) = log.read(offsets, limit, size == 0);
        data.aborted_transactions = read_committed.then(|| log.aborted(wanted.fetch_offset..next));
        size += records.len();
        data.records = Some(records);
        Ok(())
    };
    let mut read = |topic: &FetchTopic, wanted: &FetchPartition| {
        let mut data = PartitionData {
            partition_index: wanted.partition,
            high_watermark: -1,
            records: Some(Bytes::new()),
            ..Default::default()
        };
        data.error_code = code(fill(topic, wanted, &mut data));
        data
    };
    let responses = request.topics.iter().map(|topic| FetchableTopicResponse {
        topic: topic.topic.clone(),
        topic_id: topic.topic_id,
        partitions: topic.partitions.iter().map(|wanted| read(topic, wanted)).collect(),
    });
    (responses.collect(), size)
}

pub(super) fn list_offsets(
    context: &RequestContext<'_>,
    request: ListOffsetsRequest,
) -> ListOffsetsResponse {
    let state = &mut context.core.lock();
    let read_committed = request.isolation_level == READ_COMMITTED;
    let topics = request.topics.into_iter().map(|topic| ListOffsetsTopicResponse {
        partitions: topic
            .partitions
            .iter()
            .map(|it| list_offset(context, state, &topic.name, it, read_committed))
            .collect(),
        name: topic.name,
    });
    ListOffsetsResponse { topics: topics.collect(), ..Default::default() }
}

fn list_offset(
    context: &RequestContext<'_>,
    state: &mut State,
    topic: &str,
    wanted: &ListOffsetsPartition,
    read_committed: bool,
) -> ListOffsetsPartitionResponse {
    const LATEST: i64 = -1;
    const EARLIEST: i64 = -2;
    const MAX_TIMESTAMP: i64 = -3;
    const EARLIEST_LOCAL: i64 = -4;

    let partition_index = wanted.partition_index;
    let nothing = ListOffsetsPartitionResponse { partition_index, ..Default::default() };
    let epoch = wanted.current_leader_epoch;
    let log = match context.led(&mut state.topics, (topic, Uuid::ZERO), partition_index, epoch) {
        Ok(found) => &found.partition.log,
        Err(error) => {
            return ListOffsetsPartitionResponse { error_code: error.code, ..nothing };
        }
    };
    let end = log.visible_end(read_committed);
    let mut search = |time| log.search(time, &mut state.decoder).filter(|found| found.0 < end);
    let found = match wanted.timestamp {
        LATEST => Some((end, -1)),
        EARLIEST | EARLIEST_LOCAL => Some((log.start(), -1)),
        MAX_TIMESTAMP => log.max_timestamp().and_then(search),
        // The rest are about tiered storage.
        ..0 => None,
        time => search(time),
    };
    let Some((offset, timestamp)) = found else { return nothing };
    ListOffsetsPartitionResponse {
        offset,
        timestamp,
        leader_epoch: log.epoch_at(offset),
        ..nothing
    }
}

pub(super) fn offset_for_leader_epoch(
    context: &RequestContext<'_>,
    request: OffsetForLeaderEpochRequest,
) -> OffsetForLeaderEpochResponse {
    let topics = &mut context.core.lock().topics;
    let mut end = |topic: &str, wanted: &OffsetForLeaderPartition| {
        let mut end = EpochEndOffset { partition: wanted.partition, ..Default::default() };
        match context.led(
            topics,
            (topic, Uuid::ZERO),
            wanted.partition,
            wanted.current_leader_epoch,
        ) {
            Err(error) => end.error_code = error.code,
            Ok(found) => {
                if let Some(offset) = found.partition.log.end_of_epoch(wanted.leader_epoch) {
                    (end.leader_epoch, end.end_offset) = (wanted.leader_epoch, offset);
                }
            }
        }
        end
    };
    let topics = request.topics.into_iter().map(|topic| OffsetForLeaderTopicResult {
        partitions: topic.partitions.iter().map(|wanted| end(&topic.topic, wanted)).collect(),
        topic: topic.topic,
    });
    OffsetForLeaderEpochResponse { topics: topics.collect(), ..Default::default() }
}
