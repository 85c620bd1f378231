//! The outcome of an acknowledgement, and how it reaches the application.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use tokio::sync::oneshot;

use crate::client::sync::lock;
use crate::client::{Error, TopicPartition};

/// Resolves once the broker has recorded that a record is accepted, released or rejected.
///
/// The acknowledgement is sent whether or not this is awaited. After an error it may or may not
/// have taken effect, so the record may be delivered again. An error that nobody awaits fails
/// [`ShareConsumer::close`](super::ShareConsumer::close).
#[derive(Debug)]
#[must_use = "an acknowledgement can fail; if it is not awaited, only `close` tells"]
pub struct Acknowledgement {
    /// Absent once it has resolved.
    receiver: Option<oneshot::Receiver<Result<(), Error>>>,
    outcome: Result<(), Error>,
    failures: UnseenFailures,
}

impl Future for Acknowledgement {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(receiver) = &mut self.receiver {
            self.outcome =
                ready!(Pin::new(receiver).poll(context)).unwrap_or_else(|_| Err(Error::closed()));
            self.receiver = None;
            if self.outcome.is_err() {
                self.failures.forget_one();
            }
        }
        Poll::Ready(self.outcome.clone())
    }
}

/// The other end of an [`Acknowledgement`]. Dropping it unsent fails that.
pub(super) struct Reply {
    sender: Option<oneshot::Sender<Result<(), Error>>>,
    what: (&'static str, TopicPartition, i64),
    failures: UnseenFailures,
}

impl Reply {
    /// For `doing` something to the record at `offset`.
    pub(super) fn new(
        doing: &'static str,
        partition: TopicPartition,
        offset: i64,
        failures: &UnseenFailures,
    ) -> (Self, Acknowledgement) {
        let (sender, receiver) = oneshot::channel();
        let reply = Self {
            sender: Some(sender),
            what: (doing, partition, offset),
            failures: failures.clone(),
        };
        (
            reply,
            Acknowledgement {
                receiver: Some(receiver),
                outcome: Ok(()),
                failures: failures.clone(),
            },
        )
    }

    pub(super) fn send(mut self, outcome: Result<(), Error>) {
        self.resolve(|| outcome);
    }

    fn resolve(&mut self, outcome: impl FnOnce() -> Result<(), Error>) {
        let Some(sender) = self.sender.take() else { return };
        let (doing, partition, offset) = &self.what;
        // The record is given up either way, so the call cannot be repeated.
        let place = |error: Error| {
            error.with_retriable(false).context(format_args!("{doing} {partition} offset {offset}"))
        };
        let outcome = outcome().map_err(place);
        let is_first = outcome.as_ref().is_err_and(|error| self.failures.add(error));
        if let (Err(Err(error)), true) = (sender.send(outcome), is_first) {
            tracing::warn!("an acknowledgement that is not awaited failed: {error}");
        }
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.resolve(|| Err(Error::closed().detail(Some("no broker had confirmed it"))));
    }
}

/// How many failures no [`Acknowledgement`] has returned, and the oldest since there were none.
#[derive(Clone, Debug, Default)]
pub(super) struct UnseenFailures(Arc<Mutex<Option<(usize, Error)>>>);

impl UnseenFailures {
    /// Returns whether it is the only one.
    fn add(&self, error: &Error) -> bool {
        let mut unseen = lock(&self.0);
        let (count, _) = unseen.get_or_insert_with(|| (0, error.clone()));
        *count += 1;
        *count == 1
    }

    fn forget_one(&self) {
        lock(&self.0).take_if(|(count, _)| {
            *count -= 1;
            *count == 0
        });
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        lock(&self.0).clone().map_or(Ok(()), |(count, error)| {
            Err(error.context(format_args!(
                "{count} of the acknowledgements that were not awaited failed"
            )))
        })
    }
}
