//! The `json_schema` format: JSON in Confluent's framing. Only an output validates, so an input needs
//! no registry.

use std::path::Path;
use std::sync::Arc;

use super::registry::{self, Writer};
use super::{Codec, Decoder, Encoded, Encoder, Format, Part};
use crate::avro::Branches;
use crate::jq::{Tape, View};
use crate::json_schema::Schema;
use crate::pipeline::config::{Field, Section};
use crate::pipeline::error::{BadData, ProcessError};
use crate::schema::{Compile, Registry, SchemaMismatch, write_prefix};

pub(super) fn read(field: &Field<'_>, _: &mut Section<'_>, _: Part) -> Option<Format> {
    Some(Format::with(JsonSchema(registry::configured(field)?)))
}

pub(crate) struct JsonSchema(pub(crate) Option<Arc<Registry>>);

impl Codec for JsonSchema {
    fn name(&self) -> &'static str {
        Schema::NAME
    }

    fn lacks_registry(&self) -> bool {
        self.0.is_none()
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Unframe(Tape::default()))
    }

    fn encoder(&self, subject: &str, file: Option<&Path>) -> Result<Arc<dyn Encoder>, String> {
        let registry = self.0.as_ref().ok_or("writing JSON Schema needs a schema registry")?;
        registry::encoder(registry, subject, file, |schema, id| Ok(Validating { schema, id }))
    }
}

struct Unframe(Tape);

impl Decoder for Unframe {
    fn decode(&mut self, encoded: Encoded<'_>, json: &mut Vec<u8>) -> Result<(), ProcessError> {
        let frame = encoded.framed().split(Schema::NAME).map_err(registry::bad_data)?;
        let value = self.0.read(frame.body).map_err(|cause| {
            let (part, id) = (encoded.part.name(), frame.id);
            BadData::new(format_args!("the {part} names schema {id}, but is not JSON: {cause}"))
                .hint(&format!("check {part}_format"))
        })?;
        value.write(json);
        Ok(())
    }
}

struct Validating {
    schema: Arc<Schema>,
    id: u32,
}

impl Writer for Validating {
    fn write(
        &self,
        value: View<'_>,
        _: Option<&Branches<'_>>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        write_prefix(self.id, bytes);
        let start = bytes.len();
        value.write(bytes);
        self.schema.validate(&bytes[start..])
    }
}
