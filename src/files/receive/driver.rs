//! The async half of a receiver: the consumer's events, commits, and knowing where the log ends.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::{interval, timeout};

use super::assembler::{Assembler, now};
use super::checkpoint::{Checkpoint, NewerVersion};
use crate::client::internal::{AssignmentId, Event, RawConsumer, Run};
use crate::client::{self, Commit, TopicPartition};
use crate::files::Error;
use crate::files::tasks::{Blocking, Stop, interrupted};

const TICK: Duration = Duration::from_millis(200);

/// How long a rebalance or an exit waits for a commit. Without it, some files come twice.
const FINAL_COMMIT_TIMEOUT: Duration = Duration::from_secs(20);

/// The end offsets of a topic's partitions at some time.
#[derive(Debug)]
pub(super) struct EndOffsets {
    time: i64,
    ends: BTreeMap<TopicPartition, i64>,
}

impl EndOffsets {
    /// Partitions that hold nothing are left out.
    async fn find(consumer: &RawConsumer, topic: &str) -> Result<Self, client::Error> {
        let (time, partitions) = (now(), consumer.partitions(topic).await?);
        let marks = consumer.watermarks(&partitions).await?;
        let ends = partitions.into_iter().zip(marks).filter(|(_, marks)| marks.low < marks.high);
        Ok(Self { time, ends: ends.map(|(partition, marks)| (partition, marks.high)).collect() })
    }

    fn end(&self, partition: &TopicPartition) -> i64 {
        self.ends.get(partition).copied().unwrap_or(0)
    }
}

pub(super) struct Driver<'a> {
    consumer: &'a RawConsumer,
    topic: &'a str,
    assembler: &'a Blocking<Assembler>,
    /// The assignment and the read position of each partition that has started.
    partitions: BTreeMap<TopicPartition, (AssignmentId, i64)>,
    /// The rest of a run, which comes before any other event.
    unread: Option<Run>,
    has_joined: bool,
    /// Where to stop.
    stop_at: Option<EndOffsets>,
    /// How far to read before silent transfers may be given up.
    expiry_ends: Option<EndOffsets>,
    /// How far the group's other members have read.
    read_by_others: BTreeMap<TopicPartition, i64>,
    committed: Vec<(AssignmentId, Commit)>,
    is_held_back: bool,
    /// Calls that wait out outages, and so run beside the loop: one commit and one lookup at most.
    commits: JoinSet<Result<Vec<Commit>, client::Error>>,
    lookups: JoinSet<Result<LookupResult, client::Error>>,
}

enum LookupResult {
    EndOffsets(EndOffsets),
    Commits(Vec<Option<Commit>>),
}

impl<'a> Driver<'a> {
    pub fn new(
        consumer: &'a RawConsumer,
        topic: &'a str,
        assembler: &'a Blocking<Assembler>,
    ) -> Self {
        Self {
            consumer,
            topic,
            assembler,
            partitions: BTreeMap::new(),
            unread: None,
            has_joined: false,
            stop_at: None,
            expiry_ends: None,
            read_by_others: BTreeMap::new(),
            committed: Vec::new(),
            is_held_back: false,
            commits: JoinSet::new(),
            lookups: JoinSet::new(),
        }
    }

    pub async fn run(mut self, until_end: bool, stop: &Stop) -> Result<(), Error> {
        if until_end {
            tokio::select! {
                stop_at = EndOffsets::find(self.consumer, self.topic) => self.stop_at = Some(stop_at?),
                () = stop.raised() => return Ok(()),
            }
        }
        self.consumer.subscribe(&[self.topic.to_owned()])?;
        let mut ticks = interval(TICK);
        while !self.is_caught_up() {
            tokio::select! {
                biased;
                () = stop.raised() => return self.commit_now().await,
                Some(outcome) = self.commits.join_next() => drop(outcome.map_err(interrupted)??),
                Some(result) = self.lookups.join_next() => self.handle_lookup(result.map_err(interrupted)??),
                _ = ticks.tick() => {
                    self.tick().await?;
                    // On a disk that takes longer than a tick to sync, reading must still get its turn.
                    ticks.reset();
                }
                event = next_event(self.consumer, &mut self.unread) => self.handle(event?).await?,
            }
        }
        if let Some(EndOffsets { time, .. }) = self.stop_at {
            self.assembler
                .call(move |assembler| assembler.update(|ledger| ledger.expire(time)))
                .await?;
        }
        self.commit_now().await
    }

    async fn handle(&mut self, event: Event) -> Result<(), Error> {
        match event {
            Event::Assigned(_) => self.has_joined = true,
            Event::Revoked(rebalance) => {
                self.commit_now().await?;
                self.release(rebalance.partitions()).await?;
            }
            Event::Lost(rebalance) => self.release(rebalance.partitions()).await?,
            Event::Started { partition, assignment, offset, committed } => {
                let metadata = committed.as_ref().map_or("", Commit::metadata);
                let from = read_checkpoint(&partition, offset, metadata)?;
                let number = partition.partition();
                self.assembler
                    .call(move |assembler| assembler.update(|it| it.start(number, from)))
                    .await?;
                self.partitions.insert(partition, (assignment, offset));
                self.expiry_ends = None;
            }
            Event::Run(run) => self.take(run).await?,
        }
        Ok(())
    }

    async fn take(&mut self, run: Run) -> Result<(), Error> {
        let (partition, next) = (run.partition().clone(), run.next_offset());
        let end = self.stop_at.as_ref().map_or(i64::MAX, |stop_at| stop_at.end(&partition));
        if next >= end {
            self.consumer.pause(std::slice::from_ref(&partition));
        }
        let deadline = Instant::now() + TICK;
        self.unread =
            self.assembler.call(move |assembler| assembler.take(run, end, deadline)).await?;
        if let Some((_, position)) = self.partitions.get_mut(&partition) {
            *position = self.unread.as_ref().map_or(next, Run::start_offset);
        }
        Ok(())
    }

    async fn release(&mut self, partitions: &[TopicPartition]) -> Result<(), Error> {
        for partition in partitions {
            self.partitions.remove(partition);
            let number = partition.partition();
            self.assembler
                .call(move |assembler| assembler.update(|ledger| ledger.release(number)))
                .await?;
        }
        // An eager rebalance takes all partitions away, and then gives some back.
        self.has_joined &= !self.partitions.is_empty();
        Ok(())
    }

    async fn tick(&mut self) -> Result<(), Error> {
        if let Some(EndOffsets { time, .. }) =
            self.expiry_ends.as_ref().filter(|it| self.has_read(it))
        {
            let time = *time;
            self.assembler
                .call(move |assembler| assembler.update(|ledger| ledger.expire(time)))
                .await?;
            self.expiry_ends = None;
        }
        if self.commits.is_empty()
            && let Some(offsets) = self.offsets().await?.filter(|it| *it != self.committed)
        {
            self.committed.clone_from(&offsets);
            let consumer = self.consumer.clone();
            self.commits.spawn(async move { consumer.commit_current(offsets).await });
        }
        if self.lookups.is_empty() && self.expiry_ends.is_none() {
            self.start_lookup().await?;
        }
        Ok(())
    }

    async fn start_lookup(&mut self) -> Result<(), Error> {
        let (consumer, topic) = (self.consumer.clone(), self.topic.to_owned());
        if let Some(stop_at) = &self.stop_at {
            let others = stop_at.ends.keys().filter(|it| !self.partitions.contains_key(it));
            let others: Vec<_> = others.cloned().collect();
            if self.has_joined && !others.is_empty() {
                self.lookups.spawn(async move {
                    consumer.committed(&others).await.map(LookupResult::Commits)
                });
            }
        } else if self
            .assembler
            .call(|assembler| assembler.update(|it| it.has_overdue(now())))
            .await?
        {
            self.lookups.spawn(async move {
                EndOffsets::find(&consumer, &topic).await.map(LookupResult::EndOffsets)
            });
        }
        Ok(())
    }

    fn handle_lookup(&mut self, result: LookupResult) {
        match result {
            LookupResult::EndOffsets(expiry_ends) => self.expiry_ends = Some(expiry_ends),
            LookupResult::Commits(commits) => {
                for commit in commits.into_iter().flatten() {
                    let offset = commit.offset();
                    let read =
                        Checkpoint::parse(offset, commit.metadata()).map_or(offset, |it| it.read);
                    self.read_by_others.insert(commit.partition().clone(), read);
                }
            }
        }
    }

    /// Whether every partition that is ours has been read up to `ends`.
    fn has_read(&self, ends: &EndOffsets) -> bool {
        self.consumer.assignment().iter().all(|partition| {
            self.partitions.get(partition).is_some_and(|(_, read)| *read >= ends.end(partition))
        })
    }

    fn is_caught_up(&self) -> bool {
        let Some(stop_at) = &self.stop_at else { return false };
        let is_covered = |(partition, end)| {
            self.partitions.contains_key(partition)
                || self.read_by_others.get(partition) >= Some(end)
        };
        self.has_joined && self.has_read(stop_at) && stop_at.ends.iter().all(is_covered)
    }

    /// What to commit for all partitions, unless one has more open transfers than a commit can list.
    async fn offsets(&mut self) -> Result<Option<Vec<(AssignmentId, Commit)>>, Error> {
        let checkpoints = self.assembler.call(Assembler::checkpoints).await?;
        let offset = |(partition, (assignment, _)): (&TopicPartition, &(AssignmentId, i64))| {
            let checkpoint = checkpoints.get(&partition.partition())?;
            let commit = Commit::new(partition.clone(), checkpoint.offset());
            Some((*assignment, commit.with_metadata(checkpoint.metadata()?)))
        };
        let offsets: Option<Vec<_>> = self.partitions.iter().map(offset).collect();
        if !std::mem::replace(&mut self.is_held_back, offsets.is_none()) && offsets.is_none() {
            tracing::warn!("too many files are unfinished to list in a commit; commits wait");
        }
        Ok(offsets)
    }

    async fn commit_now(&mut self) -> Result<(), Error> {
        self.commits.shutdown().await;
        self.committed.clear();
        let Some(offsets) = self.offsets().await? else { return Ok(()) };
        match timeout(FINAL_COMMIT_TIMEOUT, self.consumer.commit_current(offsets)).await {
            Ok(outcome) => _ = outcome?,
            Err(_) => tracing::warn!("could not commit in time; some files may be received again"),
        }
        Ok(())
    }
}

/// Cancel-safe.
async fn next_event(
    consumer: &RawConsumer,
    unread: &mut Option<Run>,
) -> Result<Event, client::Error> {
    match unread.take() {
        Some(run) => Ok(Event::Run(run)),
        None => consumer.next_event().await,
    }
}

fn read_checkpoint(
    partition: &TopicPartition,
    offset: i64,
    text: &str,
) -> Result<Checkpoint, Error> {
    Checkpoint::parse(offset, text).map_err(|NewerVersion| {
        Error::running(format_args!("{partition}: the group's commit is that of a newer kajaq"))
    })
}
