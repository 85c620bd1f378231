//! Between a store and its changelog: what has changed, committing it, undoing it, restoring it.

use super::{DELETED, DIRTY, EXISTED, MAX_KEY, ON_DISK, Slot, Store, UNSAVED};
use crate::state::NEVER;
use crate::state::changelog::{self, Position};
use crate::state::encoding::{Malformed, Put, Reader};
use crate::state::entries::{Entry, Place};
use crate::state::error::StoreError;

impl Store {
    /// Whether anything has changed since the last commit.
    pub(crate) fn is_dirty(&self) -> bool {
        !self.dirty.is_empty()
    }

    /// Whether [`Self::next_change`] has been called since then.
    pub(crate) fn is_logging(&self) -> bool {
        self.logged > 0
    }

    /// The key and value of the next changelog record. Each changed key is given once, and the
    /// store must not change from the first call until the commit or the rollback.
    #[inline]
    pub(crate) fn next_change<'a>(
        &'a mut self,
        buffer: &'a mut Vec<u8>,
    ) -> Option<(&'a [u8], Option<&'a [u8]>)> {
        loop {
            let place = *self.dirty.get(self.logged)?;
            self.logged += 1;
            let Some(entry) = self.entries.get_live(place) else { continue };
            if entry.flags & DELETED == 0 {
                changelog::write_value(entry.value, entry.deadline, buffer);
                return Some((entry.key, Some(buffer)));
            }
            if entry.flags & EXISTED != 0 {
                return Some((entry.key, None));
            }
        }
    }

    /// Notes that the changelog holds every change, and ended at `position` at the time `now`.
    pub(crate) fn commit(&mut self, position: Position, now: i64) {
        self.advance(position, now, self.dirty.len());
        for place in std::mem::take(&mut self.dirty) {
            match self.entries.get_live(place).map(|entry| entry.flags & (DELETED | ON_DISK)) {
                Some(DELETED) => self.entries.remove(place),
                Some(_) => *self.entries.flags(place) &= !(DIRTY | EXISTED),
                None => {}
            }
        }
        (self.undo, self.logged) = (Vec::new(), 0);
    }

    /// Goes back to the last commit.
    pub(crate) fn roll_back(&mut self) {
        for place in std::mem::take(&mut self.dirty) {
            if self.entries.get_live(place).is_some() {
                self.entries.remove(place);
            }
        }
        let undo = std::mem::take(&mut self.undo);
        let mut reader = Reader(&undo);
        while let Ok(entry) = read_undo(&mut reader) {
            self.write(Slot { hash: self.entries.hash(entry.key), place: None }, entry);
        }
        (self.logged, self.growth) = (0, 0);
    }

    /// How far in its changelog the committed state is, and when that was the end.
    pub(crate) fn position(&self) -> Option<(Position, i64)> {
        self.stamp
    }

    /// Forgets everything, on disk too.
    pub(crate) fn clear(&mut self) -> Result<(), StoreError> {
        let mut disk = self.disk.take();
        let cleared =
            disk.as_mut().filter(|_| self.stamp.is_some()).map_or(Ok(()), |it| it.clear());
        *self = Self::new(&self.share.budget, disk, None);
        cleared
    }

    /// Applies a record of the changelog to a store that is not dirty.
    #[inline]
    pub(crate) fn restore(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), Malformed> {
        if key.len() > MAX_KEY {
            return Err(Malformed);
        }
        let hash = self.entries.hash(key);
        let slot = Slot { hash, place: self.entries.find(hash, key) };
        let on_disk = match slot.place {
            Some(place) => *self.entries.flags(place) & ON_DISK,
            None => ON_DISK * u8::from(self.is_partial),
        };
        let flags = UNSAVED | on_disk;
        match value.map(changelog::read_value).transpose()? {
            Some((value, deadline)) => _ = self.write(slot, Entry { key, value, deadline, flags }),
            None if on_disk == 0 => slot.place.into_iter().for_each(|it| self.entries.remove(it)),
            None => {
                self.write(
                    slot,
                    Entry { key, value: &[], deadline: NEVER, flags: flags | DELETED },
                );
            }
        }
        Ok(())
    }

    /// Notes that `records` more records have brought the store to `position`.
    pub(crate) fn advance(&mut self, position: Position, now: i64, records: usize) {
        self.stamp = Some((position, now));
        if records > 0 {
            self.unsaved.get_or_insert((0, now)).0 += records;
        }
    }

    /// Makes an entry dirty before it changes, and gives its flags.
    #[inline]
    pub(super) fn touch(&mut self, place: Place) -> u8 {
        let entry = self.entries.get(place);
        if entry.flags & DIRTY != 0 {
            return entry.flags;
        }
        // Its timer on disk may be taken before the rollback.
        self.undo.push(entry.flags | UNSAVED);
        self.undo.put_ordered(entry.deadline);
        self.undo.put_bytes(entry.key);
        self.undo.put_bytes(entry.value);
        self.dirty.push(place);
        let flags =
            entry.flags | DIRTY | UNSAVED | (EXISTED * u8::from(entry.flags & DELETED == 0));
        *self.entries.flags(place) = flags;
        flags
    }
}

fn read_undo<'a>(reader: &mut Reader<'a>) -> Result<Entry<'a>, Malformed> {
    let (flags, deadline) = (reader.byte()?, reader.ordered()?);
    Ok(Entry { flags, deadline, key: reader.bytes()?, value: reader.bytes()? })
}
