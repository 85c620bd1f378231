//! Waiting for a cluster to come back.

use std::time::Duration;

use super::error::Error;
use crate::client;
use crate::client::internal::Backoff;

/// Repeats `attempt` for as long as it fails as in an outage, with a log line each time.
pub(crate) async fn outlast<T, F: Future<Output = Result<T, client::Error>>>(
    purpose: &str,
    mut attempt: impl FnMut() -> F,
) -> Result<T, Error> {
    let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(5));
    loop {
        match attempt().await {
            Err(error) if error.is_retriable() => {
                tracing::warn!("cannot {purpose}, and will try again: {error}")
            }
            outcome => {
                return Ok(
                    outcome.map_err(|error| error.context(format_args!("cannot {purpose}")))?
                );
            }
        }
        backoff.wait().await;
    }
}
