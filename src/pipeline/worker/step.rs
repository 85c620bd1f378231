//! Running one step of a task, and making a write of what it gives.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::Instant;

use super::{Counts, MAX_RESULTS, Processed, Worker};
use crate::client::internal::{AssignmentId, BatchReader};
use crate::pipeline::coordinator::{Step, Stepped};
use crate::pipeline::dead_letter;
use crate::pipeline::definition::Policy;
use crate::pipeline::error::{BadData, Error, RecordId};
use crate::pipeline::monitor::StateFigures;
use crate::pipeline::operator::Source;
use crate::pipeline::records::{OffsetRange, Origin, Record, Records, now};
use crate::pipeline::source::Fetched;
use crate::pipeline::task::{
    self, Action, Handle, Metadata, Outcome, Rows, StepContext, Tally, Task,
};
use crate::pipeline::topology::Topology;

pub(crate) struct StepJob {
    pub(crate) id: AssignmentId,
    pub(crate) handle: Arc<Handle>,
    pub(crate) ticket: u64,
    pub(crate) step: Step<Box<Processed>>,
}

/// What a step has for the coordinator, and for the runtime.
pub(crate) struct StepReport {
    pub(crate) stepped: Stepped<Box<Processed>>,
    pub(crate) metadata: Option<Metadata>,
    pub(crate) figures: Vec<(usize, StateFigures)>,
    pub(crate) sent: Option<(i64, u64)>,
    pub(crate) late: Tally,
    pub(crate) late_by_node: Vec<(usize, u64)>,
    /// Buffers that are no longer needed.
    pub(crate) spare: Vec<Records>,
}

impl StepReport {
    /// That of a step which has given nothing.
    pub(crate) fn empty(id: AssignmentId) -> Self {
        let (metadata, figures, sent, late, late_by_node, spare) = Default::default();
        Self { stepped: Stepped::empty(id), metadata, figures, sent, late, late_by_node, spare }
    }
}

impl Worker {
    /// `results` must be empty.
    pub(super) fn step(
        &mut self,
        task: &mut Task,
        (id, mut step): (AssignmentId, Step<Box<Processed>>),
        max_bytes: usize,
        results: Records,
    ) -> StepReport {
        let (now, mut outcome) = (now(), Outcome { results, ..Outcome::default() });
        let action = match &mut step {
            Step::Apply(unit) => {
                let Processed { results: records, fetched, input, cursor, .. } = &mut **unit;
                Action::Apply(Rows { records, origin: fetched.origin(), input: *input, cursor })
            }
            Step::Advance { caught_up, has_ended } => {
                let caught_up = caught_up.map(|at| now - at.elapsed().as_millis() as i64);
                Action::Advance { caught_up, has_ended: *has_ended }
            }
            Step::Checkpoint => Action::Checkpoint,
        };
        let context = StepContext {
            chains: &mut self.later_chains,
            now,
            max_bytes: max_bytes.min(MAX_RESULTS),
        };
        let mut failure = task.step(action, context, &mut outcome).err();

        let Outcome { mut results, sources, internal, failures, filtered, .. } = outcome;
        let mut unit = if let Step::Apply(unit) = step { Some(unit) } else { None };
        let (mut dead_letters, mut spare) = (failures.dead_letters, Vec::new());
        if let (Some(unit), Policy::DeadLetter { topic }) = (&unit, &self.definition.policy)
            && !failures.originals.is_empty()
        {
            let offsets = unit.range.offsets.clone();
            let written = unit.fetched.dead_letters(
                &mut self.reader,
                offsets,
                &failures.originals,
                topic,
                &mut dead_letters,
            );
            failure = failure.or(written.err());
        }
        self.later_chains.iter_mut().flatten().for_each(|chain| chain.report());
        let (Tally { count: failed, samples }, causes) = (failures.tally, failures.causes);
        let mut counts = Counts { filtered, failed, samples, causes, ..Counts::default() };
        let (mut range, mut later_failure) = (OffsetRange { id, offsets: 0..0 }, None);
        let input = unit.as_ref().map(|unit| (unit.fetched.clone(), unit.admitted));
        let mut is_needed = !results.is_empty() || !internal.is_empty() || filtered + failed > 0;
        if let Some(done) =
            unit.take_if(|unit| unit.cursor.is_at_end_of(&unit.results) || failure.is_some())
        {
            done.dead_letters.iter().for_each(|letter| dead_letters.push(&letter));
            // Repartitioned records have been counted once.
            if self
                .definition
                .topology
                .as_ref()
                .is_some_and(|it| it.stage_of_input(done.input) == 0)
            {
                counts.add(done.counts);
            }
            if failure.is_none() {
                (range, later_failure) = (done.range, done.failure);
            }
            spare.push(done.results);
            is_needed = true;
        }
        let results = match self.definition.topology.clone().filter(|_| is_needed) {
            Some(topology) => {
                let (input, admitted) =
                    input.map_or((None, Instant::now()), |(it, at)| (Some(it), at));
                let fetched =
                    Arc::new(Given { topology, results: results.clone(), sources, _input: input });
                results.renumber();
                let processed = Processed::new(range, 0, fetched, admitted, results);
                Some(Box::new(Processed {
                    dead_letters,
                    counts,
                    internal,
                    failure: later_failure,
                    ..processed
                }))
            }
            None => {
                spare.push(results);
                None
            }
        };
        let Outcome {
            has_more,
            is_dirty,
            wants_commit,
            metadata,
            figures,
            sent,
            late,
            late_by_node,
            ..
        } = outcome;
        let stepped =
            Stepped { id, results, rest: unit, has_more, is_dirty, wants_commit, failure };
        StepReport { stepped, metadata, figures, sent, late, late_by_node, spare }
    }
}

/// The results of a step, kept in case the output rejects one. They have no input to go back to, so
/// each stands for itself, and its index is its offset.
struct Given {
    topology: Arc<Topology>,
    /// With the offsets of the records that they come from.
    results: Records,
    sources: Vec<(usize, String, i32)>,
    /// It counts against the memory limit until the results are acknowledged.
    _input: Option<Arc<dyn Fetched>>,
}

impl Given {
    fn get(&self, index: i64) -> Option<(Record<'_>, Source<'_>)> {
        let index = usize::try_from(index).ok().filter(|index| *index < self.results.len())?;
        let (_, topic, partition) = self.sources.iter().rfind(|(first, ..)| *first <= index)?;
        let record = self.results.get(index);
        Some((record, Source { topic, partition: *partition, offset: record.offset }))
    }
}

impl Fetched for Given {
    fn visit(
        &self,
        _: &mut BatchReader,
        _: Range<i64>,
        visit: &mut dyn FnMut(&Record<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut numbered = self.results.iter().zip(0..);
        let _ = numbered.try_for_each(|(record, offset)| visit(&Record { offset, ..record }));
        Ok(())
    }

    fn origin(&self) -> Origin<'_> {
        Origin { topic: Source::NONE.topic, partition: Source::NONE.partition, attachment: None }
    }

    fn describe(&self, offset: i64) -> String {
        match self.get(offset) {
            Some((record, source)) => {
                task::describe(&self.topology, source, record.key.unwrap_or_default())
            }
            None => "a record".to_owned(),
        }
    }

    fn identify(&self, offset: i64) -> Option<RecordId> {
        let (_, Source { topic, partition, offset }) = self.get(offset)?;
        RecordId::new(topic, partition, offset)
    }

    fn dead_letter(&self, record: &Record<'_>, why: &BadData, topic: &str, letters: &mut Records) {
        if let Some((record, source)) = self.get(record.offset) {
            let origin =
                Origin { topic: source.topic, partition: source.partition, attachment: None };
            dead_letter::write(&Record { partition: None, ..record }, origin, why, topic, letters);
        }
    }
}
