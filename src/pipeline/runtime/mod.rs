//! The one task that joins inputs, workers and output.
//!
//! It owns the [`Schedule`] and never waits for any one thing: whatever takes time is a future
//! beside it, so a blocked output does not keep it from answering a rebalance or a signal. Work
//! that grows with the number of partitions is left to [`Driver::review`], ten times a second.

mod commit;
mod halt;
mod health;
mod intake;
mod outflow;
mod start;

use std::collections::BTreeMap;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::{JoinError, JoinSet};
use tokio::time::MissedTickBehavior;

use self::commit::{Commits, Committed};
use self::halt::Halt;
use self::health::FailureLog;
use self::intake::{Feed, Revocation};
use self::outflow::Writing;
use super::catalog;
use super::definition::{Definition, Delivery};
use super::error::{Error, ErrorKind};
use super::http;
use super::input::news::News;
use super::input::news::Target;
use super::monitor::Monitor;
use super::output::{Problem, Settled, Sink};
use super::schedule::{self, LaneId, Schedule, Ticket};
use super::worker::{Piece, Pool, Processed, Yield};
use crate::client;
use crate::client::TopicPartition;
use crate::client::internal::Budget;

const REVIEW_PERIOD: Duration = Duration::from_millis(100);

type Pending<T> = Option<Pin<Box<dyn Future<Output = T> + Send>>>;
type Lane = schedule::Lane<About, Box<Processed>>;

/// Their channel needs no bound of its own: the memory limit bounds input, and the schedule results.
enum Message {
    Input(usize, News),
    Processed(Yield),
    /// The front of a piece is delivered, while the rest is stuck.
    Advanced(Ticket),
}

/// What the driver keeps on a lane, beside its progress.
struct About {
    input: usize,
    /// `None` for a file.
    partition: Option<TopicPartition>,
    /// The end of the partition, as last seen.
    end: i64,
    /// The end of the finished prefix at the last review, and when it last moved or had no need to.
    moved: (i64, Instant),
    /// Whether the open transaction holds results of this lane.
    in_transaction: bool,
}

struct Stopping {
    deadline: Instant,
    error: Option<Error>,
    /// The bad record that the error names.
    record: Option<(LaneId, i64)>,
}

struct Driver {
    definition: Arc<Definition>,
    monitor: Monitor,
    messages: UnboundedReceiver<Message>,
    sender: UnboundedSender<Message>,
    schedule: Schedule<About, Piece, Box<Processed>>,
    pool: Pool,
    _catalog: catalog::Open,

    feeds: Vec<Feed>,
    budget: Budget,
    revocations: Vec<Revocation>,
    /// By group and partition. `None` unless the pipeline is to end there.
    targets: Option<BTreeMap<(Arc<str>, TopicPartition), Target>>,

    /// `None` while it is being opened again.
    sink: Option<Sink>,
    transactional_id: Option<String>,
    reopening: Pending<Result<Sink, Error>>,
    /// One write at a time keeps the order.
    writing: Pending<Writing>,
    /// The lane of the latest write.
    writing_lane: Option<LaneId>,
    unsettled: JoinSet<Settled>,
    failure_log: FailureLog,

    commits: Commits,
    halt: Option<Halt>,
    stopping: Option<Stopping>,
    is_over: bool,
}

/// Runs until the inputs end, something fails, or `stop` completes.
pub(super) async fn run(
    definition: Arc<Definition>,
    monitor: Monitor,
    until_end: bool,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let _server = match &definition.http {
        Some(settings) => Some(http::serve(settings.address, monitor.clone()).await?),
        None => None,
    };
    let mut stop = pin!(stop);
    let mut driver = tokio::select! {
        driver = Driver::start(definition, monitor, until_end) => driver?,
        () = &mut stop => return Ok(()),
    };
    driver.drive(stop).await;
    driver.close().await
}

impl Driver {
    async fn drive(&mut self, mut stop: Pin<&mut impl Future<Output = ()>>) {
        let period = self.definition.commit_period().clamp(Duration::from_millis(1), REVIEW_PERIOD);
        let mut reviews = tokio::time::interval(period);
        reviews.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !self.is_over {
            tokio::select! {
                () = &mut stop, if self.stopping.is_none() => {
                    tracing::info!("stopping: finishing what is on its way to the output");
                    self.stop(None);
                }
                Some(message) = self.messages.recv() => self.receive(message),
                written = complete(&mut self.writing) => self.written(written),
                Some(settled) = self.unsettled.join_next() => self.joined(settled, Self::settled),
                Some(committed) = self.commits.running.join_next() => {
                    self.joined::<Committed>(committed, Self::committed);
                }
                sink = complete(&mut self.reopening) => match sink {
                    Ok(sink) => self.sink = Some(sink),
                    Err(error) => self.give_up(error),
                },
                _ = reviews.tick() => self.review(),
            }
            while let Some(piece) = self.schedule.next_piece() {
                self.pool.submit(piece);
            }
            self.commit_transaction_if_quiet();
            self.write_next();
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Input(input, news) => self.hear(input, news),
            Message::Processed(Ok((processed, rest))) => self.schedule.processed(processed, rest),
            Message::Processed(Err(error)) => self.stop(Some(error)),
            Message::Advanced(Ticket { lane, span }) => {
                if let Some(lane) = self.schedule.lane(lane) {
                    lane.progress.finish(span);
                }
            }
        }
    }

    fn joined<T>(&mut self, outcome: Result<T, JoinError>, handle: fn(&mut Self, T)) {
        match outcome {
            Ok(value) => handle(self, value),
            Err(error) => self.give_up(Error::new(ErrorKind::Internal, error)),
        }
    }

    /// Looks at every lane, to see what is due.
    fn review(&mut self) {
        let now = Instant::now();
        self.review_halt(now);
        self.review_stamps(now);
        let is_urgent =
            self.review_revocations(now) | self.review_stop(now) | self.has_reached_targets();
        if !self.is_over {
            self.review_commits(now, is_urgent);
        }
        self.publish(now);
    }

    /// Whether something is waiting for lanes to drain.
    fn is_draining(&self) -> bool {
        self.stopping.is_some() || self.halt.is_some() || !self.revocations.is_empty()
    }

    fn is_exactly_once(&self) -> bool {
        self.definition.delivery == Delivery::ExactlyOnce
    }

    /// Takes no more input, and ends once what has been released is delivered and committed.
    fn stop(&mut self, error: Option<Error>) {
        // What has been read from a stream cannot be read again, so only a failure drops it.
        self.schedule.freeze(|_, about| about.partition.is_some() || error.is_some());
        self.feeds.iter().for_each(Feed::stop);
        let deadline = Instant::now() + self.definition.shutdown_timeout;
        let stopping =
            self.stopping.get_or_insert(Stopping { deadline, error: None, record: None });
        stopping.error = stopping.error.take().or(error);
        self.flush();
    }

    /// Ends at once, committing nothing more.
    fn give_up(&mut self, error: Error) {
        self.stop(Some(error));
        self.is_over = true;
    }

    /// Returns whether the stop is waiting for a commit.
    fn review_stop(&mut self, now: Instant) -> bool {
        let Some(Stopping { deadline, .. }) = self.stopping else { return false };
        let is_drained = self.schedule.lanes().all(|(_, lane)| lane.is_drained());
        if is_drained && self.schedule.lanes().all(|(_, lane)| is_committed(lane)) {
            self.is_over = true;
        } else if now >= deadline {
            let what = if is_drained { "the last commit" } else { "the output" };
            let message = format_args!(
                "gave up waiting for {what} after {:?}; what is not committed will be read again",
                self.definition.shutdown_timeout
            );
            self.give_up(Error::new(ErrorKind::Unfinished, message));
        }
        is_drained
    }

    /// Leaves the groups, and returns how the run went.
    async fn close(mut self) -> Result<(), Error> {
        const LIMIT: Duration = Duration::from_secs(3);
        self.writing = None;
        self.unsettled.abort_all();
        self.commits.running.abort_all();
        self.revocations.clear();
        self.messages.close();
        while self.messages.try_recv().is_ok() {}
        let mut closing = JoinSet::new();
        let is_open = self.schedule.lanes().any(|(_, lane)| lane.about.in_transaction);
        if let Some(producer) =
            self.sink.as_ref().and_then(Sink::producer).filter(|_| is_open).cloned()
        {
            // Readers would otherwise wait for the transaction to time out.
            closing.spawn(async move { producer.abort_transaction().await });
        }
        for consumer in self.feeds.iter().filter_map(Feed::consumer) {
            let consumer = consumer.clone();
            closing.spawn(async move { consumer.close().await });
        }
        self.publish(Instant::now());
        self.feeds.clear();
        // The brokers do both by themselves in time, so a failure only costs that wait.
        let _ = tokio::time::timeout(LIMIT, closing.join_all()).await;
        self.failure_log.flush();
        self.stopping.and_then(|stopping| stopping.error).map_or(Ok(()), Err)
    }

    /// Forgets lanes that are no longer ours. A transaction that holds their results cannot commit.
    fn cancel(&mut self, chosen: impl Fn(LaneId, &About) -> bool, why: &str) {
        if self
            .schedule
            .lanes()
            .any(|(id, lane)| lane.about.in_transaction && chosen(id, &lane.about))
        {
            return self.rewind(why);
        }
        self.schedule.cancel(chosen);
        // A write that waits out an outage would later overwrite what the next owner has stored.
        let is_orphan = self.writing_lane.is_some_and(|lane| self.schedule.lane(lane).is_none());
        if is_orphan && self.sink.as_ref().is_some_and(Sink::overwrites) {
            self.writing = None;
        }
    }

    fn fail(&mut self, problem: Problem) {
        let error = match problem {
            Problem::Producer(error) if self.can_rewind_after(&error) => return self.rewind(error),
            Problem::Producer(error) if error.kind() == client::ErrorKind::UnknownTopic => {
                let hint = "the output's topic and that for dead letters must exist: see kajaq topics create";
                Error::new(ErrorKind::Kafka, format_args!("{error}\n  hint: {hint}"))
            }
            Problem::Producer(error) => error.into(),
            Problem::Refused(error) | Problem::Fatal(error) => error,
        };
        if self.is_exactly_once() {
            return self.give_up(error);
        }
        // Anything written now would overtake the records that failed.
        self.schedule.abandon(|_, _| true);
        self.stop(Some(error));
    }
}

/// Whether the group holds all that the lane has finished.
fn is_committed(lane: &Lane) -> bool {
    lane.about.partition.is_none()
        || lane.progress.uncommitted().is_none() && !lane.about.in_transaction
}

/// Waits for the future in `slot`, for ever if there is none. Cancel-safe.
async fn complete<T>(slot: &mut Pending<T>) -> T {
    let Some(future) = slot else { return std::future::pending().await };
    let value = future.await;
    *slot = None;
    value
}
