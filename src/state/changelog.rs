//! The stored form of an entry's value, and how far a store has got in its changelog.

use super::NEVER;
use super::encoding::{Malformed, Put, Reader};

const VERSION: u8 = 1;

/// A point in one partition of a changelog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    /// Chosen at random when the partition's state begins. It tells one history from another.
    pub(crate) lineage: u64,
    /// The offset after the last record.
    pub(crate) offset: i64,
}

impl Position {
    pub(crate) fn write(&self, bytes: &mut Vec<u8>) {
        bytes.put_unsigned(self.lineage);
        bytes.put_signed(self.offset);
    }

    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { lineage: reader.unsigned()?, offset: reader.signed()? })
    }
}

#[inline]
pub(super) fn write_value(value: &[u8], deadline: i64, bytes: &mut Vec<u8>) {
    bytes.clear();
    bytes.extend_from_slice(&[VERSION, u8::from(deadline != NEVER)]);
    if deadline != NEVER {
        bytes.put_signed(deadline);
    }
    bytes.extend_from_slice(value);
}

/// The value and its deadline.
#[inline]
pub(super) fn read_value(bytes: &[u8]) -> Result<(&[u8], i64), Malformed> {
    match bytes {
        [VERSION, 0, value @ ..] => Ok((value, NEVER)),
        [VERSION, 1, rest @ ..] => {
            let mut reader = Reader(rest);
            let deadline = reader.signed()?;
            Ok((reader.0, deadline))
        }
        _ => Err(Malformed),
    }
}
