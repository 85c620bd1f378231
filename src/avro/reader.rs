//! Turning framed records into JSON on a thread that may block.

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

impl Reader {
    /// Appends the JSON of `bytes`, whose schema is named by `header` or else by their own front.
    ///
    /// A schema that is new to the process blocks the thread until the registry has answered or
    /// is closed, so this must not be called from a task.
    #[inline]
    pub(crate) fn decode(
        &mut self,
        registry: &Registry,
        part: Part,
        header: Option<&[u8]>,
        bytes: &[u8],
        json: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let (id, schema, body) = self.unframe(registry, part, header, bytes)?;
        schema.decode(body, json).map_err(|misfit| {
            Error::Data(format!("the {} does not fit Avro schema {id}: {misfit}", part.name()))
        })
    }

    /// The schema of `bytes`, and their Avro. It blocks as [`Self::decode`] does.
    #[inline]
    pub(crate) fn unframe<'b>(
        &mut self,
        registry: &Registry,
        part: Part,
        header: Option<&[u8]>,
        bytes: &'b [u8],
    ) -> Result<(SchemaId, &Schema, &'b [u8]), Error> {
        let framed = match header {
            Some(header) => SchemaId::split(header).map(|(id, _)| (id, bytes)),
            None => SchemaId::split(bytes),
        };
        let Some((id, body)) = framed else {
            let (name, header) = (part.name(), String::from_utf8_lossy(part.header()));
            return Err(Error::Data(format!(
                "the {name} is not framed Avro: neither its first bytes nor a {header} header name a schema"
            )));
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
    fn learn(&mut self, registry: &Registry, id: SchemaId) -> Result<usize, Error> {
        let schema = registry.known(id).map_or_else(
            || {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
                let failed = |error| Error::Registry(format!("cannot ask the registry: {error}"));
                runtime.map_err(failed)?.block_on(registry.schema(id))
            },
            Ok,
        )?;
        self.recent.truncate(RECENT - 1);
        self.recent.insert(0, (id, schema));
        Ok(0)
    }
}
