//! Finding the keys of a long object.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

/// A hash table of positions, for keys that are stored elsewhere. It is at most half full.
#[derive(Default)]
pub(crate) struct KeyIndex {
    slots: Vec<u32>,
    hasher: RandomState,
}

impl KeyIndex {
    const VACANT: u32 = u32::MAX;

    pub(crate) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub(crate) fn clear(&mut self) {
        self.slots.clear();
    }

    pub(crate) fn has_room_for(&self, keys: usize) -> bool {
        keys * 2 <= self.slots.len()
    }

    pub(crate) fn reset(&mut self, keys: usize) {
        self.slots.clear();
        self.slots.resize((keys * 3).next_power_of_two(), Self::VACANT);
    }

    pub(crate) fn rebuild<'a>(&mut self, keys: usize, key_at: impl Fn(usize) -> Option<&'a str>) {
        self.reset(keys);
        for position in 0..keys {
            if let Some(name) = key_at(position) {
                self.find_or_add(name, position, |_| None);
            }
        }
    }

    pub(crate) fn find<'a>(
        &self,
        name: &str,
        key_at: impl Fn(usize) -> Option<&'a str>,
    ) -> Option<usize> {
        self.probe(name, key_at).ok()
    }

    /// Gives the position that `name` has already, or else records `position`.
    #[inline]
    pub(crate) fn find_or_add<'a>(
        &mut self,
        name: &str,
        position: usize,
        key_at: impl Fn(usize) -> Option<&'a str>,
    ) -> Option<usize> {
        self.probe(name, key_at).map_err(|vacant| self.slots[vacant] = position as u32).ok()
    }

    /// The position of `name`, or the vacant slot where it would go.
    #[inline]
    fn probe<'a>(
        &self,
        name: &str,
        key_at: impl Fn(usize) -> Option<&'a str>,
    ) -> Result<usize, usize> {
        let mut slot = self.hasher.hash_one(name) as usize;
        loop {
            slot &= self.slots.len() - 1;
            match self.slots[slot] {
                Self::VACANT => return Err(slot),
                position if key_at(position as usize) == Some(name) => return Ok(position as usize),
                _ => slot += 1,
            }
        }
    }
}
