//! SaslHandshake: chooses a SASL mechanism.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    SaslHandshake = 17, SaslHandshakeRequest -> SaslHandshakeResponse,
    versions 0..=1, flexible i16::MAX
}

structs! {
    /// Names the mechanism. After version 1, SaslAuthenticate carries the exchange.
    struct SaslHandshakeRequest {
        mechanism: String,
    }

    /// The mechanisms that the listener offers.
    struct SaslHandshakeResponse {
        error_code: ErrorCode,
        mechanisms: Vec<String>,
    }
}
