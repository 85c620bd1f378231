//! Records one at a time.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;

use super::{Batch, BatchIntoIter, Consumer, Message};
use crate::client::{Error, ErrorKind};

type Receiving = Pin<Box<dyn Future<Output = Result<Batch, Error>> + Send>>;

/// The records of a [`Consumer`], one at a time. It ends when the consumer is closed.
///
/// A seek, a pause or a rebalance takes effect at the next record. Dropping the stream returns
/// to the consumer the records that it has not given out.
pub struct MessageStream {
    consumer: Consumer,
    current: Option<BatchIntoIter>,
    receiving: Option<Receiving>,
}

impl MessageStream {
    pub(super) fn new(consumer: Consumer) -> Self {
        Self { consumer, current: None, receiving: None }
    }

    /// The next record, for callers without a `Stream` library. Cancel-safe.
    pub async fn next(&mut self) -> Option<Result<Message, Error>> {
        self.receiving = None;
        loop {
            if let Some(message) = self.next_of_batch() {
                return Some(Ok(message));
            }
            match self.consumer.recv().await {
                Ok(batch) => self.current = Some(batch.into_iter()),
                Err(error) => return unless_closed(error),
            }
        }
    }

    #[inline]
    fn next_of_batch(&mut self) -> Option<Message> {
        let current = self.current.as_mut()?;
        if current.batch.0.progress.is_fetchable()
            && let Some(message) = current.next()
        {
            self.consumer.core.activity.touch();
            if current.len() == 0 {
                self.current = None;
            }
            return Some(message);
        }
        self.return_unread();
        None
    }

    fn return_unread(&mut self) {
        let Some(mut current) = self.current.take() else { return };
        let Some(first) = current.next() else { return };
        let contents = &current.batch.0;
        self.consumer.core.update(|table| {
            table.return_unread(&contents.partition, contents.assignment, first.offset())
        });
    }
}

fn unless_closed(error: Error) -> Option<Result<Message, Error>> {
    (error.kind() != ErrorKind::Closed).then_some(Err(error))
}

impl Stream for MessageStream {
    type Item = Result<Message, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        loop {
            if let Some(message) = this.next_of_batch() {
                return Poll::Ready(Some(Ok(message)));
            }
            let receiving = this.receiving.get_or_insert_with(|| {
                let consumer = this.consumer.clone();
                Box::pin(async move { consumer.recv().await })
            });
            let received = ready!(receiving.as_mut().poll(context));
            this.receiving = None;
            match received {
                Ok(batch) => this.current = Some(batch.into_iter()),
                Err(error) => return Poll::Ready(unless_closed(error)),
            }
        }
    }
}

impl Drop for MessageStream {
    fn drop(&mut self) {
        self.return_unread();
    }
}

impl fmt::Debug for MessageStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MessageStream").finish_non_exhaustive()
    }
}
