//! Bringing a task's stores up to the commit that its partition starts from.
//!
//! The commit says where each changelog ended. So a store that is there already reads nothing, and
//! no restore waits for a transaction that a dead process has left open after that point.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::topics::{InternalTopics, missing_offsets};
use crate::client::internal::Run;
use crate::client::{OffsetAt, TopicPartition};
use crate::pipeline::blocking::blocking;
use crate::pipeline::error::Error;
use crate::pipeline::monitor::Monitor;
use crate::pipeline::records::now;
use crate::pipeline::retry::retry;
use crate::pipeline::source::{Replay, Replayed, for_each_record};
use crate::pipeline::task::{Handle, Metadata, Shared, Task, lost_state, store_error};
use crate::state::{Position, Store};

/// Each has its own connections and buffer.
const MAX_RESTORES: usize = 4;
const LOG_PERIOD: Duration = Duration::from_secs(5);

pub(super) struct Restorer {
    shared: Arc<Shared>,
    topics: InternalTopics,
    monitor: Monitor,
    turns: Semaphore,
}

/// A task, for as long as one assignment of its partition lasts.
#[derive(Clone)]
struct Claim {
    handle: Arc<Handle>,
    ticket: u64,
}

/// Why a restore ends early.
enum Stop {
    /// The assignment is over.
    Void,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Claim {
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Option<Task>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Stop> {
        let Self { handle, ticket } = self.clone();
        blocking(move || handle.with(ticket, work).transpose()).await?.ok_or(Stop::Void)
    }

    async fn with_store(
        &self,
        node: usize,
        work: impl FnOnce(&mut Store) -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Stop> {
        self.with(move |task| {
            let store = task.iter_mut().flat_map(Task::stores).find(|(each, _)| *each == node);
            store.map_or(Ok(()), |(_, store)| work(store))
        })
        .await
    }
}

/// Opens the task of a pipeline that reads files, unless it is open.
pub(super) fn open_local(shared: &Arc<Shared>, handle: &Handle, ticket: u64) -> Result<(), Error> {
    let open = |task: &mut Option<Task>| match task {
        Some(_) => Ok(()),
        None => task
            .insert(Task::open(shared, 0, TopicPartition::new("", 0))?)
            .resume(&Metadata::default(), now()),
    };
    handle.with(ticket, open).unwrap_or(Ok(()))
}

impl Restorer {
    pub(super) fn new(shared: Arc<Shared>, topics: InternalTopics, monitor: Monitor) -> Self {
        Self { shared, topics, monitor, turns: Semaphore::new(MAX_RESTORES) }
    }

    /// Refuses inputs that no longer have the partitions of the state that goes with them.
    pub(super) fn check_partition_counts(&self, inputs: &[TopicPartition]) -> Result<(), Error> {
        let topology = &self.shared.topology;
        topology.stages[0].clone().try_for_each(|index| {
            let node = &topology.nodes[index];
            match node.partition_count(inputs) {
                0 => Ok(()),
                count => self.topics.changelogs[index].check_partition_count(node, count),
            }
        })
    }

    /// `commit` is the metadata of the partition's commit, if it has one. Gives what the next commit
    /// must carry, unless the assignment ends first. Cancel-safe.
    pub(super) async fn restore(
        self: Arc<Self>,
        (handle, ticket): (Arc<Handle>, u64),
        stage: usize,
        partition: TopicPartition,
        commit: Option<String>,
    ) -> Result<Option<Metadata>, Error> {
        match self.restore_task(Claim { handle, ticket }, stage, partition, commit).await {
            Ok(metadata) => Ok(Some(metadata)),
            Err(Stop::Void) => Ok(None),
            Err(Stop::Failed(error)) => Err(error),
        }
    }

    async fn restore_task(
        &self,
        claim: Claim,
        stage: usize,
        partition: TopicPartition,
        commit: Option<String>,
    ) -> Result<Metadata, Stop> {
        let (shared, number) = (self.shared.clone(), partition.partition());
        let committed = Metadata::decode(commit.as_deref().unwrap_or_default())?;
        for node in shared.topology.stages[stage].clone() {
            let (changelog, node) = (&self.topics.changelogs[node], &shared.topology.nodes[node]);
            let count = node.partition_count(std::slice::from_ref(&partition));
            changelog.check_partition_count(node, changelog.partitions.max(count))?;
        }
        let own = partition.clone();
        let open = move |task: &mut Option<Task>| {
            let (was_open, task) = match task {
                Some(task) => (true, task),
                None => (false, task.insert(Task::open(&shared, stage, own)?)),
            };
            task.roll_back();
            Ok((
                was_open,
                Vec::from_iter(task.stores().map(|(node, store)| (node, store.position()))),
            ))
        };
        let (was_open, stores) = claim.with(open).await?;
        for (node, held) in stores {
            let wanted =
                committed.of(self.shared.topology.nodes[node].name()).and_then(|it| it.position);
            if !(was_open && wanted.is_some() && wanted == held.map(|(position, _)| position)) {
                self.restore_store(&claim, (node, number), held, wanted).await?;
            }
        }
        let (shared, has_commit) = (self.shared.clone(), commit.is_some());
        let resume = move |task: &mut Option<Task>| {
            let Some(task) = task else { return Ok(Metadata::default()) };
            task.resume(&committed, now())?;
            let with_state = task.node_with_state().map(|node| &shared.topology.nodes[node]);
            match with_state.filter(|node| committed.of(node.name()).is_none()) {
                Some(node) if !has_commit => return Err(missing_offsets(node, &partition)),
                Some(node) => tracing::warn!(
                    "the offset of {partition} was set from outside, and {} goes on with the state that it had",
                    node.name()
                ),
                None => {}
            }
            Ok(task.metadata())
        };
        claim.with(resume).await
    }

    /// `held` is where the store stands, and when that was the end. With no position `wanted`, all
    /// of the changelog is read.
    async fn restore_store(
        &self,
        claim: &Claim,
        (node, number): (usize, i32),
        held: Option<(Position, i64)>,
        wanted: Option<Position>,
    ) -> Result<(), Stop> {
        let (topic, name) =
            (&self.topics.changelogs[node], self.shared.topology.nodes[node].name());
        let changelog = [TopicPartition::new(&*topic.name, number)];
        let offset = async |at| {
            retry("find the end of a changelog", || self.topics.admin.list_offsets(&changelog, at))
                .await
        };
        let high_watermark = offset(OffsetAt::End).await?[0];
        let end = wanted.unwrap_or(Position { lineage: 0, offset: high_watermark });
        if high_watermark < end.offset {
            return Err(lost_state(name).into());
        }
        // Compaction may since have removed the tombstones of keys that the store still has.
        let is_fresh = |as_of: i64| (now() - as_of) < topic.delete_retention.as_millis() as i64 / 2;
        let start = held.filter(|(at, as_of)| {
            wanted.is_some()
                && at.lineage == end.lineage
                && (at.offset == end.offset || at.offset < end.offset && is_fresh(*as_of))
        });
        let start = start.map(|(position, _)| position.offset);
        if start.is_none() {
            claim.with_store(node, |store| store.clear().map_err(store_error)).await?;
        }
        if start.unwrap_or(0) == end.offset {
            return Ok(());
        }
        let first = offset(OffsetAt::Beginning).await?[0];
        let [changelog] = changelog;
        self.read(claim, node, changelog, (start.unwrap_or(0).max(first), end)).await
    }

    async fn read(
        &self,
        claim: &Claim,
        node: usize,
        changelog: TopicPartition,
        (start, end): (i64, Position),
    ) -> Result<(), Stop> {
        let Some(cluster) = self.shared.topology.cluster.as_ref().filter(|_| start < end.offset)
        else {
            return Ok(());
        };
        let mut progress = self.monitor.begin_restore(node, end.offset - start);
        let _turn = self.turns.acquire().await;
        tracing::info!("restoring {changelog}, from offset {start} to {}", end.offset);
        let mut replay = Replay::connect(&cluster.client).await?;
        replay.start_at(changelog.clone(), start..end.offset)?;
        let (began, as_of, mut reached) = (Instant::now(), now(), start);
        let mut logged = start;
        let mut log = tokio::time::interval_at((began + LOG_PERIOD).into(), LOG_PERIOD);
        log.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        while !replay.is_caught_up() {
            let run = tokio::select! {
                replayed = replay.advance() => match replayed? {
                    Replayed::Run(run) => run,
                    Replayed::Restarted(_) => return Err(lost_state(self.shared.topology.nodes[node].name()).into()),
                    Replayed::Nothing => continue,
                },
                _ = log.tick() => {
                    let percent = 100 * (reached - start) / (end.offset - start);
                    tracing::info!("restoring {changelog}: {percent}%, at offset {reached} of {}", end.offset);
                    if std::mem::replace(&mut logged, reached) == reached {
                        self.warn_of_open_transaction(&changelog, reached).await;
                    }
                    continue;
                }
            };
            let position = Position { offset: run.next_offset().min(end.offset), ..end };
            let shared = self.shared.clone();
            claim
                .with_store(node, move |store| apply(&shared, node, store, &run, (position, as_of)))
                .await?;
            progress.advance(position.offset - std::mem::replace(&mut reached, position.offset));
        }
        tracing::info!("restored {changelog} in {:.1?}", began.elapsed());
        Ok(())
    }

    async fn warn_of_open_transaction(&self, changelog: &TopicPartition, reached: i64) {
        let partitions = std::slice::from_ref(changelog);
        let stable = self.topics.admin.list_offsets(partitions, OffsetAt::Stable).await;
        if stable.is_ok_and(|stable| stable[0] <= reached) {
            tracing::warn!(
                "restoring {changelog} waits for a transaction that is open at offset {reached}; \
                 `kajaq topics describe {}` shows it, and one that has outlived its timeout is a \
                 hanging transaction, which kafka-transactions.sh can abort",
                changelog.topic()
            );
        }
    }
}

fn apply(
    shared: &Shared,
    node: usize,
    store: &mut Store,
    run: &Run,
    (position, as_of): (Position, i64),
) -> Result<(), Error> {
    for_each_record(run, run.start_offset()..position.offset, |record| {
        let restored = record.key.and_then(|key| store.restore(key, record.value).ok());
        restored.ok_or_else(|| shared.unreadable(node, run.partition()))
    })?;
    store.advance(position, as_of, run.record_count());
    store.maintain(now()).map_err(store_error)
}
