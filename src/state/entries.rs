//! A hash table whose entries lie end to end in one buffer.
//!
//! An entry costs no allocation, its size is known exactly, and memory that is given up really goes
//! back to the system. A value is overwritten where it lies if it fits, and otherwise moves to the
//! end, leaving garbage until the next [`Entries::retain`].

use std::hash::BuildHasher;

use hashbrown::HashTable;

/// Entries begin at multiples of this, so that 32 bits can point into 32 GiB.
const UNIT: usize = 8;

// An entry is these fields, then its key, its value, and room for the value to grow.
const FLAGS: usize = 0;
const KEY_LENGTH: usize = 1;
const VALUE_LENGTH: usize = 3;
const UNITS: usize = 7;
const DEADLINE: usize = 11;
const HEADER: usize = 19;

/// The flag of garbage. All others belong to the caller.
const DEAD: u8 = 0x80;

/// Where an entry lies. It is valid until that entry moves, or until [`Entries::retain`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place(u32);

#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) value: &'a [u8],
    pub(crate) deadline: i64,
    pub(crate) flags: u8,
}

/// With the hash in it, the table grows without touching any entry.
#[derive(Clone, Copy)]
struct Link {
    place: Place,
    hash: u32,
}

#[derive(Default)]
pub(crate) struct Entries {
    bytes: Vec<u8>,
    index: HashTable<Link>,
    hasher: foldhash::fast::RandomState,
    garbage: usize,
}

impl Place {
    #[inline]
    fn start(self) -> usize {
        self.0 as usize * UNIT
    }

    fn at(start: usize) -> Self {
        Self(u32::try_from(start / UNIT).expect("a store stays below 32 GiB"))
    }
}

impl Entries {
    #[inline]
    pub(crate) fn hash(&self, key: &[u8]) -> u32 {
        self.hasher.hash_one(key) as u32
    }

    #[inline]
    pub(crate) fn find(&self, hash: u32, key: &[u8]) -> Option<Place> {
        let is_it = |link: &Link| link.hash == hash && self.get(link.place).key == key;
        self.index.find(spread(hash), is_it).map(|link| link.place)
    }

    #[inline]
    pub(crate) fn get(&self, place: Place) -> Entry<'_> {
        let (header, rest) = self.bytes[place.start()..].split_at(HEADER);
        let (key, rest) = rest.split_at(u16::from_le_bytes(field(header, KEY_LENGTH)).into());
        let value = &rest[..u32::from_le_bytes(field(header, VALUE_LENGTH)) as usize];
        let deadline = i64::from_le_bytes(field(header, DEADLINE));
        Entry { key, value, deadline, flags: header[FLAGS] }
    }

    /// `None` if the entry has been removed, or has moved.
    #[inline]
    pub(crate) fn get_live(&self, place: Place) -> Option<Entry<'_>> {
        Some(self.get(place)).filter(|entry| entry.flags & DEAD == 0)
    }

    #[inline]
    pub(crate) fn flags(&mut self, place: Place) -> &mut u8 {
        &mut self.bytes[place.start() + FLAGS]
    }

    /// Adds an entry whose key is not there yet. The key must be shorter than 64 KiB.
    #[inline]
    pub(crate) fn insert(&mut self, hash: u32, entry: Entry<'_>) -> Place {
        let place = self.append(entry, 0);
        self.index.insert_unique(spread(hash), Link { place, hash }, |link| spread(link.hash));
        place
    }

    /// Replaces the entry at `place`, which has the same key, and says where it lies now.
    #[inline]
    pub(crate) fn replace(&mut self, place: Place, hash: u32, entry: Entry<'_>) -> Place {
        let (size, value_start) = (self.size(place), HEADER + entry.key.len());
        if value_start + entry.value.len() <= size {
            let bytes = &mut self.bytes[place.start()..][..size];
            bytes[..HEADER].copy_from_slice(&header(entry, size));
            bytes[value_start..][..entry.value.len()].copy_from_slice(entry.value);
            return place;
        }
        // What has grown once will probably grow again.
        let moved = self.append(entry, entry.value.len() / 4);
        if let Some(link) = self.index.find_mut(spread(hash), |link| link.place == place) {
            link.place = moved;
        }
        self.abandon(place);
        moved
    }

    pub(crate) fn remove(&mut self, place: Place) {
        let hash = self.hash(self.get(place).key);
        if let Ok(link) = self.index.find_entry(spread(hash), |link| link.place == place) {
            link.remove();
        }
        self.abandon(place);
    }

    /// Every entry, in the order in which they were placed.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Place, Entry<'_>)> {
        let mut start = 0;
        let places = std::iter::from_fn(move || {
            let place = (start < self.bytes.len()).then(|| Place::at(start))?;
            start += self.size(place);
            Some(place)
        });
        places.filter_map(|place| Some((place, self.get_live(place)?)))
    }

    /// Keeps the entries that `keep` chooses by their flags and size, and frees all the rest.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&mut u8, usize) -> bool) {
        let (mut start, mut end, mut count) = (0, 0, 0);
        while start < self.bytes.len() {
            let size = self.size(Place::at(start));
            let flags = &mut self.bytes[start + FLAGS];
            if *flags & DEAD == 0 && keep(flags, size) {
                self.bytes.copy_within(start..start + size, end);
                (end, count) = (end + size, count + 1);
            }
            start += size;
        }
        self.bytes.truncate(end);
        self.bytes.shrink_to_fit();
        // The old table goes first, so that the two are never held together.
        (self.index, self.garbage) = (HashTable::new(), 0);
        let mut index = HashTable::with_capacity(count);
        for (place, entry) in self.iter() {
            let hash = self.hash(entry.key);
            index.insert_unique(spread(hash), Link { place, hash }, |link| spread(link.hash));
        }
        self.index = index;
    }

    /// Removes every entry, and keeps the memory.
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.index.clear();
        self.garbage = 0;
    }

    /// The bytes in use, garbage included.
    pub(crate) fn used(&self) -> usize {
        self.bytes.len() + self.index.allocation_size()
    }

    pub(crate) fn garbage(&self) -> usize {
        self.garbage
    }

    #[inline]
    fn append(&mut self, entry: Entry<'_>, room: usize) -> Place {
        let start = self.bytes.len();
        let size = (HEADER + entry.key.len() + entry.value.len() + room).next_multiple_of(UNIT);
        self.bytes.reserve(size);
        for part in [&header(entry, size), entry.key, entry.value] {
            self.bytes.extend_from_slice(part);
        }
        self.bytes.resize(start + size, 0);
        Place::at(start)
    }

    fn abandon(&mut self, place: Place) {
        *self.flags(place) = DEAD;
        self.garbage += self.size(place);
    }

    #[inline]
    fn size(&self, place: Place) -> usize {
        u32::from_le_bytes(field(&self.bytes[place.start()..], UNITS)) as usize * UNIT
    }
}

#[inline]
fn header(entry: Entry<'_>, size: usize) -> [u8; HEADER] {
    let mut header = [0; HEADER];
    header[FLAGS] = entry.flags;
    header[KEY_LENGTH..VALUE_LENGTH].copy_from_slice(&(entry.key.len() as u16).to_le_bytes());
    header[VALUE_LENGTH..UNITS].copy_from_slice(&(entry.value.len() as u32).to_le_bytes());
    header[UNITS..DEADLINE].copy_from_slice(&((size / UNIT) as u32).to_le_bytes());
    header[DEADLINE..].copy_from_slice(&entry.deadline.to_le_bytes());
    header
}

#[inline(always)]
fn field<const N: usize>(header: &[u8], at: usize) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(&header[at..at + N]);
    bytes
}

/// The table takes its bucket from the low bits of a hash, and its tag from the high ones.
#[inline(always)]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
