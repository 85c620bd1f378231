//! Fetched batches of one partition, as they lie in the log, and how to read them.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::{Buf, Bytes};
use kajaq_protocol::batch::{Batch, BatchError, Batches, ControlType, RecordRef};
use kajaq_protocol::compression::Decompressor;
use kajaq_protocol::messages::fetch::{AbortedTransaction, PartitionData};

use super::budget::Permit;
use crate::client::{Error, ErrorKind, TopicPartition};

/// Identifies one unbroken read of a partition. Being assigned, a seek or an offset reset begins
/// another, and no two in a process are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct AssignmentId(pub(crate) u64);

impl AssignmentId {
    pub(super) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// What the runs of one fetch response share.
#[derive(Debug)]
pub(super) struct Fetched {
    pub _permit: Permit,
    pub read_committed: bool,
    pub check_crcs: bool,
    /// The most that one batch may decompress to.
    pub expansion_limit: usize,
}

/// The offsets `start_offset..next_offset` of one partition, in whole batches that are still
/// compressed. Clones and pieces share the bytes, and hold the fetch's budget until the last is dropped.
#[derive(Clone)]
pub(crate) struct Run {
    partition: TopicPartition,
    assignment: AssignmentId,
    start_offset: i64,
    next_offset: i64,
    bytes: Bytes,
    /// The sum of the batches' record counts.
    stored: usize,
    /// The base offsets of the batches of aborted transactions, in order.
    aborted: Option<Arc<[i64]>>,
    fetched: Arc<Fetched>,
}

impl Run {
    /// Takes the whole batches of a response to a fetch at `offset`, if there are any, and tells
    /// `note_epoch` each one's base offset and leader epoch. A bad batch ends the run; it is an
    /// error once it comes first.
    pub(super) fn scan(
        partition: &TopicPartition,
        assignment: AssignmentId,
        offset: i64,
        data: &PartitionData,
        fetched: &Arc<Fetched>,
        mut note_epoch: impl FnMut(i64, i32),
    ) -> Result<Option<Self>, Error> {
        let Some(bytes) = &data.records else { return Ok(None) };
        let bytes = &super::legacy::as_v2(bytes, offset, fetched.expansion_limit)
            .map_err(|error| unreadable(partition, error))?;
        let listed = data.aborted_transactions.as_deref().filter(|_| fetched.read_committed);
        let mut aborts = Aborts::new(listed.unwrap_or_default());
        let (mut skipped, mut end, mut stored, mut next_offset) = (0, 0, 0, offset);
        for batch in Batches::new(bytes) {
            let batch = match batch.and_then(|batch| aborts.visit(&batch).map(|()| batch)) {
                Ok(batch) if batch.next_offset() <= offset && end == skipped => {
                    skipped += batch.as_bytes().len();
                    end = skipped;
                    continue;
                }
                Ok(batch) if batch.base_offset() >= next_offset || end == skipped => batch,
                Err(error) if end == skipped => return Err(unreadable(partition, error)),
                _ => break,
            };
            note_epoch(batch.base_offset(), batch.leader_epoch());
            end += batch.as_bytes().len();
            stored += batch.count();
            // Compaction can remove a batch's tail, so advancing by the last
            // surviving record would fetch this batch forever.
            next_offset = batch.next_offset();
        }
        Ok((end > skipped).then(|| Self {
            partition: partition.clone(),
            assignment,
            start_offset: offset,
            next_offset,
            bytes: bytes.slice(skipped..end),
            stored,
            aborted: (!aborts.batches.is_empty()).then(|| aborts.batches.into()),
            fetched: fetched.clone(),
        }))
    }

    pub(crate) fn partition(&self) -> &TopicPartition {
        &self.partition
    }

    pub(crate) fn assignment(&self) -> AssignmentId {
        self.assignment
    }

    pub(crate) fn start_offset(&self) -> i64 {
        self.start_offset
    }

    /// Where the next run starts, and what to commit once this one is done.
    pub(crate) fn next_offset(&self) -> i64 {
        self.next_offset
    }

    /// No fewer than the records that reading it gives.
    pub(crate) fn record_count(&self) -> usize {
        self.stored.min((self.next_offset - self.start_offset) as usize)
    }

    pub(super) fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub(crate) fn batches(&self) -> impl Iterator<Item = RunBatch<'_>> {
        // The scan found every header to be sound.
        Batches::new(&self.bytes).flatten().map(move |batch| RunBatch { run: self, batch })
    }

    /// Removes the leading batches that fit in `bytes`, or else the first. Returns `None`, and
    /// removes nothing, if that would be all of them.
    #[allow(dead_code, reason = "it is part of the internal API, which some features do not use")]
    pub(crate) fn split_front(&mut self, bytes: usize) -> Option<Self> {
        let (mut size, mut offset) = (0, self.start_offset);
        for RunBatch { batch, .. } in self.batches() {
            if size > 0 && size + batch.as_bytes().len() > bytes {
                break;
            }
            size += batch.as_bytes().len();
            offset = batch.next_offset();
        }
        self.split_before(offset)
    }

    /// Removes the records before `offset`, which must lie strictly inside the run. A batch that
    /// it divides belongs to both pieces.
    pub(crate) fn split_before(&mut self, offset: i64) -> Option<Self> {
        if offset <= self.start_offset || offset >= self.next_offset {
            return None;
        }
        // Bytes and records of the batches that start before the offset, and that end before it.
        let (mut touched, mut passed) = ((0, 0), (0, 0));
        for RunBatch { batch, .. } in
            self.batches().take_while(|each| each.batch.base_offset() < offset)
        {
            touched = (touched.0 + batch.as_bytes().len(), touched.1 + batch.count());
            if batch.next_offset() <= offset {
                passed = touched;
            }
        }
        let bytes = self.bytes.slice(..touched.0);
        let front = Self { next_offset: offset, bytes, stored: touched.1, ..self.clone() };
        self.bytes.advance(passed.0);
        self.stored -= passed.1;
        self.start_offset = offset;
        Some(front)
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Run({} {}..{})", self.partition, self.start_offset, self.next_offset)
    }
}

/// Finds the batches of aborted transactions: per producer, from the first offset that the
/// broker lists up to the abort marker.
struct Aborts {
    /// The transactions yet to begin, the earliest last.
    ahead: Vec<AbortedTransaction>,
    producers: HashSet<i64>,
    batches: Vec<i64>,
}

impl Aborts {
    fn new(listed: &[AbortedTransaction]) -> Self {
        let mut ahead = listed.to_vec();
        ahead.sort_by_key(|aborted| std::cmp::Reverse(aborted.first_offset));
        Self { ahead, producers: HashSet::new(), batches: Vec::new() }
    }

    fn visit(&mut self, batch: &Batch<'_>) -> Result<(), BatchError> {
        while let Some(aborted) =
            self.ahead.pop_if(|aborted| aborted.first_offset < batch.next_offset())
        {
            self.producers.insert(aborted.producer_id);
        }
        if !batch.is_transactional() || !self.producers.contains(&batch.producer_id()) {
            return Ok(());
        }
        if !batch.is_control() {
            self.batches.push(batch.base_offset());
        } else if batch.control_type()? == Some(ControlType::Abort) {
            self.producers.remove(&batch.producer_id());
        }
        Ok(())
    }
}

/// One batch of a run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunBatch<'a> {
    run: &'a Run,
    pub(super) batch: Batch<'a>,
}

impl<'a> RunBatch<'a> {
    /// The records in this batch's `payload` that belong to the run.
    #[inline]
    pub(super) fn records<'p>(self, payload: Option<&'p [u8]>) -> Records<'p>
    where
        'a: 'p,
    {
        Records { records: payload.map(|payload| self.batch.records(payload)), run: self.run }
    }

    fn is_hidden(&self) -> bool {
        let is_aborted =
            |aborted: &Arc<[i64]>| aborted.binary_search(&self.batch.base_offset()).is_ok();
        self.batch.is_control() || self.run.aborted.as_ref().is_some_and(is_aborted)
    }
}

/// Reads batches, reusing one buffer for all that are compressed.
#[derive(Debug, Default)]
pub(crate) struct BatchReader {
    decompressor: Decompressor,
    pub(super) scratch: Vec<u8>,
}

impl BatchReader {
    /// Checks and decompresses a batch, and returns the records that the application may see.
    #[inline]
    #[allow(dead_code, reason = "it is part of the internal API, which some features do not use")]
    pub(crate) fn records<'a>(&'a mut self, batch: RunBatch<'a>) -> Result<Records<'a>, Error> {
        Ok(batch.records(self.payload(batch)?))
    }

    /// The checked and decompressed records of a batch, unless it is hidden.
    pub(super) fn payload<'a>(&'a mut self, each: RunBatch<'a>) -> Result<Option<&'a [u8]>, Error> {
        let RunBatch { run, batch } = each;
        // A hidden batch is checked too, for it may be corruption that hides it.
        if run.fetched.check_crcs {
            batch.check_crc().map_err(|error| unreadable(&run.partition, error))?;
        }
        if each.is_hidden() {
            return Ok(None);
        }
        let payload =
            batch.payload(&mut self.decompressor, &mut self.scratch, run.fetched.expansion_limit);
        payload.map(Some).map_err(|error| unreadable(&run.partition, error))
    }
}

/// The visible records of one batch. Iteration ends after an error.
#[derive(Debug)]
pub(crate) struct Records<'a> {
    records: Option<kajaq_protocol::batch::Records<'a>>,
    run: &'a Run,
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<RecordRef<'a>, Error>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let records = self.records.as_mut()?;
        loop {
            return match records.next()? {
                Ok(record) if record.offset < self.run.start_offset => continue,
                Ok(record) => (record.offset < self.run.next_offset).then_some(Ok(record)),
                Err(error) => Some(Err(unreadable(&self.run.partition, error))),
            };
        }
    }
}

#[cold]
fn unreadable(partition: &TopicPartition, error: BatchError) -> Error {
    let kind = if matches!(error, BatchError::Format { .. }) {
        ErrorKind::Unsupported
    } else {
        ErrorKind::Protocol
    };
    Error::new(kind, error).context(partition)
}

#[cfg(test)]
#[allow(dead_code, reason = "only tests of the internal API's callers use it")]
impl Run {
    /// `batches` as if they had been fetched from offset 0 of `orders[0]`.
    pub(crate) async fn of(batches: Vec<u8>) -> Self {
        let _permit = super::Budget::new(0).admit(0).await;
        let fetched =
            Fetched { _permit, read_committed: true, check_crcs: true, expansion_limit: 1 << 30 };
        let data = PartitionData { records: Some(batches.into()), ..PartitionData::default() };
        let partition = TopicPartition::new("orders", 0);
        Self::scan(&partition, AssignmentId::new(), 0, &data, &Arc::new(fetched), |_, _| ())
            .unwrap()
            .unwrap()
    }
}
