//! The keys of the `aggregate` processor.

use std::sync::Arc;

use super::Aggregate;
use super::fields::{Fields, Function, Named};
use super::window::Window;
use crate::jq;
use crate::pipeline::config::{Field, Section, Value};
use crate::pipeline::operator::extract::{Common, DEFAULT_GRACE, millis};
use crate::pipeline::operator::{Description, OperatorConfig, Results, TimeUse};
use crate::pipeline::processor::Filter;

pub(super) const READS_TABLE: &str = "reading a table";

const MAX_FIELDS: usize = 100;
/// The most hopping windows that one record may be in.
const MAX_OVERLAP: i64 = 10_000;

const FUNCTIONS: &[(&str, Function)] = &[
    ("count", Function::Count),
    ("sum", Function::Sum),
    ("avg", Function::Avg),
    ("min", Function::Min),
    ("max", Function::Max),
    ("first", Function::First),
    ("last", Function::Last),
    ("list", Function::List),
    ("distinct", Function::Distinct),
    ("count_distinct", Function::CountDistinct),
];

pub(crate) fn read(block: &Field<'_>) -> Option<Arc<dyn OperatorConfig>> {
    Some(Arc::new(block.map(keys)?))
}

fn keys(section: &mut Section<'_>) -> Option<Aggregate> {
    let Common { builder, keyed } = Common::read(section, "aggregate", Results::Final);
    let window = section.optional("window").map_or(Some(Window::None), |field| field.map(window));
    let emits_updates = match section.optional("emit") {
        Some(field) => match (field.choice(&[("close", false), ("update", true)]), window) {
            (Some(false), Some(Window::None)) => {
                field.reject("nothing closes without a window", "add `window`, or remove `emit`")
            }
            (choice, _) => choice,
        },
        None => Some(window == Some(Window::None)),
    };
    let named = section.required("fields", "{total: count}").and_then(|it| fields(&it, &builder));

    let ((description, by), window, emits_updates, named) =
        (keyed?, window?, emits_updates?, named?);
    let shape = match window {
        Window::None => String::new(),
        Window::Fixed { size, every, grace } => format!("fixed {size} {every} {grace}"),
        Window::Session { gap, grace } => format!("session {gap} {grace}"),
    };
    let signature = named.iter().fold(description.signature.with("`window`", &shape), |all, it| {
        all.with(&format!("the field `{}`", it.name), &it.definition)
    });
    let results = match (emits_updates, window) {
        (false, _) => Results::Final,
        (true, Window::Session { .. }) => Results::SessionUpdates,
        (true, _) => Results::Updates,
    };
    let time = if window == Window::None { TimeUse::None } else { TimeUse::Windows };
    let description =
        Description { signature, results, time, carries_records: false, ..description };
    Some(Aggregate { description, by, fields: Fields::new(named), window, emits_updates })
}

fn window(section: &mut Section<'_>) -> Option<Window> {
    let [size, every, gap] = ["size", "every", "gap"].map(|key| section.optional(key));
    let grace = section.optional("grace").map_or(Some(DEFAULT_GRACE), |field| millis(&field, 0));
    match (size, every, gap) {
        (None, None, Some(gap)) => Some(Window::Session { gap: millis(&gap, 1)?, grace: grace? }),
        (Some(size), every, None) => {
            let size = millis(&size, 1)?;
            let every = every.map_or(Some(size), |field| match millis(&field, 1)? {
                every if every > size => field.reject(
                    "is longer than `size`, so some records would be in no window",
                    "swap the two",
                ),
                every if size / every > MAX_OVERLAP => field.reject(
                    format!("puts each record in more than {MAX_OVERLAP} windows"),
                    "make it longer",
                ),
                every => Some(every),
            });
            Some(Window::Fixed { size, every: every?, grace: grace? })
        }
        _ => section.field.reject(
            "must have either `size` or `gap`",
            "write {size: 1m} for tumbling windows, {size: 5m, every: 1m} for hopping ones, \
             or {gap: 30m} for sessions",
        ),
    }
}

fn fields(block: &Field<'_>, builder: &jq::Builder) -> Option<Vec<Named>> {
    let section = block.section()?;
    let all: Vec<_> = section.all().map(|(name, it)| field(name, &it, builder)).collect();
    if all.len() > MAX_FIELDS {
        return block.reject(format!("has more than {MAX_FIELDS} fields"), "remove some");
    }
    all.into_iter().collect()
}

fn field(name: &str, field: &Field<'_>, builder: &jq::Builder) -> Option<Named> {
    if ["key", "window"].contains(&name) {
        field.refuse(format!("every result has a `{name}` of its own"), "choose another name");
        return None;
    }
    let (function, filter, definition) = match &field.node.value {
        Value::Scalar { .. } | Value::Null => match field.choice(FUNCTIONS)? {
            Function::Count => (Function::Count, None, "count".to_owned()),
            _ => {
                let hint = format!("write `{name}: {{{}: .FIELD}}`", field.name()?);
                return field.reject("needs a filter", hint);
            }
        },
        _ => {
            let (function, argument) = field.map(|section| section.component(FUNCTIONS))?;
            let filter = Filter::read(&argument, builder)?;
            let (word, _) = FUNCTIONS.iter().find(|(_, each)| *each == function)?;
            (function, Some(filter), format!("{word} {}", argument.verbatim()?.trim()))
        }
    };
    Some(Named { name: name.to_owned(), function, filter, definition })
}
