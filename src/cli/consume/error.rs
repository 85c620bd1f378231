//! Why a record cannot be printed.

use kajaq::jq::{RunError, RunErrorKind};
use kajaq::pipeline::transcoder::DecodeError;

pub(super) struct RecordError {
    pub(super) message: String,
    /// Whether the record is at fault, so that `--skip-errors` may skip it.
    pub(super) is_bad_data: bool,
}

impl RecordError {
    pub(super) fn bad_data(message: &str) -> Self {
        Self { message: message.to_owned(), is_bad_data: true }
    }
}

impl From<DecodeError> for RecordError {
    fn from(error: DecodeError) -> Self {
        Self { message: error.message, is_bad_data: error.is_bad_data }
    }
}

impl From<RunError> for RecordError {
    fn from(error: RunError) -> Self {
        let mut message = error.to_string();
        message.extend(error.at().map(|at| format!("\n  at {at}")));
        message.extend(error.hint().map(|hint| format!("\n  hint: {hint}")));
        Self { message, is_bad_data: error.kind() != RunErrorKind::Internal }
    }
}
