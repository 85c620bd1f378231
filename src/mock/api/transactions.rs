//! The requests that go to the transaction coordinator.

use std::collections::BTreeMap;
use std::time::Instant;

use kajaq_protocol::messages::add_offsets_to_txn::{
    AddOffsetsToTxnRequest, AddOffsetsToTxnResponse,
};
use kajaq_protocol::messages::add_partitions_to_txn::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnRequest, AddPartitionsToTxnResponse,
    AddPartitionsToTxnTopicResult,
};
use kajaq_protocol::messages::describe_transactions::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, TopicData, TransactionState,
};
use kajaq_protocol::messages::end_txn::{EndTxnRequest, EndTxnResponse};
use kajaq_protocol::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use kajaq_protocol::messages::list_transactions::{
    self, ListTransactionsRequest, ListTransactionsResponse,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::RequestContext;
use crate::mock::error::code;
use crate::mock::group::whole_names;
use crate::mock::state::{State, unix_time_ms};
use crate::mock::transaction::{
    Participant, ProducerIdAndEpoch, Status, Transactions, fenced_as_of,
};

pub(super) fn init_producer_id(
    context: &RequestContext<'_>,
    request: InitProducerIdRequest,
) -> InitProducerIdResponse {
    let current = ProducerIdAndEpoch { id: request.producer_id, epoch: request.producer_epoch };
    let current = (current.id >= 0).then_some(current);
    let outcome = match &request.transactional_id {
        Some(id) => {
            coordinate(context, id, |it| it.init(id, request.transaction_timeout_ms, current))
        }
        None => context
            .check()
            .map(|()| context.core.lock().transactions.new_producer())
            .map_err(Into::into),
    };
    let (error_code, producer_id, producer_epoch) = fields(outcome, context.header.version >= 4);
    InitProducerIdResponse { error_code, producer_id, producer_epoch, ..Default::default() }
}

/// Adds all of the partitions or none.
pub(super) fn add_partitions(
    context: &RequestContext<'_>,
    request: AddPartitionsToTxnRequest,
) -> AddPartitionsToTxnResponse {
    let (id, epoch) = (request.v3_and_below_producer_id, request.v3_and_below_producer_epoch);
    let (producer, wanted) = (ProducerIdAndEpoch { id, epoch }, request.v3_and_below_topics);
    let id = &request.v3_and_below_transactional_id;
    let find = |topic: &str, index| {
        context.partition(&mut context.core.lock().topics, (topic, Uuid::ZERO), index).map(drop)
    };
    let all_exist =
        wanted.iter().all(|it| it.partitions.iter().all(|index| find(&it.name, *index).is_ok()));
    let add = |topic: &str, index| {
        find(topic, index)?;
        if !all_exist {
            return Err(ErrorCode::OPERATION_NOT_ATTEMPTED);
        }
        let partition = Participant::Partition(topic.into(), index);
        coordinate(context, id, |it| it.add(id, producer, partition, Instant::now()))
    };
    let results = wanted.into_iter().map(|topic| {
        let results = topic.partitions.iter().map(|&partition_index| {
            let code = code(add(&topic.name, partition_index));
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
    let outcome = coordinate(context, id, |it| it.add(id, producer, group, Instant::now()));
    let error_code = fenced_as_of(code(outcome), context.header.version >= 2);
    AddOffsetsToTxnResponse { error_code, ..Default::default() }
}

pub(super) fn end(context: &RequestContext<'_>, request: EndTxnRequest) -> EndTxnResponse {
    let producer = ProducerIdAndEpoch { id: request.producer_id, epoch: request.producer_epoch };
    let version = context.header.version;
    let outcome = coordinate(context, &request.transactional_id, |transactions| {
        transactions.end(&request.transactional_id, producer, request.committed, version >= 5)
    });
    let (error_code, producer_id, producer_epoch) = fields(outcome, version >= 2);
    EndTxnResponse { error_code, producer_id, producer_epoch, ..Default::default() }
}

pub(super) fn list(
    context: &RequestContext<'_>,
    request: ListTransactionsRequest,
) -> ListTransactionsResponse {
    let State { transactions, cluster, .. } = &*context.core.lock();
    let ListTransactionsRequest { state_filters: states, producer_id_filters: producers, .. } =
        &request;
    let pattern = request.transactional_id_pattern.as_deref().filter(|text| !text.is_empty());
    let pattern = match context.check().and_then(|()| pattern.map(whole_names).transpose()) {
        Ok(pattern) => pattern,
        Err(error) => {
            return ListTransactionsResponse { error_code: error.code, ..Default::default() };
        }
    };
    let listed = transactions.by_id().iter().filter(|(id, transaction)| {
        let age = match transaction.status {
            Status::Ongoing { started, .. } => started.elapsed().as_millis() as i64,
            _ => 0,
        };
        cluster.coordinator(id) == Some(context.origin.broker)
            && (states.is_empty() || states.iter().any(|it| it == transaction.status.name()))
            && (producers.is_empty() || producers.contains(&transaction.producer.id))
            && age > request.duration_filter
            && pattern.as_ref().is_none_or(|pattern| pattern.is_match(id))
    });
    let listed = listed.map(|(id, transaction)| list_transactions::TransactionState {
        transactional_id: id.clone(),
        producer_id: transaction.producer.id,
        transaction_state: transaction.status.name().into(),
    });
    ListTransactionsResponse { transaction_states: listed.collect(), ..Default::default() }
}

pub(super) fn describe(
    context: &RequestContext<'_>,
    request: DescribeTransactionsRequest,
) -> DescribeTransactionsResponse {
    let states = request.transactional_ids.into_iter().map(|transactional_id| {
        let described =
            coordinate(context, &transactional_id, |it| describe_one(it, &transactional_id));
        let failed = |error_code| TransactionState { error_code, ..Default::default() };
        TransactionState { transactional_id, ..described.unwrap_or_else(failed) }
    });
    DescribeTransactionsResponse { transaction_states: states.collect(), ..Default::default() }
}

fn describe_one(transactions: &Transactions, id: &str) -> Result<TransactionState, ErrorCode> {
    let transaction = transactions.by_id().get(id).ok_or(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND)?;
    let (mut start_time, mut topics) = (-1, BTreeMap::<_, Vec<_>>::new());
    if let Status::Ongoing { started, participants } = &transaction.status {
        start_time = unix_time_ms() - started.elapsed().as_millis() as i64;
        for participant in participants {
            if let Participant::Partition(topic, index) = participant {
                topics.entry(topic.clone()).or_default().push(*index);
            }
        }
    }
    Ok(TransactionState {
        transaction_state: transaction.status.name().into(),
        transaction_timeout_ms: transaction.timeout.as_millis() as i32,
        transaction_start_time_ms: start_time,
        producer_id: transaction.producer.id,
        producer_epoch: transaction.producer.epoch,
        topics: topics
            .into_iter()
            .map(|(topic, partitions)| TopicData { topic, partitions })
            .collect(),
        ..Default::default()
    })
}

/// Acts on the coordinator, if it is this broker.
fn coordinate<T>(
    context: &RequestContext<'_>,
    id: &str,
    act: impl FnOnce(&mut Transactions) -> Result<T, ErrorCode>,
) -> Result<T, ErrorCode> {
    context.check_coordinator(&context.core.lock().cluster, id)?;
    context.core.with_transactions(act)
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
