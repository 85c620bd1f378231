//! What a worker asks of a task, and what it gets back.

mod flow;
mod time;

use self::flow::Flow;
use super::failures::{Failures, Tally};
use super::frames::{FrameReader, Item};
use super::level::Role;
use super::shared::store_error;
use super::{Metadata, Task};
use crate::client::TopicPartition;
use crate::client::internal::lock;
use crate::pipeline::error::Error;
use crate::pipeline::monitor::StateFigures;
use crate::pipeline::operator::{Row, Source};
use crate::pipeline::processor::Chain;
use crate::pipeline::records::{Origin, Record, Records};

pub(crate) enum Action<'a> {
    /// Processes rows, and then what their time makes due.
    Apply(Rows<'a>),
    /// Lets time pass. `caught_up` is the time by the clock up to which the input is processed.
    Advance { caught_up: Option<i64>, has_ended: bool },
    /// Gives out all that is held back, and the changes to the state. A commit follows.
    Checkpoint,
}

/// The results of the stage's first chain: rows in stage 0, and frames in any other.
pub(crate) struct Rows<'a> {
    pub(crate) records: &'a Records,
    pub(crate) origin: Origin<'a>,
    /// Which of the pipeline's inputs they come from.
    pub(crate) input: usize,
    pub(crate) cursor: &'a mut Cursor,
}

/// How far a task has got with some [`Rows`]: the record, and the item within a frame.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cursor(usize, usize);

impl Cursor {
    pub(crate) fn is_at_end_of(self, records: &Records) -> bool {
        self.0 >= records.len()
    }
}

/// What a step takes from its worker.
pub(crate) struct StepContext<'a> {
    /// By node.
    pub(crate) chains: &'a mut [Option<Chain>],
    pub(crate) now: i64,
    /// The step ends early once it has given this many bytes.
    pub(crate) max_bytes: usize,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) results: Records,
    /// From which index on the results come from which topic and partition.
    pub(crate) sources: Vec<(usize, String, i32)>,
    pub(crate) internal: Vec<InternalRecords>,
    pub(crate) failures: Failures,
    pub(crate) late: Tally,
    /// How many of those each node had, where it had any.
    pub(crate) late_by_node: Vec<(usize, u64)>,
    pub(crate) filtered: usize,
    /// Whether the same action has more to give, beside any rows that are left.
    pub(crate) has_more: bool,
    /// Whether a checkpoint would give anything.
    pub(crate) is_dirty: bool,
    pub(crate) wants_commit: bool,
    /// Set by the last step of a checkpoint.
    pub(crate) metadata: Option<Metadata>,
    /// The time that it sends on, and how many rows it has sent in all.
    pub(crate) sent: Option<(i64, u64)>,
    pub(crate) figures: Vec<(usize, StateFigures)>,
}

/// Records for a node's changelog or repartition topic. Each names its partition.
pub(crate) struct InternalRecords {
    pub(crate) node: usize,
    pub(crate) is_changelog: bool,
    pub(crate) records: Records,
}

impl Task {
    /// After an error, `outcome` has what came before it, and the task must be rolled back.
    pub(crate) fn step(
        &mut self,
        action: Action<'_>,
        context: StepContext<'_>,
        outcome: &mut Outcome,
    ) -> Result<(), Error> {
        let now = context.now;
        let is_checkpoint = matches!(action, Action::Checkpoint);
        if !is_checkpoint {
            self.stores().try_for_each(|(_, store)| store.maintain(now)).map_err(store_error)?;
        }
        if let Action::Advance { caught_up, has_ended } = action {
            self.caught_up = self.caught_up.max(caught_up);
            self.has_ended |= has_ended;
        }
        let (shared, partition) = (self.shared.clone(), self.partition.clone());
        let mut flow = Flow::new(&shared, self.stage, &partition, context, outcome);
        match action {
            Action::Apply(rows) if self.stage == 0 => self.apply_rows(rows, &mut flow)?,
            Action::Apply(rows) => self.apply_frames(rows, &mut flow)?,
            Action::Advance { .. } | Action::Checkpoint => {}
        }
        let is_due = self.advance(is_checkpoint, &mut flow)?;
        let has_updates = self.levels.iter().any(|level| match &level.role {
            Role::Own(instance) => instance.operator.has_updates(),
            Role::Send(_) => false,
        });
        let is_final = is_checkpoint && !has_updates;
        self.send(is_final.then(|| shared.heartbeat_period()), &mut flow);
        flow.outcome.has_more = match is_checkpoint {
            true => !(is_final && self.log(&mut flow)?),
            false => is_due,
        };
        if is_checkpoint && !outcome.has_more {
            self.was_due = is_due;
            outcome.metadata = Some(self.metadata());
        }
        outcome.is_dirty = has_updates || is_due != self.was_due;
        self.review(outcome);
        Ok(())
    }

    fn apply_rows(&mut self, rows: Rows<'_>, flow: &mut Flow<'_>) -> Result<(), Error> {
        let Rows { records, origin: Origin { topic, partition, .. }, input, cursor } = rows;
        let (topology, is_own) = (&self.shared.topology, |it: &TopicPartition| {
            (it.topic(), it.partition()) == (topic, partition)
        });
        let local = topology.local_partitions().iter().position(is_own).unwrap_or(input);
        flow.lane = if topology.cluster.is_some() { 0 } else { local as u64 };
        while cursor.0 < records.len() && !flow.is_full(&self.levels) {
            let Record { key, value, timestamp, offset, .. } = records.get(cursor.0);
            cursor.0 += 1;
            // A join writes a tombstone of its own for a row that has no result.
            let (Some(key), Some(body)) = (key, value) else { continue };
            let source = Source { topic, partition, offset };
            flow.feed(&mut self.levels, Row { key, body, timestamp, time: timestamp, source })?;
        }
        Ok(())
    }

    fn apply_frames(&mut self, rows: Rows<'_>, flow: &mut Flow<'_>) -> Result<(), Error> {
        let Rows { records, cursor, .. } = rows;
        let (shared, node) = (flow.shared, self.levels[0].node);
        let unreadable = |_| shared.unreadable(node, &self.partition);
        while cursor.0 < records.len() {
            let mut frame = FrameReader::new(records.get(cursor.0).value).map_err(unreadable)?;
            (0..cursor.1).try_for_each(|_| frame.next().map(drop)).map_err(unreadable)?;
            loop {
                if flow.is_full(&self.levels) {
                    return Ok(());
                }
                match (frame.next().map_err(unreadable)?, &mut self.levels[0].role) {
                    (Some(Item::Row(row)), _) => flow.feed(&mut self.levels, row)?,
                    (Some(Item::Time(report)), Role::Own(instance)) => {
                        let source = TopicPartition::new(report.topic, report.partition);
                        if self.stage == 1 && report.has_lag && report.time.idle.is_none() {
                            lock(&shared.lagging)
                                .insert(source.clone(), (report.time.at, flow.now));
                        } else {
                            lock(&shared.lagging).remove(&source);
                        }
                        instance.header.sources.hear(source, report.time, report.sent);
                        instance.header.has_changed = true;
                    }
                    _ => break,
                }
                cursor.1 += 1;
            }
            *cursor = Cursor(cursor.0 + 1, 0);
        }
        Ok(())
    }

    fn send(&mut self, checkpoint: Option<i64>, flow: &mut Flow<'_>) {
        let Some(level) = self.levels.last_mut() else { return };
        let Role::Send(sender) = &mut level.role else { return };
        let records = sender.flush(&self.partition, flow.now, checkpoint);
        flow.outcome.sent = sender.active_time().map(|time| (time, sender.rows));
        if !records.is_empty() {
            flow.outcome.internal.push(InternalRecords {
                node: level.node,
                is_changelog: false,
                records,
            });
        }
    }

    /// Gives changelog records, and says whether those were the last.
    fn log(&mut self, flow: &mut Flow<'_>) -> Result<bool, Error> {
        let (topology, partition) = (&self.shared.topology, Some(self.partition.partition()));
        let (mut room, mut buffer) = (flow.max_bytes, Vec::new());
        for level in &mut self.levels {
            let (node, Role::Own(instance)) = (level.node, &mut level.role) else { continue };
            if !instance.store.is_logging() {
                let signature = level.has_rows.then(|| topology.nodes[node].signature.to_bytes());
                instance
                    .header
                    .store(&mut instance.store, signature)
                    .map_err(|it| flow.fatal(node, it))?;
            }
            let mut records = Records::default();
            while topology.cluster.is_some()
                && records.size() < room
                && let Some((key, value)) = instance.store.next_change(&mut buffer)
            {
                records.push(&Record { partition, ..Record::plain(key, value, 0) });
            }
            room = room.saturating_sub(records.size());
            if !records.is_empty() {
                flow.outcome.internal.push(InternalRecords { node, is_changelog: true, records });
            }
            if room == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn review(&mut self, outcome: &mut Outcome) {
        for level in &mut self.levels {
            match &mut level.role {
                Role::Send(sender) => {
                    outcome.is_dirty |= sender.is_dirty(self.shared.heartbeat_period())
                }
                Role::Own(instance) => {
                    let (usage, header) = (instance.store.usage(), &mut instance.header);
                    header.keys += instance.store.take_growth();
                    outcome.is_dirty |= header.has_changed || instance.store.is_dirty();
                    outcome.wants_commit |= instance.store.wants_commit();
                    let time = Some(header.time).filter(|time| (0..i64::MAX).contains(time));
                    let figures = StateFigures {
                        keys: header.keys,
                        memory: usage.memory,
                        disk: usage.disk,
                        time,
                    };
                    outcome.figures.push((level.node, figures));
                }
            }
        }
    }
}
