//! What a worker thread does with a unit of work. Per record it allocates nothing, takes no lock
//! and makes no system call, and it never waits.

mod pool;
mod step;
#[cfg(test)]
mod tests;
mod unit;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use self::pool::{Done, Pool, Threads};
pub(crate) use self::step::{StepJob, StepReport};
pub(crate) use self::unit::{Counts, Processed, WorkUnit};
use super::dead_letter;
use super::definition::{Definition, Policy};
use super::error::{Error, ProcessError, Wait};
use super::processor::http::{Calls, QueuedRequest};
use super::processor::{Chain, ChainConfig, Split};
use super::records::Records;
use crate::client::internal::BatchReader;

/// A unit is cut short once its results take this much, however far its input expands.
const MAX_RESULTS: usize = 2 << 20;
/// The same in time, so that a heavy filter spreads even a single batch over every thread.
const TIME_SLICE: Duration = Duration::from_millis(100);
/// How much of the rest of a unit is decoded for other threads at a time.
const MAX_UNPACKED: usize = 2 << 20;
/// How far a unit is searched for requests to make at once: in records per request, and in bytes.
const LOOK_AHEAD_RECORDS: usize = 16;
const LOOK_AHEAD_BYTES: usize = 8 << 20;

/// What is left of a unit whose front is processed.
pub(crate) enum Rest {
    Units(Vec<WorkUnit>),
    /// Its first record waits for the future.
    Waiting(Box<WorkUnit>, Box<Wait>),
    /// Its first records wait for the answers to these requests. The front has no results.
    Calling(Box<WorkUnit>, Vec<QueuedRequest>),
}

/// Why processing ends before the end of a unit.
enum Cut {
    Limit,
    Wait(Box<Wait>),
    Calls,
    Failure(Error),
}

/// One thread's processors and buffers.
pub(crate) struct Worker {
    definition: Arc<Definition>,
    reader: BatchReader,
    /// By input.
    chains: Vec<(Chain, Split)>,
    /// By operator, the chain after it.
    later_chains: Vec<Option<Chain>>,
}

impl Worker {
    /// For use on the calling thread, whose filters get the pipeline's tables.
    pub(crate) fn new(definition: Arc<Definition>) -> Self {
        crate::jq::attach_tables(Box::new(definition.lookup_tables()));
        let inputs = definition.inputs.iter();
        let chains = inputs.map(|input| (input.chain.instantiate(), input.chain.split())).collect();
        let nodes = definition.topology.iter().flat_map(|topology| &topology.nodes);
        let later_chains =
            nodes.map(|node| node.chain.as_ref().map(ChainConfig::instantiate)).collect();
        Self { definition, reader: BatchReader::default(), chains, later_chains }
    }

    /// Gives the thread's filters the pipeline's tables again, after another pipeline's turn.
    fn attach_tables(&self) {
        crate::jq::attach_tables(Box::new(self.definition.lookup_tables()));
    }

    /// Processes the front of `unit` into the empty `results`, until they reach `max_bytes`.
    pub(crate) fn process(
        &mut self,
        unit: &WorkUnit,
        max_bytes: usize,
        mut results: Records,
    ) -> (Processed, Rest) {
        let (&mut (ref mut chain, split), policy) =
            (&mut self.chains[unit.input], &self.definition.policy);
        let (started, origin, fetched) = (Instant::now(), unit.fetched.origin(), &*unit.fetched);
        let (mut dead_letters, mut counts, max_bytes) =
            (Records::default(), Counts::default(), max_bytes.min(MAX_RESULTS));
        let (mut cut, mut end, mut failure) =
            (None, unit.range.offsets.start, unit.failure.clone());
        let mut calls = Calls::default();
        let read = unit.visit(&mut self.reader, end, |record| {
            let is_late = || {
                (counts.records.is_power_of_two() || counts.records % 256 == 0)
                    && started.elapsed() > TIME_SLICE
            };
            end = record.offset;
            if counts.records > 0
                && (counts.records >= split.records
                    || counts.bytes + record.size() > split.bytes
                    || results.size() + dead_letters.size() >= max_bytes
                    || is_late())
            {
                cut = Some(Cut::Limit);
                return ControlFlow::Break(());
            }
            let before = results.len();
            if unit.calls.is_some() || calls.is_used() {
                calls = unit.take_calls(record.offset);
            }
            let outcome = match failure.take() {
                None => chain.apply(record, &origin, &mut results, &mut calls),
                Some(why) => Err(why.into()),
            };
            match outcome {
                _ if calls.is_waiting() => {
                    chain.uncount();
                    cut = Some(Cut::Calls);
                    return ControlFlow::Break(());
                }
                Ok(()) => counts.filtered += usize::from(results.len() == before),
                Err(ProcessError::Pending(wait)) => {
                    cut = Some(Cut::Wait(wait));
                    return ControlFlow::Break(());
                }
                Err(ProcessError::Failed(why))
                    if why.is_fatal() || matches!(policy, Policy::Stop) =>
                {
                    counts.failed += 1;
                    counts.causes.push(why.cause());
                    cut = Some(Cut::Failure(fetched.stop_at(record.offset, &why)));
                    return ControlFlow::Break(());
                }
                Err(ProcessError::Failed(why)) => {
                    counts.fail(fetched, record.offset, &why);
                    if let Policy::DeadLetter { topic } = policy {
                        dead_letter::write(record, origin, &why, topic, &mut dead_letters);
                    }
                }
            }
            counts.records += 1;
            counts.bytes += record.size() + record.headers.as_bytes().len();
            end = record.offset + 1;
            ControlFlow::Continue(())
        });
        chain.report();
        let (end, rest, failure) = match cut.or(read.err().map(Cut::Failure)) {
            // Offsets after the last record, such as transaction markers, are done too.
            None => (unit.range.offsets.end, Rest::Units(Vec::new()), None),
            Some(Cut::Limit) => (end, Rest::Units(self.divide(unit, end, split)), None),
            Some(Cut::Wait(wait)) => {
                (end, Rest::Waiting(Box::new(unit.rest(end, calls)), wait), None)
            }
            // What is done goes to the output first, since a service may be down for long.
            Some(Cut::Calls) if counts.records > 0 => {
                (end, Rest::Units(vec![unit.rest(end, calls)]), None)
            }
            Some(Cut::Calls) => (end, self.look_ahead(unit, end, calls), None),
            Some(Cut::Failure(error)) => (end, Rest::Units(Vec::new()), Some(error)),
        };
        let (range, fetched) = (unit.range.up_to(end), unit.fetched.clone());
        let processed = Processed::new(range, unit.input, fetched, unit.admitted, results);
        (Processed { dead_letters, counts, failure, ..processed }, rest)
    }

    /// Gathers the requests of the record at `from`, which has made `calls`, and of those after it.
    fn look_ahead(&mut self, unit: &WorkUnit, from: i64, mut calls: Calls) -> Rest {
        let (window, mut requests) = (calls.window(), calls.end_pass());
        let (mut rest, origin) = (unit.rest(from, calls), unit.fetched.origin());
        let (chain, mut results) = (&mut self.chains[unit.input].0, Records::default());
        let (mut records, mut bytes) = (0, 0);
        // Any failure here happens again when its record has its turn.
        let _ = unit.visit(&mut self.reader, from + 1, |record| {
            (records, bytes) = (records + 1, bytes + record.size());
            if requests.len() >= window
                || records > window * LOOK_AHEAD_RECORDS
                || bytes > LOOK_AHEAD_BYTES
            {
                return ControlFlow::Break(());
            }
            let mut calls = rest.take_calls(record.offset);
            let _ = chain.apply(record, &origin, &mut results, &mut calls);
            chain.uncount();
            results.clear();
            requests.extend(calls.end_pass());
            rest.keep_calls(record.offset, calls);
            ControlFlow::Continue(())
        });
        Rest::Calling(Box::new(rest), requests)
    }

    /// Makes units for every thread out of the records of `unit` from `from` on.
    fn divide(&mut self, unit: &WorkUnit, from: i64, split: Split) -> Vec<WorkUnit> {
        let mut records = Records::default();
        // Whatever is not unpacked, for its size or for an error, is left to a unit of its own.
        let mut unpacked_end = from;
        let mut is_whole = true;
        let read = unit.visit(&mut self.reader, from, |record| {
            is_whole = records.size() < MAX_UNPACKED;
            if !is_whole {
                return ControlFlow::Break(());
            }
            records.push(record);
            unpacked_end = record.offset + 1;
            ControlFlow::Continue(())
        });
        let end = unit.range.offsets.end;
        let unpacked_end = if is_whole && read.is_ok() { end } else { unpacked_end };
        let records = Arc::new(records);
        let most = split.records.min(records.len().div_ceil(2 * self.definition.threads));
        let mut parts = Vec::new();
        let (mut first, mut start, mut bytes) = (0, from, 0);
        for index in 1..=records.len() {
            bytes += records.get(index - 1).size();
            let next = (index < records.len()).then(|| records.get(index));
            if next.is_none_or(|next| index - first >= most || bytes + next.size() > split.bytes) {
                let stop = next.map_or(unpacked_end, |next| next.offset);
                parts.push(unit.part(start..stop, Some((records.clone(), first..index))));
                (first, start, bytes) = (index, stop, 0);
            }
        }
        parts.extend((start < end).then(|| unit.part(start..end, None)));
        parts
    }
}
