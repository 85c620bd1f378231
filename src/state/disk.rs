//! One store's entries on disk, with an index of their deadlines.
//!
//! Each save is one sorted run, which the database takes whole or not at all. So the entries and
//! their position in the changelog always agree, and no journal is written.

use std::collections::VecDeque;
use std::sync::Arc;

use fjall::{Keyspace, Slice};

use super::NEVER;
use super::changelog::{self, Position};
use super::directory::Directory;
use super::encoding::{Malformed, Put, Reader};
use super::error::StoreError;

// The first byte of each key, in the order in which they are written.
const ENTRY: u8 = b'e';
const POSITION: u8 = b'p';
const TIMER: u8 = b't';

/// The bytes of a timer before its entry's key.
const TIMER_PREFIX: usize = 9;
const TIMERS_PER_READ: usize = 1024;

/// A position, and the time at which the changelog was known to end there.
pub(super) type Stamp = (Position, i64);

/// A key, and unless it is deleted, its value and deadline.
pub(super) type Change<'a> = (&'a [u8], Option<(&'a [u8], i64)>);

pub(super) struct Disk {
    keyspace: Keyspace,
    name: String,
    /// Every timer before this key has been taken.
    next_timer: Vec<u8>,
    /// The timers from there on. `None` if they have yet to be read.
    upcoming: Option<VecDeque<Slice>>,
    /// The timers that have been taken, in order. The next save deletes them.
    taken: Vec<Slice>,
    key: Vec<u8>,
    directory: Arc<Directory>,
}

impl Disk {
    /// Also says where the entries stand, unless there are none.
    pub(super) fn open(
        directory: &Arc<Directory>,
        name: &str,
    ) -> Result<(Self, Option<Stamp>), StoreError> {
        let keyspace = directory.keyspace(name)?;
        let stored = directory.attempt(|| keyspace.get([POSITION]))?;
        let read = |bytes: Slice| {
            let mut reader = Reader(&bytes);
            Ok(((Position::read(&mut reader)?, reader.signed()?), reader.0.to_vec()))
        };
        let stored = stored.map(read).transpose();
        let (stamp, next_timer) =
            stored.map_err(|Malformed| directory.damaged("a position is malformed"))?.unzip();
        let disk = Self {
            keyspace,
            name: name.to_owned(),
            next_timer: next_timer.unwrap_or_else(|| vec![TIMER]),
            upcoming: None,
            taken: Vec::new(),
            key: Vec::new(),
            directory: directory.clone(),
        };
        Ok((disk, stamp))
    }

    pub(super) fn clear(&mut self) -> Result<(), StoreError> {
        self.directory.delete(self.keyspace.clone())?;
        (*self, _) = Self::open(&self.directory, &self.name)?;
        Ok(())
    }

    /// Shows `found` the value and the deadline of `key`, if it is there.
    pub(super) fn get<T>(
        &mut self,
        key: &[u8],
        found: impl FnOnce(&[u8], i64) -> T,
    ) -> Result<Option<T>, StoreError> {
        entry_key(key, &mut self.key);
        let Some(stored) = self.directory.attempt(|| self.keyspace.get(&self.key))? else {
            return Ok(None);
        };
        match changelog::read_value(&stored) {
            Ok((value, deadline)) => Ok(Some(found(value, deadline))),
            Err(Malformed) => Err(self.directory.damaged("an entry is malformed")),
        }
    }

    /// The deadline of the first timer that has not been taken.
    #[inline]
    pub(super) fn first_deadline(&mut self) -> Result<i64, StoreError> {
        if self.upcoming.is_none() {
            let read = || {
                let timers = self.keyspace.range(&self.next_timer[..]..).take(TIMERS_PER_READ);
                timers.map(|timer| timer.key()).collect()
            };
            self.upcoming = Some(self.directory.attempt(read)?);
        }
        let Some(timer) = self.upcoming.as_ref().and_then(VecDeque::front) else {
            return Ok(NEVER);
        };
        Reader(&timer[1..]).ordered().map_err(|_| self.directory.damaged("a timer is malformed"))
    }

    /// Takes the timer of [`Self::first_deadline`], and gives its entry's key. The entry may be gone
    /// or have another deadline. If it is there, it must be part of the next save.
    pub(super) fn take_timer(&mut self, key: &mut Vec<u8>) {
        let Some(timer) = self.upcoming.as_mut().and_then(VecDeque::pop_front) else { return };
        self.upcoming.take_if(|upcoming| upcoming.is_empty());
        key.clear();
        key.extend_from_slice(&timer[TIMER_PREFIX..]);
        self.next_timer.clear();
        self.next_timer.extend(timer.iter().chain(&[0]));
        self.taken.push(timer);
    }

    /// `changes` must be in order of key.
    pub(super) fn save<'a>(
        &mut self,
        changes: impl Iterator<Item = Change<'a>>,
        (position, as_of): Stamp,
    ) -> Result<(), StoreError> {
        let Self { keyspace, next_timer, taken, key, directory, .. } = self;
        directory.attempt(|| {
            let mut run = keyspace.start_ingestion()?;
            let (mut value, mut timers) = (Vec::new(), Vec::new());
            for (name, change) in changes {
                entry_key(name, key);
                let Some((bytes, deadline)) = change else {
                    run.write_tombstone(&key[..])?;
                    continue;
                };
                changelog::write_value(bytes, deadline, &mut value);
                run.write(&key[..], &value[..])?;
                timers.extend((deadline != NEVER).then_some((deadline, name)));
            }
            timers.sort_by_key(|(deadline, _)| *deadline);
            if let Some(first) = timers.first() {
                timer_key(*first, key);
                if key < next_timer {
                    next_timer.clone_from(key);
                }
            }
            value.clear();
            position.write(&mut value);
            value.put_signed(as_of);
            value.extend_from_slice(next_timer);
            run.write([POSITION], value)?;

            let mut taken = std::mem::take(taken).into_iter().peekable();
            for timer in timers {
                timer_key(timer, key);
                while let Some(old) = taken.next_if(|old| **old < key[..]) {
                    run.write_tombstone(old)?;
                }
                taken.next_if(|old| **old == key[..]);
                run.write(&key[..], [])?;
            }
            taken.try_for_each(|old| run.write_tombstone(old))?;
            run.finish()
        })?;
        self.upcoming = None;
        Ok(())
    }

    pub(super) fn used_memory(&self) -> usize {
        self.taken.len() * 2 * size_of::<Slice>()
    }

    pub(super) fn used_disk(&self) -> u64 {
        self.keyspace.disk_space()
    }
}

fn entry_key(key: &[u8], bytes: &mut Vec<u8>) {
    bytes.clear();
    bytes.push(ENTRY);
    bytes.extend_from_slice(key);
}

fn timer_key((deadline, key): (i64, &[u8]), bytes: &mut Vec<u8>) {
    bytes.clear();
    bytes.push(TIMER);
    bytes.put_ordered(deadline);
    bytes.extend_from_slice(key);
}
