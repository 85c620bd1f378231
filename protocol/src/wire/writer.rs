use bytes::Bytes;

use super::{EncodeError, varint};

/// Byte fields of at least this size become chunks of their own. Smaller ones are cheaper to copy.
const SHARE_FROM: usize = 4096;

/// Collects one message as chunks for a vectored write.
///
/// Writing cannot fail: the first field that does not fit is reported by [`Writer::finish`].
#[derive(Debug)]
pub struct Writer {
    buffer: Vec<u8>,
    /// Large byte fields, each with the position in `buffer` at which it belongs.
    shared: Vec<(usize, Bytes)>,
    flexible: bool,
    /// The field being written, for errors.
    field: &'static str,
    error: Option<EncodeError>,
}

impl Writer {
    /// An empty writer. `flexible` selects compact lengths and tagged fields.
    pub fn new(flexible: bool) -> Self {
        let buffer = Vec::with_capacity(256);
        Self { buffer, shared: Vec::new(), flexible, field: "the client id", error: None }
    }

    /// Gives what was written, in order. No chunk is empty.
    pub fn finish(self) -> Result<Vec<Bytes>, EncodeError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let buffer = Bytes::from(self.buffer);
        let mut chunks = Vec::with_capacity(2 * self.shared.len() + 1);
        let mut start = 0;
        for (end, bytes) in self.shared {
            chunks.extend([buffer.slice(start..end), bytes]);
            start = end;
        }
        if start < buffer.len() {
            chunks.push(buffer.slice(start..));
        }
        Ok(chunks)
    }

    /// Like `finish`, and fills the first four bytes with the length of the rest.
    pub(crate) fn finish_frame(mut self) -> Result<Vec<Bytes>, EncodeError> {
        let length = self.len() - 4;
        self.enter("the frame");
        self.check(length, i32::MAX as usize);
        self.buffer[..4].copy_from_slice(&(length as i32).to_be_bytes());
        self.finish()
    }

    fn len(&self) -> usize {
        self.buffer.len() + self.shared.iter().map(|(_, bytes)| bytes.len()).sum::<usize>()
    }

    pub(crate) fn is_flexible(&self) -> bool {
        self.flexible
    }

    pub(crate) fn set_flexible(&mut self, flexible: bool) {
        self.flexible = flexible;
    }

    pub(crate) fn enter(&mut self, field: &'static str) {
        self.field = field;
    }

    #[inline]
    pub(crate) fn put(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    pub(crate) fn put_shared(&mut self, bytes: &Bytes) {
        if bytes.len() < SHARE_FROM {
            return self.put(bytes);
        }
        self.shared.push((self.buffer.len(), bytes.clone()));
    }

    pub(crate) fn put_unsigned(&mut self, value: usize) {
        varint::put_unsigned(&mut self.buffer, value as u64);
    }

    pub(crate) fn put_string(&mut self, text: Option<&str>) {
        let length = text.map(str::len);
        self.check(length.unwrap_or(0), i16::MAX as usize);
        if self.flexible {
            self.put_length(length);
        } else {
            self.put(&length.map_or(-1, |length| length as i16).to_be_bytes());
        }
        self.put(text.unwrap_or_default().as_bytes());
    }

    /// Writes the length of a byte string or an array, or null for `None`.
    pub(crate) fn put_length(&mut self, length: Option<usize>) {
        self.check(length.unwrap_or(0), i32::MAX as usize);
        if self.flexible {
            self.put_unsigned(length.map_or(0, |length| length + 1));
        } else {
            self.put(&length.map_or(-1, |length| length as i32).to_be_bytes());
        }
    }

    /// Writes one tagged field, whose size is known only once `write` has run.
    pub(crate) fn put_tagged(&mut self, tag: usize, write: &dyn Fn(&mut Self)) {
        let mut inner = Self { field: self.field, ..Self::new(true) };
        write(&mut inner);
        self.put_unsigned(tag);
        self.put_unsigned(inner.len());
        match inner.finish() {
            Ok(chunks) => chunks.iter().for_each(|chunk| self.put(chunk)),
            Err(error) => self.error = self.error.take().or(Some(error)),
        }
    }

    fn check(&mut self, length: usize, max: usize) {
        if length > max {
            self.error.get_or_insert(EncodeError::TooLong { field: self.field, length, max });
        }
    }
}
