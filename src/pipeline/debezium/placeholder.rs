//! What Debezium sends for a large value that a change has left as it was, and that the database
//! therefore did not log. The forms are those of its `UnchangedToastedPlaceholder`.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::jq::{Content, Tape, View};
use crate::pipeline::error::BadData;
use crate::schema::time::{Clock, Temporal};
use crate::schema::{write_varint, zigzag};

const TEXT: &str = "__debezium_unavailable_value";
/// For `bytea`.
const BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
/// For `uuid[]`.
const UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
const HSTORE: &str = r#"{"__debezium_unavailable_value":"__debezium_unavailable_value"}"#;

/// The compact JSON for arrays of integers and of dates, which have an item for each byte of the text.
static ARRAYS: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let array = |write: fn(i64, &mut Vec<u8>)| {
        let mut json = Vec::new();
        for byte in TEXT.bytes() {
            json.push(if json.is_empty() { b'[' } else { b',' });
            write(byte.into(), &mut json);
        }
        json.push(b']');
        json
    };
    [
        array(|number, json| json.extend(number.to_string().bytes())),
        array(|days, json| Temporal { clock: Clock::Date, digits: 0 }.write(days, json)),
    ]
});

static FORMS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut avro = Vec::new();
    TEXT.bytes().for_each(|byte| write_varint(zigzag(byte.into()), &mut avro));
    let forms =
        [TEXT.as_bytes(), BASE64.as_bytes(), UUID.as_bytes(), &ARRAYS[0], &ARRAYS[1], &avro];
    // Only a leftmost search uses vector instructions for all the forms at once.
    let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(forms);
    searcher.expect("these few forms are within its limits")
});

/// A quick test of compact JSON, Avro or Protobuf. If it is false, there is no placeholder.
#[inline]
pub(crate) fn may_hold_placeholder(bytes: &[u8]) -> bool {
    FORMS.is_match(bytes)
}

/// `row` with each placeholder replaced by what `earlier`, the last row of the same key, has in that
/// place. Both are JSON. A placeholder stays if there is no such value, for [`Placeholder::find`].
pub(crate) fn complete_row<'a>(earlier: &[u8], row: &'a [u8]) -> Cow<'a, [u8]> {
    if !may_hold_placeholder(row) {
        return Cow::Borrowed(row);
    }
    let (mut tapes, mut json) = (<[Tape; 2]>::default(), Vec::new());
    let [old, new] = &mut tapes;
    let (Ok(earlier), Ok(value)) = (old.read(earlier), new.read(row)) else { return row.into() };
    // Null is never too large to log, so a change must have been missed since.
    replace(value, Some(earlier), &mut json, |own, old, json| {
        old.filter(|old| !old.is_null()).unwrap_or(own).write(json);
    });
    json.into()
}

/// The first placeholder of a row.
pub(crate) struct Placeholder {
    /// As a filter would name it.
    path: String,
    /// The row with null for each placeholder.
    pub(crate) nulled: Vec<u8>,
}

impl Placeholder {
    #[inline]
    pub(crate) fn find(json: &[u8]) -> Option<Self> {
        may_hold_placeholder(json).then(|| Self::search(json))?
    }

    #[cold]
    fn search(json: &[u8]) -> Option<Self> {
        let (mut tape, mut nulled) = (Tape::default(), Vec::new());
        let row = tape.read(json).ok()?;
        let path = path(row)?;
        replace(row, None, &mut nulled, |_, _, json| json.extend_from_slice(b"null"));
        Some(Self { path, nulled })
    }

    /// As [`find`](Self::find), for a string without its quotes.
    pub(crate) fn of_text(text: &[u8]) -> Option<Self> {
        let is_one = str::from_utf8(text).is_ok_and(is_placeholder_text);
        is_one.then(|| Self { path: String::new(), nulled: b"null".into() })
    }

    /// The error for a result that needs the value. `setting` is what makes Debezium send it.
    pub(crate) fn error(&self, setting: Option<&str>) -> BadData {
        let setting = setting.unwrap_or("in PostgreSQL, give the table REPLICA IDENTITY FULL");
        let path = if self.path.is_empty() { "." } else { &self.path };
        BadData::new(format_args!(
            "Debezium sent {TEXT} for the unchanged value of {path}, and no earlier value is \
             known: {setting}"
        ))
        .hint("leave that column out of the result")
    }
}

fn is_placeholder_text(text: &str) -> bool {
    [TEXT, BASE64, UUID, HSTORE].contains(&text)
}

fn is_placeholder(value: View<'_>) -> bool {
    match (value.content(), value.len()) {
        (Content::String(text), _) => is_placeholder_text(&text),
        (Content::Object, 1) => value.get(TEXT).is_some(),
        (Content::Array, 1) => {
            value.elements().filter_map(View::text).any(|text| is_placeholder_text(&text))
        }
        (Content::Array, length) if length == TEXT.len() => {
            let mut json = Vec::new();
            value.write(&mut json);
            ARRAYS.contains(&json)
        }
        _ => false,
    }
}

fn path(value: View<'_>) -> Option<String> {
    if is_placeholder(value) {
        Some(String::new())
    } else if value.is_object() {
        value.fields().find_map(|(name, it)| Some(format!(".{}{}", name.escape_debug(), path(it)?)))
    } else {
        value.elements().enumerate().find_map(|(at, it)| Some(format!("[{at}]{}", path(it)?)))
    }
}

/// Appends `value`, with what `write` makes of each placeholder and the same field of `earlier`.
fn replace(
    value: View<'_>,
    earlier: Option<View<'_>>,
    json: &mut Vec<u8>,
    write: fn(View<'_>, Option<View<'_>>, &mut Vec<u8>),
) {
    if is_placeholder(value) {
        return write(value, earlier, json);
    }
    // An item of an array has no name, and nothing says that it is the one that was in its place.
    let Ok(()) = value.rewrite::<Infallible>(json, |name, child, json| {
        replace(child, earlier.zip(name).and_then(|(it, name)| it.get(name)), json, write);
        Ok(())
    });
}
