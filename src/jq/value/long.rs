//! Reading the elements of an array that is not on its tape.

use super::{Shared, Value};
use crate::jq::json::Document;
use crate::jq::limits;

#[derive(Clone)]
pub(crate) struct LongElements<'a> {
    document: &'a Document,
    array: u32,
    position: usize,
    /// The chunk that has the element before, and the node after that.
    chunk: Option<(Shared<Document>, u32)>,
}

impl<'a> LongElements<'a> {
    pub(super) fn from(document: &'a Document, array: u32, position: usize) -> Self {
        Self { document, array, position, chunk: None }
    }

    fn scan_chunk(&self) -> Option<(Shared<Document>, u32)> {
        let scan = |chunk: &mut _| self.document.scan_chunk(self.array, self.position, chunk);
        let (chunk, first) = Shared::<Document>::filled(scan);
        limits::spend_on_text(chunk.source().len() / 8);
        let at = chunk.children(0).nth(self.position - first?)?;
        Some((chunk, at))
    }
}

impl Iterator for LongElements<'_> {
    type Item = Value;

    #[inline(never)]
    fn next(&mut self) -> Option<Value> {
        if self.chunk.as_ref().is_none_or(|(chunk, at)| *at == chunk.null()) {
            self.chunk = self.scan_chunk();
        }
        let (chunk, at) = self.chunk.as_mut()?;
        let element = Value::on_tape(chunk, *at);
        (self.position, *at) = (self.position + 1, chunk.after(*at));
        Some(element)
    }
}
