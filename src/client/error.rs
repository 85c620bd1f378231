//! The client's error type.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use kajaq_protocol::ErrorCode;

/// What kind of thing went wrong, grouped by who can fix it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A property is unknown, out of range, or contradicts another.
    Config,
    /// The call makes no sense with these arguments or in this state.
    Usage,
    /// The client was closed.
    Closed,
    /// A broker could not be reached, or the connection broke.
    Connection,
    /// Something took longer than its limit.
    Timeout,
    /// A certificate was refused, by either side.
    Tls,
    /// The broker refused the credentials.
    Authentication,
    /// The credentials are good, but lack the right to do this.
    Authorization,
    /// The topic or partition does not exist.
    UnknownTopic,
    /// A topic of this name exists already.
    TopicExists,
    /// The group does not exist.
    UnknownGroup,
    /// The group has members, and this needs it to have none.
    GroupInUse,
    /// The offset is not in the log, or no longer.
    OffsetOutOfRange,
    /// The partition is not assigned to this consumer, or no longer.
    NotAssigned,
    /// A record was refused for its own size or content.
    InvalidRecord,
    /// A newer client with the same identity took over.
    Fenced,
    /// The transaction cannot commit: abort it, then begin another.
    AbortRequired,
    /// The broker is too old for this.
    Unsupported,
    /// The bytes from the broker are not valid Kafka.
    Protocol,
    /// Any other error from the broker: see [`Error::code`].
    Broker,
    /// The producer's buffer has no room now.
    QueueFull,
    /// The application's own hook or handler failed. Its error is the
    /// [`source`](std::error::Error::source).
    Application,
}

pub(super) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The error behind another, if there is one. One word in size, and cheap to clone.
#[derive(Clone, Debug, Default)]
pub(crate) struct ErrorSource(Option<Arc<AssertUnwindSafe<BoxError>>>);

impl ErrorSource {
    pub(crate) fn new(error: impl Into<BoxError>) -> Self {
        Self(Some(Arc::new(AssertUnwindSafe(error.into()))))
    }

    pub(crate) fn get(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.0.as_ref()?.0)
    }
}

/// A failure, with its cause and place in the message. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    /// The kind of the error that made a transaction abortable, if that is what this reports.
    cause_kind: Option<ErrorKind>,
    code: Option<ErrorCode>,
    retriable: bool,
    message: Arc<str>,
    source: ErrorSource,
}

impl Error {
    /// An error of this kind, as a test may need one. It is retriable if the kind is
    /// [`Connection`](ErrorKind::Connection), [`Timeout`](ErrorKind::Timeout) or
    /// [`QueueFull`](ErrorKind::QueueFull).
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let retriable =
            matches!(kind, ErrorKind::Connection | ErrorKind::Timeout | ErrorKind::QueueFull);
        let (message, source) = (message.to_string().into(), ErrorSource::default());
        Self { kind, cause_kind: None, code: None, retriable, message, source }
    }

    /// The application's code, which `what` names, failed with `cause`.
    pub(super) fn application(what: impl fmt::Display, cause: BoxError) -> Self {
        let error = Self::new(ErrorKind::Application, format_args!("{what} failed: {cause}"));
        Self { source: ErrorSource::new(cause), ..error }
    }

    /// The broker answered `what` with `code`.
    pub(crate) fn broker(code: ErrorCode, what: impl fmt::Display) -> Self {
        Self {
            kind: kind_of(code),
            cause_kind: None,
            code: Some(code),
            retriable: code.is_retriable(),
            message: format!("{what}: {code}").into(),
            source: ErrorSource::default(),
        }
    }

    /// Passes when `code` reports no error.
    pub(crate) fn check(code: ErrorCode, what: impl fmt::Display) -> Result<(), Self> {
        if code.is_ok() { Ok(()) } else { Err(Self::broker(code, what)) }
    }

    pub(crate) fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the client is closed")
    }

    pub(super) fn runtime_gone() -> Self {
        Self::closed().detail(Some("the tokio runtime that it was connected on has shut down"))
    }

    /// Puts `context` in front of the message.
    pub(crate) fn context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message).into(), ..self }
    }

    /// Puts the broker's error message, or a hint, behind the message.
    pub(crate) fn detail(self, detail: Option<impl fmt::Display>) -> Self {
        match detail {
            Some(detail) => Self { message: format!("{} ({detail})", self.message).into(), ..self },
            None => self,
        }
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn with_retriable(self, retriable: bool) -> Self {
        Self { retriable, ..self }
    }

    /// Makes this the cause of an [`ErrorKind::AbortRequired`], which is never retriable.
    pub(super) fn into_abortable(self) -> Self {
        // An outage must not look permanent once its error is no longer retriable.
        let cause_kind = if self.retriable { ErrorKind::Connection } else { self.cause_kind() };
        Self {
            kind: ErrorKind::AbortRequired,
            cause_kind: Some(cause_kind),
            retriable: false,
            ..self
        }
    }

    /// The kind, or for an abortable error the kind of its cause.
    pub(super) fn cause_kind(&self) -> ErrorKind {
        self.cause_kind.unwrap_or(self.kind)
    }

    /// Whether the broker answered with `code`.
    pub(crate) fn is(&self, code: ErrorCode) -> bool {
        self.code == Some(code)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the same call may succeed later, with nothing changed on this side.
    pub fn is_retriable(&self) -> bool {
        self.retriable
    }

    /// Whether a record was refused for its own size or content. With `counts_topic`, a topic that
    /// does not exist is its fault too.
    pub(crate) fn is_refusal(&self, counts_topic: bool) -> bool {
        match self.kind() {
            ErrorKind::InvalidRecord => true,
            ErrorKind::UnknownTopic => counts_topic,
            _ => false,
        }
    }

    /// The Kafka error code, when a broker gave one.
    pub fn code(&self) -> Option<i16> {
        self.code.map(|code| code.0)
    }
}

fn kind_of(code: ErrorCode) -> ErrorKind {
    match code {
        ErrorCode::TOPIC_AUTHORIZATION_FAILED
        | ErrorCode::GROUP_AUTHORIZATION_FAILED
        | ErrorCode::CLUSTER_AUTHORIZATION_FAILED
        | ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED => ErrorKind::Authorization,
        ErrorCode::SASL_AUTHENTICATION_FAILED
        | ErrorCode::UNSUPPORTED_SASL_MECHANISM
        | ErrorCode::ILLEGAL_SASL_STATE => ErrorKind::Authentication,
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION | ErrorCode::UNKNOWN_TOPIC_ID => {
            ErrorKind::UnknownTopic
        }
        ErrorCode::TOPIC_ALREADY_EXISTS => ErrorKind::TopicExists,
        ErrorCode::GROUP_ID_NOT_FOUND => ErrorKind::UnknownGroup,
        ErrorCode::NON_EMPTY_GROUP => ErrorKind::GroupInUse,
        ErrorCode::OFFSET_OUT_OF_RANGE => ErrorKind::OffsetOutOfRange,
        ErrorCode::MESSAGE_TOO_LARGE
        | ErrorCode::RECORD_LIST_TOO_LARGE
        | ErrorCode::INVALID_RECORD
        | ErrorCode::INVALID_TIMESTAMP => ErrorKind::InvalidRecord,
        ErrorCode::PRODUCER_FENCED | ErrorCode::FENCED_INSTANCE_ID => ErrorKind::Fenced,
        ErrorCode::TRANSACTION_ABORTABLE => ErrorKind::AbortRequired,
        ErrorCode::UNSUPPORTED_VERSION => ErrorKind::Unsupported,
        ErrorCode::REQUEST_TIMED_OUT => ErrorKind::Timeout,
        _ => ErrorKind::Broker,
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.get()
    }
}
