//! Committing the end of each lane's finished prefix, by itself or in a transaction.

use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::intake::Tap;
use super::{Driver, is_committed};
use crate::client::internal::AssignmentId as Epoch;
use crate::client::internal::Backoff;
use crate::client::internal::Task;
use crate::client::{self, Commit, Producer, internal::RawConsumer as Consumer};
use crate::pipeline::input::join;
use crate::pipeline::output::{Problem, Sink};
use crate::pipeline::records;
use crate::pipeline::schedule::LaneId;

/// The offsets to commit for one input.
struct Offsets {
    input: usize,
    consumer: Consumer,
    commits: Vec<(Epoch, Commit)>,
}

pub(super) struct Committed {
    offsets: Vec<Offsets>,
    outcome: Result<(), Problem>,
}

pub(super) struct Commits {
    pub(super) running: JoinSet<Committed>,
    pub(super) flushing: Option<Task>,
    period: Duration,
    due: Instant,
    /// When the idle partitions of joins are next committed.
    stamps_due: Instant,
    transaction: Transaction,
    /// Keeps a transaction that fails every time from spinning.
    backoff: Backoff,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transaction {
    /// Takes results. At-least-once delivery never leaves this state.
    Open,
    /// Waits until all that was written is acknowledged, so that the cut falls between whole pieces.
    Cutting,
    Committing,
}

impl Commits {
    pub(super) fn new(period: Duration, now: Instant) -> Self {
        Self {
            running: JoinSet::new(),
            flushing: None,
            period,
            due: now + period,
            stamps_due: now + join::REFRESH_PERIOD,
            transaction: Transaction::Open,
            backoff: Backoff::new(Duration::from_millis(20), Duration::from_secs(5)),
        }
    }

    pub(super) fn blocks_writes(&self) -> bool {
        self.transaction != Transaction::Open
    }

    /// Forgets the commits that are under way. Returns how long to pause before the next attempt.
    pub(super) fn reset(&mut self) -> Duration {
        (self.running, self.flushing, self.transaction) = (JoinSet::new(), None, Transaction::Open);
        self.backoff.next()
    }
}

impl Driver {
    pub(super) fn review_commits(&mut self, now: Instant, is_urgent: bool) {
        let is_due = is_urgent || now >= self.commits.due;
        let Some(sink) = self.sink.clone().filter(|_| is_due && !self.commits.blocks_writes())
        else {
            return;
        };
        if self.schedule.lanes().all(|(_, lane)| is_committed(lane)) {
            return;
        }
        self.commits.due = now + self.commits.period;
        if self.is_exactly_once() {
            self.commits.transaction = Transaction::Cutting;
            return self.flush();
        }
        // Each input commits by itself: one may be waiting for a rebalance that waits for another.
        for offsets in self.uncommitted() {
            if !std::mem::replace(&mut self.feeds[offsets.input].is_committing, true) {
                let sink = sink.clone();
                self.commits.running.spawn(async move {
                    let outcome = commit(&sink, &offsets).await;
                    Committed { offsets: vec![offsets], outcome }
                });
            }
        }
    }

    /// Keeps a join that is up to date from looking as if it had been stopped.
    pub(super) fn review_stamps(&mut self, now: Instant) {
        if now < self.commits.stamps_due || self.is_draining() {
            return;
        }
        self.commits.stamps_due = now + join::REFRESH_PERIOD;
        let joins = self
            .schedule
            .lanes_mut()
            .filter(|lane| self.definition.inputs[lane.about.input].is_join());
        joins
            .filter(|lane| lane.progress.finished() >= lane.about.end)
            .for_each(|lane| lane.progress.expire_commit());
    }

    pub(super) fn commit_transaction_if_quiet(&mut self) {
        let is_quiet = self.writing.is_none() && self.unsettled.is_empty() && !self.is_over;
        if self.commits.transaction == Transaction::Cutting
            && is_quiet
            && let Some(producer) = self.sink.as_ref().and_then(Sink::producer).cloned()
        {
            self.commits.transaction = Transaction::Committing;
            let offsets = self.uncommitted();
            self.commits.running.spawn(async move {
                let outcome =
                    commit_transaction(&producer, &offsets).await.map_err(Problem::Producer);
                Committed { offsets, outcome }
            });
        }
    }

    fn uncommitted(&self) -> Vec<Offsets> {
        let mut commits = vec![Vec::new(); self.feeds.len()];
        for (id, lane) in self.schedule.lanes().filter(|(_, lane)| !is_committed(lane)) {
            let commit =
                lane.about.partition.clone().map(|own| Commit::new(own, lane.progress.finished()));
            let commit =
                commit.map(|commit| match self.definition.inputs[lane.about.input].is_join() {
                    true => commit.with_metadata(join::stamp(records::now())),
                    false => commit,
                });
            commits[lane.about.input].extend(commit.map(|commit| (Epoch(id.0), commit)));
        }
        let inputs = commits.into_iter().enumerate().filter(|(_, commits)| !commits.is_empty());
        let offsets = |(input, commits): (usize, _)| {
            Some(Offsets { input, consumer: self.feeds[input].consumer()?.clone(), commits })
        };
        inputs.filter_map(offsets).collect()
    }

    pub(super) fn committed(&mut self, Committed { offsets, outcome }: Committed) {
        match outcome {
            Ok(()) => {}
            Err(Problem::Fatal(error)) => return self.give_up(error),
            Err(problem) => return self.fail(problem),
        }
        self.monitor.counters().commits.inc();
        self.commits.backoff.reset();
        if self.commits.transaction == Transaction::Committing {
            self.commits.transaction = Transaction::Open;
            // Counting from here leaves time to write, however long commits take.
            self.commits.due = Instant::now() + self.commits.period;
        }
        for Offsets { input, commits, .. } in offsets {
            self.feeds[input].is_committing = false;
            if let Tap::Kafka { member, .. } = &self.feeds[input].tap {
                member.note_commit();
            }
            for (epoch, commit) in commits {
                if let Some(lane) = self.schedule.lane(LaneId(epoch.0)) {
                    lane.progress.commit(commit.offset());
                    lane.about.in_transaction = false;
                }
            }
        }
        if self.is_draining() {
            self.review();
        }
    }

    /// Whether this process has delivered all of its share of what `--until-end` waits for.
    pub(super) fn has_reached_targets(&self) -> bool {
        self.targets.is_some()
            && self.schedule.lanes().all(|(_, lane)| {
                self.target(lane).is_none_or(|target| lane.progress.finished() >= target.end)
            })
    }
}

async fn commit(sink: &Sink, offsets: &Offsets) -> Result<(), Problem> {
    sink.sync().await?;
    // What is skipped belongs to an epoch that is over, whose lane is about to be cancelled.
    let committed = offsets.consumer.commit_current(offsets.commits.clone()).await;
    committed.map(drop).map_err(|error| Problem::Fatal(error.into()))
}

/// Commits the open transaction with `offsets`, and begins the next.
async fn commit_transaction(producer: &Producer, offsets: &[Offsets]) -> Result<(), client::Error> {
    for Offsets { consumer, commits, .. } in offsets {
        let epochs: Vec<_> =
            commits.iter().map(|(epoch, commit)| (commit.partition().clone(), *epoch)).collect();
        let commits: Vec<_> = commits.iter().map(|(_, commit)| commit.clone()).collect();
        let group = consumer.group_metadata_for(&epochs).ok_or_else(|| {
            client::Error::new(client::ErrorKind::AbortRequired, "the group took partitions away")
        })?;
        producer.send_offsets(&commits, &group).await?;
    }
    producer.commit_transaction().await?;
    producer.begin_transaction().await
}
