//! A row's way through the levels of a task.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Outcome, StepContext};
use crate::client::TopicPartition;
use crate::pipeline::error::{BadData, CauseKind, Error};
use crate::pipeline::operator::{Context, FailedResult, Fault, Operator, Output, Row, Source};
use crate::pipeline::processor::Chain;
use crate::pipeline::task::failures::describe;
use crate::pipeline::task::level::{Instance, Level, Role};
use crate::pipeline::task::shared::{Shared, store_error};
use crate::pipeline::topology::TimeOrigin;

/// Bounds a step that gives little, such as one that only deletes.
const MAX_CALLS: usize = 100_000;

pub(super) struct Flow<'a> {
    pub(super) shared: &'a Shared,
    pub(super) outcome: &'a mut Outcome,
    pub(super) now: i64,
    pub(super) max_bytes: usize,
    /// Which source of a clock the step's input is.
    pub(super) lane: u64,
    stage: usize,
    partition: &'a TopicPartition,
    chains: &'a mut [Option<Chain>],
    failed: Vec<FailedResult>,
    calls: usize,
}

impl<'a> Flow<'a> {
    pub(super) fn new(
        shared: &'a Shared,
        stage: usize,
        partition: &'a TopicPartition,
        StepContext { chains, now, max_bytes }: StepContext<'a>,
        outcome: &'a mut Outcome,
    ) -> Self {
        let (failed, max_bytes) = (Vec::new(), max_bytes.max(1));
        Self {
            shared,
            outcome,
            now,
            max_bytes,
            lane: 0,
            stage,
            partition,
            chains,
            failed,
            calls: 0,
        }
    }

    /// Whether the step has done enough. `levels` must end with the task's last.
    #[inline]
    pub(super) fn is_full(&self, levels: &[Level]) -> bool {
        let sent = match levels.last() {
            Some(Level { role: Role::Send(sender), .. }) => sender.size(),
            _ => self.outcome.results.size(),
        };
        sent + self.outcome.failures.dead_letters.size() >= self.max_bytes
            || self.calls >= MAX_CALLS
    }

    /// Gives `row` to the first of `levels`.
    pub(super) fn feed(&mut self, levels: &mut [Level], mut row: Row<'_>) -> Result<(), Error> {
        let Some((level, rest)) = levels.split_first_mut() else { return Ok(()) };
        let node = &self.shared.topology.nodes[level.node];
        if self.shared.topology.cluster.is_none() && !node.is_for(row.source.topic) {
            return self.feed(rest, row);
        }
        if let Some(clock) = &mut level.clock {
            let lane = if node.time == TimeOrigin::Input { self.lane } else { lane_of(row.source) };
            row.time = clock.observe(lane, row.timestamp, self.now);
        }
        let outcome = match &mut level.role {
            Role::Send(_) if node.config.is_late(&row) => Err(Fault::Late(1)),
            Role::Send(sender) => sender.send(&row, self.partition),
            Role::Own(instance) => {
                // Only a source that was taken for idle can be behind the operator.
                row.time = row.time.max(instance.header.time);
                let process = |operator: &mut dyn Operator, context: &mut Context<'_>| {
                    operator.process(&row, context)
                };
                self.call(level.node, instance, rest, Some(&row), process)?
            }
        };
        match outcome {
            Ok(()) => level.has_rows = true,
            Err(fault) => self.fail(level.node, &row, fault)?,
        }
        Ok(())
    }

    /// Runs one call of an operator, and gives what comes of it to `rest`. The inner error is the
    /// operator's own.
    #[inline]
    pub(super) fn call(
        &mut self,
        node: usize,
        instance: &mut Instance,
        rest: &mut [Level],
        row: Option<&Row<'_>>,
        call: impl FnOnce(&mut dyn Operator, &mut Context<'_>) -> Result<(), Fault>,
    ) -> Result<Result<(), Fault>, Error> {
        self.calls += 1;
        let Instance { operator, store, header, rows } = instance;
        let topology = &self.shared.topology;
        let (time, source) = row.map_or((i64::MIN, Source::NONE), |row| (row.time, row.source));
        rows.clear();
        let records = if rest.is_empty() { &mut self.outcome.results } else { &mut *rows };
        let (mark, first) = (records.mark(), records.len());
        let output =
            Output { chain: self.chains[node].as_mut(), records, time, failed: &mut self.failed };
        let mut context = Context { store, output, limit: topology.limit.get(), time: header.time };
        let called = call(&mut **operator, &mut context);
        let Output { records, time, .. } = context.output;
        if called.is_err() {
            records.roll_back(mark);
            return Ok(called);
        }
        if records.len() == first {
            let passes_records =
                row.is_some() && topology.nodes[node].description().carries_records;
            self.outcome.filtered += usize::from(passes_records);
        } else if rest.is_empty() {
            let sources = &mut self.outcome.sources;
            if sources
                .last()
                .is_none_or(|(_, topic, at)| (&**topic, *at) != (source.topic, source.partition))
            {
                sources.push((first, source.topic.to_owned(), source.partition));
            }
        }
        for result in rows.iter() {
            let (Some(key), Some(body)) = (result.key, result.value) else { continue };
            self.feed(rest, Row { key, body, timestamp: result.timestamp, time, source })?;
        }
        while let Some(result) = self.failed.pop() {
            self.outcome.failures.result((topology, &self.shared.policy), result)?;
        }
        Ok(Ok(()))
    }

    #[cold]
    fn fail(&mut self, node: usize, row: &Row<'_>, fault: Fault) -> Result<(), Error> {
        let Shared { topology, policy, .. } = self.shared;
        let lateness = || {
            let (name, Row { timestamp, time, .. }) = (topology.nodes[node].name(), row);
            format!(
                "late for {name}: its timestamp is {timestamp}, and the time had reached {time}"
            )
        };
        let why = match fault {
            Fault::Bad(why) => why,
            Fault::Late(count) => {
                match self.outcome.late_by_node.iter_mut().find(|(each, _)| *each == node) {
                    Some((_, total)) => *total += count,
                    None => self.outcome.late_by_node.push((node, count)),
                }
                if !topology.settings.refuses_late {
                    let sample = || {
                        format!(
                            "{}, which is {}",
                            describe(topology, row.source, row.key),
                            lateness()
                        )
                    };
                    self.outcome.late.add(count as usize, row.source, sample);
                    return Ok(());
                }
                BadData::new(format_args!("the record is {}", lateness()))
                    .hint("raise the window's `grace`")
                    .of_kind(CauseKind::Late)
            }
            fatal => return Err(self.fatal(node, fatal)),
        };
        // Until it has passed an aggregate, a row of stage 0 is one of the step's own input.
        let is_original = self.stage == 0 && row.source != Source::NONE;
        self.outcome.failures.row((topology, policy), node, (row, is_original), why)
    }

    /// For a fault that no record is to blame for.
    pub(super) fn fatal(&self, node: usize, fault: Fault) -> Error {
        match fault {
            Fault::Store(error) => store_error(error),
            _ => self.shared.unreadable(node, self.partition),
        }
    }
}

/// A collision, or another hash in a later release, only changes which sources share a time.
fn lane_of(source: Source<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    (source.topic, source.partition).hash(&mut hasher);
    hasher.finish() >> 32
}
