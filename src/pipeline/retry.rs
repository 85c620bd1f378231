//! Waiting for a cluster or a service to come back.

use std::fmt::Display;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::client::Error;
use crate::client::internal::{Backoff, lock};

/// Repeats `attempt` for as long as its error is retriable, with a log line each time.
pub(crate) async fn retry<T, F: Future<Output = Result<T, Error>>>(
    purpose: &str,
    mut attempt: impl FnMut() -> F,
) -> Result<T, Error> {
    let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(5));
    loop {
        match attempt().await {
            Err(error) if error.is_retriable() => {
                tracing::warn!("cannot {purpose}, and will try again: {error}")
            }
            outcome => return outcome.map_err(|error| error.context(format!("cannot {purpose}"))),
        }
        backoff.wait().await;
    }
}

/// Logs an outage once in five seconds, however many attempts fail.
#[derive(Default)]
pub(crate) struct OutageLog(Mutex<Option<Instant>>);

impl OutageLog {
    pub(crate) fn note(&self, purpose: impl Display, cause: impl Display) {
        let mut logged = lock(&self.0);
        if logged.is_none_or(|at| at.elapsed() >= Duration::from_secs(5)) {
            *logged = Some(Instant::now());
            tracing::warn!("cannot {purpose}, and will try again: {cause}");
        }
    }
}
