//! The worker threads, and the queue that they share.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::{MAX_RESULTS, Processed, Rest, WorkUnit, Worker};
use crate::client::internal::lock;
use crate::pipeline::definition::Definition;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::records::Records;

/// What one filter may use, on top of a long chain of processors. Untouched stack costs nothing.
const STACK: usize = 16 << 20;

/// The results of the front of a unit, and the rest of it; or a panic.
type Outcome = Result<(Box<Processed>, Rest), Error>;

/// A unit, the most bytes that its results should take, and an empty buffer for them.
type Job = (WorkUnit, usize, Records);

/// Dropping it makes each thread end after its current unit.
pub(crate) struct Pool {
    queue: Arc<Queue>,
    /// Empty result buffers.
    spare: Vec<Records>,
    max_spare: usize,
}

struct Queue {
    /// `None` once the pool is gone.
    jobs: Mutex<Option<VecDeque<Job>>>,
    changed: Condvar,
}

impl Pool {
    pub(crate) fn start(
        definition: &Arc<Definition>,
        report: impl Fn(Outcome) + Clone + Send + 'static,
    ) -> Result<Self, Error> {
        let threads = definition.threads;
        let queue =
            Arc::new(Queue { jobs: Mutex::new(Some(VecDeque::new())), changed: Condvar::new() });
        let pool = Self { queue, spare: Vec::new(), max_spare: 2 * threads + 4 };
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

    pub(crate) fn submit(&mut self, unit: WorkUnit, max_bytes: usize) {
        let results = self.spare.pop().unwrap_or_default();
        if let Some(jobs) = &mut *lock(&self.queue.jobs) {
            jobs.push_back((unit, max_bytes, results));
        }
        self.queue.changed.notify_one();
    }

    /// Takes back a buffer whose results the sink has copied.
    pub(crate) fn recycle(&mut self, mut results: Records) {
        if self.spare.len() < self.max_spare && results.capacity() <= 4 * MAX_RESULTS {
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
    fn next(&self) -> Option<Job> {
        let is_idle =
            |jobs: &mut Option<VecDeque<_>>| jobs.as_ref().is_some_and(VecDeque::is_empty);
        let jobs = self.changed.wait_while(lock(&self.jobs), is_idle);
        jobs.unwrap_or_else(PoisonError::into_inner).as_mut()?.pop_front()
    }
}

fn work(mut worker: Worker, queue: &Queue, report: impl Fn(Outcome)) {
    while let Some((unit, max_bytes, results)) = queue.next() {
        report(
            match catch_unwind(AssertUnwindSafe(|| worker.process(&unit, max_bytes, results))) {
                Ok((processed, rest)) => Ok((Box::new(processed), rest)),
                Err(_) => {
                    let place = unit.fetched.describe(unit.range.offsets.start);
                    let message = format_args!("a worker panicked at or after {place}");
                    Err(Error::new(ErrorKind::Internal, message))
                }
            },
        );
    }
}
