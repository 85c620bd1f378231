//! The requests that go to the transaction coordinator.

use std::time::Instant;

use kajaq_protocol::messages::add_offsets_to_txn::{
    AddOffsetsToTxnRequest, AddOffsetsToTxnResponse,
};
use kajaq_protocol::messages::add_partitions_to_txn::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnRequest, AddPartitionsToTxnResponse,
    AddPartitionsToTxnTopicResult,
};
use kajaq_protocol::messages::end_txn::{EndTxnRequest, EndTxnResponse};
use kajaq_protocol::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use kajaq_protocol::{ErrorCode, Uuid};

use super::RequestContext;
use crate::mock::state::State;
use crate::mock::transaction::{Participant, ProducerIdAndEpoch, fenced_as_of};

pub(super) fn init_producer_id(
    context: &RequestContext<'_>,
    request: InitProducerIdRequest,
) -> InitProducerIdResponse {
    let current = ProducerIdAndEpoch { id: request.producer_id, epoch: request.producer_epoch };
    let current = (current.id >= 0).then_some(current);
    let outcome = context.core.with_transactions(|transactions| match &request.transactional_id {
        Some(id) => transactions.init(id, request.transaction_timeout_ms, current),
        None => Ok(transactions.new_producer()),
    });
    let (error_code, producer_id, producer_epoch) = fields(outcome, context.header.version >= 4);
    InitProducerIdResponse { error_code, producer_id, producer_epoch, ..Default::default() }
}

/// Adds all of the partitions or none.
pub(super) fn add_partitions(
    context: &RequestContext<'_>,
    request: AddPartitionsToTxnRequest,
) -> AddPartitionsToTxnResponse {
    let State { topics, transactions, .. } = &mut *context.core.lock();
    let (id, epoch) = (request.v3_and_below_producer_id, request.v3_and_below_producer_epoch);
    let (producer, wanted) = (ProducerIdAndEpoch { id, epoch }, request.v3_and_below_topics);
    let mut find = |topic: &str, index| topics.log(topic, Uuid::ZERO, index).map(drop);
    let all_exist =
        wanted.iter().all(|it| it.partitions.iter().all(|index| find(&it.name, *index).is_ok()));
    let mut add = |topic: &str, index| {
        find(topic, index).map_err(|error| error.code)?;
        if !all_exist {
            return Err(ErrorCode::OPERATION_NOT_ATTEMPTED);
        }
        let (id, partition) =
            (&request.v3_and_below_transactional_id, Participant::Partition(topic.into(), index));
        transactions.add(id, producer, partition, Instant::now())
    };
    let results = wanted.into_iter().map(|topic| {
        let results = topic.partitions.iter().map(|&partition_index| {
            let code = add(&topic.name, partition_index).err().unwrap_or_default();
            let partition_error_code = fenced_as_of(code, context.header.version >= 2);
            AddPartitionsToTxnPartitionResult { partition_index, partition_error_code }
        });
        AddPartitionsToTxnTopicResult { results_by_partition: results.collect(), name: topic.name }
    });
    AddPartitionsToTxnResponse {
        results_by_topic_v3_and_below: results.collect(),
        ..Default::default()
    }
}

pub(super) fn add_offsets(
    context: &RequestContext<'_>,
    request: AddOffsetsToTxnRequest,
) -> AddOffsetsToTxnResponse {
    let producer = ProducerIdAndEpoch { id: request.producer_id, epoch: request.producer_epoch };
    let (id, group) = (&request.transactional_id, Participant::Group(request.group_id));
    let outcome = context.core.lock().transactions.add(id, producer, group, Instant::now());
    let error_code = fenced_as_of(outcome.err().unwrap_or_default(), context.header.version >= 2);
    AddOffsetsToTxnResponse { error_code, ..Default::default() }
}

pub(super) fn end(context: &RequestContext<'_>, request: EndTxnRequest) -> EndTxnResponse {
    let producer = ProducerIdAndEpoch { id: request.producer_id, epoch: request.producer_epoch };
    let version = context.header.version;
    let outcome = context.core.with_transactions(|transactions| {
        transactions.end(&request.transactional_id, producer, request.committed, version >= 5)
    });
    let (error_code, producer_id, producer_epoch) = fields(outcome, version >= 2);
    EndTxnResponse { error_code, producer_id, producer_epoch, ..Default::default() }
}

fn fields(
    outcome: Result<ProducerIdAndEpoch, ErrorCode>,
    knows_producer_fenced: bool,
) -> (ErrorCode, i64, i16) {
    match outcome {
        Ok(producer) => (ErrorCode::NONE, producer.id, producer.epoch),
        Err(code) => (fenced_as_of(code, knows_producer_fenced), -1, -1),
    }
}
