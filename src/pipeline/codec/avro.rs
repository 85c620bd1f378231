//! The `avro` format, in Confluent's framing.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{Codec, Decoder, Encoded, Encoder, Format, Part, Plain};
use crate::avro::{self, ReadError, Registry, Schema};
use crate::jq::View;
use crate::pipeline::config::Field;
use crate::pipeline::error::{BadData, BoxFuture, Error, ErrorKind, ProcessError};

pub(super) fn read(field: &Field<'_>) -> Option<Format> {
    let from_properties = field.reader.client_registry.borrow().clone().map(Some);
    let Some(registry) = field.reader.registry.get().cloned().or(from_properties) else {
        let hint = "add `schema_registry: {url: URL}` at the top level";
        return field.reject("Avro needs a schema registry", hint);
    };
    Some(Format { plain: Plain::Json, codec: Some(Arc::new(Avro(registry?))) })
}

struct Avro(Arc<Registry>);

impl Codec for Avro {
    fn name(&self) -> &'static str {
        "Avro"
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(AvroDecoder { registry: self.0.clone(), reader: avro::Reader::default() })
    }

    fn encoder(&self, subject: String, file: Option<&Field<'_>>) -> Option<Arc<dyn Encoder>> {
        let file = match file {
            Some(field) => Some(read_schema_file(field)?),
            None => None,
        };
        Some(Arc::new(AvroEncoder {
            registry: self.0.clone(),
            subject,
            file,
            open: OnceLock::new(),
        }))
    }
}

fn read_schema_file(field: &Field<'_>) -> Option<(String, Arc<Schema>)> {
    let path = field.name()?;
    let text = match std::fs::read_to_string(&path) {
        Ok(text) => text,
        Err(error) => {
            let hint = "a path starts at the working directory";
            return field.reject(format!("cannot read {path}: {error}"), hint);
        }
    };
    match Schema::parse(&text, &[]) {
        Ok(schema) => Some((text.trim_start_matches('\u{feff}').to_owned(), Arc::new(schema))),
        Err(problem) => field.reject(
            format!("{path} is not an Avro schema: {problem}"),
            "fix it; a schema with references must be registered first, and named by its subject",
        ),
    }
}

struct AvroDecoder {
    registry: Arc<Registry>,
    reader: avro::Reader,
}

impl Decoder for AvroDecoder {
    fn decode(&mut self, encoded: Encoded<'_>, json: &mut Vec<u8>) -> Result<(), ProcessError> {
        let Encoded { part, bytes, headers } = encoded;
        match self.reader.decode(&self.registry, part, part.find(headers), bytes, json) {
            Ok(()) => Ok(()),
            Err(ReadError::Failed(error)) => Err(bad_data(error).into()),
            Err(ReadError::NotFetched(id)) => {
                let registry = self.registry.clone();
                let fetch = async move { registry.schema(id).await.map(drop).map_err(bad_data) };
                Err(ProcessError::pending(fetch))
            }
        }
    }

    fn decode_fields(
        &mut self,
        Encoded { part, bytes, headers }: Encoded<'_>,
        names: [&str; 3],
        json: &mut Vec<u8>,
    ) -> Option<[Range<usize>; 3]> {
        let (_, schema, body) =
            self.reader.unframe(&self.registry, part, part.find(headers), bytes).ok()?;
        schema.pick(body, names, json)
    }

    fn is_default(&self, record: &str, field: &str, value: View<'_>) -> bool {
        self.reader.latest().is_some_and(|schema| schema.is_default(record, field, value))
    }
}

fn bad_data(error: avro::Error) -> BadData {
    match error {
        avro::Error::Data(_) => BadData::new(error),
        avro::Error::Registry(_) => BadData::new(error).fatal(ErrorKind::Service),
    }
}

struct AvroEncoder {
    registry: Arc<Registry>,
    subject: String,
    /// The text to register, and what it compiles to.
    file: Option<(String, Arc<Schema>)>,
    open: OnceLock<avro::Encoder>,
}

impl Encoder for AvroEncoder {
    fn open(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async {
            let Self { registry, subject, file, open } = self;
            let encoder = match file {
                Some((text, schema)) => registry.register(subject, text, schema.clone()).await,
                None => registry.latest(subject).await,
            };
            let encoder = encoder.map_err(|error| Error::new(ErrorKind::Service, error))?;
            open.get_or_init(|| encoder);
            Ok(())
        })
    }

    fn encode(&self, part: Part, value: View<'_>, bytes: &mut Vec<u8>) -> Result<(), BadData> {
        let not_open = || BadData::new("the output has no schema yet").fatal(ErrorKind::Internal);
        self.open.get().ok_or_else(not_open)?.encode(value, bytes).map_err(|mismatch| {
            let name = part.name();
            BadData::new(format_args!(
                "the {name} does not fit the output's Avro schema: {mismatch}"
            ))
        })
    }
}
