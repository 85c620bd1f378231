//! How a command fails, and the exit status that says so.

use std::fmt::Display;
use std::process::ExitCode;

/// The message and exit status of a command that failed.
#[derive(Debug)]
pub(crate) struct Failure {
    status: u8,
    message: String,
    /// The topic, partition and offset of the record that caused it.
    record: Option<(String, i32, i64)>,
}

impl Failure {
    /// Bad usage, configuration or filter: status 2.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string(), record: None }
    }

    /// A failure while running: status 1.
    pub(crate) fn running(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string(), record: None }
    }

    pub(crate) fn at_record(self, record: Option<(&str, i32, i64)>) -> Self {
        Self { record: record.map(|(topic, partition, at)| (topic.into(), partition, at)), ..self }
    }

    pub(crate) fn log(&self) {
        match &self.record {
            Some((topic, partition, offset)) => {
                tracing::error!(topic, partition, offset, "{}", self.message);
            }
            None => tracing::error!("{}", self.message),
        }
    }

    /// An exit status of the command's own, which needs no message if that is empty.
    pub(crate) fn with_status(status: u8, message: impl Display) -> Self {
        Self { status, ..Self::running(message) }
    }

    pub(super) fn report(self) -> ExitCode {
        if self.message.is_empty() {
            return ExitCode::from(self.status);
        }
        if super::logging::is_json() {
            self.log();
        } else {
            super::logging::write_line(format_args!("error: {}", self.message));
        }
        ExitCode::from(self.status)
    }
}
