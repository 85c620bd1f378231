//! From the rows and keys of events to the JSON that filters see.

use std::sync::{Arc, Once};

use super::{Row, bare_key, extended_json, logical_types, payload};
use crate::jq::{Tape, View};
use crate::pipeline::codec::Format;
use crate::pipeline::config::Section;
use crate::pipeline::error::BadData;

/// What the processor and a table have in common. Clones warn once between them.
#[derive(Clone)]
pub(crate) struct RowSettings {
    has_logical_types: bool,
    warning: Arc<Once>,
}

impl RowSettings {
    pub(crate) fn new(has_logical_types: bool) -> Self {
        Self { has_logical_types, warning: Arc::new(Once::new()) }
    }

    pub(crate) fn read(section: &mut Section<'_>) -> Option<Self> {
        section.flag("logical_types", false).map(Self::new)
    }

    /// For one thread, and events of this format.
    pub(crate) fn writer(&self, format: &Format) -> RowWriter {
        let is_typed = format.codec.as_ref().is_some_and(|codec| codec.has_logical_types());
        RowWriter { settings: self.clone(), is_typed, tape: Tape::default() }
    }

    #[cold]
    fn warn(&self, problem: std::fmt::Arguments<'_>) {
        self.warning.call_once(|| {
            tracing::warn!(
                "{problem}, which filters cannot compare or add; give unwrap_cdc `logical_types: true`"
            );
        });
    }
}

pub(crate) struct RowWriter {
    settings: RowSettings,
    /// Whether the decoder has read the logical types already.
    is_typed: bool,
    tape: Tape,
}

impl RowWriter {
    /// Replaces `json`.
    pub(crate) fn write(&mut self, row: Row<'_>, json: &mut Vec<u8>) -> Result<(), BadData> {
        let Self { settings, is_typed, tape } = self;
        json.clear();
        let may_warn = !settings.warning.is_completed();
        if let Some(text) = row.value.text() {
            let document = tape.read(text.as_bytes()).map_err(|cause| {
                BadData::new(format_args!("the document of the change event is not JSON: {cause}"))
            })?;
            if settings.has_logical_types {
                extended_json::write(document, json);
                return Ok(());
            }
            if may_warn && text.contains("\"$number") {
                settings.warn(format_args!("a document has a number in Extended JSON"));
            }
            document.write(json);
            return Ok(());
        }
        match (row.schema.filter(|it| it.is_object()), settings.has_logical_types) {
            (Some(schema), true) => return write_typed("row", row.value, schema, json),
            (None, true) if !*is_typed => {
                return Err(BadData::new("logical_types needs the schema, and the event has none")
                    .hint("give the connector's JsonConverter schemas.enable=true"));
            }
            (Some(schema), false) if may_warn => {
                if let Some(name) = logical_types::encoded_decimal(row.value, schema) {
                    settings.warn(format_args!("the column {name:?} is a decimal in base64"));
                }
            }
            _ => {}
        }
        row.value.write(json);
        Ok(())
    }

    /// As [`bare_key`], with logical types if they are wanted.
    pub(crate) fn key<'a>(
        &mut self,
        key: &'a [u8],
        json: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], BadData> {
        if !self.settings.has_logical_types {
            return Ok(bare_key(key, &mut self.tape, json));
        }
        let Ok(whole) = self.tape.read(key) else { return Ok(key) };
        let Some((payload, schema)) = payload(whole).zip(whole.get("schema")) else {
            return Ok(key);
        };
        json.clear();
        write_typed("key", payload, schema, json)?;
        Ok(json)
    }
}

fn write_typed(
    part: &str,
    value: View<'_>,
    schema: View<'_>,
    json: &mut Vec<u8>,
) -> Result<(), BadData> {
    logical_types::write(value, schema, json).map_err(|mismatch| {
        BadData::new(format_args!("the {part} does not fit the event's schema: {mismatch}"))
    })
}
