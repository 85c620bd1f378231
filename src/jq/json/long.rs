//! The long arrays of a huge text, which stay off its tape.
//!
//! A node takes 16 bytes, and an element can take 2. So the scanner keeps only where each chunk of
//! such an array ends, and a chunk is scanned again when it is read.

use foldhash::HashMap;

use super::scan::PADDING;
use super::tape::{Document, Node, Open};

/// A shorter text has all of its nodes on the tape.
pub(super) const HUGE_TEXT: usize = 16 << 20;
/// About how many a chunk has, and so the fewest of a long array.
pub(super) const CHUNK_NODES: usize = 1000;

/// By where an array starts in the text: where each chunk ends, and the elements up to there.
#[derive(Default)]
pub(super) struct Chunks(pub(super) HashMap<u32, Vec<(u32, u32)>>);

impl Chunks {
    /// Takes the elements before the comma or bracket at `end` off the tape, if the array is long.
    #[inline(never)]
    pub(super) fn cut(&mut self, array: Open, nodes: &mut Vec<Node>, end: usize) -> bool {
        let (node, count) = (array.node as usize, array.count as usize);
        let (taken, text) = (nodes.len() - node, end - nodes[node].start as usize);
        // A chunk has a copy of its text, and whole elements.
        let pays =
            text < taken * size_of::<Node>() && (CHUNK_NODES..count * CHUNK_NODES).contains(&taken);
        let is_long = array.is_long() || pays;
        if is_long {
            self.0.entry(nodes[node].start).or_default().push((end as u32, array.count));
            nodes.truncate(node + 1);
        }
        is_long
    }
}

impl Document {
    fn chunks_of(&self, array: u32) -> &[(u32, u32)] {
        &self.chunks.0[&self.node(array).start]
    }

    pub(crate) fn long_count(&self, array: u32) -> usize {
        self.chunks_of(array).last().map_or(0, |(_, count)| *count as usize)
    }

    #[inline]
    pub(crate) fn has_long_arrays(&self) -> bool {
        !self.chunks.0.is_empty()
    }

    /// Of the chunk that has the element at `position`: the position of its first, and its text.
    pub(crate) fn chunk(&self, array: u32, position: usize) -> Option<(usize, &str)> {
        let chunks = self.chunks_of(array);
        let index = chunks.partition_point(|(_, count)| *count as usize <= position);
        let (start, first) =
            index.checked_sub(1).map_or((self.node(array).start, 0), |it| chunks[it]);
        Some((first as usize, &self.text[start as usize + 1..chunks.get(index)?.0 as usize]))
    }

    /// Fills an empty document with the array of a chunk's elements.
    pub(crate) fn scan_chunk(&mut self, elements: &str) {
        self.text.reserve(elements.len() + 2 + PADDING.len());
        self.text.extend(["[", elements, "]"]);
        self.scan_own_text(usize::MAX, None).expect("the elements have been scanned before");
    }
}
