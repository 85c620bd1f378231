//! A model of the runtime, with its consumer, workers and producer, around a real coordinator.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::cluster::{Cluster, PARTITIONS, ProcessId, Record, has_result};
use super::{BadRecord, Conditions, RECORD_BYTES};
use crate::client::TopicPartition;
use crate::client::internal::AssignmentId;
use crate::pipeline::coordinator::{
    self, Coordinator, Failure, Offset, Results, RevocationId, Settings, SourceEvent, Stepped,
    Unit, Work,
};
use crate::pipeline::delivery::Delivery;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::records::OffsetRange;

/// The records that the producer's buffer holds.
const BUFFER: usize = 100;

pub(crate) type Event = coordinator::Event<Batch, Batch>;
pub(crate) type Command = coordinator::Command<Batch, Batch>;

/// Serves as a unit of work and as its results.
pub(crate) struct Batch {
    pub(crate) partition: usize,
    pub(crate) range: OffsetRange,
    pub(crate) failure: Option<Error>,
    /// Set if it comes from a task: the offsets whose results it has, in place of those of `range`.
    pub(crate) given: Option<Vec<i64>>,
}

impl Batch {
    fn results(&self) -> impl Iterator<Item = Record> {
        let offsets = self.given.clone().unwrap_or_else(|| self.range.offsets.clone().collect());
        offsets.into_iter().map(|offset| (self.partition, offset)).filter(|it| has_result(*it))
    }

    fn part(&self, offsets: std::ops::Range<i64>) -> Self {
        Self {
            partition: self.partition,
            range: OffsetRange { id: self.range.id, offsets },
            failure: None,
            given: None,
        }
    }
}

impl Work for Batch {
    fn range(&self) -> &OffsetRange {
        &self.range
    }

    fn weight(&self) -> usize {
        100 * self.size()
    }
}

impl Unit for Batch {
    fn truncate(&mut self, end: i64) {
        self.range.offsets.end = end;
    }
}

impl Results for Batch {
    fn size(&self) -> usize {
        self.results().count() * RECORD_BYTES
    }

    fn take_failure(&mut self) -> Option<Error> {
        self.failure.take()
    }
}

pub(crate) fn name(partition: usize) -> TopicPartition {
    TopicPartition::new("in", partition as i32)
}

pub(crate) fn error(kind: ErrorKind) -> Error {
    Error::new(kind, "simulated")
}

struct Assignment {
    id: AssignmentId,
    /// The next offset to fetch, once that is known.
    position: Option<i64>,
    is_revoked: bool,
}

enum Commit {
    Offsets(Vec<Offset>),
    /// With the member's epoch, unless the consumer knows that it has lost a partition.
    SendOffsets(Option<u64>, Vec<Offset>),
    EndTransaction,
}

/// What a rewind drops.
#[derive(Default)]
struct Producer {
    reopens: Option<Instant>,
    writing: Option<Batch>,
    unsent: VecDeque<Batch>,
    /// The bytes that the quota allows now.
    credit: f64,
    acknowledgements: Vec<Event>,
    commit: Option<Commit>,
    /// After one write has failed, all later ones do.
    has_failed: bool,
}

pub(super) struct Process {
    pub(super) id: ProcessId,
    coordinator: Coordinator<Batch, Batch>,
    is_transactional: bool,
    /// The member's epoch as it knows it. `None` until it has joined.
    epoch: Option<u64>,
    assignments: BTreeMap<usize, Assignment>,
    next_id: u64,
    is_paused: bool,
    /// From the consumer, in order.
    reports: VecDeque<Event>,
    /// From the workers, in any order.
    work: Vec<Event>,
    /// By assignment: the partition, and the offsets that its task holds back. They stand for
    /// changes to its state, which must be in the same transaction as the offsets.
    tasks: BTreeMap<AssignmentId, (usize, Vec<i64>)>,
    producer: Producer,
    pub(super) was_signalled: bool,
    pub(super) frozen_until: Instant,
    pub(super) outcome: Option<Result<(), Error>>,
}

/// What one step of a process can touch.
pub(super) struct Step<'a> {
    pub(super) now: Instant,
    pub(super) elapsed: Duration,
    pub(super) random: &'a mut Rng,
    pub(super) cluster: &'a mut Cluster,
    pub(super) conditions: &'a mut Conditions,
}

impl Process {
    pub(super) fn new(now: Instant, id: ProcessId, settings: Settings) -> Self {
        Self {
            id,
            is_transactional: settings.delivery == Delivery::ExactlyOnce || settings.is_stateful,
            coordinator: Coordinator::new(now, settings),
            epoch: None,
            assignments: BTreeMap::new(),
            next_id: 0,
            is_paused: false,
            reports: VecDeque::new(),
            work: Vec::new(),
            tasks: BTreeMap::new(),
            producer: Producer::default(),
            was_signalled: false,
            frozen_until: now,
            outcome: None,
        }
    }

    /// Gives its partitions up as lost, although the group may still count it as their owner.
    pub(super) fn lose_partitions(&mut self) {
        let lost = std::mem::take(&mut self.assignments).into_keys().map(name).collect();
        self.reports.push_back(Event::Source(0, SourceEvent::Lost(lost)));
    }

    pub(super) fn signal(&mut self) {
        self.was_signalled = true;
        self.reports.push_front(Event::Stop);
    }

    pub(super) fn step(&mut self, step: &mut Step<'_>) {
        if step.now < self.frozen_until {
            return;
        }
        if step.random.u8(..4) == 0 {
            self.take_part_in_group(step);
        }
        self.fetch(step);
        for _ in 0..step.random.usize(..8) {
            self.produce(step);
            let event = match step.random.u8(..5) {
                0 => self.reports.pop_front(),
                1 => take_any(&mut self.work, step.random),
                2 => take_any(&mut self.producer.acknowledgements, step.random),
                3 => self.accept(),
                _ => self.reopen(step).or_else(|| self.commit(step)),
            };
            event.into_iter().for_each(|event| self.handle(event, step));
        }
        step.elapsed = Duration::ZERO;
        self.handle(Event::Tick, step);
    }

    fn handle(&mut self, event: Event, step: &mut Step<'_>) {
        self.coordinator.handle(step.now, event);
        while let Some(command) = self.coordinator.poll(step.now) {
            assert!(self.outcome.is_none(), "a command follows the exit");
            self.execute(command, step);
        }
    }

    fn execute(&mut self, command: Command, step: &mut Step<'_>) {
        let producer = &mut self.producer;
        match command {
            Command::Process { unit, max_bytes } => self.process(unit, max_bytes, step),
            Command::Restore { id, partition, .. } => {
                self.tasks.insert(id, (partition.partition() as usize, Vec::new()));
                self.work.push(Event::Restored(id));
            }
            Command::Step { id, step: action, max_bytes } => {
                assert!(producer.commit.is_none(), "a step during a commit");
                let is_own = |event: &Event| match event {
                    Event::Stepped(Stepped { id: other, .. }) | Event::Restored(other) => {
                        *other == id
                    }
                    _ => false,
                };
                assert!(!self.work.iter().any(is_own), "a step of a task that is busy");
                let stepped = self.step_task(id, action, max_bytes, step.random);
                self.work.push(Event::Stepped(stepped));
            }
            Command::Write(results) => {
                assert!(producer.reopens.is_none(), "a write to a closed sink");
                assert!(
                    !self.is_transactional || producer.commit.is_none(),
                    "a write during a commit"
                );
                assert!(producer.writing.replace(results).is_none(), "two writes at once");
            }
            Command::CancelWrite => producer.writing = None,
            Command::Flush => {}
            Command::CommitOffsets { offsets, .. } => {
                assert!(producer.commit.replace(Commit::Offsets(offsets)).is_none());
            }
            Command::CommitTransaction(mut offsets) => {
                assert!(producer.writing.is_none() && producer.unsent.is_empty());
                let offsets = offsets.remove(0);
                let epoch = self.epoch.filter(|_| offsets.iter().all(|it| self.is_current(it)));
                assert!(
                    self.producer.commit.replace(Commit::SendOffsets(epoch, offsets)).is_none()
                );
            }
            Command::Rewind { delay } => {
                *producer = Producer { reopens: Some(step.now + delay), ..Producer::default() };
                for assignment in self.assignments.values_mut() {
                    self.next_id += 1;
                    (assignment.id, assignment.position) = (AssignmentId(self.next_id), None);
                }
            }
            Command::Release(RevocationId(partition)) => {
                self.release(partition as usize, step.cluster)
            }
            Command::StopSources => self.is_paused = true,
            Command::Exit { outcome, abort } => {
                if abort {
                    step.cluster.transactions.remove(&self.id);
                }
                let is_open = step.cluster.transactions.contains_key(&self.id);
                assert!(outcome.is_err() || !is_open, "a clean exit leaves a transaction open");
                step.cluster.remove_member(self.id);
                self.outcome = Some(outcome);
            }
        }
    }

    fn is_current(&self, offset: &Offset) -> bool {
        self.assignments.values().any(|assignment| assignment.id == offset.id)
    }

    fn take_part_in_group(&mut self, Step { cluster, conditions, .. }: &mut Step<'_>) {
        let report = |event| Event::Source(0, event);
        if !cluster.members.contains_key(&self.id) {
            self.lose_partitions();
            self.epoch = Some(cluster.bump_epoch(self.id));
            if conditions.aborts_when_lost {
                cluster.transactions.remove(&self.id);
            }
        }
        let must_revoke = self.assignments.keys().any(|it| cluster.target(*it) != Some(self.id));
        for partition in 0..PARTITIONS {
            let is_target =
                cluster.target(partition) == Some(self.id) && !(conditions.is_eager && must_revoke);
            let is_owner = cluster.owners[partition] == Some(self.id);
            match self.assignments.get_mut(&partition) {
                Some(assignment) if !is_target && !assignment.is_revoked => {
                    assignment.is_revoked = true;
                    let id = RevocationId(partition as u64);
                    self.reports.push_back(report(SourceEvent::Revoked(id, vec![name(partition)])));
                }
                None if is_owner && !is_target => {
                    cluster.owners[partition] = None;
                    self.epoch = Some(cluster.bump_epoch(self.id));
                }
                None if is_target && (is_owner || cluster.owners[partition].is_none()) => {
                    cluster.owners[partition] = Some(self.id);
                    self.next_id += 1;
                    let id = AssignmentId(self.next_id);
                    self.assignments
                        .insert(partition, Assignment { id, position: None, is_revoked: false });
                    self.reports.push_back(report(SourceEvent::Assigned(vec![name(partition)])));
                }
                _ => {}
            }
        }
    }

    fn release(&mut self, partition: usize, cluster: &mut Cluster) {
        if self.assignments.get(&partition).is_some_and(|assignment| assignment.is_revoked) {
            self.assignments.remove(&partition);
            if cluster.owners[partition].take_if(|owner| *owner == self.id).is_some() {
                self.epoch = Some(cluster.bump_epoch(self.id));
            }
        }
    }

    fn fetch(&mut self, Step { cluster, random, .. }: &mut Step<'_>) {
        for (&partition, assignment) in self.assignments.iter_mut().filter(|(_, it)| !it.is_revoked)
        {
            let id = assignment.id;
            match (assignment.position, cluster.stable_offset(partition)) {
                (None, Some(committed)) => {
                    let (offset, partition) = (committed.unwrap_or(0), name(partition));
                    assignment.position = Some(offset);
                    let started = SourceEvent::Started {
                        id,
                        partition,
                        offset,
                        committed,
                        metadata: String::new(),
                    };
                    self.reports.push_back(Event::Source(0, started));
                }
                (Some(start), _) if !self.is_paused && start < cluster.ends[partition] => {
                    let offsets = start..cluster.ends[partition].min(start + random.i64(1..80));
                    assignment.position = Some(offsets.end);
                    let range = OffsetRange { id, offsets };
                    self.reports.push_back(Event::Fetched(Batch {
                        partition,
                        range,
                        failure: None,
                        given: None,
                    }));
                }
                _ => {}
            }
        }
    }

    fn process(
        &mut self,
        unit: Batch,
        max_bytes: usize,
        Step { random, conditions, .. }: &mut Step<'_>,
    ) {
        let std::ops::Range { start, end } = unit.range.offsets;
        let most = (max_bytes / RECORD_BYTES).clamp(1, 1000) as i64;
        let cut = if random.u8(..4) == 0 { random.i64(start..=end) } else { end }.min(start + most);
        let mut results = unit.part(start..cut);
        let mut rest = Vec::from_iter((cut < end).then(|| unit.part(cut..end)));
        if let Some(BadRecord { record: (partition, offset), is_rejected: false }) =
            conditions.bad_record
            && partition == unit.partition
            && (start..cut).contains(&offset)
        {
            results =
                Batch { failure: Some(error(ErrorKind::BadData)), ..unit.part(start..offset) };
            rest.clear();
        } else if cut == start || random.u8(..8) == 0 {
            // A processor waits for something.
            self.work.extend(rest.drain(..).map(Event::Resumed));
        }
        let has_content = cut > start;
        self.work.push(Event::Processed { results: has_content.then_some(results), rest });
    }

    fn step_task(
        &mut self,
        id: AssignmentId,
        action: coordinator::Step<Batch>,
        max_bytes: usize,
        random: &mut Rng,
    ) -> Stepped<Batch> {
        let (partition, held) = self.tasks.get_mut(&id).expect("the task was restored");
        let (mut stepped, is_checkpoint) =
            (Stepped::empty(id), matches!(action, coordinator::Step::Checkpoint));
        let nothing = OffsetRange { id, offsets: 0..0 };
        let mut output =
            Batch { partition: *partition, range: nothing, failure: None, given: None };
        let mut is_needed = false;
        match action {
            coordinator::Step::Apply(unit) if random.u8(..4) == 0 => stepped.rest = Some(unit),
            coordinator::Step::Apply(unit) => {
                held.extend(unit.range.offsets.clone());
                (output, is_needed) = (unit, true);
            }
            _ => {}
        }
        let most = (max_bytes / RECORD_BYTES).max(1).min(held.len());
        // A task cannot hold back more than it has been allowed to give.
        let count = if is_checkpoint || most < held.len() { most } else { random.usize(..=most) };
        output.given = Some(held.drain(..count).collect());
        stepped.results = (is_needed || count > 0).then_some(output);
        stepped.is_dirty = !held.is_empty();
        stepped.has_more = stepped.is_dirty && (is_checkpoint || random.bool());
        stepped.wants_commit = stepped.is_dirty && random.u8(..20) == 0;
        stepped
    }

    fn accept(&mut self) -> Option<Event> {
        let Producer { writing, unsent, .. } = &mut self.producer;
        let has_room = unsent.iter().map(|batch| batch.results().count()).sum::<usize>() < BUFFER;
        unsent.push_back(writing.take_if(|_| has_room)?);
        Some(Event::Accepted)
    }

    fn produce(&mut self, step: &mut Step<'_>) {
        let Step { now, elapsed, cluster, conditions, .. } = step;
        let Producer { unsent, credit, acknowledgements, has_failed, .. } = &mut self.producer;
        *credit = (*credit + conditions.bytes_per_second * std::mem::take(elapsed).as_secs_f64())
            .min(1e6);
        if unsent.is_empty() {
            *credit = credit.min(0.0);
        }
        let can_send =
            |batch: &mut Batch| *now >= conditions.outage_ends && batch.size() as f64 <= *credit;
        let Some(batch) = unsent.pop_front_if(can_send) else { return };
        *credit -= batch.size() as f64;
        let (mut finished, mut failure) = (batch.range.clone(), None);
        let rejected = conditions.bad_record.filter(|bad| bad.is_rejected).map(|bad| bad.record);
        if let Some((_, offset)) = batch.results().find(|record| Some(*record) == rejected) {
            (finished.offsets.end, failure) =
                (offset, Some(Failure::Rejected(error(ErrorKind::BadData))));
        }
        let written = batch.results().filter(|record| Some(*record) != rejected);
        *has_failed |= batch.size() > 0 && std::mem::take(&mut conditions.fails_a_write);
        if self.is_transactional && batch.size() > 0 {
            let transaction = cluster.transaction(*now, self.id);
            *has_failed |= transaction.has_timed_out;
            transaction.records.extend(written.filter(|_| !*has_failed));
        } else if !*has_failed {
            cluster.output.extend(written);
        }
        if *has_failed {
            finished.offsets.end = finished.offsets.start;
            failure = Some(Failure::Abortable(error(ErrorKind::Kafka)));
        }
        acknowledgements.push(Event::Acknowledged { finished, failure });
    }

    fn reopen(&mut self, Step { now, cluster, conditions, .. }: &mut Step<'_>) -> Option<Event> {
        self.producer.reopens.take_if(|at| *now >= conditions.outage_ends.max(*at))?;
        cluster.transactions.remove(&self.id);
        Some(Event::SinkReopened(Ok(())))
    }

    fn commit(&mut self, Step { now, cluster, conditions, .. }: &mut Step<'_>) -> Option<Event> {
        let plain = |offset: &Offset| (offset.partition.partition() as usize, offset.offset);
        let is_member =
            |epoch: Option<u64>| epoch.is_some() && cluster.members.get(&self.id).copied() == epoch;
        let aborted = Event::TransactionEnded(Err(Failure::Abortable(error(ErrorKind::Kafka))));
        match self.producer.commit.take_if(|_| *now >= conditions.failover_ends)? {
            Commit::Offsets(offsets) if !is_member(self.epoch) => {
                self.producer.commit = Some(Commit::Offsets(offsets));
                None
            }
            Commit::Offsets(offsets) => {
                cluster.commit(&Vec::from_iter(
                    offsets.iter().filter(|it| self.is_current(it)).map(plain),
                ));
                Some(Event::OffsetsCommitted { source: 0, outcome: Ok(()) })
            }
            Commit::SendOffsets(epoch, offsets) if !offsets.is_empty() && !is_member(epoch) => {
                Some(aborted)
            }
            _ if cluster.transaction(*now, self.id).has_timed_out => Some(aborted),
            Commit::SendOffsets(_, offsets) => {
                cluster.transaction(*now, self.id).offsets = offsets.iter().map(plain).collect();
                self.producer.commit = Some(Commit::EndTransaction);
                if let Some(duration) = conditions.next_failover.take() {
                    // The member's session ends meanwhile.
                    cluster.half_commit(*now, self.id);
                    cluster.remove_member(self.id);
                    conditions.failover_ends = *now + duration;
                }
                None
            }
            Commit::EndTransaction => {
                cluster.commit_transaction(self.id);
                Some(Event::TransactionEnded(Ok(())))
            }
        }
    }
}

fn take_any(events: &mut Vec<Event>, random: &mut Rng) -> Option<Event> {
    (!events.is_empty()).then(|| events.swap_remove(random.usize(..events.len())))
}
