//! Debezium's change events.

use std::ops::Range;

use super::codec::{Decoder, Encoded};
use super::error::BadData;
use crate::jq::{Content, Tape, View};

/// The part of `{schema, payload}` that holds the data, if `value` has that form.
pub(crate) fn payload(value: View<'_>) -> Option<View<'_>> {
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
        _ if !is_row(&after) => None,
        Operation::Create => Some([0..0, after]),
        Operation::Update if !wants_before || is_row(&before) => Some([before, after]),
        _ => None,
    }
}

/// What an event says about one row.
pub(crate) struct Change<'a> {
    event: View<'a>,
    is_new: bool,
    /// `None` for a delete.
    pub(crate) after: Option<View<'a>>,
    /// Whether it came as `{schema, payload}`, as its key then does too.
    pub(crate) is_wrapped: bool,
}

impl<'a> Change<'a> {
    /// `None` for an event that is about no row.
    pub(crate) fn read(value: View<'a>) -> Result<Option<Self>, BadData> {
        let payload = payload(value);
        let event = payload.unwrap_or(value);
        let change =
            |is_new, after| Some(Self { event, is_new, after, is_wrapped: payload.is_some() });
        // A converter that wraps everything may wrap a tombstone too.
        if payload.is_some_and(View::is_null) {
            return Ok(None);
        }
        match event.get("op").and_then(View::text).and_then(|op| Operation::parse(op.as_bytes())) {
            Some(operation @ (Operation::Create | Operation::Update)) => {
                match event.get("after").filter(|row| row.is_object()) {
                    Some(after) => Ok(change(operation == Operation::Create, Some(after))),
                    None => Err(BadData::new("the change event has no row in `after`")),
                }
            }
            Some(Operation::Delete) => Ok(change(false, None)),
            Some(Operation::Message) => Ok(None),
            Some(Operation::Truncate) => {
                Err(BadData::new("the table was truncated, which names no rows to delete")
                    .hint("delete the rows instead, or give the connector skipped.operations=t"))
            }
            None => {
                Err(BadData::new("the value is not a Debezium change event: it has no known `op`")
                    .hint("read only the topics of tables"))
            }
        }
    }

    /// The row as it was, if it was there at all.
    pub(crate) fn before(&self) -> Result<Option<View<'a>>, BadData> {
        match self.event.get("before").filter(|row| row.is_object()) {
            _ if self.is_new => Ok(None),
            None => Err(self.distrust("the event has no `before`", "")),
            before => Ok(before),
        }
    }

    /// Whether `before` may hold the primary key and otherwise only made-up values, as that of a
    /// delete does where PostgreSQL logs no more. Nothing in the event says whether it did.
    pub(crate) fn may_be_padded(&self) -> bool {
        self.after.is_none() && self.source("connector").is_none_or(|name| name == "postgresql")
    }

    pub(crate) fn padded(&self) -> BadData {
        let otherwise = "; if that is set already, give unwrap_cdc `trust_before: true`";
        self.distrust("`before` seems to hold made-up values outside the primary key", otherwise)
    }

    fn distrust(&self, problem: &str, otherwise: &str) -> BadData {
        let names: Vec<_> =
            ["schema", "table"].into_iter().filter_map(|key| self.source(key)).collect();
        let table = if names.is_empty() { "NAME".to_owned() } else { names.join(".") };
        let table = table.escape_debug();
        let setting = match self.source("connector").as_deref() {
            Some("mysql" | "mariadb") => "set binlog_row_image=FULL on the server".to_owned(),
            Some("oracle") => {
                format!("run ALTER TABLE {table} ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS")
            }
            Some("postgresql") | None => format!("run ALTER TABLE {table} REPLICA IDENTITY FULL"),
            Some(_) => "make the database log whole rows as they were before a change".to_owned(),
        };
        BadData::new(format_args!(
            "{problem}, so the row under its old key cannot be removed: {setting}"
        ))
        .hint(&format!("compute the key from $key alone{otherwise}"))
    }

    fn source(&self, name: &str) -> Option<String> {
        Some(self.event.get("source")?.get(name)?.text()?.into_owned())
    }
}

/// Whether every column of `row` outside `key` is as Debezium fills in one that it was not told:
/// null, a zero of its type, or its default.
pub(crate) fn is_padding(
    row: View<'_>,
    key: Option<View<'_>>,
    is_default: impl Fn(&str, View<'_>) -> bool,
) -> bool {
    let others = || row.fields().filter(|(name, _)| key.is_none_or(|key| key.get(name).is_none()));
    let telling =
        others().filter(|(name, value)| !is_zero(*value) && !is_default(name, *value)).count();
    // With no key to go by, one column is taken to be the key.
    let allowed = usize::from(key.is_none());
    others().count() > allowed && telling <= allowed
}

fn is_zero(value: View<'_>) -> bool {
    match value.content() {
        Content::Null => true,
        Content::Bool(truth) => !truth,
        Content::Number(literal) => literal.parse() == Ok(0.0),
        Content::String(text) => {
            let rest = text.strip_prefix("1970-01-01").unwrap_or(&text);
            // A decimal's zero byte, in base64.
            rest == "AA==" || rest == "{}" || rest.bytes().all(|byte| b"0:.-TZ".contains(&byte))
        }
        Content::Array | Content::Object => value.elements().all(is_zero),
    }
}
