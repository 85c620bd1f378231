//! The steps of tasks, in a pipeline that has state.
//!
//! ```text
//! workers ─► in order ─► the partition's task ─► sink
//! ```
//!
//! A partition has one step at a time. A step changes state, so whatever it gives is written in the
//! transaction that is open. Before the commit, each partition in it has a checkpoint, which gives
//! the changes to its state. From then until the verdict, no step runs.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Instant;

use super::{Command, Coordinator, EndOffsets, Results, Step, Stepped, Unit};
use crate::client::TopicPartition;
use crate::client::internal::AssignmentId;

pub(super) struct Tasks<R> {
    /// Steps that go before any new results. Each counts as outstanding for its partition.
    queued: VecDeque<(AssignmentId, Step<R>)>,
    /// The partitions that have a step queued or running.
    busy: BTreeSet<AssignmentId>,
    running: usize,
    /// What steps have given, and the sink has yet to take.
    pub(super) outputs: VecDeque<R>,
    /// By source, when its end offsets were last asked for.
    requested: HashMap<usize, Instant>,
    ending: Ending,
    /// A step has failed half way, so no state may be committed any more.
    pub(super) is_broken: bool,
}

/// The end of input that cannot be read again, which closes every window.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    NotYet,
    Due,
    Running,
    Done,
}

/// What the coordinator keeps on a partition's task.
#[derive(Default)]
pub(super) struct TaskState {
    pub(super) is_restoring: bool,
    wants_advance: bool,
    /// An end offset that is not reached yet, and when it was asked for.
    probe: Option<(Instant, i64)>,
    /// All that the partition held at this time is processed.
    caught_up: Option<Instant>,
}

impl<R> Tasks<R> {
    pub(super) fn new() -> Self {
        Self {
            queued: VecDeque::new(),
            busy: BTreeSet::new(),
            running: 0,
            outputs: VecDeque::new(),
            requested: HashMap::new(),
            ending: Ending::NotYet,
            is_broken: false,
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.busy.is_empty() && self.outputs.is_empty()
    }

    pub(super) fn has_steps(&self) -> bool {
        !self.busy.is_empty()
    }

    pub(super) fn is_ending(&self) -> bool {
        self.ending != Ending::NotYet
    }

    /// For when every partition starts again.
    pub(super) fn clear(&mut self) {
        self.queued.clear();
        self.busy.clear();
        self.outputs.clear();
    }
}

impl<U: Unit, R: Results> Coordinator<U, R> {
    pub(super) fn poll_step(&mut self) -> Option<Command<U, R>> {
        let tasks = &mut self.tasks;
        let has_room = tasks.running + tasks.outputs.len() < 2 * self.settings.threads + 2;
        if !self.settings.is_stateful || tasks.is_broken || !has_room {
            return None;
        }
        let (id, step) = loop {
            match tasks.queued.pop_front() {
                Some((id, _)) if self.schedule.partition(id).is_none() => {
                    _ = tasks.busy.remove(&id)
                }
                Some(next) => break next,
                None if self.sink.is_open && self.commits.accepts_writes() => {
                    let results = self.schedule.next_results_of(|id, state| {
                        !state.task.is_restoring && !tasks.busy.contains(&id)
                    })?;
                    break (results.range().id, Step::Apply(results));
                }
                None => return None,
            }
        };
        tasks.busy.insert(id);
        tasks.running += 1;
        Some(Command::Step { id, step, max_bytes: self.commits.max_bytes() })
    }

    pub(super) fn handle_stepped(&mut self, now: Instant, stepped: Stepped<R>) {
        let Stepped { id, results, rest, has_more, is_dirty, wants_commit, failure } = stepped;
        self.tasks.running -= 1;
        self.tasks.busy.remove(&id);
        let Some(partition) = self.schedule.partition(id) else { return };
        partition.state.in_transaction |= is_dirty || results.is_some();
        let is_frozen = partition.is_frozen();
        match results {
            Some(results) => self.tasks.outputs.push_back(results),
            None => partition.end_work(),
        }
        if let Some(error) = failure {
            self.tasks.is_broken = true;
            return self.stop(now, Some(error));
        }
        let is_checkpoint = self.commits.is_checkpointing();
        match rest {
            Some(rest) => self.queue_step(id, Step::Apply(rest)),
            None if has_more && is_checkpoint => self.queue_step(id, Step::Checkpoint),
            None if has_more && self.commits.accepts_writes() && !is_frozen => {
                self.queue_advance(id)
            }
            None if has_more => partition.state.task.wants_advance = true,
            None if self.tasks.ending == Ending::Running && !is_checkpoint => {
                self.tasks.ending = Ending::Done;
                self.stop(now, None);
            }
            None => {}
        }
        if self.is_draining() {
            self.review(now);
        }
        if wants_commit && !self.shutdown.has_exited() {
            self.review_commits(now, true);
        }
    }

    /// Gives each partition of the transaction a checkpoint.
    pub(super) fn queue_checkpoints(&mut self) {
        let chosen = self.schedule.partitions().filter(|(_, each)| each.state.in_transaction);
        for id in Vec::from_iter(chosen.map(|(id, _)| id)) {
            self.queue_step(id, Step::Checkpoint);
        }
    }

    /// After a commit, tasks can save their state, and go on with what the checkpoint put off.
    pub(super) fn wake_tasks(&mut self) {
        self.schedule.partitions_mut().for_each(|each| each.state.task.wants_advance = true);
    }

    pub(super) fn handle_ends_requested(&mut self, now: Instant, source: usize) {
        self.tasks.requested.insert(source, now);
    }

    pub(super) fn handle_ends(&mut self, source: usize, ends: &[(TopicPartition, EndOffsets)]) {
        let Some(requested) = self.tasks.requested.remove(&source) else { return };
        let ends: HashMap<_, _> =
            ends.iter().map(|(name, ends)| (name, ends.high_watermark)).collect();
        for partition in self.schedule.partitions_mut().filter(|it| it.state.source == source) {
            if let Some(end) = ends.get(&partition.state.name) {
                partition.state.task.probe.get_or_insert((requested, *end));
            }
        }
    }

    /// Lets time pass in the tasks that have no other step.
    pub(super) fn review_tasks(&mut self, now: Instant) {
        if !self.can_advance() {
            return;
        }
        if !self.settings.is_replayable() {
            return self.review_local_task(now);
        }
        for partition in self.schedule.partitions_mut() {
            let (task, finished) = (&mut partition.state.task, partition.progress.finished());
            if let Some((requested, _)) = task.probe.take_if(|(_, end)| finished >= *end) {
                (task.caught_up, task.wants_advance) = (Some(requested), true);
            }
        }
        let due = self.schedule.partitions().filter(|(id, each)| {
            let task = &each.state.task;
            task.wants_advance
                && !task.is_restoring
                && !each.is_frozen()
                && !self.tasks.busy.contains(id)
        });
        Vec::from_iter(due.map(|(id, _)| id)).into_iter().for_each(|id| self.queue_advance(id));
    }

    /// All files share one task, which is caught up whenever nothing is on its way or left to read.
    fn review_local_task(&mut self, now: Instant) {
        let is_quiet =
            self.partitions().all(|each| each.is_drained() && !each.state.task.is_restoring);
        if !is_quiet || self.tasks.ending == Ending::Done || self.shutdown.has_failed() {
            return;
        }
        let caught_up = (!self.has_unread_input()).then_some(now);
        let first = self.schedule.partitions().next().map(|(id, _)| id);
        if self.tasks.ending == Ending::Due {
            self.tasks.ending = if first.is_some() { Ending::Running } else { Ending::Done };
        }
        match first.and_then(|id| Some((id, self.schedule.partition(id)?))) {
            Some((id, partition)) => {
                partition.state.task.caught_up = caught_up;
                self.queue_advance(id);
            }
            None if self.tasks.ending == Ending::Done => self.stop(now, None),
            None => {}
        }
    }

    /// Notes that all input has ended. Returns whether there are windows to close before a stop.
    pub(super) fn begin_ending(&mut self) -> bool {
        if self.tasks.ending == Ending::NotYet && self.has_open_windows() {
            self.tasks.ending = Ending::Due;
        }
        self.has_open_windows()
    }

    pub(super) fn review_ending(&mut self, now: Instant) {
        if self.tasks.is_ending() && self.can_advance() {
            self.review_local_task(now);
        }
    }

    /// Whether state that ends with the process has yet to give its results.
    pub(super) fn has_open_windows(&self) -> bool {
        self.settings.is_stateful
            && !self.settings.is_replayable()
            && self.tasks.ending != Ending::Done
    }

    fn can_advance(&self) -> bool {
        self.settings.is_stateful
            && !self.tasks.is_broken
            && self.sink.is_open
            && self.commits.accepts_writes()
    }

    fn queue_advance(&mut self, id: AssignmentId) {
        let Some(partition) = self.schedule.partition(id) else { return };
        partition.state.task.wants_advance = false;
        let (caught_up, has_ended) =
            (partition.state.task.caught_up, self.tasks.ending == Ending::Running);
        self.queue_step(id, Step::Advance { caught_up, has_ended });
    }

    fn queue_step(&mut self, id: AssignmentId, step: Step<R>) {
        let Some(partition) = self.schedule.partition(id) else { return };
        partition.begin_work();
        self.tasks.busy.insert(id);
        self.tasks.queued.push_back((id, step));
    }
}
