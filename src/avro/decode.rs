//! One pass from Avro's binary encoding to compact JSON, with no tree in between.

use std::io::Write;
use std::ops::Range;

use super::decimal;
use super::schema::{Branch, Meaning, Schema, Type, TypeId};
use crate::jq;
use crate::schema::{
    MAX_JSON, SchemaMismatch, split_varint, unzigzag, utf8, uuid_text, write_base64, write_float,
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
        if let Some(meaning) = self.bare_bytes() {
            return write_binary(body, meaning, json);
        }
        let limit = json.len() + MAX_JSON;
        let mut decoder = Decoder { types: &self.types, rest: body, unions, limit, json };
        decoder.value(self.root, 0)?;
        match decoder.rest.len() {
            0 => Ok(()),
            extra => Err(SchemaMismatch::new(format_args!("{extra} bytes follow the last field"))),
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
    ) -> Option<[Range<usize>; N]> {
        let Type::Record(fields) = &self.types[self.root] else { return None };
        let limit = json.len() + MAX_JSON;
        let mut decoder = Decoder { types: &self.types, rest: body, unions, limit, json };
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
    rest: &'a [u8],
    unions: Unions<'u>,
    json: &'a mut Vec<u8>,
    limit: usize,
}

impl<'a> Decoder<'a, '_> {
    /// The common types, which a record's loop handles without a call.
    #[inline(always)]
    fn value(&mut self, id: TypeId, depth: usize) -> Result<(), SchemaMismatch> {
        let chosen = self.resolve(id)?;
        match chosen {
            Type::Null => self.json.extend_from_slice(b"null"),
            Type::String => self.string()?,
            Type::Int | Type::Long => {
                let number = self.integer(matches!(chosen, Type::Long))?;
                self.json.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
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
            name.write(self.json);
            self.value(*type_id, depth + 1)?;
            self.json.push(b'}');
            return Ok(());
        }
        self.value(*type_id, depth)?;
        if let (Unions::Listed(list), false) = (&mut self.unions, is_null) {
            list.push(Chosen { json: start..self.json.len(), union: id, index: index as usize });
        }
        Ok(())
    }

    fn other(&mut self, chosen: &'a Type, depth: usize) -> Result<(), SchemaMismatch> {
        match chosen {
            Type::Record(fields) => {
                self.check_room(depth)?;
                for field in fields {
                    field.name.write(self.json);
                    self.value(field.type_id, depth + 1).map_err(|mismatch| {
                        mismatch.within(format_args!(".{}", field.name.text))
                    })?;
                }
                self.json.extend_from_slice(if fields.is_empty() { b"{}" } else { b"}" });
            }
            Type::Array(items) => self.collection(*items, false, depth)?,
            Type::Map(values) => self.collection(*values, true, depth)?,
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
            Type::Uuid => self.string()?,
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
        Ok(())
    }

    #[inline(always)]
    fn skip(&mut self, id: TypeId, depth: usize) -> Result<(), SchemaMismatch> {
        match self.resolve(id)? {
            Type::Null => Ok(()),
            Type::Int | Type::Long | Type::Temporal { .. } | Type::Enum(_) => self.long().map(drop),
            Type::String | Type::Uuid | Type::Binary(None, _) => self.bytes().map(drop),
            Type::Union(branches) => self.union(id, branches, depth),
            other => self.skip_other(other, depth),
        }
    }

    fn skip_other(&mut self, chosen: &'a Type, depth: usize) -> Result<(), SchemaMismatch> {
        match chosen {
            Type::Double => self.take(8).map(drop),
            // Deeper down, records that take no bytes could multiply with nothing to bound them.
            Type::Record(fields) if depth == 1 => {
                fields.iter().try_for_each(|field| self.skip(field.type_id, 2))
            }
            _ => self.other(chosen, depth),
        }
    }

    /// The type of the value that comes next, which for a nullable type is null or the other.
    #[inline(always)]
    fn resolve(&mut self, id: TypeId) -> Result<&'a Type, SchemaMismatch> {
        Ok(match &self.types[id] {
            Type::Nullable(branches) => &self.types[*self.choose(branches, BRANCH)?],
            plain => plain,
        })
    }

    fn collection(
        &mut self,
        items: TypeId,
        is_map: bool,
        depth: usize,
    ) -> Result<(), SchemaMismatch> {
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
                    self.string()?;
                    self.json.push(b':');
                }
                self.value(items, depth + 1)
                    .map_err(|mismatch| mismatch.within(format_args!("[{index}]")))?;
                index += 1;
            }
        }
        self.json.push(if is_map { b'}' } else { b']' });
        Ok(())
    }

    #[inline]
    fn check_room(&self, depth: usize) -> Result<(), SchemaMismatch> {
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
        if !jq::write_short_ascii(onwards, bytes.len(), self.json) {
            jq::write_string(utf8(bytes)?, self.json);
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
