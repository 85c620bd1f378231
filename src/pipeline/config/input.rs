//! The `input` block.

use std::path::PathBuf;
use std::sync::Arc;

use super::client::Client;
use super::guarantee::Role;
use super::join;
use super::processors::{self, Processors};
use super::reader::{Field, Section};
use crate::pipeline::catalog::Catalog;
use crate::pipeline::definition::{Delivery, Input, Origin, Split};
use crate::pipeline::format::Formats;
use crate::pipeline::input::kafka::{KafkaInput, Topics};
use crate::pipeline::processor::{Adapter, Chain, Unwrap};
use crate::pipeline::records::{TOPIC_NAME_RULE, is_topic_name};

const MAX_INPUTS: usize = 256;

/// One source of records, with the processors met so far on the way to the output.
#[derive(Clone)]
pub(super) struct Draft<'a> {
    pub(super) field: Field<'a>,
    pub(super) origin: Origin,
    pub(super) processors: Processors,
    formats: Formats,
}

impl Draft<'_> {
    pub(super) fn finish(&self, output: Formats, needs_topic: bool, catalog: &Catalog) -> Input {
        let stages = self.processors.stages.clone();
        let adapter = self.adapter(output, catalog);
        let chain = Arc::new(Chain { stages, input: self.formats, output, needs_topic, adapter });
        Input { origin: self.origin.clone(), chain, split: self.processors.split }
    }

    fn adapter(&self, output: Formats, catalog: &Catalog) -> Option<Adapter> {
        let join = match &self.origin {
            Origin::Kafka(kafka) => kafka.join.as_ref().map(|join| join.value_formats),
            Origin::Files(_) | Origin::Stdin => None,
        };
        let rekeys = Chain::rekeys(&self.processors.stages);
        let unwrap = self.processors.unwrap.map(|unwrap| Unwrap { rekeys, ..unwrap });
        if self.processors.has_late_unwrap || unwrap.is_some() && join.is_some() {
            self.field.refuse(
                "unwrap_cdc must be the first processor of its records, and cannot follow a join",
                "move it to the front, or into a pipeline before this one",
            );
        }
        if rekeys && join.is_some() {
            self.field.note("a key that is computed from the value is not known for a delete: compute it from $key");
        }
        let is_needed =
            self.formats.has_avro() || output.has_avro() || join.is_some() || unwrap.is_some();
        is_needed.then(|| Adapter {
            registry: catalog.registry.clone(),
            join,
            unwrap,
            encoders: catalog.encoders.clone(),
        })
    }
}

/// Reads an input. A `broker` gives a draft for each copy of each of its inputs.
pub(super) fn read<'a>(field: &Field<'a>, delivery: Delivery) -> Option<Vec<Draft<'a>>> {
    field.map(|section| {
        let kind = section.kind(&["kafka", "kafka_balanced", "broker", "file", "stdin", "join"]);
        let own = section.optional("processors").map(|field| processors::read(&field));
        let (kind, block) = kind?;
        let mut drafts = block.map(|section| match kind {
            "broker" => broker(section, delivery),
            _ => source(kind, section, delivery).map(|draft| vec![draft]),
        })?;
        if let Some(own) = own {
            let own = own?;
            drafts.iter_mut().for_each(|draft| draft.processors.extend(&own));
        }
        Some(drafts)
    })
}

fn broker<'a>(section: &mut Section<'a>, delivery: Delivery) -> Option<Vec<Draft<'a>>> {
    let copies = match (section.optional("copies"), section.optional("count")) {
        (Some(_), Some(count)) => count.reject("means the same as `copies`", "keep one of the two"),
        (Some(field), None) | (None, Some(field)) => {
            field.integer(1..=MAX_INPUTS as i64).map(|copies| (copies as usize, field))
        }
        (None, None) => Some((1, section.field.clone())),
    };
    let inputs = section.required("inputs", "[{kafka: …}]")?;
    let read: Vec<_> = inputs.items().iter().map(|input| read(input, delivery)).collect();
    let originals = read.into_iter().collect::<Option<Vec<_>>>()?.concat();
    let (copies, field) = copies?;
    if originals.is_empty() {
        return inputs.reject("is empty", "add an input");
    }
    if originals.len() * copies > MAX_INPUTS {
        return field.reject(format!("makes more than {MAX_INPUTS} inputs"), "one is enough");
    }
    if copies == 1 {
        return Some(originals);
    }
    field.note("more consumers only cost speed: one keeps every core busy");
    let mut drafts = Vec::new();
    for copy in 0..copies {
        for mut draft in originals.iter().cloned() {
            let Origin::Kafka(kafka) = &mut draft.origin else {
                let problem = "only Kafka inputs can share their work between copies";
                return field
                    .reject(problem, "remove it, or each line would be read several times");
            };
            // Two static members with one id would fence each other.
            if let Some(id) = &mut kafka.client.settings.instance_id {
                *id = format!("{id}-{copy}");
            }
            drafts.push(draft);
        }
    }
    Some(drafts)
}

fn source<'a>(kind: &str, section: &mut Section<'a>, delivery: Delivery) -> Option<Draft<'a>> {
    let mut processors = Processors::default();
    if kind == "join" {
        let (origin, formats) = join::read(section, delivery)?;
        return Some(Draft { field: section.field.clone(), origin, processors, formats });
    }
    let origin = match kind {
        "file" => files(section),
        "stdin" => Some(Origin::Stdin),
        _ => kafka(section, delivery, &mut processors.split),
    };
    let formats = processors::formats(section, !matches!(kind, "file" | "stdin"));
    Some(Draft { field: section.field.clone(), origin: origin?, processors, formats: formats? })
}

fn files(section: &mut Section<'_>) -> Option<Origin> {
    let field = match (section.optional("path"), section.optional("paths")) {
        (Some(_), Some(paths)) => paths.reject("means the same as `path`", "keep one of the two"),
        (Some(field), None) | (None, Some(field)) => Some(field),
        (None, None) => section.required("path", "records.jsonl"),
    }?;
    let paths: Vec<_> = field.items().iter().map(|path| path.name().map(PathBuf::from)).collect();
    if paths.is_empty() {
        return field.reject("is empty", "name a file");
    }
    paths.into_iter().collect::<Option<_>>().map(Origin::Files)
}

fn kafka(section: &mut Section<'_>, delivery: Delivery, split: &mut Split) -> Option<Origin> {
    let mut client = Client::begin(section, Role::Input, delivery);
    let is_pattern = section.optional("regexp_topics").map_or(Some(false), |field| field.boolean());
    let topics = section.required("topics", "[NAME]").and_then(|field| topics(&field, is_pattern?));
    let group = client.group(section);
    if let Some(field) = section.optional("start_from_oldest")
        && let Some(oldest) = field.boolean()
    {
        client.set(&field, "auto.offset.reset", if oldest { "earliest" } else { "latest" });
    }
    let commit_period = section.optional("commit_period").and_then(|field| field.duration());
    if let Some(field) = section.optional("max_batch_count")
        && let Some(count) = field.integer(1..=i32::MAX.into())
    {
        field.note(processors::SMALL_PIECES);
        split.records = count as usize;
    }
    let client = client.finish(section)?;
    group?;
    Some(Origin::Kafka(Box::new(KafkaInput { client, topics: topics?, commit_period, join: None })))
}

fn topics(field: &Field<'_>, is_pattern: bool) -> Option<Topics> {
    let read = |item: &Field<'_>| if is_pattern { pattern(item) } else { names(item) };
    let items: Vec<_> = field.items().iter().map(read).collect();
    let mut items = items.into_iter().collect::<Option<Vec<_>>>()?.concat();
    items.sort();
    items.dedup();
    if items.is_empty() {
        return field.reject("is empty", "name a topic");
    }
    if !is_pattern {
        return Some(Topics::Names(items));
    }
    match regex_lite::Regex::new(&format!("^(?:{})$", items.join("|"))) {
        Ok(pattern) => Some(Topics::Pattern(pattern)),
        Err(error) => field.reject(error.to_string(), "simplify the patterns"),
    }
}

fn pattern(field: &Field<'_>) -> Option<Vec<String>> {
    let pattern = field.name()?;
    match regex_lite::Regex::new(&pattern) {
        Ok(_) => Some(vec![format!("(?:{pattern})")]),
        Err(error) => field.reject(
            format!("not a regular expression: {error}"),
            r"a pattern matches a whole name, as in 'orders\..*'",
        ),
    }
}

/// As in Benthos, one item may hold several names with commas between them.
fn names(field: &Field<'_>) -> Option<Vec<String>> {
    let names: Vec<String> = field.name()?.split(',').map(|name| name.trim().to_owned()).collect();
    let Some(wrong) = names.iter().find(|name| !is_topic_name(name.as_bytes())) else {
        return Some(names);
    };
    let hint = if wrong.contains(['*', '^', '[', '+', '|', '\\']) {
        "add `regexp_topics: true` if it is a pattern"
    } else if wrong.contains(':') {
        "name only the topic: the group assigns its partitions"
    } else {
        TOPIC_NAME_RULE
    };
    field.reject(format!("{wrong:?} cannot name a topic"), hint)
}
