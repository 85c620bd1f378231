//! The worker threads, and the queue that they share.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::{MAX_RESULTS, Processed, Rest, StepJob, StepReport, WorkUnit, Worker};
use crate::client::internal::lock;
use crate::pipeline::definition::Definition;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::records::Records;
use crate::table::Tables;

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

/// Some work, the most bytes that its results should take, an empty buffer for them, and whose it is.
type Job = (Work, usize, Records, Arc<Client>);

/// A pipeline, as the threads know it.
struct Client {
    definition: Arc<Definition>,
    report: Box<dyn Fn(Done) + Send + Sync>,
    /// Written under the queue's lock.
    has_left: AtomicBool,
}

/// Threads that pipelines may share. Each ends after its current unit once all clones are gone.
#[derive(Clone, Default)]
pub(crate) struct Threads(Arc<Owner>);

#[derive(Default)]
struct Owner {
    queue: Arc<Queue>,
    count: Mutex<usize>,
}

/// One pipeline's use of the threads. Dropping it takes back the work that has not begun.
pub(crate) struct Pool {
    threads: Threads,
    client: Arc<Client>,
    /// Empty result buffers.
    spare: Vec<Records>,
    max_spare: usize,
}

struct Queue {
    /// `None` once the threads are to end.
    jobs: Mutex<Option<VecDeque<Job>>>,
    changed: Condvar,
}

impl Default for Queue {
    fn default() -> Self {
        Self { jobs: Mutex::new(Some(VecDeque::new())), changed: Condvar::new() }
    }
}

impl Threads {
    /// Starts more, until there are `wanted`.
    fn grow(&self, wanted: usize) -> Result<(), Error> {
        let mut count = lock(&self.0.count);
        while *count < wanted {
            let (queue, name) = (self.0.queue.clone(), format!("kajaq-worker-{count}"));
            let thread = std::thread::Builder::new().name(name).stack_size(STACK);
            thread
                .spawn(move || serve(&queue))
                .map_err(|error| Error::io("cannot start a worker thread", error))?;
            *count += 1;
        }
        Ok(())
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        *lock(&self.queue.jobs) = None;
        self.queue.changed.notify_all();
    }
}

impl Pool {
    pub(crate) fn start(
        definition: &Arc<Definition>,
        threads: Threads,
        report: impl Fn(Done) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        threads.grow(definition.threads)?;
        let client = Client {
            definition: definition.clone(),
            report: Box::new(report),
            has_left: false.into(),
        };
        let max_spare = 2 * definition.threads + 4;
        Ok(Self { threads, client: Arc::new(client), spare: Vec::new(), max_spare })
    }

    pub(crate) fn submit(&mut self, unit: WorkUnit, max_bytes: usize) {
        self.queue(Work::Unit(unit), max_bytes, VecDeque::push_back);
    }

    /// Steps go before the pipeline's units, since they free what those fill.
    pub(crate) fn submit_step(&mut self, step: StepJob, max_bytes: usize) {
        self.queue(Work::Step(step), max_bytes, |jobs, job| {
            let is_own_unit =
                |it: &Job| matches!(it.0, Work::Unit(_)) && Arc::ptr_eq(&it.3, &job.3);
            let units = jobs.iter().position(is_own_unit);
            jobs.insert(units.unwrap_or(jobs.len()), job);
        });
    }

    fn queue(&mut self, work: Work, max_bytes: usize, add: fn(&mut VecDeque<Job>, Job)) {
        let (results, queue) = (self.spare.pop().unwrap_or_default(), &self.threads.0.queue);
        if let Some(jobs) = &mut *lock(&queue.jobs) {
            add(jobs, (work, max_bytes, results, self.client.clone()));
        }
        queue.changed.notify_one();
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
        let queue = &self.threads.0.queue;
        if let Some(jobs) = &mut *lock(&queue.jobs) {
            jobs.retain(|(.., client)| !Arc::ptr_eq(client, &self.client));
            self.client.has_left.store(true, Relaxed);
        }
        queue.changed.notify_all();
    }
}

/// What one thread does.
fn serve(queue: &Queue) {
    // The last is the one whose tables the thread's filters have.
    let mut workers: Vec<(Arc<Client>, Worker)> = Vec::new();
    let has_left = |(client, _): &(Arc<Client>, Worker)| client.has_left.load(Relaxed);
    loop {
        let is_idle = |jobs: &mut Option<VecDeque<_>>| {
            jobs.as_ref().is_some_and(VecDeque::is_empty) && !workers.iter().any(has_left)
        };
        let jobs = queue.changed.wait_while(lock(&queue.jobs), is_idle);
        let next = jobs.unwrap_or_else(PoisonError::into_inner).as_mut().map(VecDeque::pop_front);
        let Some(job) = next else { return };
        if workers.iter().any(has_left) {
            workers.retain(|worker| !has_left(worker));
            match workers.last() {
                Some((_, worker)) => worker.attach_tables(),
                None => crate::jq::attach_tables(Box::new(Tables(Vec::new()))),
            }
        }
        let Some((work, max_bytes, results, client)) = job else { continue };
        let worker = match workers.iter().position(|(each, _)| Arc::ptr_eq(each, &client)) {
            Some(index) if index + 1 == workers.len() => None,
            Some(index) => Some(workers.remove(index).1).inspect(Worker::attach_tables),
            None => Some(Worker::new(client.definition.clone())),
        };
        workers.extend(worker.map(|worker| (client, worker)));
        if let Some((client, worker)) = workers.last_mut() {
            carry_out(worker, (work, max_bytes, results), &client.report);
        }
    }
}

fn carry_out(
    worker: &mut Worker,
    (work, max_bytes, results): (Work, usize, Records),
    report: impl Fn(Done),
) {
    let panicked =
        |place: String| Error::new(ErrorKind::Internal, format_args!("a worker panicked {place}"));
    match work {
        Work::Unit(unit) => {
            report(
                match catch_unwind(AssertUnwindSafe(|| worker.process(&unit, max_bytes, results))) {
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
                let run = AssertUnwindSafe(|| worker.step(task, (id, step), max_bytes, results));
                report(Done::Step(Box::new(catch_unwind(run).unwrap_or_else(|_| {
                    let mut broken = StepReport::empty(id);
                    broken.stepped.failure = Some(panicked("in a stateful processor".to_owned()));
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
