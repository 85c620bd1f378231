//! From JSON to Avro's binary encoding. Nothing is rounded or dropped to make a value fit.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::decimal::{self, MAX_DIGITS};
use super::schema::{Field, Meaning, Schema, Type, TypeId};
use super::{SchemaMismatch, frame};
use crate::jq::{Content, Digits, Tape, View};

/// Unions of similar records, nested, could otherwise take exponential time.
const MAX_ATTEMPTS: usize = 1_000_000;

/// Turns JSON into Avro of one registered schema, in Confluent's framing.
///
/// It asks the registry only when it is made, and can be shared between threads.
///
/// ```no_run
/// # use kajaq::{avro::Encoder, client::Config};
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let config = Config::new("localhost:9092").set("schema.registry.url", "http://localhost:8081")?;
/// let encoder = Encoder::latest(&config, "orders-value").await?;
/// let mut avro = Vec::new();
/// encoder.encode_json(br#"{"id": 7}"#, &mut avro)?;
/// # Ok(()) }
/// ```
pub struct Encoder {
    schema: Arc<Schema>,
    pub(super) id: u32,
    /// By record and position. A default that does not fit its own type is as none.
    defaults: HashMap<(TypeId, usize), Vec<u8>>,
}

impl Encoder {
    pub(crate) fn new(schema: Arc<Schema>, id: u32) -> Self {
        let mut encoder = Self { schema: schema.clone(), id, defaults: HashMap::new() };
        let mut tape = Tape::default();
        for &record in &schema.records {
            let Type::Record(fields) = &schema.types[record] else { continue };
            for (index, field) in fields.iter().enumerate() {
                let Some(json) = field.default.as_ref().map(ToString::to_string) else { continue };
                let Ok(value) = tape.read(json.as_bytes()) else { continue };
                let mut avro = Vec::new();
                if Writer::new(&encoder, &mut avro, true).value(field.type_id, value).is_ok() {
                    encoder.defaults.insert((record, index), avro);
                }
            }
        }
        encoder
    }

    /// Appends the framed encoding of `value`.
    pub(crate) fn encode(&self, value: View<'_>, avro: &mut Vec<u8>) -> Result<(), SchemaMismatch> {
        frame::write_prefix(self.id, avro);
        if let (true, Content::String(text)) = (self.schema.is_bare_bytes(), value.content()) {
            return from_base64(&text, avro);
        }
        Writer::new(self, avro, false).value(self.schema.root, value)
    }
}

struct Writer<'a> {
    encoder: &'a Encoder,
    avro: &'a mut Vec<u8>,
    /// A schema spells the bytes of a default as the characters U+0000 to U+00FF.
    is_default: bool,
    binary: Vec<u8>,
    failed_attempts: usize,
}

impl<'a> Writer<'a> {
    fn new(encoder: &'a Encoder, avro: &'a mut Vec<u8>, is_default: bool) -> Self {
        Self { encoder, avro, is_default, binary: Vec::new(), failed_attempts: 0 }
    }

    fn value(&mut self, id: TypeId, value: View<'_>) -> Result<(), SchemaMismatch> {
        let wanted = &self.encoder.schema.types[id];
        let mismatch = || {
            SchemaMismatch::new(format_args!(
                "expected {}, found {}",
                describe(wanted),
                value.brief()
            ))
        };
        match (wanted, value.content()) {
            (Type::Union(branches), content) => self.union(branches, value, &content)?,
            (Type::Null, Content::Null) => {}
            (Type::Boolean, Content::Bool(truth)) => self.avro.push(truth.into()),
            (Type::Int | Type::Long | Type::Temporal { .. }, Content::Number(literal)) => {
                self.integer(Digits::new(literal).integer(), wanted).ok_or_else(mismatch)?;
            }
            (Type::Temporal { meaning, .. }, Content::String(text)) => {
                self.integer(meaning.parse(&text), wanted).ok_or_else(mismatch)?;
            }
            (Type::Float, content) => {
                let float =
                    float::<f32>(&content, |float| float.is_finite()).ok_or_else(mismatch)?;
                self.avro.extend(float.to_le_bytes());
            }
            (Type::Double, content) => {
                let double =
                    float::<f64>(&content, |float| float.is_finite()).ok_or_else(mismatch)?;
                self.avro.extend(double.to_le_bytes());
            }
            (Type::String, Content::String(text)) => write_bytes(text.as_bytes(), self.avro),
            (Type::Enum(symbols), Content::String(text)) => {
                let index = symbols.iter().position(|symbol| symbol.text == text);
                write_long(index.ok_or_else(mismatch)? as i64, self.avro);
            }
            (Type::Binary(size, meaning), _) => {
                self.gather(*meaning, value).ok_or_else(mismatch)??;
                self.write_gathered(*size, *meaning)?;
            }
            (Type::VariableDecimal, Content::Number(literal)) => {
                let scale = decimal::scale_of(literal)?;
                decimal::parse(literal, MAX_DIGITS, scale, &mut self.binary)?;
                write_long(scale.into(), self.avro);
                write_bytes(&self.binary, self.avro);
            }
            (Type::Array(items), Content::Array) => self.block(value.len(), |writer| {
                value.elements().enumerate().try_for_each(|(index, item)| {
                    writer
                        .value(*items, item)
                        .map_err(|mismatch| mismatch.within(format_args!("[{index}]")))
                })
            })?,
            (Type::Map(values), Content::Object) => self.block(value.len(), |writer| {
                value.fields().try_for_each(|(key, item)| {
                    write_bytes(key.as_bytes(), writer.avro);
                    writer
                        .value(*values, item)
                        .map_err(|mismatch| mismatch.within(format_args!("[{key:?}]")))
                })
            })?,
            (Type::Record(fields), Content::Object) => self.record(id, fields, value)?,
            _ => return Err(mismatch()),
        }
        Ok(())
    }

    fn record(
        &mut self,
        id: TypeId,
        fields: &[Field],
        object: View<'_>,
    ) -> Result<(), SchemaMismatch> {
        let mut used = 0;
        for (index, Field { name, type_id, .. }) in fields.iter().enumerate() {
            let written = match object.get(&name.text) {
                Some(value) => {
                    used += 1;
                    self.value(*type_id, value)
                }
                None => (self.encoder.defaults.get(&(id, index)))
                    .map(|default| self.avro.extend_from_slice(default))
                    .ok_or_else(|| SchemaMismatch::new("it is missing, and has no default")),
            };
            written.map_err(|mismatch| mismatch.within(format_args!(".{}", name.text)))?;
        }
        if used == object.len() {
            return Ok(());
        }
        let mut names = object.fields().map(|(name, _)| name);
        let extra = names.find(|name| fields.iter().all(|field| field.name.text != *name));
        let extra = extra.unwrap_or_default().escape_debug();
        Err(SchemaMismatch::new("the schema has no such field").within(format_args!(".{extra}")))
    }

    /// Takes the first branch that fits, but those that may lose something only as a last resort.
    fn union(
        &mut self,
        branches: &[TypeId],
        value: View<'_>,
        content: &Content<'_>,
    ) -> Result<(), SchemaMismatch> {
        let types = &self.encoder.schema.types;
        let start = self.avro.len();
        let mut closest: Option<SchemaMismatch> = None;
        for rank in 0..3 {
            for (index, &branch) in branches.iter().enumerate() {
                if preference(&types[branch], content) != Some(rank) {
                    continue;
                }
                write_long(index as i64, self.avro);
                let Err(mismatch) = self.value(branch, value) else { return Ok(()) };
                self.avro.truncate(start);
                self.failed_attempts += 1;
                if self.failed_attempts > MAX_ATTEMPTS {
                    return Err(SchemaMismatch::new(
                        "finding the branches of its unions takes too long",
                    ));
                }
                closest =
                    closest.filter(|other| other.depth() >= mismatch.depth()).or(Some(mismatch));
            }
        }
        Err(closest.unwrap_or_else(|| {
            let names: Vec<_> = branches.iter().map(|branch| describe(&types[*branch])).collect();
            SchemaMismatch::new(format_args!(
                "expected {}, found {}",
                names.join(" or "),
                value.brief()
            ))
        }))
    }

    fn integer(&mut self, number: Option<i64>, wanted: &Type) -> Option<()> {
        let is_long = matches!(wanted, Type::Long | Type::Temporal { is_long: true, .. });
        write_long(number.filter(|number| is_long || i32::try_from(*number).is_ok())?, self.avro);
        Some(())
    }

    fn block(
        &mut self,
        count: usize,
        write: impl FnOnce(&mut Self) -> Result<(), SchemaMismatch>,
    ) -> Result<(), SchemaMismatch> {
        if count > 0 {
            write_long(count as i64, self.avro);
            write(self)?;
        }
        self.avro.push(0);
        Ok(())
    }

    /// Puts the bytes that `value` stands for in `self.binary`. `None` if it is of the wrong kind.
    fn gather(&mut self, meaning: Meaning, value: View<'_>) -> Option<Result<(), SchemaMismatch>> {
        self.binary.clear();
        match (meaning, value.content()) {
            (_, Content::String(text)) if self.is_default => {
                self.binary =
                    text.chars().map(|byte| u8::try_from(byte).ok()).collect::<Option<_>>()?;
            }
            (Meaning::Opaque, Content::String(text)) => {
                return Some(from_base64(&text, &mut self.binary));
            }
            (Meaning::Decimal { precision, scale }, Content::Number(literal)) => {
                return Some(decimal::parse(literal, precision, scale, &mut self.binary));
            }
            (Meaning::Uuid, Content::String(text)) => self.binary.extend(frame::parse_uuid(&text)?),
            (Meaning::Duration, Content::Object) if value.len() == 3 => {
                for name in ["months", "days", "milliseconds"] {
                    let Content::Number(literal) = value.get(name)?.content() else { return None };
                    let part = u32::try_from(Digits::new(literal).integer()?).ok()?;
                    self.binary.extend(part.to_le_bytes());
                }
            }
            _ => return None,
        }
        Some(Ok(()))
    }

    fn write_gathered(
        &mut self,
        size: Option<usize>,
        meaning: Meaning,
    ) -> Result<(), SchemaMismatch> {
        let length = self.binary.len();
        match (size, meaning) {
            (None, _) => write_long(length as i64, self.avro),
            (Some(size), _) if length == size => {}
            (Some(size), Meaning::Decimal { .. }) if length < size => {
                let is_negative = self.binary.first().is_some_and(|first| *first >= 0x80);
                self.avro
                    .extend(std::iter::repeat_n(if is_negative { 0xff } else { 0 }, size - length));
            }
            (Some(size), _) => {
                return Err(SchemaMismatch::new(format_args!(
                    "it takes {length} bytes, not {size}"
                )));
            }
        }
        self.avro.extend_from_slice(&self.binary);
        Ok(())
    }
}

/// In which round a branch is tried for `content`, if it could hold that kind of value at all.
fn preference(branch: &Type, content: &Content<'_>) -> Option<u8> {
    match (content, branch) {
        (Content::Null, Type::Null)
        | (Content::Bool(_), Type::Boolean)
        | (Content::Number(_), Type::Int | Type::Long | Type::VariableDecimal)
        | (Content::Number(_), Type::Binary(_, Meaning::Decimal { .. }))
        | (Content::String(_), Type::String | Type::Enum(_) | Type::Temporal { .. })
        | (Content::Array, Type::Array(_))
        | (Content::Object, Type::Record(_) | Type::Map(_) | Type::Binary(_, Meaning::Duration)) => {
            Some(0)
        }
        (Content::Number(_), Type::Double) | (Content::String(_), Type::Binary(..)) => Some(1),
        (Content::Number(_), Type::Float | Type::Temporal { .. })
        | (Content::String(_), Type::Float | Type::Double) => Some(2),
        _ => None,
    }
}

fn describe(wanted: &Type) -> String {
    let name = match wanted {
        Type::Temporal { meaning, .. } => return format!("a time such as {}", meaning.example()),
        Type::Null => "null",
        Type::Boolean => "a boolean",
        Type::Int => "an int",
        Type::Long => "a long",
        Type::Float => "a float",
        Type::Double => "a double",
        Type::String => "a string",
        Type::Binary(_, Meaning::Opaque) => "a string of base64",
        Type::Binary(_, Meaning::Decimal { .. }) | Type::VariableDecimal => "a number",
        Type::Binary(_, Meaning::Uuid) => "a UUID",
        Type::Binary(_, Meaning::Duration) => "{months, days, milliseconds}",
        Type::Enum(_) => "a symbol of the enum",
        Type::Array(_) => "an array",
        Type::Map(_) | Type::Record(_) => "an object",
        Type::Union(_) => "a branch of the union",
    };
    name.to_owned()
}

fn float<T: std::str::FromStr>(content: &Content<'_>, is_finite: fn(&T) -> bool) -> Option<T> {
    match content {
        Content::Number(literal) => literal.parse().ok().filter(is_finite),
        Content::String(text) if matches!(&**text, "NaN" | "Infinity" | "-Infinity") => {
            text.parse().ok()
        }
        _ => None,
    }
}

fn from_base64(text: &str, bytes: &mut Vec<u8>) -> Result<(), SchemaMismatch> {
    STANDARD
        .decode_vec(text, bytes)
        .map_err(|error| SchemaMismatch::new(format_args!("not base64: {error}")))
}

fn write_bytes(bytes: &[u8], avro: &mut Vec<u8>) {
    write_long(bytes.len() as i64, avro);
    avro.extend_from_slice(bytes);
}

fn write_long(number: i64, avro: &mut Vec<u8>) {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    while zigzag >= 0x80 {
        avro.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    avro.push(zigzag as u8);
}
