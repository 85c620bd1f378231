//! The latest changes to one side of a join, so that it can go back to a commit without reading its
//! topic again.

use std::collections::VecDeque;
use std::sync::Arc;

use super::memory::{Memory, allocated, allocated_in_arc};

pub(crate) struct History {
    /// Every change from this offset on is here.
    start: i64,
    /// The offset of the next record.
    end: i64,
    changes: VecDeque<Replaced>,
    memory: Memory,
}

/// What a key held before the record at an offset.
pub(crate) struct Replaced {
    offset: i64,
    pub(crate) key: Box<[u8]>,
    pub(crate) row: Option<Arc<[u8]>>,
}

impl Replaced {
    fn size(&self) -> usize {
        let row = self.row.as_ref().map_or(0, |row| allocated_in_arc(row.len()));
        2 * size_of::<Self>() + allocated(self.key.len()) + row
    }
}

impl History {
    /// That of rows which stand at `offset`.
    pub(crate) fn new(offset: i64, memory: &Memory) -> Self {
        Self { start: offset, end: offset, changes: VecDeque::new(), memory: memory.share() }
    }

    /// If memory is short, it forgets all up to here.
    pub(crate) fn push(&mut self, offset: i64, key: &[u8], row: Option<Arc<[u8]>>) {
        let replaced = Replaced { offset, key: key.into(), row };
        match self.memory.resize(0, replaced.size()) {
            Ok(()) => self.changes.push_back(replaced),
            Err(_) => *self = Self::new(offset + 1, &self.memory),
        }
    }

    /// Notes that the rows stand at `end`, and will not go back before `committed`.
    pub(crate) fn advance(&mut self, end: i64, committed: i64) {
        (self.start, self.end) = (self.start.max(committed.min(end)), end);
        while let Some(old) = self.changes.pop_front_if(|it| it.offset < self.start) {
            self.memory.release(old.size());
        }
    }

    /// What to put back, in this order, for the rows to stand at `offset`. `None` if that is not known.
    pub(crate) fn undo(self, offset: i64) -> Option<impl Iterator<Item = Replaced>> {
        let later = self.changes.into_iter().rev().take_while(move |it| it.offset >= offset);
        (self.start..=self.end).contains(&offset).then_some(later)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undone(limit: usize, committed: i64, offset: i64) -> Option<Vec<i64>> {
        let mut history = History::new(10, &Memory::new(limit));
        (10..20).for_each(|offset| history.push(offset, b"k", None));
        history.advance(22, committed);
        Some(history.undo(offset)?.map(|replaced| replaced.offset).collect())
    }

    #[test]
    fn it_goes_back_as_far_as_it_remembers_and_never_forward() {
        assert_eq!(undone(1 << 20, 17, 17), Some(vec![19, 18, 17]));
        assert_eq!(undone(1 << 20, 17, 22), Some(vec![]));
        assert_eq!([16, 23].map(|offset| undone(1 << 20, 17, offset)), [None, None]);
        assert_eq!(undone(500, 0, 10), None);
        assert_eq!(undone(500, 0, 20), Some(vec![]));
    }
}
