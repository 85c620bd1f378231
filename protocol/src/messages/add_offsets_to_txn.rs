//! AddOffsetsToTxn: enrols a group's offsets in a transaction.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    AddOffsetsToTxn = 25, AddOffsetsToTxnRequest -> AddOffsetsToTxnResponse,
    versions 0..=4, flexible 3, throttle_time_ms
}

structs! {
    /// Names the group before TxnOffsetCommit.
    struct AddOffsetsToTxnRequest {
        transactional_id: String,
        producer_id: i64,
        producer_epoch: i16,
        group_id: String,
    }

    /// Whether the group was enrolled.
    struct AddOffsetsToTxnResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
    }
}
