//! Turning framed records into JSON, with the schemas that the registry has given so far.

use std::sync::Arc;

use super::{Error, Part, Registry, Schema, SchemaId};

/// More schemas than one topic is likely to have in use at a time.
const RECENT: usize = 32;

/// One thread's view of one registry's schemas, which it reads without a lock.
#[derive(Clone, Default)]
pub(crate) struct Reader {
    recent: Vec<(SchemaId, Arc<Schema>)>,
    latest: usize,
}

pub(crate) enum ReadError {
    /// The record can be read once [`Registry::schema`] has fetched this.
    NotFetched(SchemaId),
    Failed(Error),
}

impl Reader {
    /// Appends the JSON of `bytes`, whose schema is named by `header` or else by their own front.
    #[inline]
    pub(crate) fn decode(
        &mut self,
        registry: &Registry,
        part: Part,
        header: Option<&[u8]>,
        bytes: &[u8],
        json: &mut Vec<u8>,
    ) -> Result<(), ReadError> {
        let (id, schema, body) = self.unframe(registry, part, header, bytes)?;
        schema.decode(body, json).map_err(|mismatch| {
            let message = format!("the {} does not fit Avro schema {id}: {mismatch}", part.name());
            ReadError::Failed(Error::Data(message))
        })
    }

    /// The schema of `bytes`, and their Avro.
    #[inline]
    pub(crate) fn unframe<'b>(
        &mut self,
        registry: &Registry,
        part: Part,
        header: Option<&[u8]>,
        bytes: &'b [u8],
    ) -> Result<(SchemaId, &Schema, &'b [u8]), ReadError> {
        let framed = match header {
            Some(header) => SchemaId::split(header).map(|(id, _)| (id, bytes)),
            None => SchemaId::split(bytes),
        };
        let Some((id, body)) = framed else {
            let (name, header) = (part.name(), String::from_utf8_lossy(part.header()));
            return Err(ReadError::Failed(Error::Data(format!(
                "the {name} is not framed Avro: neither its first bytes nor a {header} header name a schema"
            ))));
        };
        let index = match self.recent.iter().position(|(known, _)| *known == id) {
            Some(index) => index,
            None => self.learn(registry, id)?,
        };
        self.latest = index;
        Ok((id, &self.recent[index].1, body))
    }

    /// The schema of what was decoded last.
    pub(crate) fn latest(&self) -> Option<&Schema> {
        self.recent.get(self.latest).map(|(_, schema)| &**schema)
    }

    #[cold]
    fn learn(&mut self, registry: &Registry, id: SchemaId) -> Result<usize, ReadError> {
        let schema =
            registry.cached(id).ok_or(ReadError::NotFetched(id))?.map_err(ReadError::Failed)?;
        self.recent.truncate(RECENT - 1);
        self.recent.insert(0, (id, schema));
        Ok(0)
    }
}
