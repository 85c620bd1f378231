//! What is known of one file that is on its way in.

use std::collections::BTreeMap;

use super::ledger::{Action, ChunkRecord, TransferOutcome, TransferProgress};
use super::ranges::Ranges;
use crate::files::chunk::{Chunk, Digest, Hex};

/// Names a transfer's staged file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StagingId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RecordOffset {
    pub partition: i32,
    pub offset: i64,
}

#[derive(Debug)]
pub(super) struct Transfer {
    pub slot: StagingId,
    pub name: Vec<u8>,
    /// The first of its records that was read.
    pub began: RecordOffset,
    /// The offset of its first record in each partition that is ours.
    pub firsts: BTreeMap<i32, i64>,
    /// The latest timestamp of its records.
    pub written_at: i64,
    /// When a record last came that had not been read before.
    pub arrived_at: Option<i64>,
    pub digest: Option<Digest>,
    size: Option<u64>,
    source: Option<Hex<8>>,
    /// The chunk at position 0, which goes to the key's partition and so orders a name's transfers.
    head: Option<RecordOffset>,
    received: Ranges,
}

impl Transfer {
    pub fn new(slot: StagingId, first: &ChunkRecord<'_>) -> Self {
        let (size, source) = match first.chunk {
            Chunk::Verified { label, .. } => (Some(label.size), label.source),
            Chunk::Plain { .. } | Chunk::PlainEnd => (None, None),
        };
        Self {
            slot,
            name: first.name.to_vec(),
            began: first.location,
            firsts: BTreeMap::new(),
            written_at: 0,
            arrived_at: None,
            digest: None,
            size,
            source,
            head: None,
            received: Ranges::default(),
        }
    }

    /// Takes one of its records: gives what to write, and how that ends the transfer.
    pub fn add(&mut self, record: &ChunkRecord<'_>) -> (Option<Action>, Option<TransferOutcome>) {
        let (label, length) = match record.chunk {
            Chunk::PlainEnd => return (None, Some(TransferOutcome::Complete)),
            Chunk::Plain { length } => return (self.write(self.received.prefix(), length), None),
            Chunk::Verified { label, length } => (label, length),
        };
        if label.is_cancelled {
            return (None, Some(TransferOutcome::Cancelled));
        }
        let digests_differ = self.digest.zip(label.digest).is_some_and(|(old, new)| old != new);
        if digests_differ || self.size != Some(label.size) || self.name != record.name {
            return (None, Some(TransferOutcome::Inconsistent));
        }
        self.digest = self.digest.or(label.digest);
        if label.position == 0 {
            self.head.get_or_insert(record.location);
        }
        let write = self.write(label.position, length);
        let is_whole = self.digest.is_some() && self.received.prefix() == label.size;
        (write, is_whole.then_some(TransferOutcome::Complete))
    }

    fn write(&mut self, position: u64, length: u64) -> Option<Action> {
        // The prefix may have been hashed already, so it must stay as it is.
        let skip = self.received.prefix().saturating_sub(position);
        self.received.insert(position, position + length).then(|| Action::Write {
            slot: self.slot,
            position: position + skip,
            skip: skip as usize,
            progress: self.progress(),
        })
    }

    pub fn progress(&self) -> TransferProgress {
        TransferProgress {
            prefix: self.received.prefix(),
            received: self.received.total(),
            size: self.size,
        }
    }

    /// Whether this is an earlier attempt to send the very file that `other` sends.
    pub fn is_earlier_attempt_of(&self, other: &Self) -> bool {
        let is_earlier = |(own, other): (RecordOffset, RecordOffset)| {
            own.partition == other.partition && own.offset < other.offset
        };
        self.source.is_some()
            && self.source == other.source
            && self.name == other.name
            && self.head.zip(other.head).is_some_and(is_earlier)
    }
}
