//! One pass from Avro's binary encoding to compact JSON, with no tree in between.

use std::io::Write;
use std::ops::Range;

use super::decimal;
use super::schema::{Branch, Meaning, Name, Schema, Type, TypeId};
use super::stride::{self, Stride};
use crate::jq::{self, Outline};
use crate::plural::quantity;
use crate::schema::{
    MAX_JSON, SchemaMismatch, skip_varint, split_varint, unzigzag, utf8, uuid_text, write_base64,
    write_float,
};

/// Below jq's own limit, so that a filter can wrap what it reads.
const MAX_DEPTH: usize = 256;
const BRANCH: &str = "branch of the union";

/// What to do with the branch of a union that has several besides null.
pub(crate) enum Unions<'a> {
    Plain,
    /// Wrap the value in an object, under the name of its branch.
    Tagged,
    /// As `Plain`, and list the branches in the order in which their values end.
    Listed(&'a mut Vec<Chosen>),
}

/// The branch of one value.
pub(crate) struct Chosen {
    /// The place of the value in the JSON.
    pub(super) json: Range<usize>,
    pub(super) union: TypeId,
    pub(super) index: usize,
}

impl Schema {
    /// Appends the JSON of `body`. On failure, what has been appended is meaningless.
    pub(crate) fn decode(
        &self,
        body: &[u8],
        unions: Unions<'_>,
        json: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        self.decode_outlining(body, unions, json, None)
    }

    /// The same, and describes the JSON in `outline`.
    pub(crate) fn decode_outlining(
        &self,
        body: &[u8],
        unions: Unions<'_>,
        json: &mut Vec<u8>,
        outline: Option<&mut Outline>,
    ) -> Result<(), SchemaMismatch> {
        let mut decoder = Decoder::new(self, body, unions, json, outline);
        if let Some(meaning) = self.bare_bytes() {
            return write_binary(body, meaning, decoder.json);
        }
        decoder.value(self.root, 0)?;
        match decoder.rest.len() {
            0 => Ok(()),
            extra => Err(SchemaMismatch::new(format_args!(
                "the last field is followed by {}",
                quantity(extra, "byte")
            ))),
        }
    }

    /// Appends the JSON of some fields of a record, and gives the place of each in `json`, which is
    /// empty for one that the record lacks. The other fields are only stepped over.
    /// `None` on any error, which [`Self::decode`] can explain.
    pub(crate) fn pick<const N: usize>(
        &self,
        body: &[u8],
        names: [&str; N],
        unions: Unions<'_>,
        json: &mut Vec<u8>,
        outline: Option<&mut Outline>,
    ) -> Option<[Range<usize>; N]> {
        let Type::Record(fields) = &self.types[self.root] else { return None };
        let mut decoder = Decoder::new(self, body, unions, json, outline);
        let mut places = [const { 0..0 }; N];
        for field in fields {
            let Some(index) = names.iter().position(|name| *name == field.name.text) else {
                decoder.skip(field.type_id, 1).ok()?;
                continue;
            };
            let start = decoder.json.len();
            decoder.value(field.type_id, 1).ok()?;
            places[index] = start..decoder.json.len();
        }
        decoder.rest.is_empty().then_some(places)
    }
}

struct Decoder<'a, 'u> {
    types: &'a [Type],
    strides: &'a [Option<Box<[Stride]>>],
    rest: &'a [u8],
    unions: Unions<'u>,
    json: &'a mut Vec<u8>,
    limit: usize,
    /// Gone once it is abandoned.
    outline: Option<&'a mut Outline>,
}

impl<'a, 'u> Decoder<'a, 'u> {
    #[inline]
    fn new(
        schema: &'a Schema,
        body: &'a [u8],
        unions: Unions<'u>,
        json: &'a mut Vec<u8>,
        mut outline: Option<&'a mut Outline>,
    ) -> Self {
        outline.iter_mut().for_each(|outline| outline.clear());
        let limit = json.len() + MAX_JSON;
        Self {
            types: &schema.types,
            strides: &schema.strides,
            rest: body,
            unions,
            json,
            limit,
            outline,
        }
    }

    /// Gives `note` the outline, if there is one, and the JSON so far.
    #[inline(always)]
    fn note<T: Default>(&mut self, note: impl FnOnce(&mut Outline, &[u8]) -> T) -> T {
        self.outline.as_mut().map_or_else(T::default, |outline| note(outline, self.json))
    }

    fn abandon_outline(&mut self) {
        self.outline.take().into_iter().for_each(Outline::abandon);
    }

    #[inline(always)]
    fn open(&mut self, depth: usize) -> usize {
        self.note(|outline, json| outline.open(json.len(), depth))
    }

    /// Writes what comes before a value of the object at `depth`.
    #[inline(always)]
    fn key(&mut self, name: &Name, depth: usize) {
        let start = self.json.len();
        name.write(self.json);
        if self.json.len() - start != name.text.len() + r#"{"":"#.len() {
            // It has escapes.
            self.abandon_outline();
        }
        self.note(|outline, json| outline.key(start..json.len(), depth));
    }

    /// The common types, which a record's loop handles without a call.
    #[inline(always)]
    fn value(&mut self, id: TypeId, depth: usize) -> Result<(), SchemaMismatch> {
        let (id, start) = (self.resolve(id)?, self.json.len());
        let chosen = &self.types[id];
        match chosen {
            Type::Null => {
                self.json.extend_from_slice(b"null");
                self.note(|outline, json| outline.scalar(start, json));
            }
            Type::String => self.string()?,
            Type::Int | Type::Long => {
                let number = self.integer(matches!(chosen, Type::Long))?;
                self.json.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
                self.note(|outline, json| outline.number(start..json.len()));
            }
            Type::Union(branches) => self.union(id, branches, depth)?,
            other => self.other(other, depth)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn union(
        &mut self,
        id: TypeId,
        branches: &[Branch],
        depth: usize,
    ) -> Result<(), SchemaMismatch> {
        let (index, start) = (self.long()?, self.json.len());
        let Branch { name, type_id } = self.choose_by(|_| Ok(index), branches, BRANCH)?;
        let is_null = matches!(self.types[*type_id], Type::Null);
        if matches!(self.unions, Unions::Tagged) && !is_null {
            let opened = self.open(depth);
            self.key(name, depth);
            self.value(*type_id, depth + 1)?;
            self.json.push(b'}');
            self.note(|outline, json| outline.close(opened, 1, json));
            return Ok(());
        }
        self.value(*type_id, depth)?;
        if let (Unions::Listed(list), false) = (&mut self.unions, is_null) {
            list.push(Chosen { json: start..self.json.len(), union: id, index: index as usize });
        }
        Ok(())
    }

    fn other(&mut self, chosen: &'a Type, depth: usize) -> Result<(), SchemaMismatch> {
        let start = self.json.len();
        match chosen {
            Type::Record(fields) => {
                self.check_room(depth)?;
                let opened = self.open(depth);
                for field in fields {
                    self.key(&field.name, depth);
                    self.value(field.type_id, depth + 1).map_err(|mismatch| {
                        mismatch.within(format_args!(".{}", field.name.text))
                    })?;
                }
                self.json.extend_from_slice(if fields.is_empty() { b"{}" } else { b"}" });
                self.note(|outline, json| outline.close(opened, fields.len(), json));
                return Ok(());
            }
            Type::Array(items) => return self.collection(*items, false, depth),
            Type::Map(values) => return self.collection(*values, true, depth),
            Type::Boolean => {
                let text = self.choose_by(
                    |this| Ok(this.take(1)?[0].into()),
                    &["false", "true"],
                    "boolean",
                )?;
                self.json.extend_from_slice(text.as_bytes());
            }
            Type::Float => write_float(f32::from_le_bytes(self.array()?), self.json),
            Type::Double => write_float(f64::from_le_bytes(self.array()?), self.json),
            Type::Uuid => return self.string(),
            Type::Binary(size, meaning) => {
                let bytes = match size {
                    Some(size) => self.take(*size)?,
                    None => self.bytes()?,
                };
                write_binary(bytes, *meaning, self.json)?;
            }
            Type::Temporal { meaning, is_long } => {
                meaning.write(self.integer(*is_long)?, self.json)
            }
            Type::Enum(symbols) => {
                let symbol = self.choose(symbols, "symbol of the enum")?;
                symbol.write(self.json);
            }
            Type::VariableDecimal => {
                let scale = self.integer(false)? as i32;
                decimal::write(self.bytes()?, scale, self.json)?;
            }
            Type::Null
            | Type::String
            | Type::Int
            | Type::Long
            | Type::Nullable(_)
            | Type::Union(_) => {
                unreachable!("`value` handles these, and no union holds a union")
            }
        }
        self.note(|outline, json| outline.scalar(start, json));
        Ok(())
    }

    #[inline(always)]
    fn skip(&mut self, id: TypeId, depth: usize) -> Result<(), SchemaMismatch> {
        let id = self.resolve(id)?;
        match &self.types[id] {
            Type::Null => Ok(()),
            Type::Int | Type::Long | Type::Temporal { .. } | Type::Enum(_) => {
                skip_varint(&mut self.rest)
            }
            Type::Double => self.take(8).map(drop),
            Type::String | Type::Uuid | Type::Binary(None, _) => self.bytes().map(drop),
            Type::Union(branches) => self.union(id, branches, depth),
            _ => self.skip_other(id, depth),
        }
    }

    fn skip_other(&mut self, id: TypeId, depth: usize) -> Result<(), SchemaMismatch> {
        let strides = self.strides[id].as_ref().filter(|_| depth == 1);
        if let Some(rest) = strides.and_then(|strides| stride::skip(strides, self.rest)) {
            self.rest = rest;
            return Ok(());
        }
        match &self.types[id] {
            // Deeper down, records that take no bytes could multiply with nothing to bound them.
            Type::Record(fields) if depth == 1 => {
                fields.iter().try_for_each(|field| self.skip(field.type_id, 2))
            }
            other => self.other(other, depth),
        }
    }

    /// The type of the value that comes next, which for a nullable type is null or the other.
    #[inline(always)]
    fn resolve(&mut self, id: TypeId) -> Result<TypeId, SchemaMismatch> {
        Ok(match &self.types[id] {
            Type::Nullable(branches) => *self.choose(branches, BRANCH)?,
            _ => id,
        })
    }

    fn collection(
        &mut self,
        items: TypeId,
        is_map: bool,
        depth: usize,
    ) -> Result<(), SchemaMismatch> {
        let opened = self.open(depth);
        self.json.push(if is_map { b'{' } else { b'[' });
        let mut index = 0_u64;
        loop {
            let count = self.long()?;
            if count == 0 {
                break;
            }
            // A negative count is followed by the block's size, which only helps to skip it.
            if count < 0 {
                self.long()?;
            }
            if count.unsigned_abs() > MAX_JSON as u64 / 2 {
                return Err(SchemaMismatch::too_large());
            }
            for _ in 0..count.unsigned_abs() {
                self.check_room(depth)?;
                self.json.extend((index > 0).then_some(b','));
                if is_map {
                    // Only a scan finds a key that comes twice.
                    self.abandon_outline();
                    self.string()?;
                    self.json.push(b':');
                }
                self.value(items, depth + 1)
                    .map_err(|mismatch| mismatch.within(format_args!("[{index}]")))?;
                index += 1;
            }
        }
        self.json.push(if is_map { b'}' } else { b']' });
        self.note(|outline, json| outline.close(opened, index as usize, json));
        Ok(())
    }

    #[inline]
    fn check_room(&mut self, depth: usize) -> Result<(), SchemaMismatch> {
        if self.json.len() > Outline::LONGEST {
            self.abandon_outline();
        }
        if depth >= MAX_DEPTH {
            return Err(SchemaMismatch::too_deep(MAX_DEPTH));
        }
        if self.json.len() > self.limit { Err(SchemaMismatch::too_large()) } else { Ok(()) }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(), SchemaMismatch> {
        let text = self.rest;
        let bytes = self.bytes()?;
        let onwards = &text[text.len() - self.rest.len() - bytes.len()..];
        let start = self.json.len();
        if jq::write_plain_ascii(onwards, bytes.len(), self.json) {
            self.note(|outline, json| outline.plain_string(start..json.len()));
        } else {
            jq::write_string(utf8(bytes)?, self.json);
            self.note(|outline, json| outline.scalar(start, json));
        }
        Ok(())
    }

    #[inline(always)]
    fn choose<'c, T>(&mut self, choices: &'c [T], what: &str) -> Result<&'c T, SchemaMismatch> {
        self.choose_by(Self::long, choices, what)
    }

    #[inline(always)]
    fn choose_by<'c, T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<i64, SchemaMismatch>,
        choices: &'c [T],
        what: &str,
    ) -> Result<&'c T, SchemaMismatch> {
        let index = read(self)?;
        let chosen = usize::try_from(index).ok().and_then(|index| choices.get(index));
        chosen.ok_or_else(|| SchemaMismatch::new(format_args!("{index} is not a {what}")))
    }

    #[inline(always)]
    fn integer(&mut self, is_long: bool) -> Result<i64, SchemaMismatch> {
        let number = self.long()?;
        if !is_long && i32::try_from(number).is_err() {
            return Err(SchemaMismatch::new(format_args!("{number} is too large for an int")));
        }
        Ok(number)
    }

    #[inline(always)]
    fn long(&mut self) -> Result<i64, SchemaMismatch> {
        split_varint(&mut self.rest).map(unzigzag)
    }

    #[inline(always)]
    fn bytes(&mut self) -> Result<&'a [u8], SchemaMismatch> {
        let length = self.long()?;
        self.take(usize::try_from(length).map_err(|_| SchemaMismatch::new("a length is negative"))?)
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Result<&'a [u8], SchemaMismatch> {
        self.rest.split_off(..length).ok_or_else(SchemaMismatch::truncated)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], SchemaMismatch> {
        self.take(N)?.try_into().map_err(|_| SchemaMismatch::truncated())
    }
}

fn write_binary(bytes: &[u8], meaning: Meaning, json: &mut Vec<u8>) -> Result<(), SchemaMismatch> {
    // Writing to a vector cannot fail.
    let _ = match meaning {
        Meaning::Decimal { scale, .. } => return decimal::write(bytes, scale, json),
        Meaning::Opaque => {
            write_base64(bytes, json);
            Ok(())
        }
        Meaning::Uuid => write!(json, "\"{}\"", uuid_text(bytes)),
        Meaning::Duration => {
            let part = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
            let (months, days, milliseconds) = (part(0), part(1), part(2));
            write!(json, r#"{{"months":{months},"days":{days},"milliseconds":{milliseconds}}}"#)
        }
    };
    Ok(())
}
