//! Reading and changing the entries of a store.

mod spill;
mod transaction;

use std::sync::Arc;

use super::NEVER;
use super::budget::{MemoryBudget, Share};
use super::directory::Directory;
use super::disk::{Disk, Stamp};
use super::entries::{Entries, Entry, Place};
use super::error::StoreError;
use super::timers::Timers;

/// The longest key.
pub(crate) const MAX_KEY: usize = 60 << 10;

/// A tombstone, which the changelog or the disk has yet to get.
const DELETED: u8 = 1;
/// Changed since the last commit.
const DIRTY: u8 = 2;
/// Dirty, and had a value at the last commit.
const EXISTED: u8 = 4;
/// Must be part of the next save.
const UNSAVED: u8 = 8;
/// The disk may have a value for it.
const ON_DISK: u8 = 16;
/// Found in memory since the last eviction.
const HOT: u8 = 32;

pub(crate) struct Store {
    entries: Entries,
    timers: Timers,
    /// The entries with [`DIRTY`], among others that have moved since.
    dirty: Vec<Place>,
    /// How many of those have been given to the changelog.
    logged: usize,
    /// What the dirty entries were at the last commit, if they were in memory.
    undo: Vec<u8>,
    /// Of what is committed. `None` until there is anything.
    stamp: Option<Stamp>,
    disk: Option<Disk>,
    /// Whether the disk has entries that memory does not.
    is_partial: bool,
    /// The changelog's records since the last save, and the time of the first.
    unsaved: Option<(usize, i64)>,
    /// How many keys the operator has added, less those that it has deleted, since this was taken.
    growth: i64,
    share: Share,
}

/// The outcome of a lookup. It is valid until that key is changed.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    hash: u32,
    place: Option<Place>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) memory: usize,
    pub(crate) disk: u64,
}

impl Store {
    /// With a directory, it begins with whatever that holds under `name`.
    pub(crate) fn open(
        budget: &MemoryBudget,
        directory: Option<&Arc<Directory>>,
        name: &str,
    ) -> Result<Self, StoreError> {
        let (disk, stamp) = directory.map(|it| Disk::open(it, name)).transpose()?.unzip();
        Ok(Self::new(budget, disk, stamp.flatten()))
    }

    fn new(budget: &MemoryBudget, disk: Option<Disk>, stamp: Option<Stamp>) -> Self {
        Self {
            entries: Entries::default(),
            timers: Timers::default(),
            dirty: Vec::new(),
            logged: 0,
            undo: Vec::new(),
            stamp,
            disk,
            is_partial: stamp.is_some(),
            unsaved: None,
            growth: 0,
            share: budget.share(),
        }
    }

    #[inline]
    pub(crate) fn find(&mut self, key: &[u8]) -> Result<Slot, StoreError> {
        let hash = self.entries.hash(key);
        let place = match self.entries.find(hash, key) {
            Some(place) => {
                *self.entries.flags(place) |= HOT;
                Some(place)
            }
            None if self.is_partial => self.load(hash, key)?,
            None => None,
        };
        Ok(Slot { hash, place })
    }

    #[inline]
    pub(crate) fn value(&self, slot: Slot) -> Option<&[u8]> {
        self.entry(slot).map(|entry| entry.value)
    }

    #[inline]
    pub(crate) fn deadline(&self, slot: Slot) -> i64 {
        self.entry(slot).map_or(NEVER, |entry| entry.deadline)
    }

    /// `slot` must be that of `key`, which has at most [`MAX_KEY`] bytes.
    #[inline]
    pub(crate) fn put(&mut self, slot: Slot, key: &[u8], value: &[u8], deadline: i64) {
        self.growth += i64::from(self.entry(slot).is_none());
        let flags = slot.place.map_or(DIRTY | UNSAVED, |place| self.touch(place) & !DELETED);
        let place = self.write(slot, Entry { key, value, deadline, flags });
        if Some(place) != slot.place {
            self.dirty.push(place);
        }
    }

    #[inline]
    pub(crate) fn delete(&mut self, slot: Slot) {
        let Some(place) = slot.place.filter(|_| self.entry(slot).is_some()) else { return };
        self.growth -= 1;
        match self.touch(place) & (EXISTED | ON_DISK) {
            0 => self.entries.remove(place),
            _ => *self.entries.flags(place) |= DELETED,
        }
    }

    /// The entry with the earliest deadline, if that is at most `time`. Its key replaces `key`.
    /// It is given again until it is deleted or gets a later deadline.
    pub(crate) fn next_due(
        &mut self,
        time: i64,
        key: &mut Vec<u8>,
    ) -> Result<Option<Slot>, StoreError> {
        loop {
            let first = self.timers.first().filter(|(deadline, _)| *deadline <= time);
            if let Some(disk) = &mut self.disk
                && disk.first_deadline()? <= first.map_or(time.min(NEVER - 1), |(it, _)| it - 1)
            {
                disk.take_timer(key);
                // Loading it sets its timer in memory.
                if let Some(place) = self.find(key)?.place {
                    *self.entries.flags(place) |= UNSAVED;
                }
                continue;
            }
            let Some((deadline, place)) = first else { return Ok(None) };
            match self.entries.get_live(place).filter(|entry| entry.flags & DELETED == 0) {
                Some(entry) if entry.deadline <= deadline => {
                    key.clear();
                    key.extend_from_slice(entry.key);
                    return Ok(Some(Slot { hash: self.entries.hash(key), place: Some(place) }));
                }
                Some(entry) => self.timers.add(entry.deadline, place),
                None => {}
            }
            self.timers.remove_first();
        }
    }

    /// No entry has an earlier deadline than this.
    pub(crate) fn first_deadline(&mut self) -> Result<i64, StoreError> {
        let on_disk = self.disk.as_mut().map_or(Ok(NEVER), Disk::first_deadline)?;
        Ok(self.timers.first().map_or(NEVER, |(deadline, _)| deadline).min(on_disk))
    }

    /// By how many keys the store has grown since the last call.
    pub(crate) fn take_growth(&mut self) -> i64 {
        std::mem::take(&mut self.growth)
    }

    #[inline]
    fn entry(&self, slot: Slot) -> Option<Entry<'_>> {
        Some(self.entries.get(slot.place?)).filter(|entry| entry.flags & DELETED == 0)
    }

    /// Sets an entry and its timer.
    #[inline]
    fn write(&mut self, slot: Slot, entry: Entry<'_>) -> Place {
        let timer = self.deadline(slot);
        let place = match slot.place {
            Some(place) => self.entries.replace(place, slot.hash, entry),
            None => self.entries.insert(slot.hash, entry),
        };
        if Some(place) != slot.place || entry.deadline < timer {
            self.timers.add(entry.deadline, place);
        }
        place
    }

    fn load(&mut self, hash: u32, key: &[u8]) -> Result<Option<Place>, StoreError> {
        let Self { disk: Some(disk), entries, timers, .. } = self else { return Ok(None) };
        disk.get(key, |value, deadline| {
            let place = entries.insert(hash, Entry { key, value, deadline, flags: ON_DISK });
            timers.add(deadline, place);
            place
        })
    }
}
