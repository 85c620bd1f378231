//! The entries in memory, by deadline.
//!
//! A timer is neither removed with its entry nor moved when the deadline is put off. So whoever
//! takes one checks it against the entry.

use std::collections::{BTreeMap, VecDeque};

use super::NEVER;
use super::entries::Place;

/// About what a deadline costs beside its timers.
const DEADLINE_BYTES: usize = 96;

#[derive(Default)]
pub(super) struct Timers {
    by_deadline: BTreeMap<i64, VecDeque<Place>>,
    count: usize,
}

impl Timers {
    #[inline]
    pub(super) fn add(&mut self, deadline: i64, place: Place) {
        if deadline != NEVER {
            self.by_deadline.entry(deadline).or_default().push_back(place);
            self.count += 1;
        }
    }

    #[inline]
    pub(super) fn first(&self) -> Option<(i64, Place)> {
        let (deadline, places) = self.by_deadline.first_key_value()?;
        Some((*deadline, *places.front()?))
    }

    #[inline]
    pub(super) fn remove_first(&mut self) {
        let Some(mut first) = self.by_deadline.first_entry() else { return };
        first.get_mut().pop_front();
        self.count -= 1;
        if first.get().is_empty() {
            first.remove();
        }
    }

    pub(super) fn used(&self) -> usize {
        self.by_deadline.len() * DEADLINE_BYTES + self.count * size_of::<Place>()
    }
}
