//! Error responses.

use kajaq_protocol::ErrorCode;

/// An error code, with a message for the responses that have a field for one.
#[derive(Debug)]
pub(super) struct ApiError {
    pub(super) code: ErrorCode,
    pub(super) message: String,
}

impl ApiError {
    pub(super) fn new(code: ErrorCode, message: impl ToString) -> Self {
        let mut message = message.to_string();
        // It may quote a client's string, and must still fit in one.
        message.truncate(message.floor_char_boundary(1000));
        Self { code, message }
    }

    /// An outcome as a response's error code and message.
    pub(super) fn fields<T>(outcome: Result<T, Self>) -> (ErrorCode, Option<String>) {
        outcome.map_or_else(|this| (this.code, Some(this.message)), |_| (ErrorCode::NONE, None))
    }
}
