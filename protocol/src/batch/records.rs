use super::{Batch, BatchError, WireHeaders};
use crate::wire::varint;

/// One record, borrowed from its batch's payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordRef<'a> {
    /// Its place in the partition.
    pub offset: i64,
    /// Milliseconds since 1970: the broker's time on a `LogAppendTime` topic, else the producer's.
    pub timestamp: i64,
    /// The key. Null and empty differ.
    pub key: Option<&'a [u8]>,
    /// The value; `None` in a tombstone.
    pub value: Option<&'a [u8]>,
    /// The headers, already checked.
    pub headers: WireHeaders<'a>,
}

/// The records of one batch. Iteration ends after an error.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    rest: &'a [u8],
    left: usize,
    base_offset: i64,
    last_offset_delta: u64,
    base_timestamp: i64,
    /// All ones, or zero where the broker's time stands for every record's.
    timestamp_mask: i64,
}

impl<'a> Records<'a> {
    #[inline]
    pub(super) fn new(batch: &Batch<'_>, payload: &'a [u8]) -> Self {
        let (base_timestamp, timestamp_mask) = match batch.is_log_append_time() {
            true => (batch.max_timestamp(), 0),
            false => (batch.base_timestamp(), !0),
        };
        Self {
            rest: payload,
            left: batch.count(),
            base_offset: batch.base_offset(),
            last_offset_delta: batch.last_offset_delta() as u64,
            base_timestamp,
            timestamp_mask,
        }
    }

    /// The part of the payload not yet read.
    #[inline]
    pub fn remainder(&self) -> &'a [u8] {
        self.rest
    }

    #[inline(always)]
    fn read(&mut self) -> Option<RecordRef<'a>> {
        let record = varint::take_bytes(&mut self.rest)??;
        read_ahead(self.rest, record.len());
        let (_attributes, mut record) = record.split_first()?;
        let timestamp_delta = varint::take(&mut record)?;
        let offset_delta = varint::take(&mut record)?;
        let key = varint::take_bytes(&mut record)?;
        let value = varint::take_bytes(&mut record)?;
        let count = usize::try_from(varint::take(&mut record)?).ok()?;
        let headers = WireHeaders::from_parts(count, record);
        if offset_delta as u64 > self.last_offset_delta || !headers.is_well_formed() {
            return None;
        }
        let timestamp = self.base_timestamp.wrapping_add(timestamp_delta & self.timestamp_mask);
        Some(RecordRef { offset: self.base_offset + offset_delta, timestamp, key, value, headers })
    }

    #[inline(always)]
    fn fail(&mut self, reason: &'static str) -> Option<Result<RecordRef<'a>, BatchError>> {
        (self.rest, self.left) = (&[], 0);
        Some(Err(BatchError::Malformed { offset: self.base_offset, reason }))
    }
}

/// Touches the cache lines that have just come within reach. A record's place is known only from
/// the one before it, so without this each would wait for memory in turn.
#[inline(always)]
fn read_ahead(rest: &[u8], advanced: usize) {
    const REACH: usize = 2048;
    const LINE: usize = 64;
    if advanced < REACH / 2
        && let Some(window) = rest.get(REACH - advanced..REACH)
    {
        std::hint::black_box(window.iter().step_by(LINE).fold(0, |all, byte| all | byte));
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<RecordRef<'a>, BatchError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.left == 0 {
            if self.rest.is_empty() {
                return None;
            }
            return self.fail("bytes follow its last record");
        }
        self.left -= 1;
        match self.read() {
            Some(record) => Some(Ok(record)),
            None => self.fail("a record is cut short or inconsistent"),
        }
    }
}
