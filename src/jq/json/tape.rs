//! A JSON text and the flat array of nodes that describes it.

use std::cell::{Cell, RefCell};

use foldhash::HashMap;

use super::KeyIndex;
use super::long::Chunks;
use crate::jq::limits;

/// Containers up to this size are always searched from their start.
const SHORT: usize = 24;
/// Searches of longer containers before indexes pay for themselves.
const SEARCHES_BEFORE_INDEXING: u32 = 8;

/// In jq's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Shape {
    Null,
    False,
    True,
    Number,
    /// A string that is its own text. The span leaves out the quotes.
    String,
    /// A string with escapes. The span leaves out the quotes.
    Escaped,
    /// A key that had escapes. The span lies in [`Document::decoded_keys`].
    DecodedKey,
    Array,
    /// An array whose elements are [not on the tape](super::long).
    LongArray,
    Object,
}

/// One value, or one key. A container is followed by its children, an object's as key and value.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Node {
    pub(super) start: u32,
    pub(super) end: u32,
    /// Nodes from this one to its next sibling.
    pub(super) size: u32,
    /// Children, or `u16::MAX` if that many or more. For a key, a label that it shares with the other
    /// keys of its object and with none below them, or else zero.
    pub(super) count: u16,
    pub(super) shape: Shape,
    /// Whether the span is just what jq would print, and so can be copied.
    pub(super) canonical: bool,
}

/// A container whose end the scanner has not reached. With no padding, it stays in registers.
#[derive(Clone, Copy, Default)]
pub(super) struct Open {
    pub(super) node: u32,
    pub(super) count: u32,
    /// A bit for each key so far, or one for a long array.
    pub(super) seen: u64,
    /// The bits that two keys had, which may therefore be equal.
    pub(super) repeated: u64,
    /// The byte that closes it; zero for the text as a whole.
    pub(super) closer: u32,
    /// A hash of the keys that lead to the next one.
    pub(super) context: u32,
}

#[derive(Default)]
pub(crate) struct Document {
    /// The JSON text, then zeros that let the scanner read whole vectors.
    pub(super) text: String,
    pub(super) nodes: Vec<Node>,
    pub(super) spare_nodes: Vec<Node>,
    pub(super) decoded_keys: String,
    pub(super) open: Vec<Open>,
    pub(super) spare_index: KeyIndex,
    /// Whether the general scanner has met a key twice in one object.
    pub(super) has_merged_keys: bool,
    /// Set by a reader that knows no long arrays.
    pub(super) keeps_all_nodes: bool,
    pub(super) cuts_arrays: bool,
    pub(super) chunks: Chunks,
    /// No value lies inside more containers than this.
    pub(in crate::jq) nesting: usize,
    /// How many labels its keys have, beyond those that a scan gives.
    pub(super) extra_labels: usize,
    long_searches: Cell<u32>,
    indexes: RefCell<HashMap<u32, Index>>,
}

/// A key that is looked for again and again.
#[derive(Clone)]
pub(crate) struct Name {
    text: Box<str>,
    /// Its first 16 bytes, and which of them it has.
    head: u128,
    mask: u128,
}

impl Name {
    pub(crate) fn new(text: String) -> Self {
        let first = || text.bytes().take(16).rev();
        let head = first().fold(0, |head, byte| head << 8 | u128::from(byte));
        Self { head, mask: first().fold(0, |mask, _| mask << 8 | 0xff), text: text.into() }
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.text
    }
}

/// Direct access to the children of a long container.
struct Index {
    children: Vec<u32>,
    keys: KeyIndex,
}

impl Document {
    pub(crate) fn clear(&mut self) {
        self.text.clear();
        self.nodes.clear();
        self.decoded_keys.clear();
        (self.nesting, self.extra_labels) = (0, 0);
        if std::mem::take(&mut self.cuts_arrays) {
            self.chunks = Chunks::default();
        }
        if self.long_searches.take() > 0 {
            self.indexes.get_mut().clear();
        }
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.text.len() + self.nodes.len() * size_of::<Node>()
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.text.capacity()
            + (self.nodes.capacity() + self.spare_nodes.capacity()) * size_of::<Node>()
    }

    #[inline]
    pub(super) fn node(&self, at: u32) -> &Node {
        &self.nodes[at as usize]
    }

    #[inline]
    pub(crate) fn shape(&self, at: u32) -> Shape {
        self.node(at).shape
    }

    /// The node that follows this one and all within it.
    pub(crate) fn after(&self, at: u32) -> u32 {
        at + self.node(at).size
    }

    /// The text of a node.
    #[inline]
    pub(crate) fn span(&self, at: u32) -> &str {
        self.node(at).span(&self.text, &self.decoded_keys)
    }

    /// Every tape ends with a null, a false and a true, which are not part of its value.
    #[inline]
    pub(crate) fn null(&self) -> u32 {
        self.nodes.len() as u32 - 3
    }

    #[inline]
    pub(crate) fn boolean(&self, truth: bool) -> u32 {
        self.null() + 1 + u32::from(truth)
    }

    #[inline]
    pub(crate) fn is_true(&self, at: u32) -> bool {
        !matches!(self.shape(at), Shape::Null | Shape::False)
    }

    /// Whether the node is a container whose text is just what jq would print.
    #[cfg(feature = "avro")]
    #[inline]
    pub(crate) fn is_printed_container(&self, at: u32) -> bool {
        let node = self.node(at);
        node.canonical && matches!(node.shape, Shape::Array | Shape::Object)
    }

    /// The text of any node but a decoded key, without the checks that a `str` needs.
    #[inline(always)]
    pub(crate) fn bytes(&self, at: u32) -> &[u8] {
        let node = self.node(at);
        &self.text.as_bytes()[node.start as usize..node.end as usize]
    }

    /// The first eight bytes from the start of a node, and its length.
    #[inline(always)]
    pub(crate) fn word(&self, at: u32) -> Option<(u64, usize)> {
        let node = self.node(at);
        let word = self.text.as_bytes().get(node.start as usize..)?.first_chunk()?;
        Some((u64::from_le_bytes(*word), (node.end - node.start) as usize))
    }

    #[inline]
    pub(crate) fn count(&self, at: u32) -> usize {
        match self.node(at).count {
            u16::MAX => self.with_index(at, |index| index.children.len()),
            count => count.into(),
        }
    }

    /// An array's elements, or an object's values. Each value's key is the node before it.
    #[inline]
    pub(crate) fn children(&self, at: u32) -> Children<'_> {
        let node = self.node(at);
        let keyed = u32::from(node.shape == Shape::Object);
        Children { nodes: &self.nodes, next: at + 1, end: at + node.size, keyed }
    }

    #[inline]
    pub(crate) fn element(&self, array: u32, position: usize) -> Option<u32> {
        if position > SHORT && self.wants_index() {
            return self.with_index(array, |index| index.children.get(position).copied());
        }
        self.children(array).nth(position)
    }

    /// None also if the node is not an object.
    #[inline]
    pub(crate) fn field(&self, object: u32, name: &str) -> Option<u32> {
        if self.shape(object) != Shape::Object {
            return None;
        }
        if self.is_long(object) && self.wants_index() {
            return self.indexed_field(object, name);
        }
        self.children(object).find(|&value| self.equals_text(value - 1, name))
    }

    /// Whether the text of a node is `name`.
    #[inline(always)]
    pub(crate) fn equals_text(&self, at: u32, name: &str) -> bool {
        let node = self.node(at);
        (node.end - node.start) as usize == name.len() && self.span(at) == name
    }

    /// As [`Self::field`] of an object. `hint` is how far into its object the key lay the last time.
    #[inline(always)]
    pub(crate) fn member(&self, object: u32, name: &Name, hint: &Cell<u32>) -> Option<u32> {
        let offset = hint.get();
        if let Some([own, first, ..]) = self.nodes.get(object as usize..)
            && offset < own.size
            && let Some(key) = self.nodes.get(object as usize + offset as usize)
            && (key.count, key.shape) == (first.count, Shape::String)
            && key.count != 0
            && name.len() <= 16
            && self.has_head(key, name)
        {
            return Some(object + offset + 1);
        }
        self.search(object, name).inspect(|value| hint.set(value - 1 - object))
    }

    /// Whether a key that has no escapes has the length and the first 16 bytes of `name`.
    #[inline(always)]
    fn has_head(&self, key: &Node, name: &Name) -> bool {
        let head =
            || self.text.as_bytes().get(key.start as usize..key.start as usize + 16)?.as_array();
        (key.end - key.start) as usize == name.len()
            && head().is_some_and(|head| u128::from_le_bytes(*head) & name.mask == name.head)
    }

    #[inline(never)]
    fn search(&self, object: u32, name: &Name) -> Option<u32> {
        if name.len() > 16 || !self.decoded_keys.is_empty() {
            return self.field(object, name);
        }
        if self.is_long(object) && self.wants_index() {
            return self.indexed_field(object, name);
        }
        self.children(object).find(|value| self.has_head(self.node(value - 1), name))
    }

    #[inline(never)]
    fn indexed_field(&self, object: u32, name: &str) -> Option<u32> {
        self.with_index(object, |Index { children, keys }| {
            let key_at = |position: usize| Some(self.span(children[position] - 1));
            if keys.is_empty() {
                keys.rebuild(children.len(), key_at);
            }
            keys.find(name, key_at).map(|position| children[position])
        })
    }

    /// The count alone is too high for an object of which only parts are on the tape.
    #[inline(always)]
    fn is_long(&self, object: u32) -> bool {
        let node = self.node(object);
        usize::from(node.count) > SHORT && node.size as usize > 2 * SHORT
    }

    fn wants_index(&self) -> bool {
        self.long_searches.set(self.long_searches.get().saturating_add(1));
        self.long_searches.get() > SEARCHES_BEFORE_INDEXING
    }

    #[inline(never)]
    fn with_index<T>(&self, at: u32, read: impl FnOnce(&mut Index) -> T) -> T {
        self.long_searches.set(self.long_searches.get().max(1));
        let mut indexes = self.indexes.borrow_mut();
        read(indexes.entry(at).or_insert_with(|| {
            let children: Vec<u32> = self.children(at).collect();
            limits::spend(children.len() / 8);
            Index { children, keys: KeyIndex::default() }
        }))
    }
}

impl Node {
    #[inline]
    pub(super) fn span<'a>(&self, text: &'a str, decoded_keys: &'a str) -> &'a str {
        let source = if self.shape == Shape::DecodedKey { decoded_keys } else { text };
        &source[self.start as usize..self.end as usize]
    }
}

#[derive(Clone)]
pub(crate) struct Children<'a> {
    nodes: &'a [Node],
    next: u32,
    end: u32,
    keyed: u32,
}

impl Iterator for Children<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        if self.next >= self.end {
            return None;
        }
        let child = self.next + self.keyed;
        self.next = child + self.nodes[child as usize].size;
        Some(child)
    }
}
