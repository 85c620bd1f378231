//! Produce, with the checks that Kafka makes of a batch.

use std::io;
use std::time::Instant;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::batch::{Batch, BatchError, Batches};
use kajaq_protocol::messages::produce::{
    PartitionProduceData, PartitionProduceResponse, ProduceRequest, ProduceResponse,
    TopicProduceData, TopicProduceResponse,
};

use super::{RequestContext, invalid};
use crate::mock::config::Config;
use crate::mock::error::ApiError;
use crate::mock::log::BatchDecoder;
use crate::mock::state::{State, unix_time_ms};
use crate::mock::topics::Found;
use crate::mock::transaction::{Participant, ProducerIdAndEpoch, WriteProtocol};

/// With `acks=0` there is no response, and an error shows only as a closed connection.
pub(super) fn produce(
    context: &RequestContext<'_>,
    request: ProduceRequest,
) -> io::Result<Option<ProduceResponse>> {
    let mut state = context.core.lock();
    let mut room = context.core.settings.memory_limit.saturating_sub(state.topics.size());
    let mut write = |topic: &TopicProduceData, data: &PartitionProduceData| {
        let outcome = match request.acks {
            -1..=1 => append(context, &mut state, &request, topic, data, &mut room),
            _ => Err(ApiError::new(ErrorCode::INVALID_REQUIRED_ACKS, "acks is -1, 0 or 1")),
        };
        outcome.unwrap_or_else(|error| PartitionProduceResponse {
            index: data.index,
            base_offset: -1,
            error_code: error.code,
            error_message: Some(error.message),
            ..Default::default()
        })
    };
    let responses = request.topic_data.iter().map(|topic| TopicProduceResponse {
        name: topic.name.clone(),
        topic_id: topic.topic_id,
        partition_responses: topic.partition_data.iter().map(|data| write(topic, data)).collect(),
    });
    let responses: Vec<_> = responses.collect();
    context.core.logs_changed.notify_waiters();
    if request.acks != 0 {
        return Ok(Some(ProduceResponse { responses, ..Default::default() }));
    }
    let mut outcomes = responses.iter().flat_map(|topic| &topic.partition_responses);
    outcomes.find_map(|it| it.error_message.as_ref()).map_or(Ok(None), |why| Err(invalid(why)))
}

fn append(
    context: &RequestContext<'_>,
    state: &mut State,
    request: &ProduceRequest,
    topic: &TopicProduceData,
    data: &PartitionProduceData,
    room: &mut usize,
) -> Result<PartitionProduceResponse, ApiError> {
    let Found { topic, config, partition, .. } =
        context.led(&mut state.topics, (&topic.name, topic.topic_id), data.index, -1)?;
    // As in Kafka, a minimum above the replication factor asks for every replica.
    let needed = config.min_insync_replicas().min(partition.replicas.len());
    if request.acks == -1 && partition.in_sync(&state.cluster).count() < needed {
        let message = format!("fewer than {needed} replicas are in sync");
        return Err(ApiError::new(ErrorCode::NOT_ENOUGH_REPLICAS, message));
    }
    let log = &mut partition.log;
    let batch = check(data.records.as_deref().unwrap_or_default(), config, &mut state.decoder)?;
    let protocol = WriteProtocol::of(context.header.version, 11);
    if batch.is_transactional() {
        let id = request.transactional_id.as_deref().ok_or_else(|| {
            let message = "a transactional batch needs a transactional id";
            ApiError::new(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, message)
        })?;
        let producer =
            ProducerIdAndEpoch { id: batch.producer_id(), epoch: batch.producer_epoch() };
        let partition = Participant::Partition(topic.to_owned(), data.index);
        let admitted =
            state.transactions.admit_write(id, producer, partition, protocol, Instant::now());
        let message = "the batch is not part of the producer's open transaction";
        admitted.map_err(|code| ApiError::new(code, message))?;
    }
    let time = config.uses_log_append_time().then(unix_time_ms);
    // Under KIP-890 each transaction has its own epoch, and so its own sequence numbers.
    let starts_at_zero = batch.is_transactional() && matches!(protocol, WriteProtocol::Adds);
    let base_offset = match log.find_duplicate(&batch, starts_at_zero)? {
        Some(offset) => offset,
        None => {
            *room = room.checked_sub(batch.as_bytes().len()).ok_or_else(|| {
                let message =
                    "the embedded broker is full: delete records, or raise its memory limit";
                ApiError::new(ErrorCode::POLICY_VIOLATION, message)
            })?;
            log.append(&batch, time)
        }
    };
    Ok(PartitionProduceResponse {
        index: data.index,
        base_offset,
        log_append_time_ms: time.unwrap_or(-1),
        log_start_offset: log.start(),
        ..Default::default()
    })
}

fn check<'a>(
    bytes: &'a [u8],
    config: &Config,
    decoder: &mut BatchDecoder,
) -> Result<Batch<'a>, ApiError> {
    let reject = |message| Err(ApiError::new(ErrorCode::INVALID_RECORD, message));
    let unreadable = |error: BatchError| ApiError::new(ErrorCode::INVALID_RECORD, error);
    let batch = Batches::new(bytes).next().transpose().map_err(unreadable)?;
    let Some(batch) = batch.filter(|batch| batch.as_bytes().len() == bytes.len()) else {
        return reject("a request holds exactly one batch for each partition");
    };
    let (size, max) = (bytes.len(), config.max_message_bytes());
    if size > max {
        let message = format!("the batch has {size} bytes, and max.message.bytes is {max}");
        return Err(ApiError::new(ErrorCode::MESSAGE_TOO_LARGE, message));
    }
    batch.check_crc().map_err(|error| ApiError::new(ErrorCode::CORRUPT_MESSAGE, error))?;
    if batch.is_control() {
        return reject("only a broker writes control batches");
    }
    if batch.producer_id() >= 0 && batch.base_sequence() < 0 {
        return reject("an idempotent batch needs a sequence number");
    }

    let needs_key = config.is_compacted();
    let mut expected = batch.base_offset()..batch.next_offset();
    for record in decoder.records(&batch).map_err(unreadable)? {
        let record = record.map_err(unreadable)?;
        if expected.next() != Some(record.offset) {
            return reject("the records' offsets are not consecutive");
        }
        if needs_key && record.key.is_none() {
            return reject("a record in a compacted topic needs a key");
        }
    }
    if !expected.is_empty() {
        return reject("the batch has fewer records than offsets");
    }
    Ok(batch)
}
