//! The `validate` processor: a value that does not fit a JSON Schema is bad data.

use std::path::Path;
use std::sync::Arc;

use super::{Emitter, Message, Placement, Processor, ProcessorConfig};
use crate::jq::{self, Input};
use crate::json_schema::Schema;
use crate::pipeline::config::Field;
use crate::pipeline::error::{BadData, ProcessError};

pub(super) fn read(block: &Field<'_>) -> Option<Arc<dyn ProcessorConfig>> {
    let field = block.map(|section| section.required("schema_file", "PATH"))?;
    let file = field.name()?;
    match Schema::load(Path::new(&file)) {
        Ok(schema) => Some(Arc::new(Config { schema, file, place: block.path.clone() })),
        Err(problem) => {
            field.reject(problem, "give a JSON Schema; a path starts at the working directory")
        }
    }
}

struct Config {
    schema: Schema,
    file: String,
    /// In the configuration.
    place: String,
}

impl ProcessorConfig for Config {
    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        Some(Box::new(Validate { config: self, text: String::new(), json: Vec::new() }))
    }
}

struct Validate {
    config: Arc<Config>,
    text: String,
    json: Vec<u8>,
}

impl Processor for Validate {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Config { schema, file, place } = &*self.config;
        let json = match message.value.read("value", &mut self.text)? {
            Input::Json(json) => json,
            Input::String(text) => {
                self.json.clear();
                jq::write_string(text, &mut self.json);
                &self.json
            }
            // A tombstone.
            _ => return next.emit(message),
        };
        schema.validate(json).map_err(|mismatch| {
            BadData::new(format_args!("the value does not fit {file}: {mismatch}"))
                .at(format_args!("in {place}"))
        })?;
        next.emit(message)
    }
}
