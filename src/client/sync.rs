//! Locks and tasks as the client uses them.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use tokio::task::AbortHandle;
use tracing::{Instrument, Span};

/// Locks `mutex`, even after a panic in the caller's code (an iterator of records, say) has
/// poisoned it: the client changes its state only between such calls.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A background task that ends when this is dropped.
#[derive(Debug)]
pub(crate) struct Task(AbortHandle);

impl Task {
    pub(crate) fn spawn(future: impl Future<Output = ()> + Send + 'static) -> Self {
        // A pipeline's span names it in the logs. A caller's own must not be held open for so long.
        let is_ours =
            |span: &Span| span.metadata().is_some_and(|it| it.target().starts_with("kajaq::"));
        let span = Some(Span::current()).filter(is_ours).unwrap_or_else(Span::none);
        Self(tokio::spawn(future.instrument(span)).abort_handle())
    }

    pub(crate) fn abort(&self) {
        self.0.abort();
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.abort();
    }
}

/// Calls a function when it is dropped. Made outside a future and moved into it, it does so even
/// if the future's runtime shuts down before the first poll.
pub(super) struct OnDrop<F: FnMut()>(pub(super) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Runs `futures` side by side on the calling task, and gives their outputs in order.
///
/// futures-util has the same function, but a build of the client alone does not depend on that crate.
pub(super) async fn join_all<F: Future>(futures: Vec<F>) -> Vec<F::Output> {
    let mut all: Vec<_> = futures.into_iter().map(|future| (Box::pin(future), None)).collect();
    std::future::poll_fn(|context| {
        for (future, output) in all.iter_mut().filter(|(_, output)| output.is_none()) {
            if let Poll::Ready(ready) = future.as_mut().poll(context) {
                *output = Some(ready);
            }
        }
        if all.iter().all(|(_, output)| output.is_some()) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    all.into_iter().filter_map(|(_, output)| output).collect()
}
