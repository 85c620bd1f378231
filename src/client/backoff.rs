//! Exponential backoff between attempts.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::config::Settings;
use super::{Error, ErrorKind};

/// Delays that double up to a maximum, with jitter so that clients do not retry in step.
#[derive(Clone, Debug)]
pub(crate) struct Backoff {
    initial: Duration,
    max: Duration,
    next: Duration,
}

impl Backoff {
    pub(crate) fn new(initial: Duration, max: Duration) -> Self {
        Self { initial, max: max.max(initial), next: initial }
    }

    /// The backoff of `retry.backoff.ms`.
    pub(crate) fn for_retries(settings: &Settings) -> Self {
        Self::new(settings.retry_backoff, settings.retry_backoff_max)
    }

    /// The delay before the next attempt.
    pub(crate) fn next(&mut self) -> Duration {
        let pause = self.next;
        self.next = (pause * 2).min(self.max);
        pause.mul_f64(0.8 + 0.4 * fastrand::f64())
    }

    pub(crate) fn reset(&mut self) {
        self.next = self.initial;
    }

    pub(crate) async fn wait(&mut self) {
        sleep(self.next()).await;
    }

    /// Repeats `attempt` while it fails in a retriable way, for `limit` at most.
    pub(crate) async fn retry<T, F: Future<Output = Result<T, Error>>>(
        mut self,
        limit: Duration,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T, Error> {
        let deadline = Instant::now() + limit;
        let mut last = Error::new(ErrorKind::Timeout, "the cluster did not answer");
        while let Ok(outcome) = tokio::time::timeout_at(deadline, attempt()).await {
            match outcome {
                Err(error) if error.is_retriable() => last = error,
                outcome => return outcome,
            }
            let pause = self.next();
            if Instant::now() + pause >= deadline {
                break;
            }
            tracing::debug!(error = %last, "retrying");
            sleep(pause).await;
        }
        Err(last.context(format_args!("gave up after {limit:?}")))
    }
}
