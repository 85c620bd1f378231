//! Classifying errors, for code that retries transactions.

use kajaq_protocol::ErrorCode;

use crate::client::{Error, ErrorKind};

/// Error codes that a change of configuration has to fix, beyond those with a kind of their own.
const FATAL_CODES: [ErrorCode; 11] = [
    // Another process has this `group.instance.id`.
    ErrorCode::FENCED_INSTANCE_ID,
    ErrorCode::INVALID_COMMIT_OFFSET_SIZE,
    ErrorCode::INVALID_GROUP_ID,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::INVALID_REQUIRED_ACKS,
    ErrorCode::INVALID_TOPIC_EXCEPTION,
    ErrorCode::INVALID_TRANSACTION_TIMEOUT,
    ErrorCode::OFFSET_METADATA_TOO_LARGE,
    ErrorCode::POLICY_VIOLATION,
    ErrorCode::UNSUPPORTED_COMPRESSION_TYPE,
    ErrorCode::UNSUPPORTED_FOR_MESSAGE_FORMAT,
];

impl Error {
    /// Whether a new transaction, or a new producer, would fail in the same way. An
    /// [`ErrorKind::AbortRequired`] is judged by its cause.
    ///
    /// A fenced producer, an invalid transaction state and a forgotten producer id all end Java's
    /// producer. They are not fatal here: a transaction timeout causes them too, and
    /// InitProducerId clears them.
    pub(crate) fn is_fatal_for_transactions(&self) -> bool {
        let is_fatal_kind = matches!(
            self.cause_kind(),
            ErrorKind::Authentication
                | ErrorKind::Authorization
                | ErrorKind::Config
                | ErrorKind::Tls
                | ErrorKind::Unsupported
        );
        // The broker's verdict on a record is about that record, whatever its code.
        let is_fatal_code = self.cause_kind() != ErrorKind::InvalidRecord
            && FATAL_CODES.iter().any(|code| self.is(*code));
        (is_fatal_kind || is_fatal_code) && !self.is_retriable()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_fatal(error: Error, expected: bool) {
        assert_eq!(error.is_fatal_for_transactions(), expected, "{error}");
        let abortable = error.into_abortable().into_abortable().context("orders[0]");
        assert_eq!(abortable.kind(), ErrorKind::AbortRequired);
        assert_eq!(abortable.is_fatal_for_transactions(), expected, "{abortable}");
    }

    #[test]
    fn what_needs_an_operator_is_fatal_even_as_the_cause_of_an_abort() {
        for code in [
            ErrorCode::TOPIC_AUTHORIZATION_FAILED,
            ErrorCode::GROUP_AUTHORIZATION_FAILED,
            ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
            ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            ErrorCode::SASL_AUTHENTICATION_FAILED,
            ErrorCode::UNSUPPORTED_VERSION,
            ErrorCode::UNSUPPORTED_FOR_MESSAGE_FORMAT,
            ErrorCode::INVALID_TRANSACTION_TIMEOUT,
            ErrorCode::FENCED_INSTANCE_ID,
        ] {
            assert_fatal(Error::broker(code, "request"), true);
        }
        for kind in [ErrorKind::Unsupported, ErrorKind::Authentication, ErrorKind::Tls] {
            assert_fatal(Error::new(kind, "no error code"), true);
        }
    }

    #[test]
    fn timeouts_rebalances_and_outages_are_not_fatal() {
        for code in [
            ErrorCode::PRODUCER_FENCED,
            ErrorCode::INVALID_PRODUCER_EPOCH,
            ErrorCode::INVALID_TXN_STATE,
            ErrorCode::INVALID_PRODUCER_ID_MAPPING,
            ErrorCode::UNKNOWN_PRODUCER_ID,
            ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER,
            ErrorCode::TRANSACTION_ABORTABLE,
            ErrorCode::ILLEGAL_GENERATION,
            ErrorCode::UNKNOWN_MEMBER_ID,
            ErrorCode::STALE_MEMBER_EPOCH,
            ErrorCode::NOT_COORDINATOR,
            ErrorCode::CONCURRENT_TRANSACTIONS,
        ] {
            assert_fatal(Error::broker(code, "request"), false);
        }
        assert_fatal(Error::new(ErrorKind::Connection, "reset"), false);
        assert_fatal(Error::new(ErrorKind::Authentication, "no token").with_retriable(true), false);
    }
}
