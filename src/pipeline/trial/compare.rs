//! Comparing what a test expects with what was written.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use similar::{ChangeTag, TextDiff};

use crate::jq::{self, Tape, View};
use crate::pipeline::codec::{Format, Formats, Plain};
use crate::pipeline::load::cases::{Content, Parts};
use crate::pipeline::processor::Datum;
use crate::pipeline::records::{Record, Records};

/// A longer record is shown with a line for each field of its value.
const WIDTH: usize = 100;
const ERROR_HEADER: &str = "kajaq.dead_letter.error";

pub(super) struct Expectations<'a> {
    pub(super) formats: &'a Formats,
    pub(super) dead_letter_topic: Option<&'a str>,
    /// With state, the results that one step gives for different keys have no order.
    pub(super) is_stateful: bool,
}

/// The parts of a record by name, each as canonical JSON.
type Shown = Vec<(&'static str, String)>;

impl Expectations<'_> {
    /// `steps` has the results of each input record, and of the end. Gives the difference, if any.
    pub(super) fn check(&self, expected: &[Parts], steps: &[Records]) -> Result<(), String> {
        let numbered = steps.iter().enumerate();
        let mut left =
            Vec::from_iter(numbered.flat_map(|(at, all)| all.iter().map(move |it| (at, it))));
        let (mut wanted_text, mut found_text) = (String::new(), String::new());
        for parts in expected {
            let wanted = self.wanted(parts).map_err(|it| parts.site.describe(&it).to_string())?;
            let candidates = self.candidates(parts, &left);
            let same = candidates.iter().find(|at| self.found(&left[**at].1, parts) == wanted);
            if let Some(at) = same.or(candidates.first()) {
                found_text += &lines(&self.found(&left.remove(*at).1, parts));
            }
            wanted_text += &lines(&wanted);
        }
        let is_complete = left.is_empty();
        for (_, record) in left {
            found_text += &lines(&match expected.last().filter(|it| self.is_for(it, &record)) {
                Some(parts) => self.found(&record, parts),
                None => self.whole(&record),
            });
        }
        if is_complete && wanted_text == found_text {
            return Ok(());
        }
        let difference = TextDiff::from_lines(&wanted_text, &found_text);
        let changes = difference.iter_all_changes().map(|change| match change.tag() {
            ChangeTag::Equal => format!("  {}", change.value()),
            ChangeTag::Delete => format!("- {}", change.value()),
            ChangeTag::Insert => format!("+ {}", change.value()),
        });
        Err(format!("the results differ (- expected, + actual):\n{}", String::from_iter(changes)))
    }

    /// Topics have no order among them, and a dead letter is only expected by its topic.
    fn is_for(&self, parts: &Parts, record: &Record<'_>) -> bool {
        match parts.topic.as_deref() {
            Some(topic) => record.topic == Some(topic),
            None => record.topic.is_none() || record.topic != self.dead_letter_topic,
        }
    }

    /// The indexes of the records that may come next.
    fn candidates(&self, parts: &Parts, left: &[(usize, Record<'_>)]) -> Vec<usize> {
        let mut own = (0..left.len()).filter(|at| self.is_for(parts, &left[*at].1));
        let Some(first) = own.next() else { return Vec::new() };
        let mut chosen = vec![first];
        for at in own.take_while(|at| self.is_stateful && left[*at].0 == left[first].0) {
            if chosen.iter().all(|earlier| left[*earlier].1.key != left[at].1.key) {
                chosen.push(at);
            }
        }
        chosen
    }

    fn wanted(&self, parts: &Parts) -> Result<Shown, String> {
        let key = to_wire(parts.key.as_ref(), "key", &self.formats.key)?;
        let value = to_wire(parts.value.as_ref(), "value", &self.formats.value)?;
        let record = Record {
            key: key.as_deref(),
            topic: parts.topic.as_deref(),
            partition: parts.partition,
            ..Record::plain(&[], value.as_deref(), parts.timestamp.unwrap_or(0))
        };
        let headers = parts.headers.iter().map(|(name, value)| (name.as_str(), value.clone()));
        Ok(self.show(&record, parts, headers.collect()))
    }

    /// The parts of `record` that `parts` names. A header that it lacks is null.
    fn found(&self, record: &Record<'_>, parts: &Parts) -> Shown {
        let headers = parts.headers.iter().enumerate().map(|(at, (name, _))| {
            // Repeated names are counted from the end, as `header()` gives the last.
            let later = parts.headers[at + 1..].iter().filter(|(each, _)| each == name).count();
            (name.as_str(), header(record, name, later))
        });
        self.show(record, parts, headers.collect())
    }

    fn show(
        &self,
        record: &Record<'_>,
        parts: &Parts,
        headers: Vec<(&str, Option<String>)>,
    ) -> Shown {
        let part = |content: &Option<Content>, names, bytes, format| {
            content
                .as_ref()
                .map(|it| show_part(names, bytes, format, matches!(it, Content::Raw(_))))
        };
        let partition = || record.partition.map_or("null".to_owned(), |it| it.to_string());
        let shown = [
            parts.topic.as_ref().map(|_| ("topic", quoted(record.topic))),
            parts.partition.map(|_| ("partition", partition())),
            parts.timestamp.map(|_| ("timestamp", record.timestamp.to_string())),
            part(&parts.key, KEY, record.key, &self.formats.key),
            (!headers.is_empty()).then(|| show_headers(&headers)),
            part(&parts.value, VALUE, record.value, &self.formats.value),
        ];
        shown.into_iter().flatten().collect()
    }

    /// For a record that nothing is expected of.
    fn whole(&self, record: &Record<'_>) -> Shown {
        let error = header(record, ERROR_HEADER, 0);
        let shown = [
            record.topic.map(|topic| ("topic", quoted(Some(topic)))),
            record.key.map(|key| show_part(KEY, Some(key), &self.formats.key, false)),
            error.map(|error| show_headers(&[(ERROR_HEADER, Some(error))])),
            Some(show_part(VALUE, record.value, &self.formats.value, false)),
        ];
        shown.into_iter().flatten().collect()
    }
}

const KEY: [&str; 2] = ["key", "key_raw"];
const VALUE: [&str; 2] = ["value", "value_raw"];

/// The bytes that `content` is in `format`. `part` is `key` or `value`.
pub(super) fn to_wire(
    content: Option<&Content>,
    part: &str,
    format: &Format,
) -> Result<Option<Vec<u8>>, String> {
    let (mut tape, mut scratch) = (Tape::default(), Vec::new());
    let string = match content {
        Some(Content::Json(json)) => tape.read(json).ok().and_then(View::text),
        _ => None,
    };
    let datum = match (content, &string) {
        (_, Some(text)) => Datum::Text(text.as_bytes()),
        (None | Some(Content::Absent), _) => Datum::Absent,
        (Some(Content::Raw(text)), _) => Datum::Wire(text.as_bytes(), format.plain),
        (Some(Content::Json(json)), _) => Datum::Json(json),
    };
    let bytes = datum.write(part, format.plain, &mut scratch).map_err(|why| why.to_string())?;
    Ok(bytes.map(<[u8]>::to_vec))
}

/// Canonical JSON, in which equal values are equal text. What is not JSON becomes a string.
pub(super) fn as_json(bytes: &[u8]) -> String {
    let (mut tape, mut json) = (Tape::default(), Vec::new());
    let Ok(value) = tape.read(bytes) else { return quoted(Some(&String::from_utf8_lossy(bytes))) };
    value.write_canonical(&mut json);
    String::from_utf8_lossy(&json).into_owned()
}

fn show_part(
    [name, raw]: [&'static str; 2],
    bytes: Option<&[u8]>,
    format: &Format,
    is_raw: bool,
) -> (&'static str, String) {
    let Some(bytes) = bytes else { return (name, "null".to_owned()) };
    let text = || quoted(Some(&String::from_utf8_lossy(bytes)));
    match format.plain {
        _ if is_raw => (raw, text()),
        // A test's null is a tombstone, and this is not one.
        Plain::Json if as_json(bytes) == "null" => (raw, text()),
        Plain::Json => (name, as_json(bytes)),
        Plain::String => (name, text()),
        Plain::Base64 => (name, quoted(Some(&STANDARD.encode(bytes)))),
    }
}

fn header(record: &Record<'_>, name: &str, from_end: usize) -> Option<String> {
    let named = record.headers.iter().filter(|(each, _)| *each == name.as_bytes());
    let (_, value) = Vec::from_iter(named).into_iter().nth_back(from_end)?;
    Some(String::from_utf8_lossy(value?).into_owned())
}

fn show_headers(headers: &[(&str, Option<String>)]) -> (&'static str, String) {
    let each = headers
        .iter()
        .map(|(name, it)| format!("{}:{}", quoted(Some(name)), quoted(it.as_deref())));
    ("headers", format!("{{{}}}", Vec::from_iter(each).join(",")))
}

fn quoted(text: Option<&str>) -> String {
    let Some(text) = text else { return "null".to_owned() };
    let mut json = Vec::new();
    jq::write_string(text, &mut json);
    String::from_utf8_lossy(&json).into_owned()
}

/// A record as a test would have it.
fn lines(shown: &Shown) -> String {
    let parts = Vec::from_iter(shown.iter().map(|(name, json)| format!("{name}: {json}")));
    let (line, mut tape) = (format!("{{{}}}\n", parts.join(", ")), Tape::default());
    let long = shown.last().filter(|(name, json)| *name == "value" && json.starts_with('{'));
    let Some(Ok(value)) = long.filter(|_| line.len() > WIDTH).map(|it| tape.read(it.1.as_bytes()))
    else {
        return line;
    };
    let fields = value.fields().map(|(name, value)| {
        let mut json = Vec::new();
        value.write(&mut json);
        format!("  {}: {},\n", quoted(Some(name)), String::from_utf8_lossy(&json))
    });
    let front = parts[..parts.len() - 1].iter().map(|part| format!("{part}, "));
    format!("{{{}value: {{\n{}}}}}\n", String::from_iter(front), String::from_iter(fields))
}
