//! Handing queued runs to the application as batches.

use std::sync::Arc;

use tokio::time::timeout;

use super::core::ConsumerCore;
use super::decode::Decoded;
use super::message::Contents;
use super::queue::Item;
use super::run::Run;
use super::table::Table;
use super::{Batch, Consumer};
use crate::client::Error;
use crate::client::sync::lock;

impl ConsumerCore {
    /// Waits until `take` gives something, or nothing more can come. It calls `take` again
    /// whenever `available` fires and its caller is still there to poll it. Cancel-safe.
    pub(super) async fn next_with<T>(
        &self,
        take: impl Fn() -> Option<Result<T, Error>>,
    ) -> Result<T, Error> {
        // Without this, a task that always finds records would keep the fetchers from running.
        tokio::task::coop::consume_budget().await;
        let mut has_paused = false;
        loop {
            let available = self.available.notified();
            if self.table().closed {
                return Err(self.cluster.check_open().err().unwrap_or_else(Error::closed));
            }
            if let Some(outcome) = take() {
                return outcome;
            }
            let failure = self.table().failure.clone();
            match failure {
                None => available.await,
                Some(error) if has_paused => return Err(error),
                // The pause keeps a loop that logs errors and carries on from spinning.
                Some(_) => {
                    let backoff = self.settings.fetch_error_backoff;
                    let pause = async { Ok(timeout(backoff, available).await) };
                    let _ = self.cluster.in_runtime(pause).await?;
                    has_paused = true;
                }
            }
        }
    }
}

/// What comes first in the queue.
enum Front {
    /// Records that an earlier call had decoded.
    Batch(Batch),
    /// A copy of a run, which stays queued while it is decoded, so that a seek or a rebalance
    /// finds it there.
    Run(Run),
    Error(Error),
}

impl Consumer {
    /// Takes up to `limit` records, if any are queued.
    pub(super) fn take_batch(&self, limit: usize) -> Option<Result<Batch, Error>> {
        let mut decoder = lock(&self.core.decoder);
        loop {
            let run = match self.core.update(|table| self.take_front(table, limit))? {
                Front::Batch(batch) => return Some(Ok(batch)),
                Front::Run(run) => run,
                Front::Error(error) => return Some(Err(error)),
            };
            let decoded = decoder.decode(&run);
            let outcome = self.core.update(|table| self.deliver(table, &run, decoded, limit));
            if outcome.is_some() {
                return outcome;
            }
        }
    }

    fn take_front(&self, table: &mut Table, limit: usize) -> Option<Front> {
        if let Some((decoded, first)) = table.queue.decoded.take()
            && let Some(batch) = self.hand_out(table, decoded, first, limit)
        {
            return Some(Front::Batch(batch));
        }
        loop {
            if let Some(run) = table.queue.front_run() {
                return Some(Front::Run(run.clone()));
            }
            if let Item::Error(_, error) = table.queue.pop()? {
                return Some(Front::Error(error));
            }
        }
    }

    /// Takes what was decoded off the queue. Returns nothing if it holds no record, or is no longer wanted.
    fn deliver(
        &self,
        table: &mut Table,
        run: &Run,
        decoded: Result<Decoded, Error>,
        limit: usize,
    ) -> Option<Result<Batch, Error>> {
        let identity = |run: &Run| (run.assignment(), run.start_offset(), run.next_offset());
        table.queue.front_run().filter(|front| identity(front) == identity(run))?;
        match decoded {
            Ok(decoded) => self.hand_out(table, Arc::new(decoded), 0, limit).map(Ok),
            Err(error) => {
                // The batch is fetched again, and fails again, until the application seeks past it.
                table.change(run.partition(), |partition, context| {
                    partition.refetch_from(run.start_offset(), context);
                    partition.back_off(context);
                });
                Some(Err(error))
            }
        }
    }

    /// Takes up to `limit` records off the run at the front, which starts at `first` in `decoded`.
    fn hand_out(
        &self,
        table: &mut Table,
        decoded: Arc<Decoded>,
        first: usize,
        limit: usize,
    ) -> Option<Batch> {
        let run = table.queue.front_run()?;
        let (partition, assignment) = (run.partition().clone(), run.assignment());
        let after = |end: usize| decoded.record(end - 1).offset + 1;
        // Offsets that a broken writer has put out of order are no place to divide a run.
        let inside = run.start_offset() + 1..decoded.next_offset.min(run.next_offset());
        let cut =
            Some(first + limit).filter(|&end| end < decoded.len() && inside.contains(&after(end)));
        let indices = first..cut.unwrap_or(decoded.len());
        let next_offset = cut.map_or(decoded.next_offset, after);
        table.queue.advance(next_offset);
        table.queue.decoded = cut.map(|end| (decoded.clone(), end));

        let records_end = (!indices.is_empty()).then(|| after(indices.end));
        let cursor = table.cursor(&partition, assignment)?;
        cursor.deliver(next_offset, records_end);
        records_end?;
        let (progress, activity) = (cursor.progress.clone(), self.core.activity.clone());
        let contents =
            Contents { partition, assignment, progress, activity, decoded, indices, next_offset };
        Some(Batch::new(contents))
    }
}
