//! Waiting for a cluster to come back.

use std::time::Duration;

use crate::client::Error;
use crate::client::internal::Backoff;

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
