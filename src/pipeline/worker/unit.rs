//! A unit of work, and what a worker makes of it.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::client::internal::{BatchReader, lock};
use crate::pipeline::coordinator::{Results, Unit, Work};
use crate::pipeline::error::{BadData, Cause, Error, Sample};
use crate::pipeline::processor::http::Calls;
use crate::pipeline::records::{OffsetRange, Record, Records};
use crate::pipeline::source::Fetched;
use crate::pipeline::task::{Cursor, InternalRecords};

/// How many failures of one unit are kept for the log.
const MAX_SAMPLES: usize = 10;

/// Some consecutive records of one partition.
pub(crate) struct WorkUnit {
    pub(crate) range: OffsetRange,
    /// Which of the pipeline's inputs it came from.
    pub(crate) input: usize,
    pub(crate) fetched: Arc<dyn Fetched>,
    pub(crate) admitted: Instant,
    /// The same records, decoded, where several units share one compressed batch.
    pub(super) unpacked: Option<(Arc<Records>, Range<usize>)>,
    /// Set if the first record has waited for something that failed.
    pub(super) failure: Option<BadData>,
    /// By offset, the calls of the records that have waited for answers. Its parts share them.
    pub(super) calls: Option<Arc<Mutex<BTreeMap<i64, Calls>>>>,
}

impl WorkUnit {
    pub(crate) fn new(
        range: OffsetRange,
        input: usize,
        fetched: Arc<dyn Fetched>,
        admitted: Instant,
    ) -> Self {
        Self { range, input, fetched, admitted, unpacked: None, failure: None, calls: None }
    }

    /// The same unit, once its first record has the outcome of what it waited for.
    pub(crate) fn resumed(self, outcome: Result<(), BadData>) -> Self {
        Self { failure: outcome.err(), ..self }
    }

    /// Shows `visit` each record from the offset `from` on, until it breaks.
    #[inline]
    pub(super) fn visit(
        &self,
        reader: &mut BatchReader,
        from: i64,
        mut visit: impl FnMut(&Record<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let Some((records, indexes)) = &self.unpacked else {
            return self.fetched.visit(reader, from..self.range.offsets.end, &mut visit);
        };
        let records = indexes.clone().map(|index| records.get(index));
        let _ =
            records.filter(|record| record.offset >= from).try_for_each(|record| visit(&record));
        Ok(())
    }

    pub(super) fn part(
        &self,
        offsets: Range<i64>,
        unpacked: Option<(Arc<Records>, Range<usize>)>,
    ) -> Self {
        let range = OffsetRange { id: self.range.id, offsets };
        let part = Self::new(range, self.input, self.fetched.clone(), self.admitted);
        Self { unpacked, calls: self.calls.clone(), ..part }
    }

    /// The part from `offset` on, whose first record has made `calls`.
    pub(super) fn rest(&self, offset: i64, calls: Calls) -> Self {
        let mut rest = self.part(offset..self.range.offsets.end, self.unpacked.clone());
        rest.keep_calls(offset, calls);
        rest
    }

    pub(super) fn take_calls(&self, offset: i64) -> Calls {
        self.calls.as_ref().and_then(|calls| lock(calls).remove(&offset)).unwrap_or_default()
    }

    pub(super) fn keep_calls(&mut self, offset: i64, mut calls: Calls) {
        calls.end_pass();
        lock(self.calls.get_or_insert_default()).insert(offset, calls);
    }
}

impl Work for WorkUnit {
    fn range(&self) -> &OffsetRange {
        &self.range
    }
}

impl Unit for WorkUnit {
    fn truncate(&mut self, end: i64) {
        self.range.offsets.end = end;
    }
}

/// The outcome of the records of a range.
pub(crate) struct Processed {
    pub(crate) range: OffsetRange,
    /// Which of the pipeline's inputs it came from.
    pub(crate) input: usize,
    /// Kept until acknowledgement, for the dead letter of a record whose result is rejected.
    pub(crate) fetched: Arc<dyn Fetched>,
    pub(crate) admitted: Instant,
    pub(crate) results: Records,
    pub(crate) dead_letters: Records,
    pub(crate) counts: Counts,
    /// By offset, the records that have had a result rejected.
    pub(crate) rejected: BTreeMap<i64, BadData>,
    /// Why the pipeline must stop at the end of the range.
    pub(crate) failure: Option<Error>,
    /// How far a task has got with the results, if they are for one.
    pub(crate) cursor: Cursor,
    /// What a task gives its internal topics, if this comes from one.
    pub(crate) internal: Vec<InternalRecords>,
}

impl Processed {
    pub(super) fn new(
        range: OffsetRange,
        input: usize,
        fetched: Arc<dyn Fetched>,
        admitted: Instant,
        results: Records,
    ) -> Self {
        let (dead_letters, counts, rejected, failure, cursor, internal) = Default::default();
        Self {
            range,
            input,
            fetched,
            admitted,
            results,
            dead_letters,
            counts,
            rejected,
            failure,
            cursor,
            internal,
        }
    }
}

impl Work for Box<Processed> {
    fn range(&self) -> &OffsetRange {
        &self.range
    }

    fn weight(&self) -> usize {
        // Even an empty one holds a buffer.
        self.size().max(16 << 10)
    }
}

impl Results for Box<Processed> {
    fn size(&self) -> usize {
        // Each rejected record may yet get a dead letter.
        let internal: usize = self.internal.iter().map(|each| each.records.size()).sum();
        self.results.size() + self.dead_letters.size() + self.rejected.len() * 1024 + internal
    }

    fn take_failure(&mut self) -> Option<Error> {
        self.failure.take()
    }
}

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) records: usize,
    pub(crate) bytes: usize,
    pub(crate) filtered: usize,
    pub(crate) failed: usize,
    /// The first failures that the error policy has passed over, in words.
    pub(crate) samples: Vec<Sample>,
    /// One for each failure.
    pub(crate) causes: Vec<Cause>,
}

impl Counts {
    pub(super) fn add(&mut self, other: Self) {
        self.records += other.records;
        self.bytes += other.bytes;
        self.filtered += other.filtered;
        self.failed += other.failed;
        self.samples.extend(other.samples);
        self.causes.extend(other.causes);
    }

    pub(crate) fn fail(&mut self, fetched: &dyn Fetched, offset: i64, why: &BadData) {
        self.failed += 1;
        self.causes.push(why.cause());
        if self.samples.len() < MAX_SAMPLES {
            let text = format!("{}: {why}", fetched.describe(offset));
            self.samples.push(Sample { text, record: fetched.identify(offset) });
        }
    }
}
