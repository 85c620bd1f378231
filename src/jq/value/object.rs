//! The members of an object, in the order in which they were added.

use std::cell::{Cell, RefCell};

use super::{Outcome, Value};
use crate::jq::json::KeyIndex;

/// Objects up to this size are always searched from their start.
const SHORT: usize = 16;
/// Searches of a longer object before an index pays for itself.
const SEARCHES_BEFORE_INDEXING: u8 = 8;

#[derive(Default)]
pub(crate) struct Members {
    /// A removed member leaves a null key, so that the others keep their positions.
    entries: Vec<(Value, Value)>,
    removed: usize,
    searches: Cell<u8>,
    index: RefCell<KeyIndex>,
}

impl Members {
    pub(crate) fn len(&self) -> usize {
        self.entries.len() - self.removed
    }

    pub(crate) fn iter(&self) -> LiveEntries<'_> {
        LiveEntries(self.entries.iter())
    }

    #[inline]
    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        self.position(name).map(|position| &self.entries[position].1)
    }

    /// The value of the string `key`, which is added as null if it is missing.
    #[inline]
    pub(crate) fn entry(&mut self, key: Value) -> &mut Value {
        let position = self.find_or_add(key);
        &mut self.entries[position].1
    }

    /// Sets the string `key`.
    #[inline]
    pub(crate) fn set(&mut self, key: &Value, value: &Value) {
        match self.position(key.as_str().unwrap_or_default()) {
            Some(position) => self.entries[position].1 = value.clone(),
            None => self.push(key.clone(), value.clone()),
        }
    }

    /// Replaces the value of [`Self::entry`], or removes it if `renew` gives none.
    #[inline]
    pub(crate) fn update(
        &mut self,
        key: Value,
        renew: impl FnOnce(Value) -> Outcome<Option<Value>>,
    ) -> Outcome<()> {
        let position = self.find_or_add(key);
        match renew(std::mem::take(&mut self.entries[position].1))? {
            Some(new) => self.entries[position].1 = new,
            None => self.remove_at(position),
        }
        Ok(())
    }

    #[inline]
    fn find_or_add(&mut self, key: Value) -> usize {
        self.position(key.as_str().unwrap_or_default()).unwrap_or_else(|| {
            self.push(key, Value::Null);
            self.entries.len() - 1
        })
    }

    /// Adds a string `key` that is known to be missing.
    #[inline(always)]
    pub(crate) fn push(&mut self, key: Value, value: Value) {
        self.entries.push((key, value));
        if !self.index.get_mut().is_empty() {
            self.index_last();
        }
    }

    /// Fills an empty object with members whose keys differ.
    #[inline(always)]
    pub(super) fn fill(&mut self, members: impl Iterator<Item = (Value, Value)>) {
        self.entries.extend(members);
    }

    #[inline(never)]
    fn index_last(&mut self) {
        let (index, position) = (self.index.get_mut(), self.entries.len() - 1);
        if index.has_room_for(position + 1) {
            let name = self.entries[position].0.as_str().unwrap_or_default();
            index.find_or_add(name, position, |_| None);
        } else {
            index.clear();
        }
    }

    pub(crate) fn remove(&mut self, name: &str) {
        if let Some(position) = self.position(name) {
            self.remove_at(position);
        }
    }

    fn remove_at(&mut self, position: usize) {
        self.entries[position] = (Value::Null, Value::Null);
        self.removed += 1;
        if self.removed > SHORT.max(self.len()) {
            self.entries.retain(|(key, _)| !key.is_null());
            self.removed = 0;
            self.index.get_mut().clear();
        }
    }

    #[inline]
    fn position(&self, name: &str) -> Option<usize> {
        if self.entries.len() > SHORT {
            if self.searches.get() >= SEARCHES_BEFORE_INDEXING {
                return self.indexed_position(name);
            }
            self.searches.set(self.searches.get() + 1);
        }
        self.entries.iter().position(|(key, _)| key.equals_text(name))
    }

    #[inline(never)]
    fn indexed_position(&self, name: &str) -> Option<usize> {
        let key_at = |position: usize| self.entries[position].0.as_str();
        let mut index = self.index.borrow_mut();
        if index.is_empty() {
            index.rebuild(self.entries.len(), key_at);
        }
        index.find(name, key_at)
    }

    /// Forgets all but the entries, which the caller must clear.
    #[inline]
    pub(super) fn reset(&mut self) -> &mut Vec<(Value, Value)> {
        self.removed = 0;
        self.searches.set(0);
        self.index.get_mut().clear();
        &mut self.entries
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.entries.capacity() * size_of::<(Value, Value)>()
    }
}

impl Clone for Members {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        self.reset().clear();
        self.entries.extend(source.iter().cloned());
    }
}

#[derive(Clone)]
pub(crate) struct LiveEntries<'a>(std::slice::Iter<'a, (Value, Value)>);

impl<'a> Iterator for LiveEntries<'a> {
    type Item = &'a (Value, Value);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.find(|(key, _)| !key.is_null())
    }
}
