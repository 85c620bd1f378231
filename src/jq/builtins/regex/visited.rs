//! Which choices of a program have been tried at which places of a subject.

use crate::jq::limits;

/// Rows that lie this far behind are given up.
const MAX_PASSED: usize = 4096;

#[derive(Default)]
pub(super) struct Visited {
    /// For each byte of the subject from `origin` on, a row with a bit for each point.
    rows: Vec<u8>,
    row_bytes: usize,
    origin: usize,
    /// Nothing has been tried at this place or beyond it.
    pub(super) reach: usize,
}

impl Visited {
    #[inline]
    pub(super) fn reset(&mut self, points: usize, origin: usize) {
        self.rows.clear();
        (self.row_bytes, self.origin, self.reach) = (points.div_ceil(8), origin, origin);
    }

    /// No place before `at` will be asked about again.
    #[inline]
    pub(super) fn pass(&mut self, at: usize) {
        if at >= self.reach && (at - self.origin) * self.row_bytes > MAX_PASSED {
            self.rows.clear();
            self.origin = at;
        }
    }

    /// Notes a visit, and says whether it is the first.
    #[inline(always)]
    pub(super) fn insert(&mut self, point: u32, at: usize) -> bool {
        let (index, bit) =
            ((at - self.origin) * self.row_bytes + point as usize / 8, 1 << (point % 8));
        if index >= self.rows.len() {
            self.grow(index);
        }
        self.reach = self.reach.max(at + 1);
        let is_first = self.rows[index] & bit == 0;
        self.rows[index] |= bit;
        is_first
    }

    #[inline(never)]
    fn grow(&mut self, index: usize) {
        let length = index + 128;
        limits::admit(length);
        limits::spend((length - self.rows.len()) / 128);
        self.rows.resize(length, 0);
    }

    /// Forgets the visits to the places from `start` up to `end`.
    #[inline]
    pub(super) fn forget(&mut self, start: usize, end: usize) {
        if start < end {
            let [start, end] =
                [start, end].map(|at| self.rows.len().min((at - self.origin) * self.row_bytes));
            limits::spend((end - start) / 128);
            self.rows[start..end].fill(0);
        }
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.rows.capacity()
    }
}
