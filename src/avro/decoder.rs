//! Decoding for programs that read with a consumer of their own.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::{Endpoint, Error, Part, ReadError, Reader, Registry, SchemaId};
use crate::client::{Config, Headers};
use crate::net::{Material, TlsOptions, http};

/// Turns keys and values in Confluent's framing into JSON, with schemas from a registry.
///
/// Clones share the schemas, each of which is fetched once. Fetching blocks the thread, for as long
/// as the registry is down, so call this from a thread of its own or from `spawn_blocking`, and
/// never from a task.
#[derive(Clone)]
pub struct Decoder {
    registry: Arc<Registry>,
    reader: Reader,
}

impl Decoder {
    /// `url` may hold a user and password. For `https`, `authorities` is a PEM file of the
    /// certificates to trust in place of the system's. This contacts nobody yet.
    pub fn new(url: &str, authorities: Option<&Path>) -> Result<Self, DecodeError> {
        let ca = authorities.map(|path| Material::file("the registry's CA file", path));
        // Each fetch has a runtime of its own, which a pooled connection would not outlive.
        let tls = TlsOptions { ca, ..Default::default() };
        let options = http::Options { tls, reuse_connections: false, ..Default::default() };
        let endpoint = Endpoint::new(url, options).map_err(|problem| {
            DecodeError(Error::Registry(format!("the registry's address {problem}")))
        })?;
        Ok(Self::with(endpoint))
    }

    /// A decoder for the registry that `config` names in `schema.registry.url`, if it names one,
    /// with the credentials, certificates and proxy of the properties that go with it.
    pub fn from_config(config: &Config) -> Result<Option<Self>, DecodeError> {
        let endpoint = Endpoint::from_properties(config, false);
        Ok(endpoint.map_err(|problem| DecodeError(Error::Registry(problem)))?.map(Self::with))
    }

    fn with(endpoint: Endpoint) -> Self {
        Self { registry: Arc::new(Registry::new(endpoint)), reader: Reader::default() }
    }

    /// Appends the JSON of a record's key. On failure, `json` is as it was.
    pub fn key(
        &mut self,
        key: &[u8],
        headers: Headers<'_>,
        json: &mut Vec<u8>,
    ) -> Result<(), DecodeError> {
        self.decode(Part::Key, key, headers, json)
    }

    /// Appends the JSON of a record's value. On failure, `json` is as it was.
    pub fn value(
        &mut self,
        value: &[u8],
        headers: Headers<'_>,
        json: &mut Vec<u8>,
    ) -> Result<(), DecodeError> {
        self.decode(Part::Value, value, headers, json)
    }

    /// Makes every clone stop waiting for the registry, and fail on schemas that are not known yet.
    pub fn close(&self) {
        self.registry.close();
    }

    fn decode(
        &mut self,
        part: Part,
        bytes: &[u8],
        headers: Headers<'_>,
        json: &mut Vec<u8>,
    ) -> Result<(), DecodeError> {
        let (header, start) =
            (headers.get(part.header()).and_then(|header| header.value()), json.len());
        loop {
            match self.reader.decode(&self.registry, part, header, bytes, json) {
                Ok(()) => return Ok(()),
                Err(ReadError::NotFetched(id)) => self.fetch(id).map_err(DecodeError)?,
                Err(ReadError::Failed(error)) => {
                    json.truncate(start);
                    return Err(DecodeError(error));
                }
            }
        }
    }

    /// Blocks until the registry has answered or is closed.
    fn fetch(&self, id: SchemaId) -> Result<(), Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let failed = |error| Error::Registry(format!("cannot ask the registry: {error}"));
        runtime.map_err(failed)?.block_on(self.registry.schema(id)).map(drop)
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Decoder").finish_non_exhaustive()
    }
}

/// Why a key or value could not be decoded.
#[derive(Clone, Debug)]
pub struct DecodeError(Error);

impl DecodeError {
    /// Whether the record is at fault rather than the registry, so that others may be fine.
    pub fn is_bad_data(&self) -> bool {
        matches!(self.0, Error::Data(_))
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for DecodeError {}
