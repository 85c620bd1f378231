//! Handing queued runs to the application as batches.

use tokio::time::timeout;

use super::core::ConsumerCore;
use super::decode::Decoded;
use super::queue::Item;
use super::run::Run;
use super::table::Table;
use super::{Batch, Consumer};
use crate::client::Error;
use crate::client::sync::lock;

impl ConsumerCore {
    /// Waits until `take` gives something, or nothing more can come. Cancel-safe.
    pub(super) async fn next_with<T>(
        &self,
        take: impl Fn() -> Option<Result<T, Error>>,
    ) -> Result<T, Error> {
        // Without this, a task that always finds records would keep the fetchers from running.
        tokio::task::coop::consume_budget().await;
        loop {
            let available = self.available.notified();
            if self.table().closed {
                return Err(Error::closed());
            }
            if let Some(outcome) = take() {
                return outcome;
            }
            let failure = self.table().failure.clone();
            let Some(error) = failure else {
                available.await;
                continue;
            };
            // The pause keeps a loop that logs errors and carries on from spinning.
            if timeout(self.settings.fetch_error_backoff, available).await.is_err() {
                return Err(error);
            }
        }
    }
}

impl Consumer {
    pub(super) fn take_batch(&self) -> Option<Result<Batch, Error>> {
        let mut decoder = lock(&self.core.decoder);
        loop {
            // The run stays queued while it is decoded, so that a seek or a rebalance finds it there.
            let run = match self.core.update(peek)? {
                Ok(run) => run,
                Err(error) => return Some(Err(error)),
            };
            let decoded = decoder.decode(&run);
            if let Some(outcome) = self.core.update(|table| self.deliver(table, &run, decoded)) {
                return Some(outcome);
            }
        }
    }

    /// Takes what was decoded off the queue. Returns nothing if it holds no record, or is no longer wanted.
    fn deliver(
        &self,
        table: &mut Table,
        run: &Run,
        decoded: Result<Decoded, Error>,
    ) -> Option<Result<Batch, Error>> {
        let identity = |run: &Run| (run.assignment(), run.start_offset(), run.next_offset());
        table.queue.front_run().filter(|front| identity(front) == identity(run))?;
        let decoded = match decoded {
            Ok(decoded) => decoded,
            Err(error) => {
                // The batch is fetched again, and fails again, until the application seeks past it.
                table.change(run.partition(), |partition, context| {
                    partition.refetch_from(run.start_offset(), context);
                    partition.back_off(context);
                });
                return Some(Err(error));
            }
        };
        table.queue.advance(decoded.next_offset);
        let cursor = table.cursor(run.partition(), run.assignment())?;
        cursor.deliver(decoded.next_offset, decoded.records_end());
        let (progress, activity) = (cursor.progress.clone(), self.core.activity.clone());
        (decoded.len() > 0).then(|| {
            Ok(Batch::new(run.partition().clone(), run.assignment(), decoded, progress, activity))
        })
    }
}

/// Copies the run at the front of the queue, or takes the error that is there.
fn peek(table: &mut Table) -> Option<Result<Run, Error>> {
    loop {
        if let Some(run) = table.queue.front_run() {
            return Some(Ok(run.clone()));
        }
        if let Item::Error(_, error) = table.queue.pop()? {
            return Some(Err(error));
        }
    }
}
