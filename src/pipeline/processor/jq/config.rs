//! The keys of the `jq` processor.

use std::sync::Arc;

use super::filter::Filter;
use super::{Jq, Parts, Tombstones};
use crate::client::internal::is_topic_name;
use crate::jq;
use crate::pipeline::config::{Diagnostic, Field, Place, Section, Value, first_variable};
use crate::pipeline::processor::ProcessorConfig;
use crate::pipeline::record_view::VARIABLES;

/// Half of a worker's stack.
const MAX_FILTER_STACK: usize = 8 << 20;

const TOMBSTONES: [(&str, Tombstones); 3] =
    [("keep", Tombstones::Keep), ("drop", Tombstones::Drop), ("filter", Tombstones::Filter)];

const NOT_EXPANDED: &str = "variables are not expanded in filters: pass the value in `args`";

pub(crate) fn read(block: &Field<'_>) -> Option<Arc<dyn ProcessorConfig>> {
    if matches!(block.node.value, Value::Scalar { .. }) {
        return block.reject("must be a map", "write `jq: {query: 'FILTER'}`");
    }
    Some(Arc::new(block.map(keys)?))
}

/// A processor with only a `query`, which messages call `name`.
pub(crate) fn from_query(text: &str, name: &str) -> Result<Arc<dyn ProcessorConfig>, Diagnostic> {
    let filter = Filter::builder().compile(text).map_err(|error| describe(&error, text, name))?;
    let query = Filter::new(filter, name.to_owned());
    Ok(Arc::new(Jq::new(query, false, Parts::default(), Tombstones::Keep, false)))
}

impl Filter {
    /// A builder with the `args` and `limits` of a processor.
    pub(crate) fn read_builder(section: &mut Section<'_>) -> jq::Builder {
        let builder = match section.optional("args") {
            Some(field) => arguments(&field),
            None => Self::builder(),
        };
        let limits = section.optional("limits").and_then(|field| field.map(limits));
        let definitions = section.field.reader.definitions.borrow();
        builder.definitions(&definitions).limits(limits.unwrap_or_default())
    }

    /// Reads the top-level keys with the functions that all filters share.
    pub(crate) fn read_definitions(top: &mut Section<'_>) {
        let (inline, files) = (top.optional("definitions"), top.optional("definitions_file"));
        let files =
            files.iter().flat_map(Field::items).filter_map(|it| Some((Text::file(&it)?, it)));
        for (text, field) in files.chain(inline.and_then(|it| Some((Text::inline(&it)?, it)))) {
            // Only their syntax can be checked here. Any other error is shown at a call.
            match jq::Filter::builder().definitions(&text.text).compile(".") {
                Ok(_) => {
                    check_variables(&text.text, &field);
                    field.reader.definitions.borrow_mut().extend([&text.text, "\n"]);
                }
                Err(error) => text.report(&error, &field),
            }
        }
    }

    /// `builder` must come from [`Self::read_builder`].
    pub(crate) fn read(field: &Field<'_>, builder: &jq::Builder) -> Option<Self> {
        compile(field, builder)
    }
}

fn keys(section: &mut Section<'_>) -> Option<Jq> {
    let builder = Filter::read_builder(section);
    let query = (section.optional("query"), section.optional("query_file"));
    let is_implicit = matches!(query, (None, None));
    let query = match query {
        (Some(_), Some(file)) => file.reject("contradicts `query`", "keep one of the two"),
        (Some(field), None) => compile(&field, &builder),
        (None, Some(field)) => Text::file(&field).and_then(|it| it.compile(&field, &builder)),
        (None, None) => {
            builder.compile(".").ok().map(|filter| Filter::new(filter, section.field.path.clone()))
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
    Some(Jq::new(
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
    let mut builder = Filter::builder();
    for (name, field) in field.section().iter().flat_map(Section::all) {
        let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word {
            field.refuse("cannot name a variable", "use letters, digits and _, with no $");
        } else if VARIABLES.contains(&name) {
            field.refuse(format!("${name} is already part of the record"), "choose another name");
        } else {
            builder = builder.argument(name, jq::Input::Json(&field.json()));
        }
    }
    builder
}

fn compile(field: &Field<'_>, builder: &jq::Builder) -> Option<Filter> {
    Text::inline(field)?.compile(field, builder)
}

/// The text of a filter or of definitions.
struct Text {
    text: String,
    /// Set unless it is in the configuration itself.
    file: Option<String>,
}

impl Text {
    fn inline(field: &Field<'_>) -> Option<Self> {
        Some(Self { text: field.verbatim()?.to_owned(), file: None })
    }

    fn file(field: &Field<'_>) -> Option<Self> {
        field.file().map(|(path, text)| Self { text, file: Some(path) })
    }

    fn compile(&self, field: &Field<'_>, builder: &jq::Builder) -> Option<Filter> {
        let filter =
            builder.compile(&self.text).map_err(|error| self.report(&error, field)).ok()?;
        check_lookups(&filter, field);
        check_variables(&self.text, field);
        Some(Filter::new(filter, field.path.clone()).with_tables(field.reader.tables.get()))
    }

    fn report(&self, error: &jq::CompileError, field: &Field<'_>) {
        let Self { text, file } = self;
        let mut diagnostic = describe(error, text, &field.path);
        if let Some(hint) = plain_word(text, &field.path) {
            diagnostic = diagnostic.with_hint(hint);
        }
        let place = match file {
            Some(_) => Place { line: error.line(), column: error.column() },
            None => locate(error, text, field).unwrap_or(field.node.place),
        };
        field.reader.report(Diagnostic { file: file.clone(), place: Some(place), ..diagnostic });
    }
}

fn check_variables(text: &str, field: &Field<'_>) {
    if let Some(name) = first_variable(text) {
        let argument = name.to_lowercase();
        field.warn(
            format!("variables are not expanded in filters: the text stays \"${{{name}}}\""),
            format!(
                "pass the value in `args`: write `args: {{{argument}: \"${{{name}}}\"}}`, and ${argument} in the filter"
            ),
        );
    }
}

/// A hint for a word that stands where a filter belongs.
fn plain_word(text: &str, path: &str) -> Option<String> {
    match path.rsplit('.').next()? {
        "tombstone" if TOMBSTONES.iter().any(|(name, _)| *name == text) => {
            Some(format!("did you mean `tombstones: {text}`?"))
        }
        "key" | "topic" | "by" if is_topic_name(text.as_bytes()) && !text.starts_with('.') => Some(
            format!(r#"this is a filter: write '"{text}"' for that text, or .{text} for a field"#),
        ),
        _ => None,
    }
}

/// The error in the filter `text`, with its line and a caret.
fn describe(error: &jq::CompileError, text: &str, path: &str) -> Diagnostic {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let hint = match error.hint() {
        _ if line.contains("${") => NOT_EXPANDED,
        Some(hint) => hint,
        None => "try the filter on a sample with `kajaq jq`",
    };
    let skipped = error.column().saturating_sub(80);
    let shown: String = line.chars().skip(skipped).take(120).collect();
    let excerpt = Some(format!("{shown}\n{:>1$}", "^", error.column() - skipped).into());
    Diagnostic {
        excerpt,
        ..Diagnostic::new(None, format!("{path}: {}", error.message())).with_hint(hint)
    }
}

/// Finds the error in the file, unless YAML's escapes or folding have changed its line.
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
