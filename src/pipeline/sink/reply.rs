//! The acknowledgement of a write that a task of the sink carries out.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};

use tokio::sync::oneshot;

use super::{Ack, Rejections};
use crate::pipeline::coordinator::Failure;
use crate::pipeline::error::{Error, ErrorKind};

/// The sink's end. If it is dropped, the write has failed.
pub(super) struct Reply {
    sender: oneshot::Sender<Result<Rejections, Error>>,
    acknowledged: Arc<AtomicUsize>,
}

struct LateAck {
    receiver: oneshot::Receiver<Result<Rejections, Error>>,
    acknowledged: Arc<AtomicUsize>,
}

impl Reply {
    pub(super) fn new() -> (Self, Box<dyn Ack>) {
        let ((sender, receiver), acknowledged) = (oneshot::channel(), Arc::default());
        let ack = LateAck { receiver, acknowledged: Arc::clone(&acknowledged) };
        (Self { sender, acknowledged }, Box::new(ack))
    }

    /// Says that the first `records` are delivered.
    pub(super) fn advance(&self, records: usize) {
        self.acknowledged.store(records, Ordering::Relaxed);
    }

    /// The rejections may be in any order.
    pub(super) fn send(self, mut outcome: Result<Rejections, Error>) {
        outcome.iter_mut().for_each(|all| all.sort_by_key(|(index, _)| *index));
        // Nobody waits for a write that a rewind has dropped.
        let _ = self.sender.send(outcome);
    }
}

impl Future for LateAck {
    type Output = Result<Rejections, Failure>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let dropped = |_| Err(Error::new(ErrorKind::Internal, "the output dropped a write"));
        let outcome = Pin::new(&mut self.receiver).poll(context);
        outcome.map(|outcome| Ok(outcome.unwrap_or_else(dropped)?))
    }
}

impl Ack for LateAck {
    fn acknowledged(&self) -> usize {
        self.acknowledged.load(Ordering::Relaxed)
    }
}
