//! What ends a sender, watcher or receiver.

use std::path::Path;
use std::{fmt, io};

use crate::client::internal::ErrorSource;
use crate::client::{self, ErrorKind};

/// A failure that ends the whole run, with its cause and place in the message. What concerns only
/// one file is an [`Event::Failed`](super::Event::Failed).
#[derive(Clone, Debug)]
pub struct Error {
    is_usage: bool,
    message: String,
    source: ErrorSource,
}

impl Error {
    pub(super) fn usage(message: impl fmt::Display) -> Self {
        Self { is_usage: true, ..Self::running(message) }
    }

    pub(super) fn running(message: impl fmt::Display) -> Self {
        Self { is_usage: false, message: message.to_string(), source: ErrorSource::default() }
    }

    /// The system would not let us `verb` the thing at `path`.
    pub(super) fn io(verb: &str, path: &Path, cause: io::Error) -> Self {
        let error = Self::running(format_args!("cannot {verb} {}: {cause}", path.display()));
        Self { source: ErrorSource::new(cause), ..error }
    }

    /// Whether the arguments or the configuration are to blame, so that trying again cannot help.
    pub fn is_usage(&self) -> bool {
        self.is_usage
    }
}

impl From<client::Error> for Error {
    fn from(error: client::Error) -> Self {
        let is_usage = matches!(error.kind(), ErrorKind::Config | ErrorKind::Usage);
        Self { is_usage, message: error.to_string(), source: ErrorSource::new(error) }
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
