//! The rows of a lookup table by the value of one field.

use std::collections::BTreeSet;

use super::map::CountedMap;
use super::memory::{Full, Memory, allocated};
use super::row::Row;

/// A leaf of the standard B-tree has room for 11 rows, and an inner node for 12 children too.
const LEAF: usize = allocated(16 + 11 * size_of::<Row>());
const INNER_NODE: usize = allocated(16 + 11 * size_of::<Row>() + 12 * size_of::<usize>());
/// Every node but the root holds five rows or more, and at most one in six is an inner node.
const TREE_PER_ROW: usize = (5 * LEAF + INNER_NODE).div_ceil(6 * 5);
const TREE_ROOT: usize = allocated(size_of::<BTreeSet<Row>>()) + LEAF;

pub(super) struct Index(CountedMap<Box<[u8]>, Matches>);

/// The rows that have one value. A unique value needs no tree.
enum Matches {
    One(Row),
    #[expect(clippy::box_collection, reason = "it keeps the map's buckets small")]
    Many(Box<BTreeSet<Row>>),
}

impl Index {
    pub(super) fn new() -> Self {
        Self(CountedMap::new())
    }

    /// The rows that have `value`, in order of key.
    pub(super) fn get(&self, value: &[u8]) -> impl Iterator<Item = &Row> {
        let (one, many) = match self.0.get(value) {
            Some(Matches::One(row)) => (Some(row), None),
            Some(Matches::Many(rows)) => (None, Some(rows.iter())),
            None => (None, None),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    /// Makes room for one [`Self::insert`], and returns the most bytes that it can add.
    pub(super) fn reserve(&mut self, value: &[u8], memory: &mut Memory) -> Result<usize, Full> {
        self.0.reserve_one(memory)?;
        Ok(allocated(value.len()).max(TREE_ROOT + TREE_PER_ROW))
    }

    /// Adds a row whose key is not in the index, and returns the bytes that this adds.
    pub(super) fn insert(&mut self, value: Box<[u8]>, row: Row) -> usize {
        let Some(matches) = self.0.get_mut(&value) else {
            let bytes = allocated(value.len());
            self.0.insert(value, Matches::One(row));
            return bytes;
        };
        match matches {
            Matches::One(first) => {
                *matches = Matches::Many(Box::new([first.clone(), row].into()));
                TREE_ROOT + TREE_PER_ROW
            }
            Matches::Many(rows) => {
                rows.insert(row);
                TREE_PER_ROW
            }
        }
    }

    /// Removes a row that was inserted under `value`, and returns the bytes that this frees.
    pub(super) fn remove(&mut self, value: &[u8], row: &Row) -> usize {
        let Some(matches) = self.0.get_mut(value) else { return 0 };
        let Matches::Many(rows) = matches else {
            self.0.remove(value);
            return allocated(value.len());
        };
        rows.remove(row.key());
        match rows.first().filter(|_| rows.len() == 1) {
            Some(last) => {
                *matches = Matches::One(last.clone());
                TREE_ROOT + TREE_PER_ROW
            }
            None => TREE_PER_ROW,
        }
    }
}
