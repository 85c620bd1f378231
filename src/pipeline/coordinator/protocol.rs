//! What the coordinator is told, and what it asks for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::schedule::Work;
use crate::client::TopicPartition;
use crate::client::internal::AssignmentId;
use crate::pipeline::delivery::Delivery;
use crate::pipeline::error::Error;
use crate::pipeline::records::OffsetRange;

pub(crate) struct Settings {
    pub(crate) sources: Vec<SourceInfo>,
    pub(crate) delivery: Delivery,
    pub(crate) commit_period: Duration,
    pub(crate) transaction_timeout: Duration,
    pub(crate) shutdown_timeout: Duration,
    pub(crate) stall_timeout: Duration,
    pub(crate) threads: usize,
    /// Whether a record replaces an earlier one in the sink, so that a late write does harm.
    pub(crate) sink_overwrites: bool,
    /// Whether results pass through tasks, whose state is committed with the offsets.
    pub(crate) is_stateful: bool,
}

impl Settings {
    /// Whether all input can be read again.
    pub(super) fn is_replayable(&self) -> bool {
        self.sources.iter().all(|source| source.group.is_some())
    }

    /// Whether a stop or a rebalance leaves the results that the sink has not taken to be made
    /// again. A sink that keeps the order of each key may need minutes for them.
    pub(super) fn drops_waiting_results(&self) -> bool {
        self.sink_overwrites && self.is_replayable() && !self.is_stateful
    }
}

#[derive(Clone, Default)]
pub(crate) struct SourceInfo {
    /// The group that keeps its offsets. With none, what has been read cannot be read again.
    pub(crate) group: Option<Arc<str>>,
    /// How often a partition that is caught up is committed although it has not moved.
    pub(crate) idle_commit_period: Option<Duration>,
    /// Whether all of its records are there from the start, so that it has lag until it ends.
    pub(crate) is_bounded: bool,
}

/// Input records on their way to a worker.
pub(crate) trait Unit: Work {
    /// Leaves out the offsets from `end` on.
    fn truncate(&mut self, end: i64);
}

/// What a worker has made of a unit.
pub(crate) trait Results: Work {
    /// The bytes that the sink gets.
    fn size(&self) -> usize;

    /// Why the record that follows these offsets stops the pipeline, if it does.
    fn take_failure(&mut self) -> Option<Error>;
}

pub(crate) enum Event<U, R> {
    /// From the source with this index.
    Source(usize, SourceEvent),
    /// The next offsets of a partition that has started.
    Fetched(U),
    /// The answer to [`Command::Process`]. Offsets in neither part come back as `Resumed`.
    Processed { results: Option<R>, rest: Vec<U> },
    /// A processor has what it was waiting for.
    Resumed(U),
    /// The answer to [`Command::Restore`].
    Restored(AssignmentId),
    /// The answer to [`Command::Step`].
    Stepped(Stepped<R>),
    /// The sink has taken the results of [`Command::Write`], and can take more.
    Accepted,
    /// The front of a write is acknowledged, while the rest takes long.
    Advanced(OffsetRange),
    /// A write has ended. `finished` is all of it, unless there is a failure.
    Acknowledged { finished: OffsetRange, failure: Option<Failure> },
    /// The answer to [`Command::CommitOffsets`].
    OffsetsCommitted { source: usize, outcome: Result<(), Error> },
    /// The verdict on [`Command::CommitTransaction`].
    TransactionEnded(Result<(), Failure>),
    /// The answer to [`Command::Rewind`].
    SinkReopened(Result<(), Error>),
    /// The user asks for a clean stop.
    Stop,
    /// Something has failed for good. What is on its way to the sink can still be committed.
    Failed(Error),
    /// A task has died, so some command will never be answered.
    Crashed(Error),
    /// Some time has passed. The coordinator needs this about ten times a second.
    Tick,
}

/// What a partition's task is asked to do.
pub(crate) enum Step<R> {
    /// Takes the next results of the workers, as far as it gets.
    Apply(R),
    /// Lets time pass. All that the partition held at `caught_up` has been applied.
    Advance { caught_up: Option<Instant>, has_ended: bool },
    /// Gives all that a commit must hold.
    Checkpoint,
}

pub(crate) struct Stepped<R> {
    pub(crate) id: AssignmentId,
    /// For the sink. The last step of an `Apply` always has some, with its offsets.
    pub(crate) results: Option<R>,
    /// What is left to apply.
    pub(crate) rest: Option<R>,
    /// Whether a checkpoint is incomplete, or else whether time has made more due.
    pub(crate) has_more: bool,
    /// Whether a checkpoint would give anything.
    pub(crate) is_dirty: bool,
    /// Whether it is short of memory that a commit would free.
    pub(crate) wants_commit: bool,
    pub(crate) failure: Option<Error>,
}

impl<R> Stepped<R> {
    pub(crate) fn empty(id: AssignmentId) -> Self {
        let (results, rest, has_more, is_dirty, wants_commit, failure) = Default::default();
        Self { id, results, rest, has_more, is_dirty, wants_commit, failure }
    }
}

pub(crate) enum SourceEvent {
    /// A rebalance has ended, and added these partitions, if any.
    Assigned(Vec<TopicPartition>),
    /// A partition starts at `offset`, in place of any earlier assignment of it.
    Started {
        id: AssignmentId,
        partition: TopicPartition,
        offset: i64,
        committed: Option<i64>,
        /// That of the commit.
        metadata: String,
    },
    /// The group waits for these partitions until [`Command::Release`].
    Revoked(RevocationId, Vec<TopicPartition>),
    /// These partitions may already have another owner.
    Lost(Vec<TopicPartition>),
    /// How far each partition could be read at its latest fetch.
    FetchedEnds(Vec<(TopicPartition, i64)>),
    /// The cluster has been asked for `EndOffsets`.
    EndOffsetsRequested,
    EndOffsets(Vec<(TopicPartition, EndOffsets)>),
    /// What keeps the source from reading, such as a missing topic, or that nothing does any more.
    Problem(Option<String>),
    Targets(Vec<Target>),
    /// The source has nothing more that the pipeline must wait for.
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RevocationId(pub(crate) u64);

#[derive(Clone, Copy, Default)]
pub(crate) struct EndOffsets {
    /// The last stable offset under `read_committed`, or else the high watermark.
    pub(crate) readable: i64,
    pub(crate) high_watermark: i64,
}

/// An offset that the group has to commit before `--until-end` exits.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) partition: TopicPartition,
    /// Where the group was at the start.
    pub(crate) start: i64,
    pub(crate) committed: i64,
    pub(crate) end: i64,
}

/// Why a write or a transaction failed.
pub(crate) enum Failure {
    /// The sink rejected a result of the record after the finished ones, and the policy is to stop.
    Rejected(Error),
    /// A sink that is opened again may do better. To keep the order, this one must deliver no
    /// later write.
    Abortable(Error),
    Fatal(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Offset {
    pub(crate) id: AssignmentId,
    pub(crate) partition: TopicPartition,
    pub(crate) offset: i64,
}

pub(crate) enum Command<U, R> {
    /// Has a worker process the front of `unit`: one record, and more until the results reach
    /// `max_bytes`.
    Process {
        unit: U,
        max_bytes: usize,
    },
    /// Rolls the partition's task back, and brings it to the commit that has this metadata.
    Restore {
        id: AssignmentId,
        source: usize,
        partition: TopicPartition,
        commit: Option<String>,
    },
    /// Has a worker run one step of the partition's task, until it has given `max_bytes`.
    Step {
        id: AssignmentId,
        step: Step<R>,
        max_bytes: usize,
    },
    /// Is answered by `Accepted`, and later by `Acknowledged`.
    Write(R),
    /// Drops the write that is not accepted yet. It gets no answer.
    CancelWrite,
    /// Asks the sink to acknowledge what it holds without waiting for more.
    Flush,
    CommitOffsets {
        source: usize,
        offsets: Vec<Offset>,
    },
    /// Commits all that is written together with these offsets, which are listed by source.
    CommitTransaction(Vec<Vec<Offset>>),
    /// Drops the sink with its writes and commits, which get no answer. Starts every partition
    /// again from its committed offset. After `delay`, opens the sink again, which aborts any
    /// open transaction.
    Rewind {
        delay: Duration,
    },
    /// Lets a rebalance go on.
    Release(RevocationId),
    StopSources,
    /// The last command. With `abort`, a transaction may be open that nobody has tried to commit.
    Exit {
        outcome: Result<(), Error>,
        abort: bool,
    },
}
