//! Decoding for programs that read with a consumer of their own.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::{Schema, Unions};
use crate::client::{Blocking, Config, Headers};
use crate::schema::{Endpoint, Error, Framed, Lookup, Part, ReadError, Reader, Registry};

/// Turns keys and values in Confluent's framing into JSON, with schemas from a registry.
///
/// Clones share the schemas, each of which is fetched once. A fetch waits for as long as the
/// registry is down. [`key`](Self::key) and [`value`](Self::value) block the thread meanwhile, so in
/// async code use [`key_async`](Self::key_async) and [`value_async`](Self::value_async).
#[derive(Clone)]
pub struct Decoder {
    registry: Arc<Registry>,
    reader: Reader<Schema>,
}

impl Decoder {
    /// `url` may hold a user and password. For `https`, `authorities` is a PEM file of the
    /// certificates to trust in place of the system's. This contacts nobody yet.
    pub fn new(url: &str, authorities: Option<&Path>) -> Result<Self, DecodeError> {
        let endpoint = Endpoint::from_url(url, authorities);
        endpoint.map(Self::with).map_err(|problem| DecodeError(Error::Registry(problem)))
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

    /// As [`key`](Self::key), without blocking. Cancel-safe.
    pub async fn key_async(
        &mut self,
        key: &[u8],
        headers: Headers<'_>,
        json: &mut Vec<u8>,
    ) -> Result<(), DecodeError> {
        self.decode_async(Part::Key, key, headers, json).await
    }

    /// As [`value`](Self::value), without blocking. Cancel-safe.
    pub async fn value_async(
        &mut self,
        value: &[u8],
        headers: Headers<'_>,
        json: &mut Vec<u8>,
    ) -> Result<(), DecodeError> {
        self.decode_async(Part::Value, value, headers, json).await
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
        while let Some(missing) = self.try_decode(part, bytes, headers, json)? {
            self.registry.schema::<Schema>(missing).wait().map_err(DecodeError)?;
        }
        Ok(())
    }

    async fn decode_async(
        &mut self,
        part: Part,
        bytes: &[u8],
        headers: Headers<'_>,
        json: &mut Vec<u8>,
    ) -> Result<(), DecodeError> {
        while let Some(missing) = self.try_decode(part, bytes, headers, json)? {
            self.registry.schema::<Schema>(missing).await.map_err(DecodeError)?;
        }
        Ok(())
    }

    /// Decodes, or returns the schema that has to be fetched first.
    fn try_decode(
        &mut self,
        part: Part,
        bytes: &[u8],
        headers: Headers<'_>,
        json: &mut Vec<u8>,
    ) -> Result<Option<Lookup>, DecodeError> {
        let (header, start) =
            (headers.get(part.header()).and_then(|header| header.value()), json.len());
        let framed = Framed { part, topic: "", header, bytes };
        let decoded = self.reader.read(&self.registry, framed, |schema, frame| {
            schema.decode(frame.body, Unions::Plain, json)
        });
        match decoded {
            Ok(()) => Ok(None),
            Err(ReadError::NotFetched(lookup)) => Ok(Some(lookup)),
            Err(ReadError::Failed(error)) => {
                json.truncate(start);
                Err(DecodeError(error))
            }
        }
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
