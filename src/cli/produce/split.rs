//! Cutting a stream of bytes at a delimiter.

use std::io::{self, Read};

use memchr::memmem::Finder;

/// Room for the dump of a record of 64 MiB, which is the default `message.max.bytes`.
pub(super) const MAX_RECORD: usize = 512 << 20;
const READ_SIZE: usize = 256 << 10;

pub(super) struct Splitter<'a, R> {
    source: R,
    delimiter: Finder<'a>,
    buffer: Vec<u8>,
    /// The bytes of `buffer` that have been read and not yet given out.
    start: usize,
    end: usize,
    is_exhausted: bool,
}

impl<'a, R: Read> Splitter<'a, R> {
    pub(super) fn new(source: R, delimiter: &'a [u8]) -> Self {
        let delimiter = Finder::new(delimiter);
        Self { source, delimiter, buffer: Vec::new(), start: 0, end: 0, is_exhausted: false }
    }

    /// The next piece, without its delimiter. The last one needs none.
    pub(super) fn next(&mut self) -> io::Result<Option<&[u8]>> {
        let width = self.delimiter.needle().len();
        let mut searched = 0;
        let (length, taken) = loop {
            let pending = &self.buffer[self.start..self.end];
            match self.delimiter.find(&pending[searched..]) {
                Some(at) => break (searched + at, searched + at + width),
                None if self.is_exhausted && pending.is_empty() => return Ok(None),
                None if self.is_exhausted => break (pending.len(), pending.len()),
                None if pending.len() > MAX_RECORD => return Err(too_long()),
                // A delimiter may lie across two reads.
                None => searched = pending.len().saturating_sub(width - 1),
            }
            self.fill()?;
        };
        self.start += taken;
        Ok(Some(&self.buffer[self.start - taken..][..length]))
    }

    fn fill(&mut self) -> io::Result<()> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        self.buffer.resize(self.buffer.len().max(self.end + READ_SIZE), 0);
        let count = self.source.read(&mut self.buffer[self.end..][..READ_SIZE])?;
        self.end += count;
        self.is_exhausted = count == 0;
        Ok(())
    }
}

pub(super) fn too_long() -> io::Error {
    io::Error::other(format!("the record is longer than {} MiB", MAX_RECORD >> 20))
}
