//! Reading the elements of an array that is not on its tape.
//!
//! A chunk is scanned once for as long as anything uses it, so all of them together take no more
//! than the tape would have, with the text once more. Like the rest of the input, they do not count
//! towards the size limit.

use std::cell::RefCell;

use foldhash::HashMap;

use super::{Shared, Value};
use crate::jq::json::Document;
use crate::jq::limits;

/// The address of a document, an array on its tape, and the position of a chunk's first element.
type ChunkId = (usize, u32, usize);

thread_local! {
    static SCANNED: RefCell<HashMap<ChunkId, Shared<Document>>> = RefCell::default();
}

/// Drops the chunks of a document that is about to be cleared.
#[cold]
pub(super) fn forget(document: &Document) {
    let address = std::ptr::from_ref(document).addr();
    // The map is gone only while the thread ends.
    let _ = SCANNED.try_with(|all| all.borrow_mut().retain(|(owner, ..), _| *owner != address));
}

#[derive(Clone)]
pub(crate) struct LongElements<'a> {
    document: &'a Document,
    array: u32,
    position: usize,
    /// The chunk that has the element before, and the node after that.
    chunk: Option<(ChunkId, Shared<Document>, u32)>,
}

impl<'a> LongElements<'a> {
    pub(super) fn from(document: &'a Document, array: u32, position: usize) -> Self {
        Self { document, array, position, chunk: None }
    }

    /// Moves on to the chunk of the position. The one before is given up, unless a value lies on it.
    fn enter_chunk(&mut self) -> Option<()> {
        let Self { document, array, position, .. } = *self;
        if let Some(passed) = self.chunk.take().map(|(id, ..)| id) {
            SCANNED.with_borrow_mut(|all| {
                all.get(&passed).is_some_and(Shared::is_unique).then(|| all.remove(&passed))
            });
        }
        let (first, text) = document.chunk(array, position)?;
        let id = (std::ptr::from_ref(document).addr(), array, first);
        let chunk = SCANNED.with_borrow_mut(|all| {
            let scan = || {
                limits::spend(text.len() / 256);
                Shared::<Document>::uncounted(|chunk| chunk.scan_chunk(text))
            };
            all.entry(id).or_insert_with(scan).clone()
        });
        self.chunk = chunk.element(0, position - first).map(|at| (id, chunk, at));
        Some(())
    }
}

impl Iterator for LongElements<'_> {
    type Item = Value;

    #[inline(never)]
    fn next(&mut self) -> Option<Value> {
        if self.chunk.as_ref().is_none_or(|(_, chunk, at)| *at == chunk.null()) {
            self.enter_chunk()?;
        }
        let (_, chunk, at) = self.chunk.as_mut()?;
        let element = Value::on_tape(chunk, *at);
        (self.position, *at) = (self.position + 1, chunk.after(*at));
        Some(element)
    }
}
