//! The top-level key `tests`.

use crate::pipeline::config::{self, Field, Section, Site, Value};

/// One test.
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) line: usize,
    pub(crate) input: Vec<Parts>,
    pub(crate) expect: Vec<Parts>,
    /// A part of the message that the pipeline must stop with.
    pub(crate) error: Option<String>,
    pub(crate) answers: Vec<Answer>,
}

/// The parts of a record that a test names.
pub(crate) struct Parts {
    pub(crate) site: Site,
    pub(crate) topic: Option<String>,
    pub(crate) partition: Option<i32>,
    pub(crate) key: Option<Content>,
    pub(crate) value: Option<Content>,
    pub(crate) headers: Vec<(String, Option<String>)>,
    pub(crate) timestamp: Option<i64>,
}

/// A key or a value.
pub(crate) enum Content {
    /// Null on the wire.
    Absent,
    /// As a filter sees it.
    Json(Vec<u8>),
    /// The bytes themselves.
    Raw(String),
}

/// What a service says to the requests of `http` processors.
#[derive(Clone)]
pub(crate) struct Answer {
    /// The end of the request's URL.
    pub(crate) url: String,
    pub(crate) verb: Option<String>,
    /// The body of the request, as JSON.
    pub(crate) request: Option<Vec<u8>>,
    pub(crate) status: u16,
    pub(crate) body: Vec<u8>,
}

pub(super) fn read(top: &mut Section<'_>) -> Vec<Case> {
    list(top.optional("tests"), case)
}

/// The items that have no error.
fn list<'a, T>(field: Option<Field<'a>>, read: fn(&mut Section<'a>) -> Option<T>) -> Vec<T> {
    field.iter().flat_map(Field::items).filter_map(|item| item.map(read)).collect()
}

fn case(section: &mut Section<'_>) -> Option<Case> {
    let name = section.required("name", "WHAT IT SHOWS").and_then(|field| field.verbatim());
    let input = list(section.required("input", "[{value: …}]"), parts);
    let error = section.optional("error").and_then(|field| field.verbatim()).map(str::to_owned);
    let expect = match error {
        Some(_) => section.optional("expect"),
        None => section.required("expect", "[{value: …}]"),
    };
    let (expect, answers) = (list(expect, parts), list(section.optional("http"), answer));
    let line = section.field.node.place.line;
    Some(Case { name: name?.to_owned(), line, input, expect, error, answers })
}

fn parts(section: &mut Section<'_>) -> Option<Parts> {
    let partition = section.optional("partition").and_then(|it| it.integer(0..=i32::MAX.into()));
    Some(Parts {
        site: section.field.site(),
        topic: section.optional("topic").and_then(|field| config::topic(&field)),
        partition: partition.map(|partition| partition as i32),
        key: content(section, "key", "key_raw"),
        value: content(section, "value", "value_raw"),
        headers: section.optional("headers").map(|field| headers(&field)).unwrap_or_default(),
        timestamp: section.optional("timestamp").and_then(|field| timestamp(&field)),
    })
}

fn content(section: &mut Section<'_>, key: &'static str, raw: &'static str) -> Option<Content> {
    match (section.entry(key), section.optional(raw)) {
        (Some(_), Some(raw)) => raw.reject(format!("contradicts `{key}`"), "keep one of the two"),
        (Some(field), None) if matches!(field.node.value, Value::Null) => Some(Content::Absent),
        (Some(field), None) => Some(Content::Json(field.verbatim_json())),
        (None, raw) => Some(Content::Raw(raw?.verbatim()?.to_owned())),
    }
}

/// A map of names and values, or a list of `{key, value}` as in `$headers`.
fn headers(field: &Field<'_>) -> Vec<(String, Option<String>)> {
    let text = |field: &Field<'_>| match field.node.value {
        Value::Null => None,
        _ => field.verbatim().map(str::to_owned),
    };
    let mut headers = Vec::new();
    for item in field.items().iter().filter_map(Field::section) {
        let entries = Vec::from_iter(item.all());
        let find = |wanted| entries.iter().find(|(name, _)| *name == wanted).map(|it| text(&it.1));
        match (&field.node.value, find("key").flatten()) {
            (Value::List(_), Some(name)) => headers.push((name, find("value").flatten())),
            _ => headers.extend(entries.iter().map(|(name, it)| ((*name).to_owned(), text(it)))),
        }
    }
    headers
}

fn timestamp(field: &Field<'_>) -> Option<i64> {
    let text = field.verbatim()?;
    let date = || text.parse::<jiff::Timestamp>().ok().map(|time| time.as_millisecond());
    text.parse().ok().or_else(date).filter(|millis| *millis >= 0).or_else(|| {
        let hint = "write milliseconds since 1970, or a time such as 2026-01-31T12:00:00Z";
        field.reject(format!("{text:?} is not a timestamp"), hint)
    })
}

fn answer(section: &mut Section<'_>) -> Option<Answer> {
    let url = section.required("url", "/users/7").and_then(|field| field.name());
    let verb = section.optional("verb").and_then(|field| field.name());
    let request = section.optional("request").map(|field| field.verbatim_json());
    let status = section.optional("status").map_or(Some(200), |field| field.integer(200..=599));
    let body = match content(section, "body", "body_raw") {
        Some(Content::Json(json)) => json,
        Some(Content::Raw(text)) => text.into_bytes(),
        Some(Content::Absent) | None => Vec::new(),
    };
    Some(Answer { url: url?, verb, request, status: status? as u16, body })
}
