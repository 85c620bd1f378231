//! Encoding for programs that write with a producer of their own.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use super::{Encoder, Schema};
use crate::client::Config;
use crate::jq::Tape;
use crate::schema::{Compile, Endpoint, Error, Registry};

thread_local! {
    static TAPE: RefCell<Tape> = RefCell::default();
}

impl Encoder {
    /// An encoder for the latest version of `subject`, in the registry that `config` names in
    /// `schema.registry.url`. It waits for as long as the registry is down. Cancel-safe.
    pub async fn latest(config: &Config, subject: &str) -> Result<Self, EncodeError> {
        let (schema, id) =
            registry(config)?.latest(subject).await.map_err(EncodeError::setting_up)?;
        Ok(Self::new(schema, id))
    }

    /// As [`latest`](Self::latest), for `schema`, which it registers unless `subject` has it
    /// already. The schema cannot have references. If cancelled, it may still take effect.
    pub async fn register(
        config: &Config,
        subject: &str,
        schema: &str,
    ) -> Result<Self, EncodeError> {
        let compiled = Schema::compile(schema, &[]).map_err(|problem| {
            EncodeError::setting_up(format_args!("the schema is not valid Avro: {problem}"))
        })?;
        let id = registry(config)?.register::<Schema>(subject, schema).await;
        Ok(Self::new(Arc::new(compiled), id.map_err(EncodeError::setting_up)?))
    }

    /// Appends the Avro of one JSON value. On failure, `avro` is as it was.
    pub fn encode_json(&self, json: &[u8], avro: &mut Vec<u8>) -> Result<(), EncodeError> {
        let start = avro.len();
        let outcome = TAPE.with_borrow_mut(|tape| {
            let value = tape.read(json)?;
            let misfit =
                |mismatch| format!("the JSON does not fit Avro schema {}: {mismatch}", self.id);
            self.encode(value, None, avro).map_err(misfit)
        });
        outcome.map_err(|message| {
            avro.truncate(start);
            EncodeError(Error::Data(message))
        })
    }
}

fn registry(config: &Config) -> Result<Registry, EncodeError> {
    let endpoint = Endpoint::from_properties(config, true).map_err(EncodeError::setting_up)?;
    let missing = || EncodeError::setting_up("an encoder needs the property schema.registry.url");
    endpoint.map(Registry::new).ok_or_else(missing)
}

impl fmt::Debug for Encoder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Encoder").field("schema_id", &self.id).finish_non_exhaustive()
    }
}

/// Why an encoder could not be made, or a value could not be encoded.
#[derive(Clone, Debug)]
pub struct EncodeError(Error);

impl EncodeError {
    fn setting_up(problem: impl fmt::Display) -> Self {
        Self(Error::Registry(problem.to_string()))
    }

    /// Whether the value is at fault rather than the schema or the registry, so that others may be fine.
    pub fn is_bad_data(&self) -> bool {
        matches!(self.0, Error::Data(_))
    }
}

impl fmt::Display for EncodeError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for EncodeError {}
