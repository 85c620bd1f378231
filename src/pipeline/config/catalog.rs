//! The `schema_registry` and `tables` blocks, and the schemas of an output.

use std::sync::Arc;

use super::client::{self, Client};
use super::guarantee::Role;
use super::processors;
use super::reader::{Field, Section};
use crate::avro::{Part, Schema};
use crate::client::Config;
use crate::pipeline::catalog::OutputSchema;
use crate::pipeline::definition::{Delivery, Input};
use crate::pipeline::format::{Format, Formats};
use crate::pipeline::input::table::TableSource;
use crate::table::Table;

const DEFAULT_MEMORY_LIMIT: usize = 1 << 30;

/// A table whose cluster may be the input's, which is read later.
pub(super) struct TableDraft<'a> {
    field: Field<'a>,
    pub(super) table: Arc<Table>,
    topic: String,
    client: Option<Config>,
    formats: Formats,
    unwraps: bool,
}

impl TableDraft<'_> {
    pub(super) fn finish(self, inputs: &[Input]) -> Option<TableSource> {
        let Self { field, table, topic, client, formats, unwraps } = self;
        let client = client
            .or_else(|| Some(inputs.iter().find_map(Input::kafka)?.client.clone()))
            .or_else(|| {
                field.reject(
                    "has no cluster, since the input is not Kafka",
                    "add `kafka: {addresses: [HOST:PORT]}`",
                )
            })?;
        Some(TableSource { table, topic, client, formats, unwraps })
    }
}

pub(super) fn tables<'a>(field: &Field<'a>) -> Option<Vec<TableDraft<'a>>> {
    let section = field.section()?;
    let each: Vec<_> =
        section.all().map(|(name, field)| field.map(|section| table(name, section))).collect();
    each.into_iter().collect()
}

fn table<'a>(name: &str, section: &mut Section<'a>) -> Option<TableDraft<'a>> {
    let topic = section.required("topic", "NAME").and_then(|field| client::topic(&field));
    let cluster = |section: &mut Section<'a>| {
        Client::begin(section, Role::Input, Delivery::AtLeastOnce).finish(section)
    };
    let client = section.optional("kafka").map_or(Some(None), |field| field.map(cluster).map(Some));
    let formats = processors::formats(section, true);
    let unwraps = section.optional("unwrap_cdc").map_or(Some(false), |field| field.boolean());
    let indexes = section.optional("indexes").map(|field| field.items()).unwrap_or_default();
    let indexes: Vec<_> = indexes.iter().map(Field::name).collect();
    let (limit, formats) = (memory_limit(section)?, formats?);
    let indexes = indexes.into_iter().collect::<Option<_>>()?;
    let table = Arc::new(Table::new(name, formats.key == Format::String, indexes, limit));
    Some(TableDraft {
        field: section.field.clone(),
        table,
        topic: topic?,
        client: client?,
        formats,
        unwraps: unwraps?,
    })
}

pub(super) fn memory_limit(section: &mut Section<'_>) -> Option<usize> {
    section.optional("memory_limit").map_or(Some(DEFAULT_MEMORY_LIMIT), |field| field.size())
}

/// The schemas of an output's key and value, where those are Avro. `formats` is `None` if wrong.
pub(super) fn output_schemas(
    section: &mut Section<'_>,
    formats: Option<Formats>,
    topic: Option<&str>,
) -> Vec<OutputSchema> {
    let keys =
        [(Part::Key, "key_schema_file", "key_subject"), (Part::Value, "schema_file", "subject")];
    let schema = |(part, file_key, subject_key): (Part, &'static str, &'static str)| {
        let (file, subject) = (section.optional(file_key), section.optional(subject_key));
        let name = part.name();
        if formats.map(|formats| [formats.key, formats.value][part as usize])? != Format::Avro {
            let hint = format!("add `{name}_format: avro`, or remove it");
            return file.or(subject)?.reject("only Avro has a schema", hint);
        }
        let subject = match (subject, topic.filter(|_| file.is_some())) {
            (Some(field), _) => field.name()?,
            (None, Some(topic)) => format!("{topic}-{name}"),
            (None, None) => {
                let other =
                    if file.is_some() { String::new() } else { format!(", or `{file_key}: PATH`") };
                let hint = format!("add `{subject_key}: NAME`{other}");
                return section.field.reject(format!("the Avro {name} has no subject"), hint);
            }
        };
        let file = match file {
            Some(field) => Some(schema_file(&field)?),
            None => None,
        };
        Some(OutputSchema { part, subject, file })
    };
    keys.into_iter().filter_map(schema).collect()
}

fn schema_file(field: &Field<'_>) -> Option<(String, Arc<Schema>)> {
    let path = field.name()?;
    let text = std::fs::read_to_string(&path).map_or_else(
        |error| {
            field.reject(
                format!("cannot read {path}: {error}"),
                "a path starts at the working directory",
            )
        },
        Some,
    )?;
    match Schema::parse(&text, &[]) {
        Ok(schema) => Some((text.trim_start_matches('\u{feff}').to_owned(), Arc::new(schema))),
        Err(problem) => field.reject(
            format!("{path} is not an Avro schema: {problem}"),
            "mend it; a schema with references must be registered first, and named by its subject",
        ),
    }
}
