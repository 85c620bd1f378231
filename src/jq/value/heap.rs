//! Shared, recycled storage for the values that a filter builds.
//!
//! A body that loses its last owner goes back to a pool on its thread, so a filter in its steady
//! state allocates nothing. Every body counts towards the size limit while it lives.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;
use std::thread::LocalKey;

use super::Value;
use super::object::Members;
use super::slice::Slice;
use crate::jq::json::Document;
use crate::jq::limits;

/// What a body costs before it holds anything.
const OVERHEAD: usize = 96;
/// The most memory that each of a thread's pools keeps.
const POOL_BYTES: usize = 1 << 20;
/// Values nested deeper than this are dropped from a list, not by recursion.
const DEEPEST_DROP: usize = 32;

pub(crate) type Text = Shared<String>;
pub(crate) type Array = Shared<Vec<Value>>;
pub(crate) type Object = Shared<Members>;

pub(crate) struct Shared<T: Content>(Rc<Body<T>>);

#[derive(Default)]
struct Body<T> {
    content: T,
    charged: usize,
}

pub(crate) struct Pool<T> {
    bodies: Vec<Rc<Body<T>>>,
    bytes: usize,
}

pub(crate) trait Content: Default + 'static {
    const POOL: &'static LocalKey<RefCell<Pool<Self>>>;

    fn used_bytes(&self) -> usize;
    fn allocated_bytes(&self) -> usize;
    fn clear(&mut self);
}

thread_local! {
    static TEXTS: RefCell<Pool<String>> = const { Pool::new() };
    static ARRAYS: RefCell<Pool<Vec<Value>>> = const { Pool::new() };
    static SLICES: RefCell<Pool<Slice>> = const { Pool::new() };
    static OBJECTS: RefCell<Pool<Members>> = const { Pool::new() };
    static DOCUMENTS: RefCell<Pool<Document>> = const { Pool::new() };
    static DROP_DEPTH: Cell<usize> = const { Cell::new(0) };
    static POSTPONED: RefCell<Vec<Value>> = const { RefCell::new(Vec::new()) };
}

impl<T> Pool<T> {
    const fn new() -> RefCell<Self> {
        RefCell::new(Self { bodies: Vec::new(), bytes: 0 })
    }
}

impl<T: Content> Shared<T> {
    #[inline]
    pub(crate) fn new() -> Self {
        let recycled = T::POOL.try_with(|pool| {
            let mut pool = pool.borrow_mut();
            let body = pool.bodies.pop()?;
            pool.bytes -= OVERHEAD + body.content.allocated_bytes();
            Some(body)
        });
        Self(recycled.ok().flatten().unwrap_or_default())
    }

    /// A new value that `fill` writes, and what `fill` returned.
    #[inline]
    pub(crate) fn filled<R>(fill: impl FnOnce(&mut T) -> R) -> (Self, R) {
        let mut shared = Self::new();
        let outcome = shared.edit_unique(fill);
        (shared, outcome)
    }

    #[inline]
    pub(crate) fn build(fill: impl FnOnce(&mut T)) -> Self {
        Self::filled(fill).0
    }

    /// A new value that does not count towards the size limit.
    pub(super) fn uncounted(fill: impl FnOnce(&mut T)) -> Self {
        let mut body = Body::default();
        fill(&mut body.content);
        Self(Rc::new(body))
    }

    /// Empties this value, or replaces it if it has other owners. What it is then given does not count
    /// towards the size limit.
    #[cfg(feature = "pipeline")]
    #[inline(always)]
    pub(crate) fn reuse(&mut self) -> &mut T {
        if !self.is_unique() {
            *self = Self::new();
        }
        let body = Rc::get_mut(&mut self.0).expect("a new value has one owner");
        body.content.clear();
        &mut body.content
    }

    /// Changes the content, which is copied first if it has other owners.
    #[inline]
    pub(crate) fn edit<R>(&mut self, change: impl FnOnce(&mut T) -> R) -> R
    where
        T: Clone,
    {
        if !self.is_unique() {
            self.unshare();
        }
        self.edit_unique(change)
    }

    #[inline(never)]
    fn unshare(&mut self)
    where
        T: Clone,
    {
        limits::admit(self.used_bytes());
        limits::spend(self.used_bytes() / 64);
        *self = Self::build(|copy| copy.clone_from(self));
    }

    #[inline]
    fn edit_unique<R>(&mut self, change: impl FnOnce(&mut T) -> R) -> R {
        let body = Rc::get_mut(&mut self.0).expect("a new or unshared body has one owner");
        let outcome = change(&mut body.content);
        let used = OVERHEAD + body.content.used_bytes();
        limits::resize(std::mem::replace(&mut body.charged, used), used);
        limits::admit(0);
        outcome
    }

    #[inline]
    pub(crate) fn is_unique(&self) -> bool {
        Rc::strong_count(&self.0) == 1
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    #[inline(never)]
    fn recycle(&mut self) {
        let Some(body) = Rc::get_mut(&mut self.0) else { return };
        limits::resize(std::mem::take(&mut body.charged), 0);
        body.content.clear();
        let bytes = OVERHEAD + body.content.allocated_bytes();
        // The pool is gone only while the thread ends.
        let _ = T::POOL.try_with(|pool| {
            let mut pool = pool.borrow_mut();
            if pool.bytes + bytes <= POOL_BYTES {
                pool.bytes += bytes;
                pool.bodies.push(Rc::clone(&self.0));
            }
        });
    }
}

impl<T: Content> Drop for Shared<T> {
    #[inline]
    fn drop(&mut self) {
        if self.is_unique() {
            self.recycle();
        }
    }
}

impl<T: Content> Clone for Shared<T> {
    #[inline]
    fn clone(&self) -> Self {
        Self(Rc::clone(&self.0))
    }
}

impl<T: Content> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0.content
    }
}

impl Text {
    #[inline]
    pub(crate) fn push_str(&mut self, text: &str) {
        limits::admit(text.len());
        limits::spend_on_text(text.len());
        self.edit(|content| content.push_str(text));
    }
}

impl Array {
    #[inline]
    pub(crate) fn push(&mut self, element: Value) {
        self.edit(|elements| elements.push(element));
    }
}

impl Object {
    /// `key` is a string.
    #[inline]
    pub(crate) fn insert(&mut self, key: Value, value: Value) {
        self.edit(|members| *members.entry(key) = value);
    }
}

/// Drops the children of a container on a bounded stack, however deeply they nest.
#[inline]
fn drop_children<T>(children: &mut Vec<T>, value_of: impl Fn(T) -> Value) {
    let depth = DROP_DEPTH.get();
    if depth >= DEEPEST_DROP {
        std::hint::cold_path();
        let values = children.drain(..).map(value_of);
        let _ = POSTPONED.try_with(|postponed| postponed.borrow_mut().extend(values));
        return;
    }
    DROP_DEPTH.set(depth + 1);
    children.clear();
    if depth == 0 {
        while let Ok(Some(value)) = POSTPONED.try_with(|postponed| postponed.borrow_mut().pop()) {
            drop(value);
        }
    }
    DROP_DEPTH.set(depth);
}

impl Content for String {
    const POOL: &'static LocalKey<RefCell<Pool<Self>>> = &TEXTS;

    fn used_bytes(&self) -> usize {
        self.len()
    }

    fn allocated_bytes(&self) -> usize {
        self.capacity()
    }

    fn clear(&mut self) {
        self.clear();
    }
}

impl Content for Vec<Value> {
    const POOL: &'static LocalKey<RefCell<Pool<Self>>> = &ARRAYS;

    fn used_bytes(&self) -> usize {
        self.len() * size_of::<Value>()
    }

    fn allocated_bytes(&self) -> usize {
        self.capacity() * size_of::<Value>()
    }

    fn clear(&mut self) {
        drop_children(self, |element| element);
    }
}

/// Its elements count with the array that has them.
impl Content for Slice {
    const POOL: &'static LocalKey<RefCell<Pool<Self>>> = &SLICES;

    fn used_bytes(&self) -> usize {
        0
    }

    fn allocated_bytes(&self) -> usize {
        0
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}

impl Content for Members {
    const POOL: &'static LocalKey<RefCell<Pool<Self>>> = &OBJECTS;

    fn used_bytes(&self) -> usize {
        self.len() * size_of::<(Value, Value)>()
    }

    fn allocated_bytes(&self) -> usize {
        self.allocated_bytes()
    }

    fn clear(&mut self) {
        drop_children(self.reset(), |(_, value)| value);
    }
}

impl Content for Document {
    const POOL: &'static LocalKey<RefCell<Pool<Self>>> = &DOCUMENTS;

    fn used_bytes(&self) -> usize {
        self.used_bytes()
    }

    fn allocated_bytes(&self) -> usize {
        self.allocated_bytes()
    }

    fn clear(&mut self) {
        if self.has_long_arrays() {
            super::long::forget(self);
        }
        self.clear();
    }
}
