//! EndTxn: commits or aborts a transaction.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    EndTxn = 26, EndTxnRequest -> EndTxnResponse,
    versions 0..=5, flexible 3, throttle_time_ms
}

structs! {
    /// Ends the producer's open transaction.
    struct EndTxnRequest {
        transactional_id: String,
        producer_id: i64,
        producer_epoch: i16,
        committed: bool,
    }

    /// The outcome, and from version 5 the identity for the next transaction (KIP-890).
    struct EndTxnResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        producer_id: i64 [5..] = -1,
        producer_epoch: i16 [5..] = -1,
    }
}
