//! Why a property cannot be set.

use std::fmt;

use crate::client::{Error, ErrorKind};

/// A bad name or value. Neither part holds a secret.
#[derive(Debug)]
pub(crate) struct PropertyError {
    pub(crate) problem: String,
    pub(crate) hint: String,
    separator: &'static str,
}

impl PropertyError {
    pub(super) fn new(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { problem: problem.into(), hint: hint.into(), separator: "; " }
    }

    pub(super) fn bad_value(name: &str, shown: &str, allowed: &str) -> Self {
        let (problem, hint) = (format!("{name} cannot be {shown}"), format!("expected {allowed}"));
        Self { problem, hint, separator: ": " }
    }
}

impl fmt::Display for PropertyError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}{}", self.problem, self.separator, self.hint)
    }
}

impl From<PropertyError> for Error {
    fn from(error: PropertyError) -> Self {
        Self::new(ErrorKind::Config, error)
    }
}
