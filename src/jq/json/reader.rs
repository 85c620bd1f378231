//! Splitting a stream of bytes into JSON values.

use std::io::{self, Read};

use super::escape::plain_run;

const CHUNK: usize = 128 << 10;
/// The scanner refuses anything longer, so there is no point in reading more of one value.
const LONGEST: usize = (1 << 30) + 1;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Splits JSON Lines, or concatenated and pretty-printed JSON, into values.
///
/// White space and byte order marks between values are skipped. The values are not validated:
/// running a filter on one does that.
#[derive(Debug)]
pub struct Reader<R> {
    source: R,
    buffer: Vec<u8>,
    /// The unread bytes are `buffer[start..end]`.
    start: usize,
    end: usize,
    /// What lies before this in `buffer` has been offered as a line, or cannot be.
    offered: usize,
    line: u64,
    exhausted: bool,
}

/// How far the search for the end of a value has come.
#[derive(Default)]
struct Search {
    length: usize,
    depth: usize,
    in_string: bool,
    /// The latest byte outside strings that was not white space.
    previous: u8,
    lines: u64,
}

impl<R: Read> Reader<R> {
    /// Reads from `source`, which needs no buffering of its own.
    pub fn new(source: R) -> Self {
        Self { source, buffer: Vec::new(), start: 0, end: 0, offered: 0, line: 1, exhausted: false }
    }

    /// The line on which the next value starts, counted from 1, and the value's bytes.
    pub fn next_value(&mut self) -> io::Result<Option<(u64, &[u8])>> {
        if !self.skip_to_value()? {
            return Ok(None);
        }
        let mut search = Search::default();
        while !search.advance(&self.buffer[self.start..self.end]) {
            if search.length >= LONGEST || !self.fill()? {
                search.length = self.end - self.start;
                break;
            }
        }
        let (line, start) = (self.line, self.start);
        self.line += search.lines;
        self.start += search.length;
        Ok(Some((line, &self.buffer[start..self.start])))
    }

    /// Offers `take` the rest of the line, if that looks like one value, and passes it if `take` agrees.
    /// That spares JSON Lines the search for where a value ends.
    #[doc(hidden)]
    pub fn offer_line(&mut self, take: impl FnOnce(u64, &[u8]) -> bool) -> io::Result<bool> {
        if !self.skip_to_value()? || self.start < self.offered {
            return Ok(false);
        }
        let rest = &self.buffer[self.start..self.end];
        let length = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        self.offered = self.start + length;
        let line = rest[..length].trim_ascii_end();
        if !matches!(line, [b'{', .., b'}'] | [b'[', .., b']']) {
            return Ok(false);
        }
        let is_taken = take(self.line, line);
        match is_taken {
            true => self.start += line.len(),
            // The next lines are likely to be refused as well.
            false => self.offered = self.end,
        }
        Ok(is_taken)
    }

    fn skip_to_value(&mut self) -> io::Result<bool> {
        loop {
            match &self.buffer[self.start..self.end] {
                [byte @ (b' ' | b'\t' | b'\r' | b'\n'), ..] => {
                    self.line += u64::from(*byte == b'\n');
                    self.start += 1;
                }
                [0xef, 0xbb, 0xbf, ..] => self.start += BYTE_ORDER_MARK.len(),
                rest if BYTE_ORDER_MARK.starts_with(rest) => {
                    if !self.fill()? {
                        return Ok(self.start < self.end);
                    }
                }
                [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                    let message = "the text is UTF-16; save it as UTF-8";
                    return Err(io::Error::new(io::ErrorKind::InvalidData, message));
                }
                _ => return Ok(true),
            }
        }
    }

    /// Reads more, and says whether there was any.
    fn fill(&mut self) -> io::Result<bool> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end, self.offered) = (0, self.end - self.start, 0);
        }
        if self.buffer.len() < self.end + CHUNK {
            self.buffer.resize(self.end + CHUNK, 0);
        }
        while !self.exhausted {
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(0) => self.exhausted = true,
                Ok(length) => {
                    self.end += length;
                    return Ok(true);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }
}

impl Search {
    /// Says whether the value that starts `bytes` ends within them. A value that is plainly
    /// broken ends at the break, so that one cut line does not swallow the rest of a stream.
    fn advance(&mut self, bytes: &[u8]) -> bool {
        if !matches!(bytes[0], b'"' | b'[' | b'{') {
            let from = self.length.max(1);
            let end = bytes[from..].iter().position(|byte| b" \t\r\n\"[{".contains(byte));
            self.length = end.map_or(bytes.len(), |end| from + end);
            return end.is_some();
        }
        loop {
            if self.in_string {
                self.length = plain_run(bytes, self.length);
                match bytes[self.length..] {
                    [] | [b'\\'] => return false,
                    [b'\n', ..] => return true,
                    [b'\\', b'"' | b'\\', ..] => self.length += 1,
                    [byte, ..] => self.in_string = byte != b'"',
                }
            } else {
                let Some(&byte) = bytes.get(self.length) else { return false };
                match byte {
                    b'"' => self.in_string = true,
                    b'[' | b'{' if !matches!(self.previous, 0 | b'[' | b',' | b':') => return true,
                    b'[' | b'{' => self.depth += 1,
                    b']' | b'}' => self.depth -= 1,
                    b'\n' => self.lines += 1,
                    _ => {}
                }
                if byte > b' ' {
                    self.previous = byte;
                }
            }
            self.length += 1;
            if self.depth == 0 && !self.in_string {
                return true;
            }
        }
    }
}
