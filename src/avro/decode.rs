//! One pass from Avro's binary encoding to compact JSON, with no tree in between.

use std::io::Write;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::schema::{Meaning, Schema, Type, TypeId};
use super::{SchemaMismatch, decimal};
use crate::jq;

/// Below jq's own limit, so that a filter can wrap what it reads.
const MAX_DEPTH: usize = 256;
/// Items can take no bytes at all, so the size of the input does not bound that of the JSON.
const MAX_JSON: usize = 128 << 20;

impl Schema {
    /// Appends the JSON of `body`. On failure, what has been appended is meaningless.
    pub(crate) fn decode(&self, body: &[u8], json: &mut Vec<u8>) -> Result<(), SchemaMismatch> {
        if self.is_bare_bytes() {
            return write_binary(body, Meaning::Opaque, json);
        }
        let mut decoder =
            Decoder { types: &self.types, rest: body, limit: json.len() + MAX_JSON, json };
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
        json: &mut Vec<u8>,
    ) -> Option<[Range<usize>; N]> {
        let Type::Record(fields) = &self.types[self.root] else { return None };
        let mut decoder =
            Decoder { types: &self.types, rest: body, limit: json.len() + MAX_JSON, json };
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

struct Decoder<'a> {
    types: &'a [Type],
    rest: &'a [u8],
    json: &'a mut Vec<u8>,
    limit: usize,
}

impl<'a> Decoder<'a> {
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
            other => self.other(other, depth)?,
        }
        Ok(())
    }

    fn other(&mut self, chosen: &'a Type, depth: usize) -> Result<(), SchemaMismatch> {
        match chosen {
            Type::Record(fields) => {
                self.check_room(depth)?;
                for field in fields {
                    self.json.extend_from_slice(&field.name.json);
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
            Type::Float => {
                let float = f32::from_le_bytes(self.array()?);
                write_float(zmij::Buffer::new().format(float), self.json);
            }
            Type::Double => {
                let double = f64::from_le_bytes(self.array()?);
                write_float(zmij::Buffer::new().format(double), self.json);
            }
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
                self.json.extend_from_slice(&symbol.json);
            }
            Type::VariableDecimal => {
                let scale = self.integer(false)? as i32;
                decimal::write(self.bytes()?, scale, self.json)?;
            }
            Type::Null | Type::String | Type::Int | Type::Long | Type::Union(_) => {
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
            Type::String | Type::Binary(None, _) => self.bytes().map(drop),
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

    /// The type of the value that comes next, which for a union is one of its branches.
    #[inline(always)]
    fn resolve(&mut self, id: TypeId) -> Result<&'a Type, SchemaMismatch> {
        Ok(match &self.types[id] {
            Type::Union(branches) => &self.types[*self.choose(branches, "branch of the union")?],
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
                return Err(too_large());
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
            return Err(SchemaMismatch::new(format_args!(
                "it is nested deeper than {MAX_DEPTH} levels"
            )));
        }
        if self.json.len() > self.limit { Err(too_large()) } else { Ok(()) }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(), SchemaMismatch> {
        let text = std::str::from_utf8(self.bytes()?)
            .map_err(|_| SchemaMismatch::new("a string is not UTF-8"))?;
        jq::write_string(text, self.json);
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
        let zigzag = match self.rest {
            [first @ ..0x80, rest @ ..] => {
                self.rest = rest;
                u64::from(*first)
            }
            _ => self.wide_varint()?,
        };
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    fn wide_varint(&mut self) -> Result<u64, SchemaMismatch> {
        let mut value = 0;
        for (index, byte) in self.rest.iter().enumerate().take(10) {
            if index == 9 && *byte > 1 {
                return Err(SchemaMismatch::new("a number has more than 64 bits"));
            }
            value |= u64::from(byte & 0x7f) << (7 * index);
            if *byte < 0x80 {
                self.rest = &self.rest[index + 1..];
                return Ok(value);
            }
        }
        Err(truncated())
    }

    #[inline(always)]
    fn bytes(&mut self) -> Result<&'a [u8], SchemaMismatch> {
        let length = self.long()?;
        self.take(usize::try_from(length).map_err(|_| SchemaMismatch::new("a length is negative"))?)
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Result<&'a [u8], SchemaMismatch> {
        self.rest.split_off(..length).ok_or_else(truncated)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], SchemaMismatch> {
        self.take(N)?.try_into().map_err(|_| truncated())
    }
}

/// JSON has no numbers that are not finite, so those become strings.
fn write_float(shortest: &str, json: &mut Vec<u8>) {
    let text = match shortest {
        "NaN" => "\"NaN\"",
        "inf" => "\"Infinity\"",
        "-inf" => "\"-Infinity\"",
        finite => finite,
    };
    json.extend_from_slice(text.as_bytes());
}

fn write_binary(bytes: &[u8], meaning: Meaning, json: &mut Vec<u8>) -> Result<(), SchemaMismatch> {
    // Writing to a vector cannot fail.
    let _ = match meaning {
        Meaning::Decimal { scale, .. } => return decimal::write(bytes, scale, json),
        Meaning::Opaque => write!(json, "\"{}\"", STANDARD.encode(bytes)),
        Meaning::Uuid => write!(json, "\"{}\"", super::frame::uuid_text(bytes)),
        Meaning::Duration => {
            let part = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
            let (months, days, milliseconds) = (part(0), part(1), part(2));
            write!(json, r#"{{"months":{months},"days":{days},"milliseconds":{milliseconds}}}"#)
        }
    };
    Ok(())
}

#[cold]
fn truncated() -> SchemaMismatch {
    SchemaMismatch::new("the data ends too soon")
}

#[cold]
fn too_large() -> SchemaMismatch {
    SchemaMismatch::new("it takes more than 128 MiB as JSON")
}
