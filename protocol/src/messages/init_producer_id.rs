//! InitProducerId: an identity for an idempotent or transactional producer.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    InitProducerId = 22, InitProducerIdRequest -> InitProducerIdResponse,
    versions 0..=5, flexible 2, throttle_time_ms;
    "bumping a producer's epoch" needs 3 of "2.5" if |request| request.producer_id >= 0
}

structs! {
    /// Asks for a new id, or for the next epoch of the one given.
    struct InitProducerIdRequest {
        transactional_id: Option<String>,
        transaction_timeout_ms: i32,
        producer_id: i64 [3..] = -1,
        producer_epoch: i16 [3..] = -1,
    }

    /// The id and epoch to write with.
    struct InitProducerIdResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        producer_id: i64 = -1,
        producer_epoch: i16,
    }
}
