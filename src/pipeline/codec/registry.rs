//! What the formats of the schema registry have in common.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::{Encoder, Part};
use crate::avro::Branches;
use crate::jq::View;
use crate::pipeline::config::Field;
use crate::pipeline::error::{BadData, BoxFuture, Error, ErrorKind, ProcessError};
use crate::schema::{self, Compile, ReadError, Registry, SchemaMismatch, file};

pub(super) const ADD_REGISTRY: &str = "add `schema_registry: {url: URL}` at the top level";

/// The registry that applies at `field`, if any does. `None` if its block has an error.
pub(super) fn configured(field: &Field<'_>) -> Option<Option<Arc<Registry>>> {
    match field.reader.registry.get() {
        Some(block) => block.clone().map(Some),
        None => Some(field.reader.client_registry.borrow().clone()),
    }
}

/// A schema that is not here yet makes the record wait for it.
#[cold]
pub(super) fn unreadable<S: Compile>(registry: &Arc<Registry>, error: ReadError) -> ProcessError {
    match error {
        ReadError::Failed(error) => bad_data(error).into(),
        ReadError::NotFetched(lookup) => {
            let registry = registry.clone();
            ProcessError::pending(async move {
                registry.schema::<S>(lookup).await.map(drop).map_err(bad_data)
            })
        }
    }
}

pub(super) fn bad_data(error: schema::Error) -> BadData {
    match error {
        schema::Error::Data(_) => BadData::new(error),
        schema::Error::Registry(_) => BadData::new(error).fatal(ErrorKind::Service),
    }
}

/// Writes framed values of one registered schema.
pub(super) trait Writer: Send + Sync + 'static {
    fn write(
        &self,
        value: View<'_>,
        branches: Option<&Branches<'_>>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch>;

    /// As [`Encoder::reads_branches`].
    fn reads_branches(&self) -> bool {
        false
    }
}

/// An encoder whose [`Writer`] comes from `create`, once the schema and its id are known.
pub(super) fn encoder<S: Compile, W: Writer>(
    registry: &Arc<Registry>,
    subject: &str,
    path: Option<&Path>,
    create: impl Fn(Arc<S>, u32) -> Result<W, String> + Send + Sync + 'static,
) -> Result<Arc<dyn Encoder>, String> {
    let read = |path: &Path| {
        let (text, name) = (file::read_text(path)?, path.display());
        let schema = S::compile(&text, &[]).map(Arc::new);
        let schema =
            schema.map_err(|problem| format!("{name} is not valid {}: {problem}", S::NAME))?;
        // A mistake is found before anything is registered.
        create(schema.clone(), 0).map_err(|problem| format!("{name}: {problem}"))?;
        Ok::<_, String>((text, schema))
    };
    let file = path.map(read).transpose()?;
    let (registry, subject) = (registry.clone(), subject.to_owned());
    Ok(Arc::new(Registered { registry, subject, file, create, writer: OnceLock::new() }))
}

struct Registered<S, W, F> {
    registry: Arc<Registry>,
    subject: String,
    /// The text to register, and what it compiles to.
    file: Option<(String, Arc<S>)>,
    create: F,
    writer: OnceLock<W>,
}

impl<S, W, F> Encoder for Registered<S, W, F>
where
    S: Compile,
    W: Writer,
    F: Fn(Arc<S>, u32) -> Result<W, String> + Send + Sync,
{
    fn open(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async {
            let Self { registry, subject, file, create, writer } = self;
            let found = match file {
                Some((text, schema)) => {
                    registry.register::<S>(subject, text).await.map(|id| (schema.clone(), id))
                }
                None => registry.latest(subject).await,
            };
            let (schema, id) = found.map_err(|error| Error::new(ErrorKind::Service, error))?;
            let created = create(schema, id).map_err(|problem| {
                let message = format_args!("the schema of subject {subject:?}: {problem}");
                Error::new(ErrorKind::Service, message)
            })?;
            writer.get_or_init(|| created);
            Ok(())
        })
    }

    fn encode(
        &self,
        part: Part,
        value: View<'_>,
        branches: Option<&Branches<'_>>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), BadData> {
        let not_open = || BadData::new("the output has no schema yet").fatal(ErrorKind::Internal);
        self.writer.get().ok_or_else(not_open)?.write(value, branches, bytes).map_err(|mismatch| {
            let (part, subject) = (part.name(), &self.subject);
            BadData::new(format_args!(
                "the {part} does not fit the schema of subject {subject:?}: {mismatch}"
            ))
        })
    }

    fn reads_branches(&self) -> bool {
        self.writer.get().is_some_and(W::reads_branches)
    }
}
