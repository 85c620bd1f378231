//! Keeping a store within its memory, and its disk close behind the changelog.

use super::{DELETED, DIRTY, HOT, ON_DISK, Store, UNSAVED, Usage};
use crate::state::disk::Disk;
use crate::state::entries::Place;
use crate::state::error::StoreError;
use crate::state::timers::Timers;

/// All stores together are saved before a restart would have to read more records than this.
const MAX_UNSAVED_RECORDS: usize = 1_500_000;
/// The same in milliseconds, so that a quiet store's disk does not grow too old to use.
const MAX_UNSAVED_AGE: i64 = 60_000;
/// The most that one store keeps in memory, whatever the limit: half of what it can address.
const MAX_MEMORY: u64 = 16 << 30;
const MIN_GARBAGE: usize = 64 << 10;

impl Store {
    /// Frees, saves and evicts what is due. It makes every [`Slot`](super::Slot) invalid.
    pub(crate) fn maintain(&mut self, now: i64) -> Result<(), StoreError> {
        let garbage = self.entries.garbage();
        if !self.is_logging() && garbage > MIN_GARBAGE.max(self.entries.used() / 3) {
            self.retain(|_, _| true);
        }
        let used = self.usage().memory;
        if self.is_dirty() {
            return Ok(());
        }
        let budget = self.share.budget.clone();
        let is_too_large = used as u64 > MAX_MEMORY;
        if self.disk.is_none() {
            self.share.set_committed(used - self.entries.garbage());
            return match is_too_large || budget.committed() > budget.limit() {
                true => Err(StoreError::OutOfMemory(budget.limit())),
                false => Ok(()),
            };
        }
        // What is above this is for the open transaction and for the database's cache.
        let is_tight = budget.used() > budget.limit() / 8 * 5;
        let evicts = is_too_large || is_tight && used >= budget.used() / budget.stores() / 4 * 3;
        let is_behind = self.unsaved.is_some_and(|(records, since)| {
            records * budget.stores() > MAX_UNSAVED_RECORDS || now - since > MAX_UNSAVED_AGE
        });
        if evicts || is_behind {
            self.save()?;
        }
        if evicts && self.stamp.is_some() {
            self.evict();
        }
        Ok(())
    }

    /// Whether memory is short, and a commit would let this store give some up.
    pub(crate) fn wants_commit(&self) -> bool {
        let budget = &self.share.budget;
        let most = match self.disk {
            Some(_) => budget.limit() / 4 * 3,
            // Garbage is freed without a commit, so it must not ask for one at every step.
            None => budget.limit().saturating_add(budget.limit() / 2),
        };
        self.is_dirty() && budget.used() > most
    }

    /// Brings the disk up to the last commit. The store must not be dirty.
    pub(crate) fn save(&mut self) -> Result<(), StoreError> {
        let Self { disk: Some(disk), stamp: Some(stamp), entries, .. } = self else {
            return Ok(());
        };
        let unsaved = entries.iter().filter(|(_, entry)| entry.flags & UNSAVED != 0);
        let mut places: Vec<(u128, Place)> =
            unsaved.map(|(place, entry)| (head(entry.key), place)).collect();
        if places.is_empty() && self.unsaved.is_none() {
            return Ok(());
        }
        places.sort_unstable_by(|(one_head, one), (other_head, other)| {
            one_head
                .cmp(other_head)
                .then_with(|| entries.get(*one).key.cmp(entries.get(*other).key))
        });
        let changes = places.iter().map(|(_, place)| entries.get(*place)).map(|entry| {
            (entry.key, (entry.flags & DELETED == 0).then_some((entry.value, entry.deadline)))
        });
        disk.save(changes, *stamp)?;
        for (_, place) in places {
            match entries.flags(place) {
                flags if *flags & DELETED == 0 => *flags = *flags & !UNSAVED | ON_DISK,
                _ => entries.remove(place),
            }
        }
        self.unsaved = None;
        Ok(())
    }

    /// Also brings the shared budget up to date.
    pub(crate) fn usage(&mut self) -> Usage {
        let memory = self.entries.used()
            + self.timers.used()
            + self.undo.len()
            + self.dirty.len() * size_of::<Place>()
            + self.disk.as_ref().map_or(0, Disk::used_memory);
        self.share.set_used(memory);
        Usage { memory, disk: self.disk.as_ref().map_or(0, Disk::used_disk) }
    }

    /// Keeps at most a third of the memory, for entries that have been used again.
    fn evict(&mut self) {
        let mut room = self.entries.used() / 3;
        self.retain(|flags, size| {
            let stays = *flags & HOT != 0 && size <= room;
            room -= size * usize::from(stays);
            *flags &= !HOT;
            stays
        });
        self.is_partial = true;
        self.usage();
    }

    fn retain(&mut self, keep: impl FnMut(&mut u8, usize) -> bool) {
        self.entries.retain(keep);
        self.timers = Timers::default();
        self.dirty.clear();
        for (place, entry) in self.entries.iter() {
            if entry.flags & DELETED == 0 {
                self.timers.add(entry.deadline, place);
            }
            self.dirty.extend((entry.flags & DIRTY != 0).then_some(place));
        }
    }
}

/// The first bytes of `key`, as a number that sorts as they do.
fn head(key: &[u8]) -> u128 {
    let (mut bytes, length) = ([0; 16], key.len().min(16));
    bytes[..length].copy_from_slice(&key[..length]);
    u128::from_be_bytes(bytes)
}
