//! A collection whose elements are entries of their own.
//!
//! So it can outgrow a record, and a change costs one element in time and in the changelog. The
//! elements fill numbered slots with no gaps, which lets them be read without a range scan. Where
//! they must be found by value, each also has a member entry with its slot and its count.

use sha2::{Digest, Sha256};

use super::{Fault, prefix};
use crate::state::{Malformed, NEVER, Put, Reader, Slot, Store};

/// A longer element is known by its hash.
const MAX_PLAIN_MEMBER: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BagKind {
    /// Elements are only ever added.
    List,
    /// The same, but each is kept once.
    Set,
    /// Each is kept once, with a count, and can be taken back.
    Counted,
}

/// What a group's state holds of a bag.
#[derive(Clone, Copy, Default)]
pub(super) struct Bag {
    /// Unique in its store, once the bag has had an element.
    id: u64,
    pub(super) len: u64,
}

impl Bag {
    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { id: reader.unsigned()?, len: reader.unsigned()? })
    }

    pub(super) fn write(self, bytes: &mut Vec<u8>) {
        bytes.put_unsigned(self.id);
        bytes.put_unsigned(self.len);
    }
}

/// The buffers for working on bags.
#[derive(Default)]
pub(super) struct Bags {
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Bags {
    pub(super) fn add(
        &mut self,
        store: &mut Store,
        bag: &mut Bag,
        kind: BagKind,
        element: &[u8],
    ) -> Result<(), Fault> {
        if bag.id == 0 {
            bag.id = self.next_id(store)?;
        }
        if kind != BagKind::List {
            match self.member(store, *bag, element)? {
                (_, Some(_)) if kind == BagKind::Set => return Ok(()),
                (slot, Some((index, count))) => {
                    self.put_member(store, slot, index, count + 1);
                    return Ok(());
                }
                (slot, None) => self.put_member(store, slot, bag.len, 1),
            }
        }
        let slot = self.slot(store, *bag, bag.len)?;
        store.put(slot, &self.key, element, NEVER);
        bag.len += 1;
        Ok(())
    }

    /// Takes back one copy from a counted bag. Returns whether that was the last.
    pub(super) fn remove(
        &mut self,
        store: &mut Store,
        bag: &mut Bag,
        element: &[u8],
    ) -> Result<bool, Fault> {
        let (slot, Some((index, count))) = self.member(store, *bag, element)? else {
            return Err(Fault::Malformed);
        };
        if count > 1 {
            self.put_member(store, slot, index, count - 1);
            return Ok(false);
        }
        store.delete(slot);
        bag.len = bag.len.checked_sub(1).ok_or(Malformed)?;
        let last = self.take(store, *bag, bag.len)?;
        if index < bag.len {
            let slot = self.slot(store, *bag, index)?;
            store.put(slot, &self.key, &last, NEVER);
            let (slot, member) = self.member(store, *bag, &last)?;
            self.put_member(store, slot, index, member.ok_or(Malformed)?.1);
        }
        Ok(true)
    }

    pub(super) fn get<'s>(
        &mut self,
        store: &'s mut Store,
        bag: Bag,
        index: u64,
    ) -> Result<&'s [u8], Fault> {
        let slot = self.slot(store, bag, index)?;
        Ok(store.value(slot).ok_or(Malformed)?)
    }

    /// How often a counted bag holds `element`, which it has in one slot.
    pub(super) fn copies(
        &mut self,
        store: &mut Store,
        bag: Bag,
        element: &[u8],
    ) -> Result<u64, Fault> {
        let (_, member) = self.member(store, bag, element)?;
        Ok(member.ok_or(Malformed)?.1)
    }

    /// One bag with the elements of both. Only the smaller one is moved.
    pub(super) fn unite(
        &mut self,
        store: &mut Store,
        mut both: [Bag; 2],
        kind: BagKind,
    ) -> Result<Bag, Fault> {
        both.sort_by_key(|bag| bag.len);
        let [smaller, mut larger] = both;
        for index in 0..smaller.len {
            let element = self.forget(store, smaller, kind, index)?;
            self.add(store, &mut larger, kind, &element)?;
        }
        Ok(larger)
    }

    pub(super) fn delete(
        &mut self,
        store: &mut Store,
        bag: Bag,
        kind: BagKind,
    ) -> Result<(), Fault> {
        (0..bag.len).try_for_each(|index| self.forget(store, bag, kind, index).map(drop))
    }

    /// Deletes an element's slot and its member, and gives the element.
    fn forget(
        &mut self,
        store: &mut Store,
        bag: Bag,
        kind: BagKind,
        index: u64,
    ) -> Result<Vec<u8>, Fault> {
        let element = self.take(store, bag, index)?;
        if kind != BagKind::List {
            let (slot, _) = self.member(store, bag, &element)?;
            store.delete(slot);
        }
        Ok(element)
    }

    fn take(&mut self, store: &mut Store, bag: Bag, index: u64) -> Result<Vec<u8>, Fault> {
        let slot = self.slot(store, bag, index)?;
        let element = store.value(slot).ok_or(Malformed)?.to_vec();
        store.delete(slot);
        Ok(element)
    }

    /// A number that this store has not given before, and that is greater than those it has.
    pub(super) fn next_id(&mut self, store: &mut Store) -> Result<u64, Fault> {
        let slot = store.find(&[prefix::BAG_COUNT])?;
        let id = store.value(slot).map_or(Ok(0), |count| Reader(count).unsigned())? + 1;
        self.value.clear();
        self.value.put_unsigned(id);
        store.put(slot, &[prefix::BAG_COUNT], &self.value, NEVER);
        Ok(id)
    }

    fn slot(&mut self, store: &mut Store, bag: Bag, index: u64) -> Result<Slot, Fault> {
        self.begin_key(prefix::BAG_SLOT, bag);
        self.key.put_unsigned(index);
        Ok(store.find(&self.key)?)
    }

    /// Also gives the element's index and count, if it is there.
    fn member(
        &mut self,
        store: &mut Store,
        bag: Bag,
        element: &[u8],
    ) -> Result<(Slot, Option<(u64, u64)>), Fault> {
        self.begin_key(prefix::BAG_MEMBER, bag);
        self.key.push(u8::from(element.len() > MAX_PLAIN_MEMBER));
        match element.len() {
            ..=MAX_PLAIN_MEMBER => self.key.extend_from_slice(element),
            _ => self.key.extend_from_slice(&Sha256::digest(element)),
        }
        let slot = store.find(&self.key)?;
        let Some(mut reader) = store.value(slot).map(Reader) else { return Ok((slot, None)) };
        Ok((slot, Some((reader.unsigned()?, reader.unsigned()?))))
    }

    /// Must follow the call of [`Self::member`] that gave `slot`.
    fn put_member(&mut self, store: &mut Store, slot: Slot, index: u64, count: u64) {
        self.value.clear();
        self.value.put_unsigned(index);
        self.value.put_unsigned(count);
        store.put(slot, &self.key, &self.value, NEVER);
    }

    fn begin_key(&mut self, prefix: u8, bag: Bag) {
        self.key.clear();
        self.key.push(prefix);
        self.key.put_unsigned(bag.id);
    }
}
