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
