//! The async half of a receiver: the consumer's events, commits, and knowing where the log ends.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::{interval, timeout};

use super::checkpoint::{Checkpoint, NewerVersion};
use super::inbox::{Inbox, now};
use crate::client::internal::{AssignmentId, Event, RawConsumer, Run};
use crate::client::{self, Commit, TopicPartition};
use crate::files::Error;
use crate::files::tasks::{Blocking, Stop, interrupted};

const TICK: Duration = Duration::from_millis(200);

/// How long a rebalance or an exit waits for a commit. Without it, some files come twice.
const LAST_COMMIT: Duration = Duration::from_secs(20);

/// Where each partition ended at some time.
#[derive(Debug)]
pub(super) struct Horizon {
    time: i64,
    ends: BTreeMap<TopicPartition, i64>,
}

impl Horizon {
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
    inbox: &'a Blocking<Inbox>,
    /// The assignment and the read position of each partition that has started.
    lanes: BTreeMap<TopicPartition, (AssignmentId, i64)>,
    /// The rest of a run, which comes before any other event.
    unread: Option<Run>,
    has_joined: bool,
    /// Where to stop.
    goal: Option<Horizon>,
    /// How far to read before silent transfers may be given up.
    horizon: Option<Horizon>,
    /// How far the group's other members have read.
    read_by_others: BTreeMap<TopicPartition, i64>,
    committed: Vec<(AssignmentId, Commit)>,
    is_held_back: bool,
    /// Calls that wait out outages, and so run beside the loop: one commit and one inquiry at most.
    commits: JoinSet<Result<Vec<Commit>, client::Error>>,
    inquiries: JoinSet<Result<Answer, client::Error>>,
}

enum Answer {
    Horizon(Horizon),
    Commits(Vec<Option<Commit>>),
}

impl<'a> Driver<'a> {
    pub fn new(consumer: &'a RawConsumer, topic: &'a str, inbox: &'a Blocking<Inbox>) -> Self {
        Self {
            consumer,
            topic,
            inbox,
            lanes: BTreeMap::new(),
            unread: None,
            has_joined: false,
            goal: None,
            horizon: None,
            read_by_others: BTreeMap::new(),
            committed: Vec::new(),
            is_held_back: false,
            commits: JoinSet::new(),
            inquiries: JoinSet::new(),
        }
    }

    pub async fn run(mut self, until_end: bool, stop: &Stop) -> Result<(), Error> {
        if until_end {
            tokio::select! {
                goal = Horizon::find(self.consumer, self.topic) => self.goal = Some(goal?),
                () = stop.raised() => return Ok(()),
            }
        }
        self.consumer.subscribe(&[self.topic.to_owned()])?;
        let mut ticks = interval(TICK);
        while !self.is_at_goal() {
            tokio::select! {
                biased;
                () = stop.raised() => return self.commit_now().await,
                Some(outcome) = self.commits.join_next() => drop(outcome.map_err(interrupted)??),
                Some(answer) = self.inquiries.join_next() => self.learn(answer.map_err(interrupted)??),
                _ = ticks.tick() => {
                    self.tick().await?;
                    // On a disk that takes longer than a tick to sync, reading must still get its turn.
                    ticks.reset();
                }
                event = next_event(self.consumer, &mut self.unread) => self.handle(event?).await?,
            }
        }
        if let Some(Horizon { time, .. }) = self.goal {
            self.inbox.call(move |inbox| inbox.update(|ledger| ledger.expire(time))).await?;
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
                self.inbox.call(move |inbox| inbox.update(|it| it.start(number, from))).await?;
                self.lanes.insert(partition, (assignment, offset));
                self.horizon = None;
            }
            Event::Run(run) => self.take(run).await?,
        }
        Ok(())
    }

    async fn take(&mut self, run: Run) -> Result<(), Error> {
        let (partition, next) = (run.partition().clone(), run.next_offset());
        let end = self.goal.as_ref().map_or(i64::MAX, |goal| goal.end(&partition));
        if next >= end {
            self.consumer.pause(std::slice::from_ref(&partition));
        }
        let deadline = Instant::now() + TICK;
        self.unread = self.inbox.call(move |inbox| inbox.take(run, end, deadline)).await?;
        if let Some((_, position)) = self.lanes.get_mut(&partition) {
            *position = self.unread.as_ref().map_or(next, Run::start_offset);
        }
        Ok(())
    }

    async fn release(&mut self, partitions: &[TopicPartition]) -> Result<(), Error> {
        for partition in partitions {
            self.lanes.remove(partition);
            let number = partition.partition();
            self.inbox.call(move |inbox| inbox.update(|ledger| ledger.release(number))).await?;
        }
        // An eager rebalance takes all partitions away, and then gives some back.
        self.has_joined &= !self.lanes.is_empty();
        Ok(())
    }

    async fn tick(&mut self) -> Result<(), Error> {
        if let Some(Horizon { time, .. }) = self.horizon.as_ref().filter(|it| self.has_read(it)) {
            let time = *time;
            self.inbox.call(move |inbox| inbox.update(|ledger| ledger.expire(time))).await?;
            self.horizon = None;
        }
        if self.commits.is_empty()
            && let Some(offsets) = self.offsets().await?.filter(|it| *it != self.committed)
        {
            self.committed.clone_from(&offsets);
            let consumer = self.consumer.clone();
            self.commits.spawn(async move { consumer.commit_current(offsets).await });
        }
        if self.inquiries.is_empty() && self.horizon.is_none() {
            self.inquire().await?;
        }
        Ok(())
    }

    async fn inquire(&mut self) -> Result<(), Error> {
        let (consumer, topic) = (self.consumer.clone(), self.topic.to_owned());
        if let Some(goal) = &self.goal {
            let others = goal.ends.keys().filter(|it| !self.lanes.contains_key(it));
            let others: Vec<_> = others.cloned().collect();
            if self.has_joined && !others.is_empty() {
                self.inquiries
                    .spawn(async move { consumer.committed(&others).await.map(Answer::Commits) });
            }
        } else if self.inbox.call(|inbox| inbox.update(|it| it.has_overdue(now()))).await? {
            self.inquiries
                .spawn(async move { Horizon::find(&consumer, &topic).await.map(Answer::Horizon) });
        }
        Ok(())
    }

    fn learn(&mut self, answer: Answer) {
        match answer {
            Answer::Horizon(horizon) => self.horizon = Some(horizon),
            Answer::Commits(commits) => {
                for commit in commits.into_iter().flatten() {
                    let offset = commit.offset();
                    let read =
                        Checkpoint::parse(offset, commit.metadata()).map_or(offset, |it| it.read);
                    self.read_by_others.insert(commit.partition().clone(), read);
                }
            }
        }
    }

    /// Whether every partition that is ours has been read up to `horizon`.
    fn has_read(&self, horizon: &Horizon) -> bool {
        self.consumer.assignment().iter().all(|partition| {
            self.lanes.get(partition).is_some_and(|(_, read)| *read >= horizon.end(partition))
        })
    }

    fn is_at_goal(&self) -> bool {
        let Some(goal) = &self.goal else { return false };
        let is_covered = |(partition, end)| {
            self.lanes.contains_key(partition) || self.read_by_others.get(partition) >= Some(end)
        };
        self.has_joined && self.has_read(goal) && goal.ends.iter().all(is_covered)
    }

    /// What to commit for all partitions, unless one has more open transfers than a commit can list.
    async fn offsets(&mut self) -> Result<Option<Vec<(AssignmentId, Commit)>>, Error> {
        let checkpoints = self.inbox.call(Inbox::checkpoints).await?;
        let offset = |(partition, (assignment, _)): (&TopicPartition, &(AssignmentId, i64))| {
            let checkpoint = checkpoints.get(&partition.partition())?;
            let commit = Commit::new(partition.clone(), checkpoint.offset());
            Some((*assignment, commit.with_metadata(checkpoint.metadata()?)))
        };
        let offsets: Option<Vec<_>> = self.lanes.iter().map(offset).collect();
        if !std::mem::replace(&mut self.is_held_back, offsets.is_none()) && offsets.is_none() {
            tracing::warn!("too many files are unfinished to list in a commit; commits wait");
        }
        Ok(offsets)
    }

    async fn commit_now(&mut self) -> Result<(), Error> {
        self.commits.shutdown().await;
        self.committed.clear();
        let Some(offsets) = self.offsets().await? else { return Ok(()) };
        match timeout(LAST_COMMIT, self.consumer.commit_current(offsets)).await {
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
