//! The long arrays of a huge text, which stay off its tape.
//!
//! A node takes 16 bytes, and an element can take 2. So the scanner keeps only where each chunk of
//! such an array ends, and a chunk is scanned again when it is read.

use foldhash::HashMap;

use super::tape::{Document, Node, Open};

/// A shorter text has all of its nodes on the tape.
pub(super) const HUGE_TEXT: usize = 16 << 20;
/// The nodes from which an array is long, unless its elements have as many each.
const LONG_NODES: usize = 1024;
/// Those of each later chunk. Finding one element costs a scan of its chunk.
pub(super) const CHUNK_NODES: usize = 128;

/// By where an array starts in the text: where each chunk ends, and the elements up to there.
#[derive(Default)]
pub(super) struct Chunks(pub(super) HashMap<u32, Vec<(u32, u32)>>);

impl Chunks {
    /// Takes the elements before the comma or bracket at `end` off the tape, if the array is long.
    #[inline(never)]
    pub(super) fn cut(&mut self, array: Open, nodes: &mut Vec<Node>, end: usize) -> bool {
        let (node, count) = (array.node as usize, array.count as usize);
        let is_long =
            array.is_long() || (LONG_NODES..count * LONG_NODES).contains(&(nodes.len() - node));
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

    /// Fills the empty `chunk` with an array of the elements around `position`, and gives the
    /// position of its first. `None` past the end.
    pub(crate) fn scan_chunk(
        &self,
        array: u32,
        position: usize,
        chunk: &mut Self,
    ) -> Option<usize> {
        let chunks = self.chunks_of(array);
        let index = chunks.partition_point(|(_, count)| *count as usize <= position);
        let (start, first) =
            index.checked_sub(1).map_or((self.node(array).start, 0), |it| chunks[it]);
        chunk.text.extend([
            "[",
            &self.text[start as usize + 1..chunks.get(index)?.0 as usize],
            "]",
        ]);
        chunk.scan_own_text(usize::MAX, None).ok()?;
        Some(first as usize)
    }
}
