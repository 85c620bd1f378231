//! The task that carries out the coordinator's commands, and tells it what comes of them.
//!
//! It decides nothing, and never waits for any one thing: whatever takes time is a future beside
//! it, so a blocked sink does not keep it from answering a rebalance or a signal.

mod acknowledge;
mod commands;
mod failure_log;
mod positions;
mod requests;
mod result_topics;
mod sinks;
mod start;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet};
use tokio::time::MissedTickBehavior;

use self::acknowledge::{Acknowledged, Written};
use self::failure_log::FailureLog;
use self::positions::InputPartitions;
use self::sinks::Sinks;
use self::state::Tasks;
use super::coordinator::{self, Coordinator, Offset, RevocationId, SourceEvent};
use super::definition::Definition;
use super::error::{BoxFuture, Error, ErrorKind};
use super::monitor::{Monitor, Snapshot};
use super::records::{OffsetRange, Records, now};
use super::sink::{OpenOptions, Rejections};
use super::source::{Report, Source};
use super::worker::{Done, Pool, Processed, Rest, StepReport, Threads, WorkUnit};
use crate::client::internal::{Budget, Task};

const TICK_PERIOD: Duration = Duration::from_millis(100);
/// How often a pipeline with state looks for new input partitions, besides at each rebalance.
const INPUTS_PERIOD: Duration = Duration::from_secs(10);
/// How often a run starts again because its state on disk was damaged.
const MAX_RESTARTS: usize = 3;

type Event = coordinator::Event<WorkUnit, Box<Processed>>;
type Command = coordinator::Command<WorkUnit, Box<Processed>>;
type Pending<T> = Option<BoxFuture<'static, T>>;

/// Their channel needs no bound of its own: the memory limit bounds input, and the schedule results.
enum Message {
    Source(usize, Report),
    Worker(Done),
    Advanced(OffsetRange),
}

struct Runtime {
    definition: Arc<Definition>,
    monitor: Monitor,
    coordinator: Coordinator<WorkUnit, Box<Processed>>,
    messages: UnboundedReceiver<Message>,
    sender: UnboundedSender<Message>,
    sources: Vec<Box<dyn Source>>,
    ended_sources: Vec<bool>,
    /// By stage, whether all of its sources have ended.
    stage_ends: Vec<watch::Sender<bool>>,
    /// Set if the pipeline has state.
    tasks: Option<Tasks>,
    inputs_checked: Instant,
    budget: Budget,
    /// The rebalances that wait for [`Command::Release`].
    revocations: BTreeMap<RevocationId, Box<dyn Send>>,
    table_followers: JoinSet<Error>,
    pool: Pool,
    /// Units and results that wait for a processor or for the sink to prepare.
    waits: JoinSet<Event>,
    /// Units start their requests one unit at a time, in order.
    request_turn: Arc<tokio::sync::Mutex<()>>,
    open_options: OpenOptions,
    /// Empty unless the sink stores offsets.
    input_partitions: InputPartitions,
    output: Output,
    failure_log: FailureLog,
    late_log: FailureLog,
}

/// All that a rewind drops.
#[derive(Default)]
struct Output {
    /// `None` while they are being opened again.
    sinks: Option<Sinks>,
    opening: Pending<Result<Sinks, Error>>,
    writing: Pending<(Records, Written)>,
    acknowledgements: JoinSet<Acknowledged>,
    commits: JoinSet<Event>,
    /// Those of the last transaction that was to be committed.
    committing: Vec<Vec<Offset>>,
    flushing: Option<Task>,
}

/// Runs until the inputs end, something fails, or `stop` completes. With no `threads`, it starts
/// its own.
pub(super) async fn run(
    definition: Arc<Definition>,
    monitor: Monitor,
    until_end: bool,
    threads: Option<Threads>,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let (mut stop, mut is_stopping, mut restarts) = (pin!(stop), false, 0);
    let can_restart = definition.topology.as_ref().is_some_and(|it| it.cluster.is_some());
    loop {
        let start = Runtime::start(definition.clone(), monitor.clone(), until_end, threads.clone());
        let runtime = tokio::select! {
            runtime = start => runtime?,
            () = &mut stop => return Ok(()),
        };
        monitor.note_start();
        match runtime.drive(stop.as_mut(), &mut is_stopping).await {
            Err(error)
                if error.is_cured_by_restart()
                    && can_restart
                    && !is_stopping
                    && restarts < MAX_RESTARTS =>
            {
                tracing::warn!("{error}; it will be rebuilt from the changelog");
                restarts += 1;
            }
            outcome => return outcome,
        }
    }
}

impl Runtime {
    async fn drive(
        mut self,
        mut stop: Pin<&mut impl Future<Output = ()>>,
        is_stopping: &mut bool,
    ) -> Result<(), Error> {
        let period = self.definition.commit_period.clamp(Duration::from_millis(1), TICK_PERIOD);
        let mut ticks = tokio::time::interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let output = &mut self.output;
            tokio::select! {
                () = &mut stop, if !*is_stopping => {
                    tracing::info!("stopping: finishing what is on its way to the output");
                    *is_stopping = true;
                    self.handle(Event::Stop);
                }
                Some(message) = self.messages.recv() => self.receive(message),
                (buffer, written) = complete(&mut output.writing) => self.accepted(buffer, written),
                Some(done) = output.acknowledgements.join_next() => self.joined(done, Self::acknowledged),
                Some(done) = output.commits.join_next() => self.joined(done, Self::committed),
                Some(done) = self.waits.join_next() => self.joined(done, Self::handle),
                done = background(&mut self.tasks) => self.joined(done, Self::background_done),
                Some(done) = self.table_followers.join_next() => {
                    self.joined(done.map(Event::Failed), Self::handle);
                }
                opened = complete(&mut output.opening) => {
                    let outcome = opened.map(|sinks| self.output.sinks = Some(sinks));
                    self.handle(Event::SinkReopened(outcome));
                }
                _ = ticks.tick() => self.tick(),
            }
            while let Some(command) = self.coordinator.poll(Instant::now()) {
                if let Some((outcome, abort)) = self.execute(command) {
                    return outcome.and(self.close(abort).await);
                }
            }
        }
    }

    fn handle(&mut self, event: Event) {
        self.coordinator.handle(Instant::now(), event);
    }

    fn joined<T>(&mut self, outcome: Result<T, JoinError>, handle: fn(&mut Self, T)) {
        match outcome {
            Ok(value) => handle(self, value),
            Err(error) => self.handle(Event::Crashed(Error::new(ErrorKind::Internal, error))),
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Source(source, report) => self.reported(source, report),
            Message::Worker(Done::Unit(processed, rest)) => self.processed(processed, rest),
            Message::Worker(Done::Step(report)) => self.stepped(*report),
            Message::Worker(Done::Panicked(error)) => self.handle(Event::Failed(error)),
            Message::Advanced(front) => self.handle(Event::Advanced(front)),
        }
    }

    fn reported(&mut self, source: usize, report: Report) {
        match report {
            // A rewind has ended this assignment while the report was on its way.
            Report::Event(SourceEvent::Started { id, partition, .. })
                if !self.sources[source].is_current(&partition, id) => {}
            Report::Event(SourceEvent::Ended) => self.source_ended(source),
            Report::Event(event) => self.handle(Event::Source(source, event)),
            Report::Rebalance(event, step) => {
                match event {
                    SourceEvent::Revoked(id, _) => _ = self.revocations.insert(id, step),
                    SourceEvent::Assigned(_) => _ = self.monitor.counters().rebalances.inc(),
                    _ => {}
                }
                self.tasks
                    .iter_mut()
                    .for_each(|tasks| tasks.rebalanced(source, &event, &self.sources));
                self.handle(Event::Source(source, event));
            }
            Report::Records(range, fetched) => {
                if self.definition.sink.stores_offsets() {
                    self.note_input_partition(range.id);
                }
                self.handle(Event::Fetched(WorkUnit::new(range, source, fetched, Instant::now())));
            }
            Report::Failed(error) => self.handle(Event::Failed(error)),
        }
    }

    fn source_ended(&mut self, source: usize) {
        self.ended_sources[source] = true;
        if let Some(topology) = &self.definition.topology {
            let stage = topology.stage_of_input(source);
            let mut sources = self.ended_sources.iter().enumerate();
            let has_ended = sources
                .all(|(each, has_ended)| *has_ended || topology.stage_of_input(each) != stage);
            self.stage_ends[stage].send_replace(has_ended);
        }
        self.handle(Event::Source(source, SourceEvent::Ended));
    }

    fn background_done(&mut self, event: Option<Event>) {
        if let (Some(Event::Restored(id)), Some(tasks)) = (&event, &self.tasks)
            && let Some((source, partition)) = tasks.name_of(*id)
            && self.sources[*source].is_current(partition, *id)
        {
            self.sources[*source].set_paused(partition, false);
        }
        event.into_iter().for_each(|event| self.handle(event));
    }

    fn stepped(&mut self, mut report: StepReport) {
        self.tasks.iter_mut().for_each(|tasks| tasks.stepped(&mut report));
        let StepReport { mut stepped, late, late_by_node, spare, .. } = report;
        spare.into_iter().for_each(|buffer| self.pool.recycle(buffer));
        late_by_node.into_iter().for_each(|(node, count)| self.monitor.count_late(node, count));
        self.late_log.note(late.count, &late.samples, Instant::now());
        let Some(preparing) =
            stepped.results.as_ref().and_then(|it| self.definition.sink.prepare(&it.results))
        else {
            return self.handle(Event::Stepped(stepped));
        };
        self.waits.spawn(async move {
            match (preparing.await, &mut stepped.results) {
                (Ok(rejections), Some(processed)) => remove_rejected(processed, rejections),
                (outcome, _) => (stepped.results, stepped.failure) = (None, outcome.err()),
            }
            Event::Stepped(stepped)
        });
    }

    fn processed(&mut self, mut processed: Box<Processed>, rest: Rest) {
        let rest = match rest {
            Rest::Units(units) => units,
            Rest::Calling(unit, requests) => return self.make_requests(processed, *unit, requests),
            Rest::Waiting(unit, wait) => {
                self.waits.spawn(async { Event::Resumed((*unit).resumed(wait.await)) });
                Vec::new()
            }
        };
        let is_for_sink = self.tasks.is_none();
        let Some(preparing) =
            is_for_sink.then(|| self.definition.sink.prepare(&processed.results)).flatten()
        else {
            let has_content = !processed.range.offsets.is_empty() || processed.failure.is_some();
            return self
                .handle(Event::Processed { results: has_content.then_some(processed), rest });
        };
        self.waits.spawn(async move {
            match preparing.await {
                Ok(rejections) => remove_rejected(&mut processed, rejections),
                Err(error) => return Event::Failed(error),
            }
            Event::Processed { results: Some(processed), rest }
        });
    }

    fn accepted(&mut self, buffer: Records, written: Written) {
        self.pool.recycle(buffer);
        let sender = self.sender.clone();
        let advance = move |front| drop(sender.send(Message::Advanced(front)));
        self.output.acknowledgements.spawn(written.acknowledged(advance));
        self.handle(Event::Accepted);
    }

    fn acknowledged(&mut self, acknowledged: Acknowledged) {
        let Acknowledged {
            finished,
            failure,
            admitted,
            records,
            bytes,
            by_topic,
            dead_letters,
            rejected,
            counts,
            changelog_ends,
        } = acknowledged;
        self.tasks.iter_mut().for_each(|tasks| tasks.logged(finished.id, &changelog_ends));
        let counters = self.monitor.counters();
        counters.records_out.inc_by(records as u64);
        counters.bytes_out.inc_by(bytes as u64);
        counters.dead_letters.inc_by(dead_letters as u64);
        counters.failed.inc_by(rejected as u64);
        self.monitor.count_results(by_topic, rejected);
        counters.latency.observe(admitted.elapsed().as_secs_f64());
        // Only now is it true that the bad records are skipped or dead-lettered.
        if failure.is_none() {
            self.failure_log.note(counts.failed, &counts.samples, Instant::now());
        }
        self.handle(Event::Acknowledged { finished, failure });
    }

    fn committed(&mut self, event: Event) {
        if let Event::OffsetsCommitted { outcome: Ok(()), .. } | Event::TransactionEnded(Ok(())) =
            event
        {
            self.monitor.counters().commits.inc();
            self.tasks.iter_mut().for_each(|tasks| tasks.committed(&self.output.committing));
            self.sources.iter().for_each(|source| source.committed());
        }
        self.handle(event);
    }

    fn tick(&mut self) {
        for source in 0..self.sources.len() {
            let ends = SourceEvent::FetchedEnds(self.sources[source].fetched_ends());
            self.handle(Event::Source(source, ends));
        }
        self.handle(Event::Tick);
        self.failure_log.review(Instant::now());
        self.late_log.review(Instant::now());
        self.publish();
        let Some(tasks) = &mut self.tasks else { return };
        let has_lag =
            |(source, partition): &(usize, _)| self.coordinator.has_lag(*source, partition);
        for ((source, partition), is_ahead) in tasks.pace(now(), has_lag) {
            tracing::debug!(
                "{partition} is {}",
                if is_ahead { "far ahead, and paused" } else { "resumed" }
            );
            self.sources[source].set_paused(&partition, is_ahead);
        }
        if self.inputs_checked.elapsed() > INPUTS_PERIOD {
            self.inputs_checked = Instant::now();
            tasks.refresh_inputs(&self.sources);
        }
    }

    fn publish(&mut self) {
        let coordinator::Report { lags, progress, trouble } =
            self.coordinator.report(Instant::now());
        let buffered: usize = self.sources.iter().map(|source| source.buffered()).sum();
        let (buffer_used, buffer_limit) = (self.budget.used() + buffered, self.definition.memory);
        let operators = self.tasks.as_ref().map_or_else(Vec::new, Tasks::figures);
        self.monitor.publish(Snapshot {
            lags,
            buffer_used,
            buffer_limit,
            progress,
            trouble,
            operators,
        });
    }
}

/// Takes the results that the sink has rejected in advance out of those that it will be given.
fn remove_rejected(processed: &mut Processed, rejections: Rejections) {
    if rejections.is_empty() {
        return;
    }
    let (all, mut rejections) =
        (std::mem::take(&mut processed.results), rejections.into_iter().peekable());
    for (index, result) in all.iter().enumerate() {
        match rejections.next_if(|(rejected, _)| *rejected == index) {
            Some((_, why)) => _ = processed.rejected.entry(result.offset).or_insert(why),
            None => processed.results.push(&result),
        }
    }
}

/// Waits for what `tasks` do in the background, for ever if that is nothing. Cancel-safe.
async fn background(tasks: &mut Option<Tasks>) -> Result<Option<Event>, JoinError> {
    let done = match tasks {
        Some(tasks) => tasks.background.join_next().await,
        None => None,
    };
    match done {
        Some(Err(error)) if error.is_cancelled() => Ok(None),
        Some(done) => done,
        None => std::future::pending().await,
    }
}

/// Waits for the future in `slot`, for ever if there is none. Cancel-safe.
async fn complete<T>(slot: &mut Pending<T>) -> T {
    let Some(future) = slot else { return std::future::pending().await };
    let value = future.await;
    *slot = None;
    value
}
