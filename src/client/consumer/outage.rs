//! Log lines for failures that are retried.

use std::fmt::Display;
use std::time::Duration;

use tokio::time::Instant;

use crate::client::{Error, ErrorKind};

/// An error response that clears sooner than this, as during a rebalance, is not worth a warning.
const WARN_AFTER: Duration = Duration::from_secs(5);
const WARN_INTERVAL: Duration = Duration::from_secs(30);

/// Warns when something starts to fail, now and then while it does, and says when it is over.
#[derive(Debug, Default)]
pub(super) struct Outage {
    since: Option<Instant>,
    warned: Option<Instant>,
}

impl Outage {
    pub fn note(&mut self, what: impl Display, error: &Error) {
        let lasted = self.since.get_or_insert_with(Instant::now).elapsed();
        let is_serious = lasted >= WARN_AFTER
            || matches!(error.kind(), ErrorKind::Connection | ErrorKind::Timeout);
        if is_serious && self.warned.is_none_or(|at| at.elapsed() >= WARN_INTERVAL) {
            self.warned = Some(Instant::now());
            tracing::warn!("{what} fails, and is being retried: {error}");
        } else {
            tracing::debug!("{what} fails: {error}");
        }
    }

    pub fn end(&mut self, what: impl Display) {
        self.since = None;
        if self.warned.take().is_some() {
            tracing::info!("{what} works again");
        }
    }
}
