//! Debezium's change events.

mod extended_json;
mod logical_types;
mod padding;
mod placeholder;
mod rows;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use self::placeholder::{Placeholder, complete_row, may_hold_placeholder};
pub(crate) use self::rows::{RowSettings, RowWriter};
use super::codec::{Decoder, Encoded};
use super::error::BadData;
use crate::jq::{Tape, View};

/// The part of `{schema, payload}` that holds the data, if `value` has that form.
fn payload(value: View<'_>) -> Option<View<'_>> {
    value.get("payload").filter(|_| value.len() == 2 && value.get("schema").is_some())
}

/// The payload of a JSON key that is `{schema, payload}`, or else the key.
pub(crate) fn bare_key<'a>(key: &'a [u8], tape: &mut Tape, json: &'a mut Vec<u8>) -> &'a [u8] {
    let Some(payload) = tape.read(key).ok().and_then(payload) else { return key };
    json.clear();
    payload.write(json);
    json
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    /// An insert, or a row of a snapshot.
    Create,
    Update,
    Delete,
    Message,
    Truncate,
}

impl Operation {
    fn parse(op: &[u8]) -> Option<Self> {
        match op {
            b"c" | b"r" => Some(Self::Create),
            b"u" => Some(Self::Update),
            b"d" => Some(Self::Delete),
            b"m" => Some(Self::Message),
            b"t" => Some(Self::Truncate),
            _ => None,
        }
    }
}

/// For an ordinary insert or update, decodes only its rows and gives their places in `json`: the
/// one before, which is empty unless it is wanted, and the one after. Any other event has to be
/// decoded whole, for [`Change::read`].
#[inline]
pub(crate) fn decode_rows(
    decoder: &mut dyn Decoder,
    event: Encoded<'_>,
    wants_before: bool,
    json: &mut Vec<u8>,
) -> Option<[Range<usize>; 2]> {
    json.clear();
    let fields = ["op", if wants_before { "before" } else { "" }, "after"];
    let [op, before, after] = decoder.decode_fields(event, fields, json)?;
    let is_row = |place: &Range<usize>| json[place.clone()].starts_with(b"{");
    match Operation::parse(json[op].strip_prefix(b"\"")?.strip_suffix(b"\"")?)? {
        _ if !is_row(&after) || may_hold_placeholder(json) => None,
        Operation::Create => Some([0..0, after]),
        Operation::Update if !wants_before || is_row(&before) => Some([before, after]),
        _ => None,
    }
}

/// What an event says about one row.
pub(crate) struct Change<'a> {
    event: View<'a>,
    /// Kafka Connect's, if the event came as `{schema, payload}`.
    schema: Option<View<'a>>,
    operation: Operation,
}

impl<'a> Change<'a> {
    /// `None` for an event that is about no row.
    pub(crate) fn read(value: View<'a>) -> Result<Option<Self>, BadData> {
        let payload = payload(value);
        let (event, schema) = (payload.unwrap_or(value), payload.and_then(|_| value.get("schema")));
        // A converter that wraps everything may wrap a tombstone too.
        if payload.is_some_and(View::is_null) {
            return Ok(None);
        }
        match event.get("op").and_then(View::text).and_then(|op| Operation::parse(op.as_bytes())) {
            Some(Operation::Message) => Ok(None),
            Some(Operation::Truncate) => {
                Err(BadData::new("the table was truncated, which names no rows to delete")
                    .hint("delete the rows instead, or give the connector skipped.operations=t"))
            }
            Some(operation) => Ok(Some(Self { event, schema, operation })),
            None => {
                Err(BadData::new("the value is not a Debezium change event: it has no known `op`")
                    .hint("read only the topics of tables"))
            }
        }
    }

    /// Whether it came as `{schema, payload}`, as its key then does too.
    pub(crate) fn is_wrapped(&self) -> bool {
        self.schema.is_some()
    }

    /// The row as it is, unless it was deleted.
    pub(crate) fn after(&self) -> Result<Option<Row<'a>>, BadData> {
        let missing = || BadData::new("the change event has no row in `after`");
        match self.row("after") {
            _ if self.operation == Operation::Delete => Ok(None),
            None if self.source("connector").as_deref() == Some("mongodb") => Err(missing().hint(
                "give the connector capture.mode=change_streams_update_full and \
                 capture.mode.full.update.type=post_image",
            )),
            row => row.ok_or_else(missing).map(Some),
        }
    }

    /// The row as it was, if it was there at all.
    pub(crate) fn before(&self) -> Result<Option<Row<'a>>, BadData> {
        match self.row("before") {
            _ if self.operation == Operation::Create => Ok(None),
            None => Err(self.distrust("the event has no `before`", "")),
            before => Ok(before),
        }
    }

    fn row(&self, name: &'static str) -> Option<Row<'a>> {
        let is_document = |row: &View<'_>| row.text().is_some_and(|text| text.starts_with('{'));
        let value = self.event.get(name).filter(|row| row.is_object() || is_document(row))?;
        Some(Row { value, schema: self.schema.and_then(|it| logical_types::field(it, name)) })
    }

    /// The error for a row before the change that does not give its old key.
    pub(crate) fn distrust(&self, problem: &str, otherwise: &str) -> BadData {
        let setting = self.whole_rows_setting();
        BadData::new(format_args!(
            "{problem}, so the row under its old key cannot be removed: {setting}{otherwise}"
        ))
        .hint("compute the key from $key alone")
    }

    /// What makes the database log all of a row as it was before a change.
    fn whole_rows_setting(&self) -> String {
        let names: Vec<_> =
            ["schema", "table"].into_iter().filter_map(|key| self.source(key)).collect();
        let table = if names.is_empty() { "NAME".to_owned() } else { names.join(".") };
        let table = table.escape_debug();
        match self.source("connector").as_deref() {
            Some("mysql" | "mariadb") => "set binlog_row_image=FULL on the server".to_owned(),
            Some("oracle") => {
                format!("run ALTER TABLE {table} ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS")
            }
            Some("mongodb") => {
                "enable changeStreamPreAndPostImages on the collection, and give the \
                                connector capture.mode=change_streams_update_full_with_pre_image"
                    .to_owned()
            }
            Some("postgresql") | None => format!("run ALTER TABLE {table} REPLICA IDENTITY FULL"),
            Some(_) => "make the database log whole rows as they were before a change".to_owned(),
        }
    }

    /// What makes the connector send values that a change has left as they were.
    pub(crate) fn unchanged_values_setting(&self) -> String {
        match self.source("connector").as_deref() {
            Some("postgresql") | None => self.whole_rows_setting(),
            Some(_) => "give the connector a ReselectColumnsPostProcessor".to_owned(),
        }
    }

    fn source(&self, name: &str) -> Option<String> {
        Some(self.event.get("source")?.get(name)?.text()?.into_owned())
    }
}

/// The `before` or `after` of an event.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    /// An object, or from MongoDB a string of Extended JSON.
    value: View<'a>,
    /// Kafka Connect's.
    schema: Option<View<'a>>,
}
