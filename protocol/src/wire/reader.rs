use bytes::Bytes;

use super::{DecodeError, varint};

/// A cursor over one message. Byte fields are sliced out of it, not copied.
#[derive(Debug)]
pub struct Reader {
    bytes: Bytes,
    position: usize,
    flexible: bool,
    /// How much more the decoded message may allocate.
    budget: usize,
    /// The field being read, for errors.
    field: &'static str,
}

impl Reader {
    /// Starts at the first byte. `flexible` selects compact lengths and tagged fields.
    pub fn new(bytes: Bytes, flexible: bool) -> Self {
        let budget = Self::allocation_cap(bytes.len());
        Self { bytes, position: 0, flexible, budget, field: "the header" }
    }

    /// The most that decoding a message of `length` bytes allocates: 32 times that, plus 4 KiB.
    pub const fn allocation_cap(length: usize) -> usize {
        length.saturating_mul(32).saturating_add(4096)
    }

    /// How many bytes are still unread.
    pub fn remaining(&self) -> usize {
        self.bytes.len() - self.position
    }

    pub(crate) fn is_flexible(&self) -> bool {
        self.flexible
    }

    pub(crate) fn enter(&mut self, field: &'static str) {
        self.field = field;
    }

    pub(crate) fn invalid(&self, reason: &'static str) -> DecodeError {
        DecodeError::Invalid { field: self.field, reason }
    }

    fn truncated(&self) -> DecodeError {
        DecodeError::Truncated { field: self.field }
    }

    pub(crate) fn fixed<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let bytes = *self.bytes[self.position..].first_chunk().ok_or_else(|| self.truncated())?;
        self.position += N;
        Ok(bytes)
    }

    pub(crate) fn slice(&mut self, length: usize) -> Result<&[u8], DecodeError> {
        let start = self.skip(length)?;
        Ok(&self.bytes[start..self.position])
    }

    pub(crate) fn shared(&mut self, length: usize) -> Result<Bytes, DecodeError> {
        let start = self.skip(length)?;
        Ok(self.bytes.slice(start..self.position))
    }

    /// Moves on by `length` bytes, and gives the position before.
    fn skip(&mut self, length: usize) -> Result<usize, DecodeError> {
        if length > self.remaining() {
            return Err(self.truncated());
        }
        self.position += length;
        Ok(self.position - length)
    }

    fn unsigned(&mut self) -> Result<usize, DecodeError> {
        let mut rest = &self.bytes[self.position..];
        let value = varint::take_unsigned(&mut rest).ok_or_else(|| self.truncated())?;
        self.position = self.bytes.len() - rest.len();
        u32::try_from(value).map(|value| value as usize).map_err(|_| self.invalid("over 32 bits"))
    }

    /// Reads the length of a string, or `None` for null.
    pub(crate) fn short_length(&mut self) -> Result<Option<usize>, DecodeError> {
        if self.flexible {
            return self.length();
        }
        Ok(usize::try_from(i16::from_be_bytes(self.fixed()?)).ok())
    }

    /// Reads the length of a byte string or an array, or `None` for null.
    pub(crate) fn length(&mut self) -> Result<Option<usize>, DecodeError> {
        if self.flexible {
            return Ok(self.unsigned()?.checked_sub(1));
        }
        Ok(usize::try_from(i32::from_be_bytes(self.fixed()?)).ok())
    }

    /// Allows an allocation for `count` items, each of which takes at least a byte on the wire.
    pub(crate) fn admit<T>(&mut self, count: usize) -> Result<(), DecodeError> {
        if count > self.remaining() {
            return Err(self.truncated());
        }
        let left = self.budget.checked_sub(count.saturating_mul(size_of::<T>()));
        self.budget = left.ok_or_else(|| self.invalid("too many items for the message's size"))?;
        Ok(())
    }

    /// Reads a structure's tagged fields. What `read` leaves of each is skipped.
    pub(crate) fn tagged_fields(
        &mut self,
        read: &mut dyn FnMut(&mut Self, usize) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        for _ in 0..self.unsigned()? {
            let tag = self.unsigned()?;
            let size = self.unsigned()?;
            let start = self.skip(size)?;
            let end = std::mem::replace(&mut self.position, start);
            read(self, tag)?;
            if self.position > end {
                return Err(self.invalid("longer than its tag says"));
            }
            self.position = end;
        }
        Ok(())
    }

    /// Skips the tagged fields that end a flexible header.
    pub(crate) fn skip_tagged_fields(&mut self) -> Result<(), DecodeError> {
        self.tagged_fields(&mut |_, _| Ok(()))
    }
}
