//! SaslAuthenticate: one step of a SASL exchange.

use bytes::Bytes;

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    SaslAuthenticate = 36, SaslAuthenticateRequest -> SaslAuthenticateResponse,
    versions 0..=2, flexible 2
}

structs! {
    /// The client's step. It holds credentials, so never log it.
    struct SaslAuthenticateRequest {
        auth_bytes: Bytes,
    }

    /// The broker's step, and how long the session lasts (0: for ever).
    struct SaslAuthenticateResponse {
        error_code: ErrorCode,
        error_message: Option<String>,
        auth_bytes: Bytes,
        session_lifetime_ms: i64 [1..],
    }
}
