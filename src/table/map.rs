//! A hash map whose buckets count towards a memory limit.

use std::hash::Hash;
use std::ops::{Deref, DerefMut};

use foldhash::{HashMap, HashMapExt};

use super::memory::{Full, Memory, allocated};

/// Call [`Self::reserve_one`] before each insertion, so that the map never grows by itself.
/// What the keys and values point to is for the caller to count.
pub(super) struct CountedMap<K, V> {
    map: HashMap<K, V>,
    /// What is counted for the buckets.
    bytes: usize,
}

impl<K: Hash + Eq, V> CountedMap<K, V> {
    pub(super) fn new() -> Self {
        Self { map: HashMap::new(), bytes: 0 }
    }

    /// Makes room for one more entry. The old and the new buckets must fit the limit together.
    pub(super) fn reserve_one(&mut self, memory: &mut Memory) -> Result<(), Full> {
        let length = self.map.len();
        if length < self.map.capacity() {
            return Ok(());
        }
        // The standard map has a power of two of buckets, of which it fills seven in eight, with
        // one control byte for each and 16 more. Removals can use up its capacity too, so the new
        // size follows from the length.
        let buckets = (length + length / 3).next_power_of_two().max(16);
        let bytes = allocated(buckets * (size_of::<(K, V)>() + 1) + 16);
        memory.resize(0, bytes)?;
        let old = std::mem::replace(&mut self.map, HashMap::with_capacity(buckets / 8 * 7));
        self.map.extend(old);
        memory.release(std::mem::replace(&mut self.bytes, bytes));
        Ok(())
    }
}

impl<K, V> Deref for CountedMap<K, V> {
    type Target = HashMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.map
    }
}

impl<K, V> DerefMut for CountedMap<K, V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.map
    }
}
