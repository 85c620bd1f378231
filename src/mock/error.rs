//! Error responses.

use std::io;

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

impl From<ApiError> for ErrorCode {
    fn from(error: ApiError) -> Self {
        error.code
    }
}

impl From<ErrorCode> for ApiError {
    fn from(code: ErrorCode) -> Self {
        Self::new(code, code.name())
    }
}

impl From<ApiError> for io::Error {
    fn from(error: ApiError) -> Self {
        let kind = match error.code {
            ErrorCode::TOPIC_ALREADY_EXISTS => io::ErrorKind::AlreadyExists,
            ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => io::ErrorKind::NotFound,
            _ => io::ErrorKind::InvalidInput,
        };
        Self::new(kind, error.message)
    }
}

/// An outcome as a response's error code.
pub(super) fn code<T>(outcome: Result<T, impl Into<ErrorCode>>) -> ErrorCode {
    outcome.err().map(Into::into).unwrap_or_default()
}

/// An outcome as a response's error code and its contents.
pub(super) fn split<T: Default>(outcome: Result<T, impl Into<ErrorCode>>) -> (ErrorCode, T) {
    outcome.map_or_else(|error| (error.into(), T::default()), |value| (ErrorCode::NONE, value))
}
