//! DescribeTransactions: the state of transactional ids.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    DescribeTransactions = 65, DescribeTransactionsRequest -> DescribeTransactionsResponse,
    versions 0..=0, flexible 0, throttle_time_ms
}

structs! {
    /// Names the ids.
    struct DescribeTransactionsRequest {
        transactional_ids: Vec<String>,
    }

    /// Their states.
    struct DescribeTransactionsResponse {
        throttle_time_ms: i32,
        transaction_states: Vec<TransactionState>,
    }

    /// One id and its current transaction.
    struct TransactionState {
        error_code: ErrorCode,
        transactional_id: String,
        transaction_state: String,
        transaction_timeout_ms: i32,
        transaction_start_time_ms: i64,
        producer_id: i64,
        producer_epoch: i16,
        topics: Vec<TopicData>,
    }

    /// The transaction's partitions in one topic.
    struct TopicData {
        topic: String,
        partitions: Vec<i32>,
    }
}
