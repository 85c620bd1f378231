//! The results of filters, back to back in one buffer.

use std::ops::Range;

/// Results, each compact JSON or raw text. Reuse one, and a run allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct Output {
    pub(super) bytes: Vec<u8>,
    /// Where each result ends, and whether it is raw text.
    pub(super) ends: Vec<(usize, bool)>,
}

impl Output {
    /// An output with no results.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of results.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no results.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The bytes of one result.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        self.range(index).map(|range| &self.bytes[range])
    }

    /// Whether a result is a string that was written without quotes, which tells `"null"` from
    /// `null`.
    pub fn is_raw(&self, index: usize) -> bool {
        self.ends.get(index).is_some_and(|(_, raw)| *raw)
    }

    /// The bytes of each result.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index).unwrap_or_default())
    }

    /// All results, with nothing between them.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Where one result lies in [`Self::as_bytes`].
    #[inline]
    fn range(&self, index: usize) -> Option<Range<usize>> {
        let (end, _) = self.ends.get(index)?;
        Some(index.checked_sub(1).map_or(0, |before| self.ends[before].0)..*end)
    }

    /// Adds a result of the caller's own.
    #[cfg(feature = "pipeline")]
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.ends.push((self.bytes.len(), false));
    }

    /// Keeps only the first `results`.
    pub(super) fn truncate(&mut self, results: usize) {
        self.ends.truncate(results);
        self.bytes.truncate(self.ends.last().map_or(0, |(end, _)| *end));
    }

    /// Removes every result, and keeps the memory.
    pub fn clear(&mut self) {
        self.truncate(0);
    }
}
