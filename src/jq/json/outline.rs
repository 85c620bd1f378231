//! Writing the tape of a text beside the text, which spares its reader the scan.

use std::ops::Range;

use super::layout::MAX_DEPTH;
use super::scan::{PADDING, end_tape, leaf};
use super::tape::{Document, Node, Shape};

/// The nodes of compact JSON, which is spelled as jq spells it. Its writer reports each part in
/// order, with its place in the text. Each `depth` counts the containers around a part.
#[derive(Default)]
pub(crate) struct Outline {
    pub(super) nodes: Vec<Node>,
    pub(super) nesting: usize,
    /// The labels that keys which are copied from other tapes may have, beyond those of a scan.
    inherited_labels: usize,
    /// How deeply its own containers nest.
    own_nesting: usize,
    /// Set once the text has something that only a scan can describe.
    pub(super) is_abandoned: bool,
}

impl Outline {
    /// A longer text is not worth its tape's memory, which is held until the next record.
    pub(crate) const LONGEST: usize = 256 << 10;

    /// Starts on another text.
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.nodes.clear();
        (self.nesting, self.own_nesting, self.inherited_labels) = (0, 0, 0);
        self.is_abandoned = false;
    }

    /// The same, for a text that has parts of `source`.
    #[inline]
    pub(super) fn derive(&mut self, source: &Document) {
        self.clear();
        self.inherited_labels = source.extra_labels;
    }

    #[cold]
    pub(crate) fn abandon(&mut self) {
        self.is_abandoned = true;
    }

    /// Starts a container, and gives its node.
    #[inline(always)]
    pub(crate) fn open(&mut self, start: usize, depth: usize) -> usize {
        self.own_nesting = self.own_nesting.max(depth + 1);
        self.nodes.push(leaf(Shape::Array, start, start, true));
        self.nodes.len() - 1
    }

    /// Ends the container with which `json` ends.
    #[inline(always)]
    pub(crate) fn close(&mut self, opened: usize, children: usize, json: &[u8]) {
        let size = (self.nodes.len() - opened) as u32;
        let node = &mut self.nodes[opened];
        (node.end, node.size) = (json.len() as u32, size);
        node.count = children.min(u16::MAX.into()) as u16;
        node.shape = if json.ends_with(b"}") { Shape::Object } else { Shape::Array };
    }

    /// Adds a key of the object at `depth`, which has no escapes and is the only one of its name.
    /// `prefix` is the place of `{"name":` or `,"name":`.
    #[inline(always)]
    pub(crate) fn key(&mut self, prefix: Range<usize>, depth: usize) {
        let label = MAX_DEPTH as usize + self.inherited_labels + depth + 1;
        let node = leaf(Shape::String, prefix.start + 2, prefix.end - 2, true);
        self.nodes.push(Node { count: label.try_into().unwrap_or(0), ..node });
    }

    /// Adds a string without escapes, at `quoted`.
    #[inline(always)]
    pub(crate) fn plain_string(&mut self, quoted: Range<usize>) {
        self.nodes.push(leaf(Shape::String, quoted.start + 1, quoted.end - 1, true));
    }

    #[inline(always)]
    pub(crate) fn number(&mut self, place: Range<usize>) {
        self.nodes.push(leaf(Shape::Number, place.start, place.end, true));
    }

    /// Adds the value that goes from `start` to the end of `json`, unless it is a container.
    #[inline]
    pub(crate) fn scalar(&mut self, start: usize, json: &[u8]) {
        let (shape, quote) = match json[start] {
            b'"' if !json[start..].contains(&b'\\') => (Shape::String, 1),
            // A scan does not take this escape for jq's spelling, and the tapes must be the same.
            b'"' if json[start..].windows(2).any(|pair| pair == b"\\u") => return self.abandon(),
            b'"' => (Shape::Escaped, 1),
            b'n' => (Shape::Null, 0),
            b'f' => (Shape::False, 0),
            b't' => (Shape::True, 0),
            b'[' | b'{' => return self.abandon(),
            _ => (Shape::Number, 0),
        };
        self.nodes.push(leaf(shape, start + quote, json.len() - quote, true));
    }

    /// Makes it the tape of `document`, which has the text and nothing else.
    #[inline]
    pub(super) fn finish(&mut self, document: &mut Document) {
        document.text.push_str(PADDING);
        end_tape(&document.text, &mut self.nodes);
        std::mem::swap(&mut document.nodes, &mut self.nodes);
        document.nesting = self.nesting.max(self.own_nesting);
        document.extra_labels = self.inherited_labels + self.own_nesting;
    }

    /// Fills an empty `document` from `json`, if it describes that, and gives the node of the array or
    /// object at `start`. The text may be several values in a row.
    #[inline]
    pub(in crate::jq) fn fill(
        &mut self,
        document: &mut Document,
        json: &[u8],
        start: usize,
    ) -> Option<u32> {
        let mut at = (!self.is_abandoned).then_some(0)?;
        while self.nodes.get(at)?.start as usize != start {
            at += self.nodes[at].size as usize;
        }
        document.text.push_str(simdutf8::basic::from_utf8(json).ok()?);
        self.finish(document);
        Some(at as u32).filter(|at| document.is_printed_container(*at))
    }
}
