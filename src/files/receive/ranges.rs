//! Which bytes of a file have arrived.

use std::collections::BTreeMap;

/// Ranges that neither touch nor overlap, so chunks that come in order take one entry.
#[derive(Debug, Default)]
pub(super) struct Ranges {
    ends_by_start: BTreeMap<u64, u64>,
    total: u64,
}

impl Ranges {
    /// Adds `start..end`, and tells whether any of it is new.
    pub fn insert(&mut self, mut start: u64, mut end: u64) -> bool {
        if start == end {
            return false;
        }
        let before = self.total;
        while let Some((&other_start, &other_end)) = self.ends_by_start.range(..=end).next_back()
            && other_end >= start
        {
            self.ends_by_start.remove(&other_start);
            self.total -= other_end - other_start;
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        self.ends_by_start.insert(start, end);
        self.total += end - start;
        self.total > before
    }

    /// The bytes before the first gap.
    pub fn prefix(&self) -> u64 {
        self.ends_by_start.get(&0).copied().unwrap_or(0)
    }

    pub fn total(&self) -> u64 {
        self.total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_bitmap() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut ranges, mut bits) = (Ranges::default(), 0_u64);
            for _ in 0..30 {
                let (start, length) = (random.u64(..50), random.u64(..8));
                let mask = ((1 << length) - 1) << start;
                assert_eq!(ranges.insert(start, start + length), bits & mask != mask, "{seed}");
                bits |= mask;
                assert_eq!(ranges.total(), u64::from(bits.count_ones()), "{seed}");
                assert_eq!(ranges.prefix(), u64::from(bits.trailing_ones()), "{seed}");
            }
        }
    }
}
