//! Where JSON is written, and writing a tape as jq would print it.

use std::ops::Range;

use super::escape::{for_each_piece, write_escaped, write_quoted};
use super::tape::{Document, Shape};
use crate::jq::limits::{self, Exceeded};

/// How far a text should go on from a short part, for [`Sink::put_part`] to be quickest.
pub(crate) const SLACK: usize = 32;

/// Somewhere to put text.
pub(crate) trait Sink {
    fn put(&mut self, text: &str);

    /// Puts a part of `text`, which may go on beyond it.
    #[inline]
    fn put_part(&mut self, text: &str, part: Range<usize>) {
        self.put(&text[part]);
    }

    /// Asked between elements. A sink that is full either says so or raises a limit.
    fn has_room(&self) -> bool;
}

/// The body of a string value that is being built.
impl Sink for String {
    #[inline]
    fn put(&mut self, text: &str) {
        self.push_str(text);
    }

    #[inline]
    fn has_room(&self) -> bool {
        limits::admit(self.len());
        true
    }
}

/// Output that may grow to `most` bytes.
pub(crate) struct Bounded<'a> {
    pub(crate) bytes: &'a mut Vec<u8>,
    pub(crate) most: usize,
}

impl Sink for Bounded<'_> {
    #[inline]
    fn put(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }

    /// Copying a fixed length needs no call, and no branch that depends on the length.
    #[inline(always)]
    fn put_part(&mut self, text: &str, part: Range<usize>) {
        match text.as_bytes()[part.start..].first_chunk::<SLACK>() {
            Some(chunk) if part.len() <= SLACK => {
                let end = self.bytes.len() + part.len();
                self.bytes.extend_from_slice(chunk);
                self.bytes.truncate(end);
            }
            _ => self.bytes.extend_from_slice(&text.as_bytes()[part]),
        }
    }

    #[inline]
    fn has_room(&self) -> bool {
        if self.bytes.len() > self.most {
            Exceeded::Size.raise();
        }
        true
    }
}

/// What comes before a value of an object: `{"name":` or `,"name":`.
pub(crate) struct Prefix {
    /// With [`SLACK`] spaces after it.
    padded: String,
    #[cfg(feature = "pipeline")]
    pub(super) has_escapes: bool,
}

impl Prefix {
    pub(crate) fn new(padded: &str) -> Self {
        Self {
            padded: padded.into(),
            #[cfg(feature = "pipeline")]
            has_escapes: padded.contains('\\'),
        }
    }

    #[inline(always)]
    pub(super) fn write(&self, sink: &mut impl Sink) {
        sink.put_part(&self.padded, 0..self.padded.len() - SLACK);
    }
}

/// A sink that is told what each part of its text is, so that it can write a tape as well. It gives
/// `None` for a part that it cannot take. Each `depth` counts the containers around a part.
pub(crate) trait Target: Sink {
    fn length(&self) -> usize;

    /// Removes all that came after the first `length` bytes.
    fn take_back(&mut self, length: usize);

    /// Comes before a container's opening bracket, and gives what [`Self::close`] needs.
    fn open(&mut self, _depth: usize) -> usize {
        0
    }

    /// Comes after its closing bracket.
    fn close(&mut self, _opened: usize, _children: usize) {}

    /// Puts the prefix of a member of the object at `depth`.
    fn put_key(&mut self, prefix: &Prefix, depth: usize) -> Option<()>;

    /// Puts a value of another tape.
    fn put_value(&mut self, document: &Document, at: u32, depth: usize) -> Option<()>;

    /// Comes after any other value, which was put from `start` on.
    fn end_value(&mut self, _start: usize) -> Option<()> {
        Some(())
    }
}

impl Target for Bounded<'_> {
    #[inline(always)]
    fn length(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    fn take_back(&mut self, length: usize) {
        self.bytes.truncate(length);
    }

    #[inline(always)]
    fn put_key(&mut self, prefix: &Prefix, _: usize) -> Option<()> {
        prefix.write(self);
        Some(())
    }

    #[inline(always)]
    fn put_value(&mut self, document: &Document, at: u32, depth: usize) -> Option<()> {
        document.write(at, depth, self);
        Some(())
    }
}

#[inline]
pub(crate) fn write_list<T, S: Sink>(
    [open, close]: [&str; 2],
    items: impl Iterator<Item = T>,
    depth: usize,
    sink: &mut S,
    write_item: impl Fn(T, &mut S),
) {
    limits::descend(depth);
    sink.put(open);
    for (position, item) in items.enumerate() {
        if !sink.has_room() {
            break;
        }
        if position > 0 {
            sink.put(",");
        }
        write_item(item, sink);
    }
    sink.put(close);
}

impl Document {
    #[inline(always)]
    pub(crate) fn write(&self, at: u32, depth: usize, sink: &mut impl Sink) {
        let node = self.node(at);
        if !node.canonical {
            return self.rewrite(at, depth, sink);
        }
        let quote = usize::from(matches!(node.shape, Shape::String | Shape::Escaped));
        sink.put_part(&self.text, node.start as usize - quote..node.end as usize + quote);
    }

    fn rewrite(&self, at: u32, depth: usize, sink: &mut impl Sink) {
        match self.shape(at) {
            Shape::Array => write_list(["[", "]"], self.children(at), depth, sink, |at, sink| {
                self.write(at, depth + 1, sink);
            }),
            Shape::Object => write_list(["{", "}"], self.children(at), depth, sink, |at, sink| {
                self.write(at - 1, depth + 1, sink);
                sink.put(":");
                self.write(at, depth + 1, sink);
            }),
            Shape::LongArray => {
                let (mut position, mut chunk) = (0, Self::default());
                limits::descend(depth);
                while let Some((_, elements)) = self.chunk(at, position) {
                    chunk.scan_chunk(elements);
                    for element in chunk.children(0) {
                        if !sink.has_room() {
                            return;
                        }
                        sink.put(if position == 0 { "[" } else { "," });
                        chunk.write(element, depth + 1, sink);
                        position += 1;
                    }
                    chunk.clear();
                }
                sink.put("]");
            }
            Shape::DecodedKey => write_quoted(self.span(at), sink),
            _ => {
                sink.put("\"");
                for_each_piece(self.span(at), |piece| write_escaped(piece, sink));
                sink.put("\"");
            }
        }
    }
}
