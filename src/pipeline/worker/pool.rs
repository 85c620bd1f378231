//! The worker threads, and the queue that they share.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::{MAX_RESULTS, Piece, Processed, Worker};
use crate::client::internal::lock;
use crate::pipeline::definition::Definition;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::records::Records;

/// What one filter may use, on top of a long chain of processors. Untouched stack costs nothing.
const STACK: usize = 16 << 20;

/// The results of the front of a piece, and the rest of it; or a panic.
pub(crate) type Yield = Result<(Box<Processed>, Vec<Piece>), Error>;

/// Dropping it makes each thread end after its current piece.
pub(crate) struct Pool {
    queue: Arc<Queue>,
    /// Empty result buffers.
    spare: Vec<Records>,
    most_spare: usize,
}

struct Queue {
    /// `None` once the pool is gone.
    jobs: Mutex<Option<VecDeque<(Piece, Records)>>>,
    changed: Condvar,
}

impl Pool {
    pub(crate) fn start(
        definition: &Arc<Definition>,
        report: impl Fn(Yield) + Clone + Send + 'static,
    ) -> Result<Self, Error> {
        let threads = definition.threads();
        let queue =
            Arc::new(Queue { jobs: Mutex::new(Some(VecDeque::new())), changed: Condvar::new() });
        let pool = Self { queue, spare: Vec::new(), most_spare: 2 * threads + 4 };
        for index in 0..threads {
            let (definition, queue, report) =
                (definition.clone(), pool.queue.clone(), report.clone());
            let thread =
                std::thread::Builder::new().name(format!("kajaq-worker-{index}")).stack_size(STACK);
            thread
                .spawn(move || work(Worker::new(definition), &queue, report))
                .map_err(|error| Error::io("cannot start a worker thread", error))?;
        }
        Ok(pool)
    }

    pub(crate) fn submit(&mut self, piece: Piece) {
        let results = self.spare.pop().unwrap_or_default();
        if let Some(jobs) = &mut *lock(&self.queue.jobs) {
            jobs.push_back((piece, results));
        }
        self.queue.changed.notify_one();
    }

    /// Takes back a buffer whose results the output has copied.
    pub(crate) fn recycle(&mut self, mut results: Records) {
        if self.spare.len() < self.most_spare && results.capacity() <= 4 * MAX_RESULTS {
            results.clear();
            self.spare.push(results);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        *lock(&self.queue.jobs) = None;
        self.queue.changed.notify_all();
    }
}

impl Queue {
    fn next(&self) -> Option<(Piece, Records)> {
        let is_idle =
            |jobs: &mut Option<VecDeque<_>>| jobs.as_ref().is_some_and(VecDeque::is_empty);
        let jobs = self.changed.wait_while(lock(&self.jobs), is_idle);
        jobs.unwrap_or_else(PoisonError::into_inner).as_mut()?.pop_front()
    }
}

fn work(mut worker: Worker, queue: &Queue, report: impl Fn(Yield)) {
    while let Some((piece, results)) = queue.next() {
        report(match catch_unwind(AssertUnwindSafe(|| worker.process(&piece, results))) {
            Ok((processed, rest)) => Ok((Box::new(processed), rest)),
            Err(_) => {
                let place = piece.source.describe(piece.ticket.span.start);
                let message = format_args!("a worker panicked at or after {place}");
                Err(Error::new(ErrorKind::Internal, message))
            }
        });
    }
}
