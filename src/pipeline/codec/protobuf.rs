//! The `protobuf` format: in Confluent's framing, or with a `proto_file`, as plain messages.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::registry::{self, ADD_REGISTRY, Writer};
use super::{Codec, Decoder, Encoded, Encoder, Format, Part};
use crate::avro::Branches;
use crate::jq::View;
use crate::pipeline::config::{Field, Section};
use crate::pipeline::error::{BadData, BoxFuture, Error, ProcessError};
use crate::protobuf::{MessageId, Schema};
use crate::schema::{Compile, Reader, Registry, SchemaMismatch, write_prefix};

pub(super) const PATHS: &str = "proto_paths";

/// The keys of the file, and of the message.
pub(super) fn keys(part: Part) -> [&'static str; 2] {
    match part {
        Part::Key => ["key_proto_file", "key_message"],
        Part::Value => ["proto_file", "message"],
    }
}

pub(super) fn read(field: &Field<'_>, section: &mut Section<'_>, part: Part) -> Option<Format> {
    let [file_key, message_key] = keys(part);
    let (file, message) = (section.optional(file_key), section.optional(message_key));
    let paths = section.optional(PATHS).map(|field| field.items()).unwrap_or_default();
    let paths: Option<Vec<_>> = paths.iter().map(|it| it.name().map(PathBuf::from)).collect();
    let name = message.as_ref().map_or(Some(None), |field| field.name().map(Some))?;
    let Some(file) = file else {
        let Some(registry) = registry::configured(field)? else {
            let hint = format!("{ADD_REGISTRY}, or `{file_key}: PATH` for plain messages");
            return field.reject("Protobuf needs a schema registry or a .proto file", hint);
        };
        return Some(Format::with(FramedProtobuf { registry, message: name }));
    };
    let path = file.name()?;
    let hint = "give a .proto file or a descriptor set, and the directories of its imports in `proto_paths`";
    let schema = Schema::load(Path::new(&path), &paths?);
    let schema = schema.map_or_else(|problem| file.reject(problem, hint), Some)?;
    match PlainProtobuf::new(schema, name.as_deref()) {
        Ok(codec) => Some(Format::with(codec)),
        Err(problem) => message
            .unwrap_or(file)
            .reject(format!("{path}: {problem}"), format!("name one in `{message_key}`")),
    }
}

/// Messages of one type, with nothing in front.
#[derive(Clone)]
pub(crate) struct PlainProtobuf {
    schema: Arc<Schema>,
    message: MessageId,
}

impl PlainProtobuf {
    pub(crate) fn new(schema: Schema, message: Option<&str>) -> Result<Self, String> {
        Ok(Self { message: schema.find(message)?, schema: Arc::new(schema) })
    }

    #[cold]
    fn misfit(&self, part: Part, mismatch: SchemaMismatch) -> BadData {
        let (part, name) = (part.name(), self.schema.name(self.message));
        BadData::new(format_args!("the {part} does not fit {name}: {mismatch}"))
    }
}

impl Codec for PlainProtobuf {
    fn name(&self) -> &'static str {
        Schema::NAME
    }

    fn is_framed(&self) -> bool {
        false
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(self.clone())
    }

    fn encoder(&self, _: &str, _: Option<&Path>) -> Result<Arc<dyn Encoder>, String> {
        Ok(Arc::new(self.clone()))
    }
}

impl Decoder for PlainProtobuf {
    fn decode(&mut self, encoded: Encoded<'_>, json: &mut Vec<u8>) -> Result<(), ProcessError> {
        self.schema.decode(self.message, encoded.bytes, json).map_err(|mismatch| {
            let mismatch = match encoded.bytes {
                // No message begins with a zero byte.
                [0, _, _, _, _, _, ..] => SchemaMismatch::new(
                    "it begins like Confluent's framing, which is read without a .proto file",
                ),
                _ => mismatch,
            };
            self.misfit(encoded.part, mismatch).into()
        })
    }
}

impl Encoder for PlainProtobuf {
    fn open(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async { Ok(()) })
    }

    fn encode(
        &self,
        part: Part,
        value: View<'_>,
        _: Option<&Branches<'_>>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), BadData> {
        self.schema.encode(self.message, value, bytes).map_err(|it| self.misfit(part, it))
    }
}

/// Messages behind the id of their schema and their indexes in it.
#[derive(Clone)]
pub(crate) struct FramedProtobuf {
    pub(crate) registry: Arc<Registry>,
    /// What an output writes, and all that an input accepts.
    pub(crate) message: Option<String>,
}

impl Codec for FramedProtobuf {
    fn name(&self) -> &'static str {
        Schema::NAME
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(FramedDecoder { codec: self.clone(), reader: Reader::default() })
    }

    fn encoder(&self, subject: &str, file: Option<&Path>) -> Result<Arc<dyn Encoder>, String> {
        let name = self.message.clone();
        registry::encoder(&self.registry, subject, file, move |schema: Arc<Schema>, id| {
            let message =
                if name.is_some() { schema.find(name.as_deref()) } else { schema.first() }?;
            let mut prefix = Vec::new();
            write_prefix(id, &mut prefix);
            schema.write_indexes(message, &mut prefix)?;
            Ok(FramedWriter { schema, message, prefix })
        })
    }
}

struct FramedDecoder {
    codec: FramedProtobuf,
    reader: Reader<Schema>,
}

impl Decoder for FramedDecoder {
    fn decode(&mut self, encoded: Encoded<'_>, json: &mut Vec<u8>) -> Result<(), ProcessError> {
        let Self { codec: FramedProtobuf { registry, message: wanted }, reader } = self;
        let decoded = reader.read(registry, encoded.framed(), |schema, mut frame| {
            let indexes = frame.rest_of_header.as_mut().unwrap_or(&mut frame.body);
            let message = schema.split_indexes(indexes)?;
            if let Some(wanted) = wanted.as_ref().filter(|name| !schema.is_named(message, name)) {
                let name = schema.name(message);
                return Err(SchemaMismatch::new(format_args!(
                    "its message is {name}, not {wanted}"
                )));
            }
            schema.decode(message, frame.body, json)
        });
        decoded.map_err(|error| registry::unreadable::<Schema>(registry, error))
    }
}

struct FramedWriter {
    schema: Arc<Schema>,
    message: MessageId,
    prefix: Vec<u8>,
}

impl Writer for FramedWriter {
    fn write(
        &self,
        value: View<'_>,
        _: Option<&Branches<'_>>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        bytes.extend_from_slice(&self.prefix);
        self.schema.encode(self.message, value, bytes)
    }
}
