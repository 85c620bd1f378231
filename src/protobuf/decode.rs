//! One pass from the wire format to compact JSON, with no tree in between.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::merge::merge;
use super::schema::{Field, Form, Kind, Label, Message, MessageId, Schema};
use super::wire::{Cursor, Payload, Tag, WireType, check_type};
use super::{check_depth, well_known};
use crate::jq::{self, Tape};
use crate::schema::{MAX_JSON, SchemaMismatch, unzigzag, utf8, write_base64, write_float};

/// Up to this many keys of a map are compared without allocating.
const SMALL_MAP: usize = 16;

impl Schema {
    /// Appends the JSON of `body`. On failure, what has been appended is meaningless.
    pub(crate) fn decode(
        &self,
        id: MessageId,
        body: &[u8],
        json: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        let start = json.len();
        let mut decoder = Decoder { schema: self, json, limit: start + MAX_JSON, merges: false };
        loop {
            match decoder.message(id, body, 1) {
                Ok(()) => return Ok(()),
                Err(Stop::Mismatch(mismatch)) => return Err(mismatch),
                // Starting again at the top, rather than in each message, keeps the time linear.
                Err(Stop::OutOfOrder) => {
                    decoder.json.truncate(start);
                    decoder.merges = true;
                }
            }
        }
    }
}

enum Stop {
    Mismatch(SchemaMismatch),
    /// The bytes need a [`merge`], which those of most serializers never do.
    OutOfOrder,
}

impl From<SchemaMismatch> for Stop {
    fn from(mismatch: SchemaMismatch) -> Self {
        Self::Mismatch(mismatch)
    }
}

impl Stop {
    #[cold]
    fn within(self, step: std::fmt::Arguments<'_>) -> Self {
        match self {
            Self::Mismatch(mismatch) => mismatch.within(step).into(),
            Self::OutOfOrder => self,
        }
    }
}

struct Decoder<'a> {
    schema: &'a Schema,
    json: &'a mut Vec<u8>,
    limit: usize,
    /// Whether each message is merged first. Then nothing is out of order.
    merges: bool,
}

impl Decoder<'_> {
    fn message(&mut self, id: MessageId, bytes: &[u8], depth: usize) -> Result<(), Stop> {
        check_depth(depth)?;
        let (message, start) = (self.schema.message(id), self.json.len());
        let unset = match message.form {
            Form::Object => "{}",
            Form::Wrapper(unset) => unset,
            Form::Value => "null",
            Form::Timestamp => return Ok(well_known::decode_timestamp(bytes, self.json)?),
            Form::Duration => return Ok(well_known::decode_duration(bytes, self.json)?),
            Form::FieldMask => return Ok(well_known::decode_field_mask(bytes, self.json)?),
            Form::Any => return self.any(bytes, depth),
        };
        let merged = if self.merges { Some(merge(message, bytes)?) } else { None };
        self.fields(message, merged.as_deref().unwrap_or(bytes), depth)?;
        if self.json.len() == start {
            self.json.extend_from_slice(unset.as_bytes());
        } else if message.form == Form::Object {
            // Every key comes with a comma in front.
            self.json[start] = b'{';
            self.json.push(b'}');
        }
        Ok(())
    }

    #[inline(always)]
    fn fields(&mut self, message: &Message, bytes: &[u8], depth: usize) -> Result<(), Stop> {
        let (mut cursor, mut next_place, mut oneofs) = (Cursor(bytes), 0, 0_u64);
        while let Some(tag) = cursor.tag()? {
            let Some(place) = message.place(tag.number) else {
                cursor.payload(tag)?;
                continue;
            };
            let field = &message.fields[place];
            let oneof = field.oneof.map_or(0, |oneof| 1 << (oneof % 64));
            if (place < next_place || oneofs & oneof != 0) && !self.merges {
                return Err(Stop::OutOfOrder);
            }
            (next_place, oneofs) = (place + 1, oneofs | oneof);
            self.field(field, tag, &mut cursor, depth).map_err(|stop| match message.form {
                Form::Object => stop.within(format_args!(".{}", field.name)),
                _ => stop,
            })?;
        }
        Ok(())
    }

    #[inline(always)]
    fn field(
        &mut self,
        field: &Field,
        tag: Tag,
        cursor: &mut Cursor<'_>,
        depth: usize,
    ) -> Result<(), Stop> {
        if matches!(field.label, Label::Repeated | Label::Packed | Label::Map) {
            return match self.schema.entry(field) {
                Some(entry) => self.map(field, entry, tag, cursor, depth),
                None => self.list(field, tag, cursor, depth),
            };
        }
        check_type(field.tag.wire_type, tag)?;
        let payload = cursor.payload(tag)?;
        if payload.bits == 0 && field.label == Label::Implicit {
            return Ok(());
        }
        self.json.extend_from_slice(&field.key);
        self.value(field.kind, payload, depth)
    }

    /// Reads all the items that come in a row, packed or not.
    fn list(
        &mut self,
        field: &Field,
        first: Tag,
        cursor: &mut Cursor<'_>,
        depth: usize,
    ) -> Result<(), Stop> {
        let (start, mut count, mut next) = (self.json.len(), 0_usize, Some(first));
        self.json.extend_from_slice(&field.key);
        let mut item = |this: &mut Self, cursor: &mut Cursor<'_>| {
            this.check_room()?;
            this.json.push(if count == 0 { b'[' } else { b',' });
            let written = cursor.payload(field.tag).map_err(Stop::from);
            let written = written.and_then(|payload| this.value(field.kind, payload, depth));
            count += 1;
            written.map_err(|stop| stop.within(format_args!("[{}]", count - 1)))
        };
        while let Some(tag) = next {
            if tag.wire_type == WireType::Delimited && field.tag.wire_type.is_packable() {
                let mut packed = Cursor(cursor.payload(tag)?.bytes);
                while !packed.0.is_empty() {
                    item(self, &mut packed)?;
                }
            } else {
                check_type(field.tag.wire_type, tag)?;
                item(self, cursor)?;
            }
            next = cursor.tag_of(tag.number)?;
        }
        if count == 0 {
            self.json.truncate(start)
        } else {
            self.json.push(b']')
        }
        Ok(())
    }

    fn map(
        &mut self,
        field: &Field,
        [key, value]: &[Field; 2],
        first: Tag,
        cursor: &mut Cursor<'_>,
        depth: usize,
    ) -> Result<(), Stop> {
        self.json.extend_from_slice(&field.key);
        let (start, mut next) = (self.json.len(), Some(first));
        let (mut hashes, mut count, mut may_repeat) = ([0; SMALL_MAP], 0, false);
        while let Some(tag) = next {
            self.check_room()?;
            check_type(field.tag.wire_type, tag)?;
            let entry = Cursor(cursor.payload(tag)?.bytes);
            let payloads = entry.pair([key.tag.wire_type, value.tag.wire_type])?;
            self.json.push(if count == 0 { b'{' } else { b',' });

            let name = self.json.len();
            self.value(key.kind, payloads[0], depth)?;
            if self.json[name] != b'"' {
                self.json.insert(name, b'"');
                self.json.push(b'"');
            }
            let name = name..self.json.len();
            let hash = FixedState::default().hash_one(&self.json[name.clone()]);
            may_repeat = may_repeat || count >= SMALL_MAP || hashes[..count].contains(&hash);
            hashes[count % SMALL_MAP] = hash;
            count += 1;

            self.json.push(b':');
            self.value(value.kind, payloads[1], depth).map_err(|stop| {
                stop.within(format_args!("[{}]", String::from_utf8_lossy(&self.json[name])))
            })?;
            next = cursor.tag_of(tag.number)?;
        }
        self.json.push(b'}');
        if may_repeat {
            // The last value of a key wins, in a map as in jq's reading of an object.
            let mut tape = Tape::default();
            let object = tape.read(&self.json[start..]).map_err(SchemaMismatch::new)?;
            self.json.truncate(start);
            object.write(self.json);
        }
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, kind: Kind, payload: Payload<'_>, depth: usize) -> Result<(), Stop> {
        let Payload { bits, bytes } = payload;
        match kind {
            Kind::String => jq::write_string(utf8(bytes)?, self.json),
            Kind::Message(id) => self.message(id, bytes, depth + 1)?,
            Kind::Int32 => self.integer(bits as i32),
            Kind::Uint32 => self.integer(bits as u32),
            Kind::Sint32 => self.integer(unzigzag((bits as u32).into())),
            Kind::Int64 => self.quoted(bits as i64),
            Kind::Uint64 => self.quoted(bits),
            Kind::Sint64 => self.quoted(unzigzag(bits)),
            Kind::Bool => self.json.extend_from_slice(if bits == 0 { b"false" } else { b"true" }),
            Kind::FiniteDouble if !f64::from_bits(bits).is_finite() => {
                return Err(SchemaMismatch::new("a Value holds a number that is not finite").into());
            }
            Kind::Double | Kind::FiniteDouble => write_float(f64::from_bits(bits), self.json),
            Kind::Float => write_float(f32::from_bits(bits as u32), self.json),
            Kind::Bytes => write_base64(bytes, self.json),
            Kind::Null => self.json.extend_from_slice(b"null"),
            Kind::Enum(id) => match self.schema.enums[id].json(bits as i32) {
                Some(name) => self.json.extend_from_slice(name),
                None => self.integer(bits as i32),
            },
        }
        Ok(())
    }

    fn any(&mut self, bytes: &[u8], depth: usize) -> Result<(), Stop> {
        let [url, value] = Cursor(bytes).pair([WireType::Delimited; 2])?;
        if url.bytes.is_empty() && value.bytes.is_empty() {
            self.json.extend_from_slice(b"{}");
            return Ok(());
        }
        let url = utf8(url.bytes)?;
        let id = well_known::packed_type(self.schema, url)?;
        self.json.extend_from_slice(b"{\"@type\":");
        jq::write_string(url, self.json);
        if self.schema.message(id).form != Form::Object {
            self.json.extend_from_slice(b",\"value\":");
            self.message(id, value.bytes, depth + 1)?;
            self.json.push(b'}');
            return Ok(());
        }
        // The message's own object goes on as this one.
        let start = self.json.len();
        self.message(id, value.bytes, depth + 1)?;
        if self.json[start..] == *b"{}" {
            self.json.remove(start);
        } else {
            self.json[start] = b',';
        }
        Ok(())
    }

    #[inline(always)]
    fn integer(&mut self, number: impl itoa::Integer) {
        self.json.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }

    #[inline(always)]
    fn quoted(&mut self, number: impl itoa::Integer) {
        self.json.push(b'"');
        self.integer(number);
        self.json.push(b'"');
    }

    /// One byte of a list can stand for a long name.
    #[inline(always)]
    fn check_room(&self) -> Result<(), SchemaMismatch> {
        if self.json.len() > self.limit { Err(SchemaMismatch::too_large()) } else { Ok(()) }
    }
}
