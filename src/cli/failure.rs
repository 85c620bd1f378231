//! How a command fails, and the exit status that says so.

use std::fmt::Display;
use std::process::ExitCode;

/// The message and exit status of a command that failed.
#[derive(Debug)]
pub(crate) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// Bad usage, configuration or filter: status 2.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    /// A failure while running: status 1.
    pub(crate) fn running(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    pub(super) fn report(self) -> ExitCode {
        if super::logging::is_json() {
            tracing::error!("{}", self.message);
        } else {
            super::logging::write_line(format_args!("error: {}", self.message));
        }
        ExitCode::from(self.status)
    }
}
