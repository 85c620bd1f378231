//! Why a pipeline failed, and why one record did.

use std::fmt;
use std::pin::Pin;

use crate::client;
use crate::client::internal::ErrorSource;

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The end of the hint for a bad record, where there is a cluster for dead letters.
const DEAD_LETTER_HINT: &str = "set errors.policy to dead_letter, which keeps such records in a \
                                topic (with `kajaq pipe`, pass --dead-letter TOPIC)";
/// The same without one. It does not name the policy `skip`: a hint must not lose records.
const FIX_HINT: &str = "fix the record or the pipeline";

/// What stopped a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A record could not be processed or was refused, and the error policy is to stop.
    BadData,
    /// Kafka reported something that retrying cannot fix, such as denied access.
    Kafka,
    /// A file, a standard stream or the HTTP address could not be used.
    Io,
    /// Nothing reads standard output any more.
    OutputClosed,
    /// The shutdown timeout passed. What was not committed is delivered again on the next run.
    Unfinished,
    /// A service, such as a registry or a database, reported something that retrying cannot fix.
    Service,
    /// The topics of a join do not go together, or it was stopped for too long.
    Join,
    /// A lookup table or a join outgrew its `memory_limit`, or the state `state.memory`.
    Memory,
    /// A bug in kajaq.
    Internal,
    /// The stored state does not go with the configuration, the topics or the group's offsets.
    State,
}

/// The failure of a running pipeline. Nothing that was not delivered has been committed.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: ErrorSource,
    is_cured_by_restart: bool,
    record: Option<Box<RecordId>>,
}

/// Where a record was read.
#[derive(Clone, Debug)]
pub(crate) struct RecordId {
    pub(crate) topic: String,
    pub(crate) partition: i32,
    pub(crate) offset: i64,
}

impl RecordId {
    /// `None` for a result that comes from no one record.
    pub(crate) fn new(topic: &str, partition: i32, offset: i64) -> Option<Self> {
        (!topic.is_empty() && offset >= 0).then(|| Self { topic: topic.into(), partition, offset })
    }
}

/// A bad or late record, for the log.
pub(crate) struct Sample {
    pub(crate) text: String,
    pub(crate) record: Option<RecordId>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            source: ErrorSource::default(),
            is_cured_by_restart: false,
            record: None,
        }
    }

    /// Marks a failure whose cause is gone once everything has been opened again.
    pub(crate) fn cured_by_restart(self) -> Self {
        Self { is_cured_by_restart: true, ..self }
    }

    pub(crate) fn is_cured_by_restart(&self) -> bool {
        self.is_cured_by_restart
    }

    /// Keeps the error that the message tells of, for [`source`](std::error::Error::source).
    pub(crate) fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: ErrorSource::new(cause), ..self }
    }

    pub(crate) fn io(what: impl fmt::Display, error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, format_args!("{what}: {error}")).caused_by(error)
    }

    pub(crate) fn at_record(self, record: Option<RecordId>) -> Self {
        Self { record: record.map(Box::new), ..self }
    }

    /// Replaces a hint at dead letters, for a pipeline that cannot have any.
    pub(crate) fn without_dead_letters(mut self) -> Self {
        if let Some(start) = self.message.strip_suffix(DEAD_LETTER_HINT) {
            self.message = format!("{start}{FIX_HINT}");
        }
        self
    }

    /// The topic, partition and offset of the record that stopped the pipeline, if one did.
    pub fn record(&self) -> Option<(&str, i32, i64)> {
        self.record.as_ref().map(|record| (&*record.topic, record.partition, record.offset))
    }

    /// What stopped the pipeline.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<client::Error> for Error {
    fn from(error: client::Error) -> Self {
        Self::new(ErrorKind::Kafka, &error).caused_by(error)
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

/// What is wrong with one record. Boxed, so that the good case stays small.
#[derive(Clone, Debug)]
pub(crate) struct BadData(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    message: String,
    at: Option<String>,
    hint: Option<String>,
    /// Set if the record is not to blame, so that no policy may pass over it.
    fatal: Option<ErrorKind>,
    cause: Cause,
}

/// What a bad record is counted under.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cause {
    /// A path in the configuration, or the name of a processor.
    pub(crate) place: Option<String>,
    pub(crate) kind: CauseKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CauseKind {
    /// The bytes are not in the input's format.
    Decode,
    /// A filter raised an error.
    Filter,
    Limit,
    Late,
    /// A result does not fit the output's format.
    Encode,
    /// The output refused a result.
    Rejected,
    /// A processor refused the record for a reason of its own.
    #[default]
    Invalid,
}

impl BadData {
    #[cold]
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        let (at, hint, fatal, cause) = Default::default();
        Self(Box::new(Details { message: message.to_string(), at, hint, fatal, cause }))
    }

    /// Says where in the configuration it failed, as in `in pipeline.processors[0].jq.query`.
    pub(crate) fn at(mut self, at: impl fmt::Display) -> Self {
        self.0.at = Some(at.to_string());
        self
    }

    /// Adds a remark to the end of the message.
    pub(crate) fn because(mut self, remark: impl fmt::Display) -> Self {
        self.0.message = format!("{}; {remark}", self.0.message);
        self
    }

    pub(crate) fn hint(mut self, hint: &str) -> Self {
        self.0.hint = Some(hint.to_owned());
        self
    }

    /// Says what it is counted under, unless a place further in has.
    #[cold]
    pub(crate) fn within(mut self, place: &str) -> Self {
        self.0.cause.place.get_or_insert_with(|| place.to_owned());
        self
    }

    #[cold]
    pub(crate) fn of_kind(mut self, kind: CauseKind) -> Self {
        self.0.cause.kind = kind;
        self
    }

    pub(crate) fn cause(&self) -> Cause {
        self.0.cause.clone()
    }

    pub(crate) fn fatal(mut self, kind: ErrorKind) -> Self {
        self.0.fatal = Some(kind);
        self
    }

    pub(crate) fn is_fatal(&self) -> bool {
        self.0.fatal.is_some()
    }

    /// The error that stops the pipeline at `record`.
    pub(crate) fn stop(&self, record: impl fmt::Display) -> Error {
        let Details { message, at, hint, fatal, .. } = &*self.0;
        if let Some(kind) = fatal {
            return Error::new(*kind, format_args!("{record}: {message}"));
        }
        let at = at.as_ref().map(|at| format!("\n  {at}")).unwrap_or_default();
        let hint = hint.as_ref().map(|hint| format!("{hint}, or ")).unwrap_or_default();
        let message = format!("{record}: {message}{at}\n  hint: {hint}{DEAD_LETTER_HINT}");
        Error::new(ErrorKind::BadData, message)
    }
}

/// Why a processor or a decoder has no result for a record.
pub(crate) enum ProcessError {
    Failed(BadData),
    /// It needs something that it must wait for, such as a schema. The worker moves on, and the
    /// record is processed again once the future succeeds. If that fails, so does the record.
    Pending(Box<Wait>),
}

pub(crate) type Wait = BoxFuture<'static, Result<(), BadData>>;

impl ProcessError {
    #[cold]
    pub(crate) fn pending(
        wait: impl Future<Output = Result<(), BadData>> + Send + 'static,
    ) -> Self {
        Self::Pending(Box::new(Box::pin(wait)))
    }

    #[cold]
    pub(crate) fn map_failure(self, change: impl FnOnce(BadData) -> BadData) -> Self {
        match self {
            Self::Failed(bad) => Self::Failed(change(bad)),
            pending => pending,
        }
    }

    /// Whether the record itself is at fault.
    pub(crate) fn is_bad_data(&self) -> bool {
        matches!(self, Self::Failed(bad) if !bad.is_fatal())
    }
}

impl From<BadData> for ProcessError {
    fn from(bad: BadData) -> Self {
        Self::Failed(bad)
    }
}

/// One line, for logs and dead letters.
impl fmt::Display for BadData {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)?;
        self.0.at.iter().try_for_each(|at| write!(formatter, " ({at})"))
    }
}
