//! Keeping slow work off the I/O threads.

use super::error::{Error, ErrorKind};

/// Runs `work` on a blocking thread. If this is cancelled, the work still runs to its end.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Error::new(ErrorKind::Internal, error))?
}
