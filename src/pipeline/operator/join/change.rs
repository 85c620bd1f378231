//! What a join's operators send each other, and keep of a row.

use crate::pipeline::operator::{carried, prefix};
use crate::pipeline::processor::{Datum, Message};
use crate::state::{Malformed, Put, Reader};
use crate::table::Side;

/// The most bytes that the matches of one record or row may take.
pub(super) const MAX_MATCHES: usize = 64 << 20;

/// What a value of `by` that is null begins with. The row's key follows, so that it matches nothing.
pub(super) const UNMATCHED: &[u8] = b"null";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Put,
    /// The row has moved to another value of `by`.
    Leave,
    Delete,
}

/// Which stay of a row with one value of `by` something belongs to. A later one is greater.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    /// It changes when the row is deleted and comes back.
    pub(super) generation: u64,
    /// How often the row has moved in that generation.
    pub(super) moves: u64,
}

impl Version {
    pub(super) fn write(self, bytes: &mut Vec<u8>) {
        bytes.put_unsigned(self.generation);
        bytes.put_unsigned(self.moves);
    }

    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { generation: reader.unsigned()?, moves: reader.unsigned()? })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub(super) side: Side,
    pub(super) kind: Kind,
    /// The key that a table's row was read with.
    pub(super) id: &'a [u8],
    pub(super) version: Version,
    pub(super) timestamp: i64,
    /// A left record without its value, as `carried` writes it.
    pub(super) record: &'a [u8],
    /// JSON, or nothing.
    pub(super) value: &'a [u8],
}

impl<'a> Change<'a> {
    /// A delete of no row in particular.
    pub(super) fn empty(side: Side, timestamp: i64) -> Self {
        let (id, version, record, value) = Default::default();
        Self { side, kind: Kind::Delete, id, version, timestamp, record, value }
    }

    #[inline]
    pub(super) fn write(&self, bytes: &mut Vec<u8>) {
        bytes.push((self.kind as u8) << 1 | self.side as u8);
        bytes.put_bytes(self.id);
        self.version.write(bytes);
        bytes.put_signed(self.timestamp);
        bytes.put_bytes(self.record);
        bytes.extend_from_slice(self.value);
    }

    #[inline]
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader(bytes);
        let tag = usize::from(reader.byte()?);
        Ok(Self {
            side: Side::BOTH[tag & 1],
            kind: *[Kind::Put, Kind::Leave, Kind::Delete].get(tag >> 1).ok_or(Malformed)?,
            id: reader.bytes()?,
            version: Version::read(&mut reader)?,
            timestamp: reader.signed()?,
            record: reader.bytes()?,
            value: reader.0,
        })
    }

    /// The same for a store, which also needs the value of `by`.
    pub(super) fn write_stored(&self, by: &[u8], bytes: &mut Vec<u8>) {
        bytes.clear();
        bytes.put_bytes(by);
        self.write(bytes);
    }

    pub(super) fn read_stored(bytes: &'a [u8]) -> Result<(&'a [u8], Self), Malformed> {
        let mut reader = Reader(bytes);
        Ok((reader.bytes()?, Self::read(reader.0)?))
    }

    /// The result that a left change stands for. With no value, it is a tombstone.
    #[inline]
    pub(super) fn message(&self) -> Result<Message<'a>, Malformed> {
        let value = if self.value.is_empty() { Datum::Absent } else { Datum::Json(self.value) };
        Ok(Message { value, ..carried::parse(self.record, self.timestamp)? })
    }
}

/// Where a store has a table's row.
pub(super) fn row_key<'k>(side: Side, id: &[u8], key: &'k mut Vec<u8>) -> &'k [u8] {
    key.clear();
    key.extend_from_slice(&[prefix::TABLE_ROW, side as u8]);
    key.extend_from_slice(id);
    key
}

#[inline]
pub(super) fn write_pair(left: &[u8], right: &[u8], json: &mut Vec<u8>) {
    json.clear();
    for part in [b"{\"left\":", left, b",\"right\":", right, b"}"] {
        json.extend_from_slice(part);
    }
}
