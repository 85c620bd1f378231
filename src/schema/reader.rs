//! Finding the schema of a framed record, among those that the registry has given so far.

use std::sync::Arc;

use super::{Compile, Error, Frame, Framed, Lookup, Registry, SchemaMismatch};

/// More schemas than one input is likely to have in use at a time.
const RECENT: usize = 32;

/// One thread's view of one registry's schemas, which it reads without a lock.
pub(crate) struct Reader<S> {
    recent: Vec<(Lookup, Arc<S>)>,
    latest: usize,
}

pub(crate) enum ReadError {
    /// The record can be read once [`Registry::schema`] has fetched this.
    NotFetched(Lookup),
    Failed(Error),
}

impl<S: Compile> Reader<S> {
    /// Gives `read` the schema and the frame of `framed`.
    #[inline]
    pub(crate) fn read<'b, T>(
        &mut self,
        registry: &Registry,
        framed: Framed<'b>,
        read: impl FnOnce(&Arc<S>, Frame<'b>) -> Result<T, SchemaMismatch>,
    ) -> Result<T, ReadError> {
        let frame = framed.split(S::NAME).map_err(ReadError::Failed)?;
        let (id, Framed { part, topic, .. }) = (frame.id, framed);
        let is_wanted = |known: &Lookup| (known.id, known.part, &*known.topic) == (id, part, topic);
        self.latest = match self.recent.iter().position(|(known, _)| is_wanted(known)) {
            Some(index) => index,
            None => self.learn(registry, Lookup { id, part, topic: topic.into() })?,
        };
        read(&self.recent[self.latest].1, frame).map_err(|mismatch| {
            let (part, format) = (part.name(), S::NAME);
            let message = format!("the {part} does not fit {format} schema {id}: {mismatch}");
            ReadError::Failed(Error::Data(message))
        })
    }

    /// The schema of what was read last.
    pub(crate) fn latest(&self) -> Option<&S> {
        self.recent.get(self.latest).map(|(_, schema)| &**schema)
    }

    #[cold]
    fn learn(&mut self, registry: &Registry, lookup: Lookup) -> Result<usize, ReadError> {
        let Some(outcome) = registry.cached(&lookup) else {
            return Err(ReadError::NotFetched(lookup));
        };
        self.recent.truncate(RECENT - 1);
        self.recent.insert(0, (lookup, outcome.map_err(ReadError::Failed)?));
        Ok(0)
    }
}

impl<S> Default for Reader<S> {
    fn default() -> Self {
        Self { recent: Vec::new(), latest: 0 }
    }
}

impl<S> Clone for Reader<S> {
    fn clone(&self) -> Self {
        Self { recent: self.recent.clone(), latest: self.latest }
    }
}
