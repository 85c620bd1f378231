//! Waiting for blocking work, and for a request to stop.

use std::sync::{Arc, Mutex};

use tokio::sync::watch;
use tokio::task::JoinError;

use super::Error;
use crate::client::internal::lock;

/// Starts `work` on the blocking pool at once, and returns a future for its result.
pub(super) fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = Result<T, Error>> {
    let task = tokio::task::spawn_blocking(work);
    async { task.await.map_err(interrupted) }
}

pub(super) fn interrupted(cause: JoinError) -> Error {
    Error::running(format_args!("a background task failed: {cause}"))
}

/// State whose methods block, and so run on the blocking pool.
pub(super) struct Blocking<S>(Arc<Mutex<S>>);

impl<S: Send + 'static> Blocking<S> {
    pub async fn new(
        create: impl FnOnce() -> Result<S, Error> + Send + 'static,
    ) -> Result<Self, Error> {
        Ok(Self(Arc::new(Mutex::new(blocking(create).await??))))
    }

    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut S) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let state = Arc::clone(&self.0);
        blocking(move || work(&mut lock(&state))).await?
    }

    /// Drops the state, which may block too.
    pub async fn close(self) -> Result<(), Error> {
        blocking(move || drop(self)).await
    }
}

/// Whether the caller has asked a run to stop.
#[derive(Clone, Debug, Default)]
pub(super) struct Stop(watch::Sender<bool>);

impl Stop {
    /// Runs `work` to its end, and raises this once `request` is ready.
    pub async fn relay<T>(&self, request: impl Future, work: impl Future<Output = T>) -> T {
        let raise = async {
            request.await;
            self.0.send_replace(true);
            std::future::pending().await
        };
        tokio::select! {
            outcome = work => outcome,
            never = raise => never,
        }
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    /// Cancel-safe.
    pub async fn raised(&self) {
        // The sender is `self`, so the channel stays open.
        let _ = self.0.subscribe().wait_for(|is_raised| *is_raised).await;
    }
}
