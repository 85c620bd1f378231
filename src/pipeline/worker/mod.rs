//! What a worker thread does with a piece of input. Per record it allocates nothing, takes no lock
//! and makes no system call.

mod pool;
#[cfg(test)]
mod tests;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use pool::{Pool, Yield};

use super::dead_letter;
use super::definition::{Definition, Input, Policy, Split};
use super::error::{BadData, Error};
use super::input::Source;
use super::location::Location;
use super::processor::Scratch;
use super::records::{Record, Records};
use super::schedule::{Ticket, Work};
use crate::client::internal::BatchReader as Reader;

/// A piece is cut short once its results take this much, however far its input expands.
const MAX_RESULTS: usize = 2 << 20;
/// The same in time, so that a heavy filter spreads even a single batch over every thread.
const TIME_SLICE: Duration = Duration::from_millis(100);
/// How much of the rest of a piece is decoded for other threads at a time.
const MAX_UNPACKED: usize = 2 << 20;
/// How many failures of one piece are kept for the log.
const MAX_SAMPLES: usize = 10;

/// Some consecutive records of one partition.
pub(crate) struct Piece {
    pub(crate) ticket: Ticket,
    /// Which of the pipeline's inputs it came from.
    pub(crate) input: usize,
    pub(crate) source: Source,
    pub(crate) admitted: Instant,
    /// The same records, decoded, where several pieces share one compressed batch.
    pub(crate) unpacked: Option<(Arc<Records>, Range<usize>)>,
}

/// The outcome of the records of a ticket.
pub(crate) struct Processed {
    pub(crate) ticket: Ticket,
    /// Kept until acknowledgement, for the dead letter of a record whose result is refused.
    pub(crate) source: Source,
    pub(crate) admitted: Instant,
    pub(crate) results: Records,
    pub(crate) letters: Records,
    pub(crate) tally: Tally,
    /// Why the pipeline must stop at the end of the ticket.
    pub(crate) halt: Option<Error>,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) records: usize,
    pub(crate) bytes: usize,
    pub(crate) filtered: usize,
    pub(crate) failed: usize,
    /// The first failures, in words.
    pub(crate) samples: Vec<String>,
}

impl Tally {
    pub(crate) fn fail(&mut self, source: &Source, offset: i64, why: &BadData) {
        self.failed += 1;
        if self.samples.len() < MAX_SAMPLES {
            self.samples.push(format!("{}: {why}", source.describe(offset)));
        }
    }
}

impl Work for Piece {
    fn ticket(&self) -> &Ticket {
        &self.ticket
    }
}

impl Work for Box<Processed> {
    fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    fn weight(&self) -> usize {
        // Even an empty piece holds a buffer.
        (self.results.size() + self.letters.size()).max(16 << 10)
    }
}

impl Piece {
    #[inline]
    fn visit(
        &self,
        reader: &mut Reader,
        from: i64,
        mut visit: impl FnMut(&Record<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let Some((records, range)) = &self.unpacked else {
            return self.source.visit(reader, from..self.ticket.span.end, visit);
        };
        let records = range.clone().map(|index| records.get(index));
        let _ =
            records.filter(|record| record.offset >= from).try_for_each(|record| visit(&record));
        Ok(())
    }

    fn part(&self, span: Range<i64>, unpacked: Option<(Arc<Records>, Range<usize>)>) -> Self {
        let ticket = Ticket { lane: self.ticket.lane, span };
        Self {
            ticket,
            input: self.input,
            source: self.source.clone(),
            admitted: self.admitted,
            unpacked,
        }
    }
}

/// One thread's buffers.
pub(crate) struct Worker {
    definition: Arc<Definition>,
    threads: usize,
    reader: Reader,
    scratch: Scratch,
}

impl Worker {
    /// For use on the calling thread, whose filters get the pipeline's tables.
    pub(crate) fn new(definition: Arc<Definition>) -> Self {
        let threads = definition.threads();
        crate::jq::attach_tables(Box::new(definition.catalog.tables()));
        Self { definition, threads, reader: Reader::default(), scratch: Scratch::default() }
    }

    /// Processes the front of `piece` into the empty `results`, and divides any rest.
    pub(crate) fn process(
        &mut self,
        piece: &Piece,
        mut results: Records,
    ) -> (Processed, Vec<Piece>) {
        let Input { chain, split, .. } = &self.definition.inputs[piece.input];
        let (split, started, origin) = (*split, Instant::now(), piece.source.locate(0));
        let (mut letters, mut tally) = (Records::default(), Tally::default());
        let (mut halt, mut is_cut) = (None, false);
        let mut end = piece.ticket.span.start;
        let read = piece.visit(&mut self.reader, end, |record| {
            let is_late = || {
                (tally.records.is_power_of_two() || tally.records % 256 == 0)
                    && started.elapsed() > TIME_SLICE
            };
            is_cut = tally.records > 0
                && (tally.records >= split.records
                    || tally.bytes + record.size() > split.bytes
                    || results.size() + letters.size() >= MAX_RESULTS
                    || is_late());
            end = record.offset;
            if is_cut {
                return ControlFlow::Break(());
            }
            let (location, before) = (Location { offset: record.offset, ..origin }, results.len());
            match (
                chain.apply(record, location, &mut self.scratch, &mut results),
                &self.definition.policy,
            ) {
                (Ok(()), _) => tally.filtered += usize::from(results.len() == before),
                (Err(why), policy) if why.is_fatal() || matches!(policy, Policy::Stop) => {
                    tally.failed += 1;
                    halt = Some(why.stop(piece.source.describe(record.offset)));
                    return ControlFlow::Break(());
                }
                (Err(why), policy) => {
                    tally.fail(&piece.source, record.offset, &why);
                    if let Policy::DeadLetter { .. } = policy {
                        dead_letter::write(record, location, &why, &mut letters);
                    }
                }
            }
            tally.records += 1;
            tally.bytes += record.size() + record.headers.as_bytes().len();
            end = record.offset + 1;
            ControlFlow::Continue(())
        });
        let halt = halt.or(read.err());
        // Offsets after the last record, such as transaction markers, are done too.
        let end = if is_cut || halt.is_some() { end } else { piece.ticket.span.end };
        let rest = if is_cut { self.divide(piece, end, split) } else { Vec::new() };
        let Piece { ticket, source, admitted, .. } = piece.part(piece.ticket.span.start..end, None);
        (Processed { ticket, source, admitted, results, letters, tally, halt }, rest)
    }

    /// Makes pieces for every thread out of the records of `piece` from `from` on.
    fn divide(&mut self, piece: &Piece, from: i64, split: Split) -> Vec<Piece> {
        let mut records = Records::default();
        // Whatever is not unpacked, for its size or for an error, is left to a piece of its own.
        let mut unpacked_end = from;
        let mut is_whole = true;
        let read = piece.visit(&mut self.reader, from, |record| {
            is_whole = records.size() < MAX_UNPACKED;
            if !is_whole {
                return ControlFlow::Break(());
            }
            records.push(record);
            unpacked_end = record.offset + 1;
            ControlFlow::Continue(())
        });
        let end = piece.ticket.span.end;
        let unpacked_end = if is_whole && read.is_ok() { end } else { unpacked_end };
        let records = Arc::new(records);
        let most = split.records.min(records.len().div_ceil(2 * self.threads));
        let mut parts = Vec::new();
        let (mut first, mut start, mut bytes) = (0, from, 0);
        for index in 1..=records.len() {
            bytes += records.get(index - 1).size();
            let next = (index < records.len()).then(|| records.get(index));
            if next.is_none_or(|next| index - first >= most || bytes + next.size() > split.bytes) {
                let stop = next.map_or(unpacked_end, |next| next.offset);
                parts.push(piece.part(start..stop, Some((records.clone(), first..index))));
                (first, start, bytes) = (index, stop, 0);
            }
        }
        parts.extend((start < end).then(|| piece.part(start..end, None)));
        parts
    }
}
