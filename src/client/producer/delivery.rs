//! How a sender learns what became of its records.

use std::collections::BTreeSet;
use std::fmt;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use tokio::sync::oneshot;

use crate::client::Error;
use crate::client::sync::lock;

/// Where a record landed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Receipt {
    /// The partition.
    pub partition: i32,
    /// The offset, which is unknown with `request.required.acks=0`.
    pub offset: Option<i64>,
}

impl Receipt {
    /// A receipt, as a test may need one.
    pub fn new(partition: i32, offset: Option<i64>) -> Self {
        Self { partition, offset }
    }
}

/// Why a record was not acknowledged. The producer has already retried what it could.
#[derive(Clone, Debug)]
pub struct DeliveryError {
    cause: Error,
    may_be_written: bool,
    /// Whether a [`Delivery`] or [`Deliveries`] has returned it, if the failure log wants to know.
    seen: Option<Arc<AtomicBool>>,
}

impl DeliveryError {
    /// An error with these parts, as a test may need one.
    pub fn new(cause: Error, may_be_written: bool) -> Self {
        Self { cause, may_be_written, seen: None }
    }

    /// A copy whose clones share whether the application has seen one of them.
    pub(super) fn watched(&self) -> Self {
        Self { seen: Some(Arc::default()), ..self.clone() }
    }

    pub(super) fn mark_seen(&self) {
        self.seen.iter().for_each(|seen| seen.store(true, SeqCst));
    }

    pub(super) fn is_seen(&self) -> bool {
        self.seen.as_ref().is_some_and(|seen| seen.load(SeqCst))
    }

    /// Whether a clone of it is still on its way to the application.
    pub(super) fn can_be_seen(&self) -> bool {
        self.seen.as_ref().is_some_and(|seen| Arc::strong_count(seen) > 1)
    }

    /// What went wrong, and whether sending again can help.
    pub fn cause(&self) -> &Error {
        &self.cause
    }

    /// Whether the record may be in the log all the same, so that sending it again may repeat it.
    pub fn may_be_written(&self) -> bool {
        self.may_be_written
    }
}

impl fmt::Display for DeliveryError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fate = if self.may_be_written { "may have been" } else { "was not" };
        write!(formatter, "{}; the record {fate} written", self.cause)
    }
}

impl std::error::Error for DeliveryError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.cause)
    }
}

impl From<DeliveryError> for Error {
    fn from(error: DeliveryError) -> Self {
        error.cause.detail(error.may_be_written.then_some("the record may have been written"))
    }
}

/// The outcome of one record, as a future. Dropping it does not stop the delivery.
#[derive(Debug)]
pub struct Delivery(pub(super) oneshot::Receiver<Result<Receipt, DeliveryError>>);

impl Future for Delivery {
    type Output = Result<Receipt, DeliveryError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let orphaned = |_| Err(DeliveryError::new(Error::closed(), true));
        let outcome = ready!(Pin::new(&mut self.0).poll(context)).unwrap_or_else(orphaned);
        Poll::Ready(outcome.inspect_err(DeliveryError::mark_seen))
    }
}

/// A delivery that has ended so, as a test may need one.
impl From<Result<Receipt, DeliveryError>> for Delivery {
    fn from(outcome: Result<Receipt, DeliveryError>) -> Self {
        let (reply, delivery) = oneshot::channel();
        let _ = reply.send(outcome);
        Self(delivery)
    }
}

/// The records of one [`send_many`](super::Producer::send_many) that were not acknowledged.
#[derive(Clone, Debug)]
pub struct Failures(Vec<(usize, DeliveryError)>);

impl Failures {
    /// Each failed record's index in the call, and its error, in order. There is at least one.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, &DeliveryError)> {
        self.0.iter().map(|(index, error)| (*index, error))
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (index, first) = &self.0[0];
        write!(formatter, "record {index}: {first} ({} failed in all)", self.0.len())
    }
}

impl std::error::Error for Failures {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0.first()?.1)
    }
}

/// The outcome of many records, as one future that ends when each is acknowledged or has failed.
/// Dropping it does not stop the deliveries.
#[derive(Debug)]
pub struct Deliveries {
    pub(super) tracker: Arc<DeliveryTracker>,
    pub(super) count: usize,
}

impl Deliveries {
    /// How many of the records, from the first on, are acknowledged so far.
    pub fn acknowledged(&self) -> usize {
        let state = lock(&self.tracker.0);
        let failed = state.failures.iter().map(|(index, _)| *index);
        failed.chain(state.unsettled.first().copied()).min().unwrap_or(self.count)
    }
}

impl Future for Deliveries {
    type Output = Result<(), Failures>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = lock(&self.tracker.0);
        if !state.unsettled.is_empty() {
            state.waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        state.failures.sort_by_key(|(index, _)| *index);
        let failures = state.failures.clone();
        failures.iter().for_each(|(_, error)| error.mark_seen());
        Poll::Ready(if failures.is_empty() { Ok(()) } else { Err(Failures(failures)) })
    }
}

/// What the batches of one `send_many` report to.
#[derive(Debug, Default)]
pub(super) struct DeliveryTracker(Mutex<TrackerState>);

#[derive(Debug, Default)]
struct TrackerState {
    /// For each group of records that is still pending, its first record's index in the call.
    unsettled: BTreeSet<usize>,
    failures: Vec<(usize, DeliveryError)>,
    waker: Option<Waker>,
}

impl DeliveryTracker {
    /// Notes a group of records that starts with the call's record number `first`.
    pub(super) fn expect(&self, first: usize) {
        lock(&self.0).unsettled.insert(first);
    }

    /// Notes what became of the group with these records.
    pub(super) fn settle(&self, indices: &[usize], failure: Option<&DeliveryError>) {
        let mut state = lock(&self.0);
        if let Some(error) = failure {
            state.failures.extend(indices.iter().map(|index| (*index, error.clone())));
        }
        if let Some(first) = indices.first() {
            state.unsettled.remove(first);
        }
        if state.unsettled.is_empty()
            && let Some(waker) = state.waker.take()
        {
            drop(state);
            waker.wake();
        }
    }
}
