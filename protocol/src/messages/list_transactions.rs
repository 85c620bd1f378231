//! ListTransactions: the transactional ids that one broker coordinates.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    ListTransactions = 66, ListTransactionsRequest -> ListTransactionsResponse,
    versions 0..=2, flexible 0, throttle_time_ms
}

structs! {
    /// Filters, of which an empty one matches anything.
    struct ListTransactionsRequest {
        state_filters: Vec<String>,
        producer_id_filters: Vec<i64>,
        duration_filter: i64 [1..] = -1,
        transactional_id_pattern: Option<String> [2..],
    }

    /// The ids that match.
    struct ListTransactionsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        unknown_state_filters: Vec<String>,
        transaction_states: Vec<TransactionState>,
    }

    /// One transactional id.
    struct TransactionState {
        transactional_id: String,
        producer_id: i64,
        transaction_state: String,
    }
}
