//! The worker threads, and the queue that they share.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::{MAX_RESULTS, Processed, Rest, StepJob, StepReport, WorkUnit, Worker};
use crate::client::internal::lock;
use crate::pipeline::definition::Definition;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::records::Records;

/// What one filter may use, on top of a long chain of processors. Untouched stack costs nothing.
const STACK: usize = 16 << 20;

pub(crate) enum Done {
    /// The results of the front of a unit, and the rest of it.
    Unit(Box<Processed>, Rest),
    Step(Box<StepReport>),
    Panicked(Error),
}

enum Work {
    Unit(WorkUnit),
    Step(StepJob),
}

/// Some work, the most bytes that its results should take, and an empty buffer for them.
type Job = (Work, usize, Records);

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
        report: impl Fn(Done) + Clone + Send + 'static,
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
        self.queue(Work::Unit(unit), max_bytes, VecDeque::push_back);
    }

    /// Steps go first, since they free what units fill.
    pub(crate) fn submit_step(&mut self, step: StepJob, max_bytes: usize) {
        self.queue(Work::Step(step), max_bytes, |jobs, job| {
            let units = jobs.iter().position(|(work, ..)| matches!(work, Work::Unit(_)));
            jobs.insert(units.unwrap_or(jobs.len()), job);
        });
    }

    fn queue(&mut self, work: Work, max_bytes: usize, add: fn(&mut VecDeque<Job>, Job)) {
        let results = self.spare.pop().unwrap_or_default();
        if let Some(jobs) = &mut *lock(&self.queue.jobs) {
            add(jobs, (work, max_bytes, results));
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

fn work(mut worker: Worker, queue: &Queue, report: impl Fn(Done)) {
    let panicked =
        |place: String| Error::new(ErrorKind::Internal, format_args!("a worker panicked {place}"));
    while let Some((work, max_bytes, results)) = queue.next() {
        match work {
            Work::Unit(unit) => {
                report(
                    match catch_unwind(AssertUnwindSafe(|| {
                        worker.process(&unit, max_bytes, results)
                    })) {
                        Ok((processed, rest)) => Done::Unit(Box::new(processed), rest),
                        Err(_) => {
                            let place = unit.fetched.describe(unit.range.offsets.start);
                            Done::Panicked(panicked(format!("at or after {place}")))
                        }
                    },
                );
            }
            Work::Step(StepJob { id, handle, ticket, step }) => {
                // Files share a task, so it stays locked until the report has its place in the order.
                let ran = handle.with(ticket, |task| {
                    let task = task.as_mut()?;
                    let run =
                        AssertUnwindSafe(|| worker.step(task, (id, step), max_bytes, results));
                    report(Done::Step(Box::new(catch_unwind(run).unwrap_or_else(|_| {
                        let mut broken = StepReport::empty(id);
                        broken.stepped.failure =
                            Some(panicked("in a stateful processor".to_owned()));
                        broken
                    }))));
                    Some(())
                });
                if ran.flatten().is_none() {
                    report(Done::Step(Box::new(StepReport::empty(id))));
                }
            }
        }
    }
}
