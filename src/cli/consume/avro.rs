//! Showing Avro keys and values as JSON.

use std::path::PathBuf;

use kajaq::avro::{DecodeError, Decoder};
use kajaq::client::{Config, MessageRef};

use crate::cli::Failure;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Avro")]
#[group(skip)]
pub(super) struct Options {
    /// Print each key as JSON, or as its text if it is a string
    #[arg(long, value_parser = ["string", "avro"], value_name = "FORMAT", conflicts_with = "dump")]
    key_format: Option<String>,

    /// Print each value as JSON, which is also what the filter reads
    #[arg(long, value_parser = ["json", "avro"], value_name = "FORMAT", conflicts_with = "dump")]
    value_format: Option<String>,

    /// The registry, as http[s]://[USER:PASSWORD@]HOST:PORT
    #[arg(long, value_name = "URL", env = "KAJAQ_SCHEMA_REGISTRY", hide_env_values = true)]
    schema_registry: Option<String>,

    /// CA certificates for the registry, instead of the system's
    #[arg(long, value_name = "PEM")]
    schema_registry_ca: Option<PathBuf>,
}

/// A record as it is printed and filtered.
#[derive(Clone, Copy)]
pub(super) struct DecodedRecord<'a> {
    pub(super) message: MessageRef<'a>,
    pub(super) key: Option<&'a [u8]>,
    /// Whether `key` is JSON rather than text.
    pub(super) has_json_key: bool,
    pub(super) value: Option<&'a [u8]>,
}

#[derive(Default)]
pub(super) struct Decoding {
    keys: Option<Decoder>,
    values: Option<Decoder>,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Decoding {
    pub(super) fn new(options: &Options, config: &Config) -> Result<Self, Failure> {
        let is_avro = [&options.key_format, &options.value_format]
            .map(|format| format.as_deref() == Some("avro"));
        if is_avro == [false; 2] {
            return Ok(Self::default());
        }
        let decoder = match &options.schema_registry {
            Some(url) => Decoder::new(url, options.schema_registry_ca.as_deref()).map(Some),
            None => Decoder::from_config(config),
        };
        let missing = "Avro needs --schema-registry URL, or the property schema.registry.url";
        let decoder = decoder.map_err(Failure::usage)?.ok_or_else(|| Failure::usage(missing))?;
        let [keys, values] = is_avro.map(|is_avro| is_avro.then(|| decoder.clone()));
        Ok(Self { keys, values, ..Self::default() })
    }

    pub(super) fn decode<'a>(
        &'a mut self,
        message: MessageRef<'a>,
    ) -> Result<DecodedRecord<'a>, DecodeError> {
        let mut record = DecodedRecord {
            message,
            key: message.key(),
            has_json_key: false,
            value: message.value(),
        };
        if let (Some(decoder), Some(avro)) = (&mut self.keys, record.key) {
            self.key.clear();
            decoder.key(avro, message.headers(), &mut self.key)?;
            match serde_json::from_slice::<String>(&self.key) {
                Ok(text) => self.key = text.into_bytes(),
                Err(_) => record.has_json_key = true,
            }
            record.key = Some(&self.key);
        }
        if let (Some(decoder), Some(avro)) = (&mut self.values, record.value) {
            self.value.clear();
            decoder.value(avro, message.headers(), &mut self.value)?;
            record.value = Some(&self.value);
        }
        Ok(record)
    }
}
