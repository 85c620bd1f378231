use std::fmt;

use super::{BatchError, HEADER_LENGTH, MAGIC, Records, at, checksum, flag};
use crate::compression::{Codec, Decompressor};

/// The batches in one partition's bytes from a fetch or a produce request.
///
/// A fetch may end in part of a batch, at which iteration ends quietly. It also ends after an error.
#[derive(Clone, Debug)]
pub struct Batches<'a> {
    rest: &'a [u8],
}

impl<'a> Batches<'a> {
    /// Starts at the first batch.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// The bytes not yet read: at the end, the partial batch if there is one.
    #[inline]
    pub fn remainder(&self) -> &'a [u8] {
        self.rest
    }

    fn split_first(&self) -> Result<Option<(Batch<'a>, &'a [u8])>, BatchError> {
        // Every format has its offset, length and version in the same place.
        let Some(&version) = self.rest.get(at::MAGIC) else { return Ok(None) };
        let offset = i64::from_be_bytes(get(self.rest, at::BASE_OFFSET));
        if version != MAGIC {
            return Err(BatchError::Format { offset, version });
        }
        let malformed = |reason| BatchError::Malformed { offset, reason };
        let length = usize::try_from(i32::from_be_bytes(get(self.rest, at::LENGTH)));
        let length = length.unwrap_or(0) + at::LEADER_EPOCH;
        if length < HEADER_LENGTH {
            return Err(malformed("it is shorter than a header"));
        }
        let Some((bytes, rest)) = self.rest.split_at_checked(length) else { return Ok(None) };

        let codec = Codec::ALL.get(usize::from(bytes[at::FLAGS] & flag::CODEC));
        let batch = Batch { bytes, codec: *codec.ok_or(malformed("its codec is unknown"))? };
        if i32::from_be_bytes(get(bytes, at::COUNT)) < 0 {
            return Err(malformed("its record count is negative"));
        }
        let delta = i64::from(batch.last_offset_delta());
        if offset < 0 || delta < 0 || offset.checked_add(delta + 1).is_none() {
            return Err(malformed("its offsets are out of range"));
        }
        Ok(Some((batch, rest)))
    }
}

impl<'a> Iterator for Batches<'a> {
    type Item = Result<Batch<'a>, BatchError>;

    fn next(&mut self) -> Option<Self::Item> {
        let result = self.split_first().transpose()?;
        self.rest = result.as_ref().map_or(&[], |(_, rest)| rest);
        Some(result.map(|(batch, _)| batch))
    }
}

/// One whole batch, whose records are still as they came.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    bytes: &'a [u8],
    codec: Codec,
}

/// What a control batch says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ControlType {
    /// The producer's transaction was aborted.
    Abort,
    /// The producer's transaction was committed.
    Commit,
    /// A marker that consumers ignore.
    Other(i16),
}

impl<'a> Batch<'a> {
    /// The whole batch, header included.
    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The offset that the batch's first record had when it was written.
    #[inline]
    pub fn base_offset(&self) -> i64 {
        i64::from_be_bytes(get(self.bytes, at::BASE_OFFSET))
    }

    /// How far the batch's last record was from its first, before any compaction.
    #[inline]
    pub fn last_offset_delta(&self) -> i32 {
        i32::from_be_bytes(get(self.bytes, at::LAST_OFFSET_DELTA))
    }

    /// The offset to fetch after this batch, even if compaction has removed its last records.
    #[inline]
    pub fn next_offset(&self) -> i64 {
        self.base_offset() + i64::from(self.last_offset_delta()) + 1
    }

    /// The epoch of the leader that appended the batch, or -1.
    #[inline]
    pub fn leader_epoch(&self) -> i32 {
        i32::from_be_bytes(get(self.bytes, at::LEADER_EPOCH))
    }

    /// The time from which the records' own are counted.
    #[inline]
    pub fn base_timestamp(&self) -> i64 {
        i64::from_be_bytes(get(self.bytes, at::BASE_TIMESTAMP))
    }

    /// The latest time of any record.
    #[inline]
    pub fn max_timestamp(&self) -> i64 {
        i64::from_be_bytes(get(self.bytes, at::MAX_TIMESTAMP))
    }

    /// The id of an idempotent producer, or -1.
    #[inline]
    pub fn producer_id(&self) -> i64 {
        i64::from_be_bytes(get(self.bytes, at::PRODUCER_ID))
    }

    /// The epoch of that id, or -1.
    #[inline]
    pub fn producer_epoch(&self) -> i16 {
        i16::from_be_bytes(get(self.bytes, at::PRODUCER_EPOCH))
    }

    /// The producer's sequence number for the first record, or -1.
    #[inline]
    pub fn base_sequence(&self) -> i32 {
        i32::from_be_bytes(get(self.bytes, at::BASE_SEQUENCE))
    }

    /// How many records the header announces; 0 if compaction has removed them all. The number
    /// is the peer's word, so do not allocate by it.
    #[inline]
    pub fn count(&self) -> usize {
        u32::from_be_bytes(get(self.bytes, at::COUNT)) as usize
    }

    /// How the records are compressed.
    #[inline]
    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// Whether the broker's time replaces the records' own.
    #[inline]
    pub fn is_log_append_time(&self) -> bool {
        self.bytes[at::FLAGS] & flag::LOG_APPEND_TIME != 0
    }

    /// Whether the batch belongs to a transaction.
    #[inline]
    pub fn is_transactional(&self) -> bool {
        self.bytes[at::FLAGS] & flag::TRANSACTIONAL != 0
    }

    /// Whether the batch holds a marker from the broker, and no user's records.
    #[inline]
    pub fn is_control(&self) -> bool {
        self.bytes[at::FLAGS] & flag::CONTROL != 0
    }

    /// Checks the batch against its CRC32C.
    pub fn check_crc(&self) -> Result<(), BatchError> {
        if checksum(self.bytes) != u32::from_be_bytes(get(self.bytes, at::CRC)) {
            return Err(BatchError::Checksum { offset: self.base_offset() });
        }
        Ok(())
    }

    /// The records' bytes, for [`records`](Self::records).
    ///
    /// If the batch is compressed they replace the contents of `scratch`, and may take at most
    /// `limit` bytes. Otherwise they are borrowed from the batch.
    pub fn payload<'s>(
        &self,
        decompressor: &mut Decompressor,
        scratch: &'s mut Vec<u8>,
        limit: usize,
    ) -> Result<&'s [u8], BatchError>
    where
        'a: 's,
    {
        let stored = &self.bytes[HEADER_LENGTH..];
        if self.codec == Codec::None {
            return Ok(stored);
        }
        if self.count() == 0 {
            scratch.clear();
            return Ok(scratch);
        }
        match decompressor.decompress(self.codec, stored, scratch, limit) {
            Ok(()) => Ok(scratch),
            Err(cause) => Err(BatchError::Compression { offset: self.base_offset(), cause }),
        }
    }

    /// The records in this batch's [`payload`](Self::payload).
    #[inline]
    pub fn records<'p>(&self, payload: &'p [u8]) -> Records<'p> {
        Records::new(self, payload)
    }

    /// The marker in a control batch; `None` for any other batch, or one that compaction emptied.
    pub fn control_type(&self) -> Result<Option<ControlType>, BatchError> {
        if !self.is_control() {
            return Ok(None);
        }
        let mut scratch = Vec::new();
        let payload = self.payload(&mut Decompressor::default(), &mut scratch, 64 * 1024)?;
        let Some(record) = self.records(payload).next().transpose()? else { return Ok(None) };
        // The key is a version and then the type.
        let Some(&[_, _, high, low, ..]) = record.key else {
            let reason = "its control record has no type";
            return Err(BatchError::Malformed { offset: self.base_offset(), reason });
        };
        Ok(Some(match i16::from_be_bytes([high, low]) {
            0 => ControlType::Abort,
            1 => ControlType::Commit,
            other => ControlType::Other(other),
        }))
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("offsets", &(self.base_offset()..self.next_offset()))
            .field("count", &self.count())
            .field("codec", &self.codec)
            .finish_non_exhaustive()
    }
}

#[inline]
fn get<const N: usize>(batch: &[u8], at: usize) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(&batch[at..at + N]);
    bytes
}
