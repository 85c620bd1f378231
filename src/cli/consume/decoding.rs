//! Showing keys and values that have a schema as JSON.

use kajaq::client::{Config, MessageRef};
use kajaq::pipeline::transcoder::Decoder;

use super::error::RecordError;
use crate::cli::Failure;
use crate::cli::formats::Options;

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
        let [keys, values] = options.formats(config)?.map(|format| Some(format?.decoder()));
        Ok(Self { keys, values, ..Self::default() })
    }

    /// For a filter whose results do not depend on the value.
    pub(super) fn without_values(self) -> Self {
        Self { values: None, ..self }
    }

    /// Decodes the key, and then the value if the record `is_wanted`.
    pub(super) fn decode<'a>(
        &'a mut self,
        message: MessageRef<'a>,
        is_wanted: impl FnOnce(DecodedRecord<'_>) -> Result<bool, RecordError>,
    ) -> Result<Option<DecodedRecord<'a>>, RecordError> {
        let mut record = DecodedRecord {
            message,
            key: message.key(),
            has_json_key: false,
            value: message.value(),
        };
        if let (Some(decoder), Some(bytes)) = (&mut self.keys, record.key) {
            decoder.decode(message.topic(), bytes, Some(message.headers()), &mut self.key)?;
            match serde_json::from_slice::<String>(&self.key) {
                Ok(text) => self.key = text.into_bytes(),
                Err(_) => record.has_json_key = true,
            }
            record.key = Some(&self.key);
        }
        if !is_wanted(record)? {
            return Ok(None);
        }
        if let (Some(decoder), Some(bytes)) = (&mut self.values, record.value) {
            decoder.decode(message.topic(), bytes, Some(message.headers()), &mut self.value)?;
            record.value = Some(&self.value);
        }
        Ok(Some(record))
    }
}
