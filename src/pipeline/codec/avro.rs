//! The `avro` format, in Confluent's framing.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::registry::{self, ADD_REGISTRY, Writer};
use super::{Codec, Decoder, Encoded, Encoder, Format, Part};
use crate::avro::{self, Branches, Column, Original, Schema, Unions};
use crate::jq::{Outline, View};
use crate::pipeline::config::{Field, Section};
use crate::pipeline::error::ProcessError;
use crate::schema::{Compile, Reader, Registry, SchemaMismatch};

pub(super) const UNIONS: &str = "avro_unions";

pub(super) fn read(field: &Field<'_>, section: &mut Section<'_>, _: Part) -> Option<Format> {
    let choices = [("plain", false), ("tagged", true)];
    let is_tagged = section.optional(UNIONS).map_or(Some(false), |field| field.choice(&choices));
    let Some(registry) = registry::configured(field)? else {
        return field.reject("Avro needs a schema registry", ADD_REGISTRY);
    };
    Some(Format::with(Avro { registry, is_tagged: is_tagged? }))
}

#[derive(Clone)]
pub(crate) struct Avro {
    pub(crate) registry: Arc<Registry>,
    pub(crate) is_tagged: bool,
}

impl Avro {
    fn unions(&self) -> Unions<'static> {
        if self.is_tagged { Unions::Tagged } else { Unions::Plain }
    }
}

impl Codec for Avro {
    fn name(&self) -> &'static str {
        Schema::NAME
    }

    fn has_logical_types(&self) -> bool {
        true
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(AvroDecoder { codec: self.clone(), reader: Reader::default(), outline: None })
    }

    fn encoder(&self, subject: &str, file: Option<&Path>) -> Result<Arc<dyn Encoder>, String> {
        let is_tagged = self.is_tagged;
        let create = move |schema, id| Ok(avro::Encoder::new(schema, id).tagged(is_tagged));
        registry::encoder(&self.registry, subject, file, create)
    }
}

struct AvroDecoder {
    codec: Avro,
    reader: Reader<Schema>,
    outline: Option<Outline>,
}

impl Decoder for AvroDecoder {
    fn decode(&mut self, encoded: Encoded<'_>, json: &mut Vec<u8>) -> Result<(), ProcessError> {
        let Self { codec, reader, outline } = self;
        let decoded = reader.read(&codec.registry, encoded.framed(), |schema, frame| {
            schema.decode_outlining(frame.body, codec.unions(), json, outline.as_mut())
        });
        decoded.map_err(|error| registry::unreadable::<Schema>(&codec.registry, error))
    }

    fn decode_fields(
        &mut self,
        encoded: Encoded<'_>,
        names: [&str; 3],
        json: &mut Vec<u8>,
    ) -> Option<[Range<usize>; 3]> {
        let Self { codec, reader, outline } = self;
        let picked = reader.read(&codec.registry, encoded.framed(), |schema, frame| {
            Ok(schema.pick(frame.body, names, codec.unions(), json, outline.as_mut()))
        });
        picked.ok()?
    }

    fn keep_outlines(&mut self) {
        self.outline = Some(Outline::default());
    }

    fn outline(&mut self) -> Option<&mut Outline> {
        self.outline.as_mut()
    }

    fn branches<'o>(
        &mut self,
        encoded: Encoded<'_>,
        original: &'o mut Original,
    ) -> Option<Branches<'o>> {
        let Self { codec, reader, .. } = self;
        let read = reader.read(&codec.registry, encoded.framed(), |schema, frame| {
            original.read(schema, frame.body)
        });
        read.ok().and_then(|()| original.branches())
    }

    fn column(&self, record: &str, field: &str, value: View<'_>) -> Option<Column> {
        self.reader.latest()?.column(record, field, value)
    }
}

impl Writer for avro::Encoder {
    fn write(
        &self,
        value: View<'_>,
        branches: Option<&Branches<'_>>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        self.encode(value, branches, bytes)
    }

    fn reads_branches(&self) -> bool {
        self.has_overlap()
    }
}
