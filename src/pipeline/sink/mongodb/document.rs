//! From a record to a write. Whatever a key or value holds is data: no Extended JSON is read.

use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, Document, doc};

use crate::jq::{Content, Digits, Tape, View};
use crate::pipeline::codec::Plain;
use crate::pipeline::records::Record;

/// MongoDB's own limits. Past them it would refuse a whole command rather than one write of it.
const MAX_DEPTH: usize = 100;
const MAX_DOCUMENT: usize = 16 << 20;
/// The most that a byte of JSON can grow to, as in an array of digits.
const EXPANSION: usize = 8;

/// One entry of an `update` or `delete` command.
pub(super) struct Write {
    /// The place of its record in the write.
    pub(super) index: usize,
    /// The same for the records of one `_id`.
    pub(super) key: usize,
    pub(super) is_delete: bool,
    pub(super) statement: Document,
    /// No less than its size as BSON.
    pub(super) size: usize,
}

/// The `_id` for the key of `record`.
pub(super) fn id(record: &Record<'_>, format: Plain, tape: &mut Tape) -> Result<Bson, String> {
    let key = record.key.ok_or("the record has no key to be the document's _id")?;
    match format {
        Plain::String => Ok(std::str::from_utf8(key).map_err(|_| "the key is not UTF-8")?.into()),
        Plain::Base64 => Ok(Binary { subtype: BinarySubtype::Generic, bytes: key.to_vec() }.into()),
        Plain::Json => {
            let key = tape.read(key).map_err(|cause| format!("the key is not JSON: {cause}"))?;
            match convert(key.get("_id").filter(|_| key.len() == 1).unwrap_or(key), 1, true)? {
                Bson::Array(_) => {
                    Err("the key is an array, which MongoDB does not take as an _id".into())
                }
                id => Ok(id),
            }
        }
    }
}

pub(super) fn write(
    index: usize,
    key: usize,
    record: &Record<'_>,
    id: &Bson,
    tape: &mut Tape,
) -> Result<Write, String> {
    let filter = doc! {"_id": {"$eq": id.clone()}};
    let mut size = EXPANSION * (record.size() + record.key.map_or(0, <[u8]>::len)) + 128;
    let (is_delete, statement) = match record.value {
        None => (true, doc! {"q": filter, "limit": 1}),
        Some(json) => {
            (false, doc! {"q": filter, "u": replacement(json, id, tape)?, "upsert": true})
        }
    };
    if size > MAX_DOCUMENT {
        size = statement.to_vec().map_err(|error| error.to_string())?.len();
    }
    if size > MAX_DOCUMENT {
        return Err(format!("the document takes {size} bytes, and MongoDB allows 16 MiB"));
    }
    Ok(Write { index, key, is_delete, statement, size })
}

fn replacement(json: &[u8], id: &Bson, tape: &mut Tape) -> Result<Bson, String> {
    let value = tape.read(json).map_err(|cause| format!("the value is not JSON: {cause}"))?;
    if !value.is_object() {
        return Err(format!("the value {} is not an object", value.brief()));
    }
    if let Some(own) = value.get("_id")
        && convert(own, 1, true)? != *id
    {
        return Err(format!("the value's _id, {}, is not the record's key", own.brief()));
    }
    let mut document = doc! {"_id": id.clone()};
    fill(&mut document, value.fields().filter(|(name, _)| *name != "_id"), 1, false)?;
    // A plain replacement cannot hold a field that looks like an operator.
    Ok(match document.keys().any(|name| name.starts_with('$')) {
        true => vec![doc! {"$replaceWith": {"$literal": document}}].into(),
        false => document.into(),
    })
}

fn fill<'a>(
    document: &mut Document,
    fields: impl Iterator<Item = (&'a str, View<'a>)>,
    depth: usize,
    is_id: bool,
) -> Result<(), String> {
    for (name, value) in fields {
        if name.contains('\0') {
            return Err(format!("the field name {name:?} holds a zero byte"));
        }
        // MongoDB stores no such _id, and may answer even `$eq` of one with an internal error.
        if is_id && name.starts_with('$') {
            return Err(format!("an _id cannot have a field that starts with $, as {name:?} does"));
        }
        document.insert(name, convert(value, depth, is_id)?);
    }
    Ok(())
}

fn convert(value: View<'_>, depth: usize, is_id: bool) -> Result<Bson, String> {
    Ok(match value.content() {
        Content::Null => Bson::Null,
        Content::Bool(truth) => truth.into(),
        Content::String(text) => text.into_owned().into(),
        Content::Number(literal) => number(literal, is_id)?,
        _ if depth >= MAX_DEPTH => {
            return Err(format!("it is nested deeper than MongoDB's {MAX_DEPTH} levels"));
        }
        Content::Array => Bson::Array(
            value
                .elements()
                .map(|each| convert(each, depth + 1, is_id))
                .collect::<Result<_, _>>()?,
        ),
        Content::Object => {
            let mut document = Document::new();
            fill(&mut document, value.fields(), depth + 1, is_id)?;
            document.into()
        }
    })
}

/// The first of int, long, double and decimal that loses no digit. MongoDB takes `1.0` and `1` for
/// one `_id`, so there they get one form.
fn number(literal: &str, is_id: bool) -> Result<Bson, String> {
    let digits = Digits::new(literal);
    if let Some(integer) = literal.parse().ok().or_else(|| digits.integer().filter(|_| is_id)) {
        return Ok(i32::try_from(integer).map_or(Bson::Int64(integer), Bson::Int32));
    }
    let is_exact = |double: &f64| {
        let mut buffer = zmij::Buffer::new();
        let shortest = Digits::new(buffer.format_finite(*double));
        shortest.exponent == digits.exponent && shortest.iter().eq(digits.iter())
    };
    let is_whole = !literal.contains(['.', 'e', 'E']);
    match literal
        .parse()
        .ok()
        .filter(|double: &f64| !is_whole && double.is_finite() && is_exact(double))
    {
        Some(double) => Ok(Bson::Double(double)),
        None => literal.parse().map(Bson::Decimal128).map_err(|_| {
            format!("the number {literal:.60} does not fit the 34 digits of MongoDB's decimals")
        }),
    }
}
