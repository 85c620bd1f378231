//! What one attempt to send a batch came to.

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::produce::PartitionProduceResponse;

use crate::client::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub(super) enum Outcome {
    /// It is in the log, from this offset if that is known.
    Written(Option<i64>),
    /// This attempt wrote nothing, and never will.
    NotWritten(Error),
    /// It may be in the log, or still on its way there.
    Unknown(Error),
}

impl Outcome {
    pub(super) fn of(response: &PartitionProduceResponse) -> Self {
        let code = response.error_code;
        if code.is_ok() || code == ErrorCode::DUPLICATE_SEQUENCE_NUMBER {
            return Self::Written((response.base_offset >= 0).then_some(response.base_offset));
        }
        let per_record = response.record_errors.first().map(|each| &each.batch_index_error_message);
        let message = per_record.unwrap_or(&response.error_message).as_deref();
        let hint =
            (code == ErrorCode::MESSAGE_TOO_LARGE).then_some("see the topic's max.message.bytes");
        let error = Error::broker(code, "the broker refused it").detail(hint.or(message));
        match code {
            ErrorCode::INVALID_PRODUCER_EPOCH => {
                Self::NotWritten(error.with_kind(ErrorKind::Fenced))
            }
            ErrorCode::CONCURRENT_TRANSACTIONS => Self::NotWritten(error.with_retriable(true)),
            ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
            | ErrorCode::UNKNOWN_PRODUCER_ID
            | ErrorCode::NOT_ENOUGH_REPLICAS
            | ErrorCode::CORRUPT_MESSAGE
            | ErrorCode::INVALID_TOPIC_EXCEPTION
            | ErrorCode::INVALID_REQUIRED_ACKS
            | ErrorCode::INVALID_TXN_STATE
            | ErrorCode::INVALID_PRODUCER_ID_MAPPING
            | ErrorCode::UNSUPPORTED_COMPRESSION_TYPE => Self::NotWritten(error),
            _ => match error.kind() {
                ErrorKind::InvalidRecord
                | ErrorKind::Authorization
                | ErrorKind::Fenced
                | ErrorKind::AbortRequired => Self::NotWritten(error),
                // Even NOT_LEADER_OR_FOLLOWER can come after the append, while replication waits.
                _ => Self::Unknown(error),
            },
        }
    }

    pub(super) fn error(&self) -> Option<&Error> {
        match self {
            Self::Written(_) => None,
            Self::NotWritten(error) | Self::Unknown(error) => Some(error),
        }
    }
}
