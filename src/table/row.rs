//! A row of a lookup table, in one allocation.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::memory::allocated_in_arc;

const HEADER: usize = 8;

/// The partition, the key's length, the canonical key and the JSON. Rows compare by key alone.
#[derive(Clone)]
pub(super) struct Row(Arc<[u8]>);

impl Row {
    /// `key_and_json` holds a key of `key_length` bytes, and then the JSON.
    pub(super) fn new(partition: i32, key_length: u32, key_and_json: &[u8]) -> Self {
        let header = partition.to_ne_bytes().into_iter().chain(key_length.to_ne_bytes());
        Self(header.chain(key_and_json.iter().copied()).collect())
    }

    pub(super) fn partition(&self) -> i32 {
        i32::from_ne_bytes(self.0.as_chunks().0[0])
    }

    pub(super) fn key(&self) -> &[u8] {
        &self.0[HEADER..self.key_end()]
    }

    pub(super) fn json(&self) -> &[u8] {
        &self.0[self.key_end()..]
    }

    pub(super) fn allocated(&self) -> usize {
        allocated_in_arc(self.0.len())
    }

    fn key_end(&self) -> usize {
        HEADER + u32::from_ne_bytes(self.0.as_chunks().0[1]) as usize
    }
}

impl Borrow<[u8]> for Row {
    fn borrow(&self) -> &[u8] {
        self.key()
    }
}

impl Hash for Row {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.key().hash(hasher);
    }
}

impl Ord for Row {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(other.key())
    }
}

impl PartialOrd for Row {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Row {}
