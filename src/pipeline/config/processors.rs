//! Lists of `processors`, and the formats of inputs and outputs.

use std::sync::Arc;

use super::diagnostic::{Diagnostic, Place};
use super::reader::{Field, Section};
use super::yaml::Value;
use crate::jq;
use crate::pipeline::definition::Split;
use crate::pipeline::format::{Format, Formats};
use crate::pipeline::processor::{Parts, Stage, Step, Tombstones, Unwrap, VARIABLES};
use crate::pipeline::records::is_topic_name;

/// Each stage adds to the depth of a worker's stack.
const MAX_PROCESSORS: usize = 256;
/// Half of a worker's stack.
const MAX_FILTER_STACK: usize = 8 << 20;

pub(super) const SMALL_PIECES: &str =
    "smaller pieces only cost speed: the work is already spread over every core";

const TOMBSTONES: [(&str, Tombstones); 3] =
    [("keep", Tombstones::Keep), ("drop", Tombstones::Drop), ("filter", Tombstones::Filter)];

const NOT_EXPANDED: &str = "variables are not expanded in filters: pass the value in `args`";

#[derive(Clone)]
pub(super) struct Processors {
    pub(super) stages: Vec<Arc<Stage>>,
    pub(super) split: Split,
    pub(super) unwrap: Option<Unwrap>,
    /// Whether an `unwrap_cdc` comes after another processor.
    pub(super) has_late_unwrap: bool,
}

impl Default for Processors {
    fn default() -> Self {
        Self { stages: Vec::new(), split: Split::NONE, unwrap: None, has_late_unwrap: false }
    }
}

impl Processors {
    pub(super) fn extend(&mut self, later: &Self) {
        let has_begun = self.unwrap.is_some() || !self.stages.is_empty();
        self.has_late_unwrap |= later.has_late_unwrap || has_begun && later.unwrap.is_some();
        self.unwrap = self.unwrap.or(later.unwrap);
        self.stages.extend_from_slice(&later.stages);
        self.split = self.split.and(later.split);
    }
}

pub(super) fn read(field: &Field<'_>) -> Option<Processors> {
    let items = field.items();
    if items.len() > MAX_PROCESSORS {
        let problem = format!("has more than {MAX_PROCESSORS} processors");
        return field.reject(problem, "join their filters with |");
    }
    let each: Vec<_> = items.iter().map(processor).collect();
    each.into_iter().try_fold(Processors::default(), |mut all, one| {
        all.extend(&one?);
        Some(all)
    })
}

fn processor(field: &Field<'_>) -> Option<Processors> {
    let (kind, block) =
        field.map(|section| section.kind(&["jq", "split", "batch", "unwrap_cdc"]))?;
    if kind == "jq" && matches!(block.node.value, Value::Scalar { .. }) {
        return block.reject("must be a map", "write `jq: {query: 'FILTER'}`");
    }
    block.map(|section| match kind {
        "jq" => {
            Some(Processors { stages: vec![Arc::new(stage(section)?)], ..Processors::default() })
        }
        "unwrap_cdc" => {
            let trusts_before =
                section.optional("trust_before").map_or(Some(false), |field| field.boolean())?;
            Some(Processors {
                unwrap: Some(Unwrap { rekeys: false, trusts_before }),
                ..Processors::default()
            })
        }
        _ => Some(Processors { split: split(section, kind), ..Processors::default() }),
    })
}

/// `split` and `batch` both bound the pieces that threads take. As in Benthos, 0 is no bound.
fn split(section: &mut Section<'_>, kind: &str) -> Split {
    let count = section.optional(if kind == "split" { "size" } else { "count" });
    let count = count.and_then(|field| field.integer(0..=i32::MAX.into()));
    let bytes = section.optional("byte_size").and_then(|field| field.size());
    if kind == "batch"
        && let Some(field) = section.optional("period")
        && field.verbatim() != Some("")
    {
        field.duration();
        field.note("has no effect: records are batched as they are fetched, and never held back");
    }
    let count =
        count.map_or(usize::from(kind == "split" && bytes.is_none()), |count| count as usize);
    let bound = |limit: usize| if limit == 0 { usize::MAX } else { limit };
    let split = Split { records: bound(count), bytes: bound(bytes.unwrap_or(0)) };
    if split != Split::NONE {
        section.field.note(SMALL_PIECES);
    }
    split
}

fn stage(section: &mut Section<'_>) -> Option<Stage> {
    let builder = match section.optional("args") {
        Some(field) => arguments(&field),
        None => Step::builder(),
    };
    let limits = section.optional("limits").and_then(|field| field.map(limits));
    let builder = builder.limits(limits.unwrap_or_default());
    let query = section.optional("query");
    let is_implicit = query.is_none();
    let query = match query {
        Some(field) => compile(&field, &builder),
        None => {
            builder.compile(".").ok().map(|filter| Step::new(filter, section.field.path.clone()))
        }
    };
    let mut part = |key| section.optional(key).and_then(|field| compile(&field, &builder));
    let parts = Parts {
        key: part("key"),
        headers: part("headers"),
        topic: part("topic"),
        partition: part("partition"),
        timestamp: part("timestamp"),
        tombstone: part("tombstone"),
    };
    let tombstones = section.optional("tombstones").and_then(|field| field.choice(&TOMBSTONES));
    let output_raw = section.optional("output_raw").and_then(|field| field.boolean());
    Some(Stage::new(
        query?,
        is_implicit,
        parts,
        tombstones.unwrap_or_default(),
        output_raw == Some(true),
    ))
}

fn limits(section: &mut Section<'_>) -> Option<jq::Limits> {
    let mut limits = jq::Limits::default();
    let mut count = |key| section.optional(key)?.integer(1..=i64::MAX);
    limits.depth = count("depth").map_or(limits.depth, |depth| depth as usize);
    limits.steps = count("steps").map_or(limits.steps, |steps| steps as u64);
    limits.results = count("results").map_or(limits.results, |results| results as usize);
    limits.size = section.optional("size").and_then(|field| field.size()).unwrap_or(limits.size);
    if let Some(field) = section.optional("stack") {
        limits.stack = match field.size()? {
            stack @ ..=MAX_FILTER_STACK => stack,
            _ => field.reject("is more than a worker thread has", "write at most 8MiB")?,
        };
    }
    Some(limits)
}

fn arguments(field: &Field<'_>) -> jq::Builder {
    let mut builder = Step::builder();
    for (name, field) in field.section().iter().flat_map(Section::all) {
        let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word {
            field.refuse("cannot name a variable", "use letters, digits and _, with no $");
        } else if VARIABLES.contains(&name) {
            field.refuse(format!("${name} is already part of the record"), "choose another name");
        } else {
            let mut json = Vec::new();
            write_json(&field, &mut json);
            builder = builder.argument(name, jq::Input::Json(&json));
        }
    }
    builder
}

/// A bare number or boolean keeps its type and its digits. Any other scalar is a string.
fn write_json(field: &Field<'_>, json: &mut Vec<u8>) {
    match &field.node.value {
        Value::Null => json.extend_from_slice(b"null"),
        Value::Scalar { quoted, .. } => match field.text().unwrap_or_default().as_str() {
            text @ ("true" | "True" | "TRUE" | "false" | "False" | "FALSE") if !quoted => {
                json.extend_from_slice(text.to_lowercase().as_bytes());
            }
            text if !quoted && is_json_number(text) => json.extend_from_slice(text.as_bytes()),
            text => jq::write_string(text, json),
        },
        Value::List(_) => {
            json.push(b'[');
            for (index, item) in field.items().iter().enumerate() {
                json.extend((index > 0).then_some(b','));
                write_json(item, json);
            }
            json.push(b']');
        }
        Value::Map(_) => {
            json.push(b'{');
            for (index, (key, item)) in field.section().iter().flat_map(Section::all).enumerate() {
                json.extend((index > 0).then_some(b','));
                jq::write_string(key, json);
                json.push(b':');
                write_json(&item, json);
            }
            json.push(b'}');
        }
    }
}

fn is_json_number(text: &str) -> bool {
    let grammar = regex_lite::Regex::new(r"^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$");
    grammar.is_ok_and(|grammar| grammar.is_match(text))
}

fn compile(field: &Field<'_>, builder: &jq::Builder) -> Option<Step> {
    let text = field.verbatim()?;
    match builder.compile(text) {
        Ok(filter) => {
            check_lookups(&filter, field);
            if text.contains("${") {
                field.note(NOT_EXPANDED);
            }
            Some(Step::new(filter, field.path.clone()))
        }
        Err(error) => {
            let mut mistake = describe(&error, text, &field.path);
            if let Some(hint) = plain_word(text, &field.path) {
                mistake = mistake.with_hint(hint);
            }
            mistake.place = Some(locate(&error, text, field).unwrap_or(field.node.place));
            field.reader.report(mistake);
            None
        }
    }
}

/// A hint for a word that stands where a filter belongs.
fn plain_word(text: &str, path: &str) -> Option<String> {
    match path.rsplit('.').next()? {
        "tombstone" if TOMBSTONES.iter().any(|(name, _)| *name == text) => {
            Some(format!("did you mean `tombstones: {text}`?"))
        }
        "key" | "topic" if is_topic_name(text.as_bytes()) && !text.starts_with('.') => Some(
            format!(r#"this is a filter: write '"{text}"' for that text, or .{text} for a field"#),
        ),
        _ => None,
    }
}

/// The mistake in the filter `text`, with its line and a caret.
pub(super) fn describe(error: &jq::CompileError, text: &str, path: &str) -> Diagnostic {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let hint = match error.hint() {
        _ if line.contains("${") => NOT_EXPANDED,
        Some(hint) => hint,
        None => "try the filter on a sample with `kajaq jq`",
    };
    let skipped = error.column().saturating_sub(80);
    let shown: String = line.chars().skip(skipped).take(120).collect();
    let excerpt = Some(format!("{shown}\n{:>1$}", "^", error.column() - skipped));
    Diagnostic {
        excerpt,
        ..Diagnostic::new(None, format!("{path}: {}", error.message())).with_hint(hint)
    }
}

/// Finds the mistake in the file, unless YAML's escapes or folding have changed its line.
fn locate(error: &jq::CompileError, text: &str, field: &Field<'_>) -> Option<Place> {
    let mut file = field.reader.text.lines().zip(1..).skip(field.node.place.line - 1);
    let mut place = None;
    for wanted in text.lines().take(error.line()).filter(|line| !line.is_empty()) {
        place = file.by_ref().take(3).find_map(|(written, line)| {
            let from = if line == field.node.place.line { field.node.place.column - 1 } else { 0 };
            let from = written.char_indices().nth(from).map_or(written.len(), |(index, _)| index);
            // A block's place is at its first character, after any extra indentation.
            let start = written[from..].find(wanted).map(|at| from + at).or(written.find(wanted))?;
            Some(Place { line, column: written[..start].chars().count() + error.column() })
        });
        place?;
    }
    place
}

/// Rejects a `lookup` that names a table or an index which is not declared.
fn check_lookups(filter: &jq::Filter, field: &Field<'_>) {
    let Some(tables) = field.reader.tables.get() else { return };
    for names in filter.lookups() {
        let [table, index] =
            names.each_ref().map(|json| serde_json::from_str::<String>(json.as_ref()?).ok());
        if let Some(Err(problem)) = table.map(|table| tables.resolve(&table, index.as_deref())) {
            field.refuse(problem, "declare it, or check the spelling");
        }
    }
}

/// The `key_format` and `value_format` of an input, output or table.
pub(super) fn formats(section: &mut Section<'_>, is_kafka: bool) -> Option<Formats> {
    let key = format(section, "key_format", Formats::DEFAULT.key, is_kafka);
    let value = format(section, "value_format", Formats::DEFAULT.value, is_kafka);
    Some(Formats { key: key?, value: value? })
}

pub(super) fn format(
    section: &mut Section<'_>,
    key: &'static str,
    default: Format,
    is_kafka: bool,
) -> Option<Format> {
    let Some(field) = section.optional(key) else { return Some(default) };
    let choices = [
        ("json", Format::Json),
        ("string", Format::String),
        ("base64", Format::Base64),
        ("avro", Format::Avro),
    ];
    match field.choice(&choices)? {
        Format::Avro if !is_kafka => field.reject("only Kafka topics can hold Avro", "use json"),
        Format::Avro if !field.reader.has_registry.get() => field.reject(
            "Avro needs a schema registry",
            "add `schema_registry: {url: URL}` at the top level",
        ),
        format => Some(format),
    }
}
