//! From JSON to Avro's binary encoding. Only a float is rounded to fit, and nothing is dropped.

mod union;

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use self::union::has_overlap;
use super::branches::{Branches, is_unchanged};
use super::decimal::{self, MAX_DIGITS};
use super::schema::{Field, Meaning, Schema, Type, TypeId};
use crate::jq::{Content, Digits, Tape, View};
use crate::plural::quantity;
use crate::schema::{SchemaMismatch, parse_float, parse_uuid, write_prefix, write_varint, zigzag};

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
    /// Whether a value of a union may come under the name of its branch.
    is_tagged: bool,
    has_overlap: bool,
    /// By record and position. A default that does not fit its own type is as none.
    defaults: HashMap<(TypeId, usize), Vec<u8>>,
}

impl Encoder {
    pub(crate) fn new(schema: Arc<Schema>, id: u32) -> Self {
        let (has_overlap, defaults) = (has_overlap(&schema.types), HashMap::new());
        let mut encoder =
            Self { schema: schema.clone(), id, is_tagged: false, has_overlap, defaults };
        let mut tape = Tape::default();
        for &record in &schema.records {
            let Type::Record(fields) = &schema.types[record] else { continue };
            for (index, field) in fields.iter().enumerate() {
                let Some(json) = field.default.as_ref().map(ToString::to_string) else { continue };
                let Ok(value) = tape.read(json.as_bytes()) else { continue };
                let mut avro = Vec::new();
                let mut writer =
                    Writer { is_default: true, ..Writer::new(&encoder, None, &mut avro) };
                if writer.value(field.type_id, value).is_ok() {
                    encoder.defaults.insert((record, index), avro);
                }
            }
        }
        encoder
    }

    pub(crate) fn tagged(self, is_tagged: bool) -> Self {
        Self { is_tagged, ..self }
    }

    /// Whether a value could be of several branches of a union, so that [`Branches`] matter.
    pub(crate) fn has_overlap(&self) -> bool {
        self.has_overlap
    }

    /// Appends the framed encoding of `value`, which was made from a record with these `branches`.
    pub(crate) fn encode(
        &self,
        value: View<'_>,
        branches: Option<&Branches<'_>>,
        avro: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        write_prefix(self.id, avro);
        let mut writer = Writer::new(self, branches, avro);
        let Some(meaning) = self.schema.bare_bytes() else {
            return writer.value(self.schema.root, value);
        };
        let mismatch = || SchemaMismatch::expected(describe(&Type::Binary(None, meaning)), value);
        writer.gather(meaning, value).ok_or_else(mismatch)??;
        writer.avro.append(&mut writer.binary);
        Ok(())
    }
}

struct Writer<'a> {
    encoder: &'a Encoder,
    avro: &'a mut Vec<u8>,
    /// A schema spells the bytes of a default as the characters U+0000 to U+00FF.
    is_default: bool,
    branches: Option<&'a Branches<'a>>,
    /// What the input record had in the place of the value that is being written.
    before: Option<View<'a>>,
    wasted_attempts: usize,
    binary: Vec<u8>,
}

impl<'a> Writer<'a> {
    fn new(
        encoder: &'a Encoder,
        branches: Option<&'a Branches<'a>>,
        avro: &'a mut Vec<u8>,
    ) -> Self {
        let (before, binary) = (branches.map(|branches| branches.root), Vec::new());
        Self { encoder, avro, is_default: false, branches, before, wasted_attempts: 0, binary }
    }

    /// Writes a part of the current value, in whose place the input had `before`.
    fn child(
        &mut self,
        id: TypeId,
        value: View<'_>,
        before: Option<View<'a>>,
    ) -> Result<(), SchemaMismatch> {
        let parent = std::mem::replace(&mut self.before, before);
        let written = self.value(id, value);
        self.before = parent;
        written
    }

    /// What the input had in the place of each item of an array or map.
    fn items_before(&self, value: View<'_>) -> impl Iterator<Item = Option<View<'a>>> + use<'a> {
        let before = self.before.filter(|before| is_unchanged(*before, value));
        before.into_iter().flat_map(View::elements).map(Some).chain(std::iter::repeat(None))
    }

    fn value(&mut self, id: TypeId, value: View<'_>) -> Result<(), SchemaMismatch> {
        let wanted = &self.encoder.schema.types[id];
        let mismatch = || SchemaMismatch::expected(describe(wanted), value);
        match (wanted, value.content()) {
            (Type::Nullable(branches), _) => drop(self.first_fit(branches.iter().copied(), value)?),
            (Type::Union(branches), _) => self.union(branches, value)?,
            (Type::Null, Content::Null) => {}
            (Type::Boolean, Content::Bool(truth)) => self.avro.push(truth.into()),
            (Type::Int | Type::Long | Type::Temporal { .. }, Content::Number(literal)) => {
                self.integer(Digits::new(literal).integer(), wanted).ok_or_else(mismatch)?;
            }
            (Type::Temporal { meaning, .. }, Content::String(text)) => {
                self.integer(meaning.parse(&text), wanted).ok_or_else(mismatch)?;
            }
            (Type::Float, content) => {
                self.avro.extend(parse_float::<f32>(&content).ok_or_else(mismatch)?.to_le_bytes());
            }
            (Type::Double, content) => {
                self.avro.extend(parse_float::<f64>(&content).ok_or_else(mismatch)?.to_le_bytes());
            }
            (Type::String, Content::String(text)) => write_bytes(text.as_bytes(), self.avro),
            (Type::Uuid, Content::String(text))
                if self.is_default || parse_uuid(&text).is_some() =>
            {
                write_bytes(text.as_bytes(), self.avro);
            }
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
                let pairs = value.elements().zip(writer.items_before(value));
                pairs.enumerate().try_for_each(|(index, (item, before))| {
                    writer
                        .child(*items, item, before)
                        .map_err(|mismatch| mismatch.within(format_args!("[{index}]")))
                })
            })?,
            (Type::Map(values), Content::Object) => self.block(value.len(), |writer| {
                value.fields().zip(writer.items_before(value)).try_for_each(
                    |((key, item), before)| {
                        write_bytes(key.as_bytes(), writer.avro);
                        writer
                            .child(*values, item, before)
                            .map_err(|mismatch| mismatch.within(format_args!("[{key:?}]")))
                    },
                )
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
                    self.child(*type_id, value, self.before.and_then(|it| it.get(&name.text)))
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

    fn integer(&mut self, number: Option<i64>, wanted: &Type) -> Option<()> {
        let is_long = matches!(wanted, Type::Long | Type::Temporal { is_long: true, .. });
        let number = number.filter(|number| is_long || i32::try_from(*number).is_ok())?;
        if matches!(wanted, Type::Temporal { meaning, .. } if !meaning.holds(number)) {
            return None;
        }
        write_long(number, self.avro);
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
            (Meaning::Uuid, Content::String(text)) => self.binary.extend(parse_uuid(&text)?),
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
                    "it takes {}, not {size}",
                    quantity(length, "byte")
                )));
            }
        }
        self.avro.extend_from_slice(&self.binary);
        Ok(())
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
        Type::Uuid | Type::Binary(_, Meaning::Uuid) => "a UUID",
        Type::Binary(_, Meaning::Duration) => "{months, days, milliseconds}",
        Type::Enum(_) => "a symbol of the enum",
        Type::Array(_) => "an array",
        Type::Map(_) | Type::Record(_) => "an object",
        Type::Nullable(_) | Type::Union(_) => "a branch of the union",
    };
    name.to_owned()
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
    write_varint(zigzag(number), avro);
}
