//! From JSON to the wire format, in order of field number, as Google's serializers write it.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};

use super::schema::{Field, Form, Kind, Label, Message, MessageId, Schema};
use super::wire::{Tag, WireType};
use super::{check_depth, well_known};
use crate::jq::{Content, Digits, View};
use crate::schema::{SchemaMismatch, parse_float, write_varint, zigzag};

type Written = Result<(), SchemaMismatch>;

impl Schema {
    /// Appends the message that `value` stands for.
    pub(crate) fn encode(&self, id: MessageId, value: View<'_>, bytes: &mut Vec<u8>) -> Written {
        Writer { schema: self, depth: 1 }.message(id, value, bytes)
    }
}

#[derive(Clone, Copy)]
struct Writer<'a> {
    schema: &'a Schema,
    depth: usize,
}

impl Writer<'_> {
    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    fn message(self, id: MessageId, value: View<'_>, bytes: &mut Vec<u8>) -> Written {
        check_depth(self.depth)?;
        let message = self.schema.message(id);
        let mut text = |encode: fn(&str, &mut Vec<u8>) -> Option<()>, wanted| {
            let written = value.text().and_then(|text| encode(&text, bytes));
            written.ok_or_else(|| SchemaMismatch::expected(wanted, value))
        };
        let place = match (message.form, value.content()) {
            (Form::Object, Content::Object) => return self.object(message, value, None, bytes),
            (Form::Any, Content::Object) => return self.any(value, bytes),
            (Form::Object | Form::Any, _) => {
                return Err(SchemaMismatch::expected("an object", value));
            }
            (Form::Timestamp, _) => {
                let wanted = "a time such as \"1970-01-01T00:00:00Z\"";
                return text(well_known::encode_timestamp, wanted);
            }
            (Form::Duration, _) => {
                return text(well_known::encode_duration, "a duration such as \"1.5s\"");
            }
            (Form::FieldMask, _) => {
                return text(well_known::encode_field_mask, "paths such as \"a.bC,d\"");
            }
            (Form::Wrapper(_), _) | (Form::Value, Content::Null) => 0,
            (Form::Value, Content::Number(_)) => 1,
            (Form::Value, Content::String(_)) => 2,
            (Form::Value, Content::Bool(_)) => 3,
            (Form::Value, Content::Object) => 4,
            (Form::Value, Content::Array) => 5,
        };
        let unusual = || SchemaMismatch::new(format_args!("{} lacks a field", message.name));
        self.field(message.fields.get(place).ok_or_else(unusual)?, value, bytes)
    }

    /// `ignored` is a key of `object` that is not a field.
    fn object(
        self,
        message: &Message,
        object: View<'_>,
        ignored: Option<&str>,
        bytes: &mut Vec<u8>,
    ) -> Written {
        let get =
            |field: &Field| object.get(&field.name).or_else(|| object.get(field.alias.as_ref()?));
        let is_set = |field: &Field, value: &View<'_>| !value.is_null() || self.holds_null(field);
        let mut unused = object.len() - usize::from(ignored.is_some());
        for (place, field) in message.fields.iter().enumerate() {
            let value = if unused > 0 { get(field) } else { None };
            unused -= usize::from(value.is_some());
            let rival = || {
                let mut members =
                    message.fields[..place].iter().filter(|it| it.oneof == field.oneof);
                members.find(|it| get(it).is_some_and(|value| is_set(it, &value)))
            };
            let written = match value.filter(|value| is_set(field, value)) {
                None if field.label == Label::Required => {
                    Err(SchemaMismatch::new("it is required"))
                }
                None => Ok(()),
                Some(value) => match field.oneof.and_then(|_| rival()) {
                    Some(Field { name, .. }) => Err(SchemaMismatch::new(format_args!(
                        "it is in a oneof with {name}, which is set too"
                    ))),
                    None => self.field(field, value, bytes),
                },
            };
            written.map_err(|mismatch| mismatch.within(format_args!(".{}", field.name)))?;
        }
        if unused == 0 { Ok(()) } else { Err(unused_key(message, object, ignored)) }
    }

    /// For any other field, null means that it is not set.
    fn holds_null(self, field: &Field) -> bool {
        let is_single = matches!(field.label, Label::Implicit | Label::Optional | Label::Required);
        is_single
            && match field.kind {
                Kind::Message(id) => self.schema.message(id).form == Form::Value,
                kind => kind == Kind::Null,
            }
    }

    fn field(self, field: &Field, value: View<'_>, bytes: &mut Vec<u8>) -> Written {
        if let Some(entry) = self.schema.entry(field) {
            return self.map(field.tag, entry, value, bytes);
        }
        if matches!(field.label, Label::Repeated | Label::Packed) {
            return self.list(field, value, bytes);
        }
        let start = bytes.len();
        self.tagged(field, value, bytes)?;
        // Every default is all zeros on the wire, after a tag that has no zero byte.
        let mut payload = bytes[start..].iter().skip_while(|byte| **byte >= 0x80).skip(1);
        if field.label == Label::Implicit && payload.all(|byte| *byte == 0) {
            bytes.truncate(start);
        }
        Ok(())
    }

    fn list(self, field: &Field, array: View<'_>, bytes: &mut Vec<u8>) -> Written {
        if !matches!(array.content(), Content::Array) {
            return Err(SchemaMismatch::expected("an array", array));
        }
        let is_packed = field.label == Label::Packed && array.len() > 0;
        let items = |bytes: &mut Vec<u8>| {
            array.elements().enumerate().try_for_each(|(index, item)| {
                let write = if is_packed { Self::payload } else { Self::tagged };
                write(self, field, item, bytes)
                    .map_err(|mismatch| mismatch.within(format_args!("[{index}]")))
            })
        };
        match is_packed {
            true => Tag { wire_type: WireType::Delimited, ..field.tag }.enclose(bytes, items),
            false => items(bytes),
        }
    }

    fn map(
        self,
        tag: Tag,
        [key, value]: &[Field; 2],
        object: View<'_>,
        bytes: &mut Vec<u8>,
    ) -> Written {
        if !object.is_object() {
            return Err(SchemaMismatch::expected("an object", object));
        }
        object.fields().try_for_each(|(name, item)| {
            let content = match (key.kind, name) {
                (Kind::Bool, "true" | "false") => Content::Bool(name == "true"),
                _ => Content::String(name.into()),
            };
            let misfit =
                || SchemaMismatch::new(format_args!("the key is not {}", self.describe(key)));
            let entry = |bytes: &mut Vec<u8>| {
                key.tag
                    .enclose(bytes, |bytes| self.scalar(key, &content, bytes).ok_or_else(misfit))?;
                self.tagged(value, item, bytes)
            };
            tag.enclose(bytes, entry)
                .map_err(|mismatch| mismatch.within(format_args!("[{name:?}]")))
        })
    }

    fn any(self, object: View<'_>, bytes: &mut Vec<u8>) -> Written {
        if object.len() == 0 {
            return Ok(());
        }
        let url = object.get("@type").and_then(View::text);
        let url = url.ok_or_else(|| SchemaMismatch::new("an Any needs a string in \"@type\""))?;
        let id = well_known::packed_type(self.schema, &url)?;
        let (message, inner) = (self.schema.message(id), self.deeper());
        let tag = |number| Tag { number, wire_type: WireType::Delimited };
        tag(1).write(bytes);
        write_varint(url.len() as u64, bytes);
        bytes.extend_from_slice(url.as_bytes());
        let start = bytes.len();
        tag(2).enclose(bytes, |bytes| match (message.form, object.get("value")) {
            (Form::Object, _) => {
                check_depth(inner.depth)?;
                inner.object(message, object, Some("@type"), bytes)
            }
            (_, Some(value)) if object.len() == 2 => inner.message(id, value, bytes),
            _ => Err(SchemaMismatch::expected("only \"@type\" and \"value\"", object)),
        })?;
        // Only its tag and a length of zero.
        if bytes.len() == start + 2 {
            bytes.truncate(start);
        }
        Ok(())
    }

    fn tagged(self, field: &Field, value: View<'_>, bytes: &mut Vec<u8>) -> Written {
        field.tag.enclose(bytes, |bytes| self.payload(field, value, bytes))
    }

    /// Appends `value` with no tag or length.
    fn payload(self, field: &Field, value: View<'_>, bytes: &mut Vec<u8>) -> Written {
        if let Kind::Message(id) = field.kind {
            return self.deeper().message(id, value, bytes);
        }
        let written = self.scalar(field, &value.content(), bytes);
        written.ok_or_else(|| SchemaMismatch::expected(self.describe(field), value))
    }

    fn scalar(self, field: &Field, content: &Content<'_>, bytes: &mut Vec<u8>) -> Option<()> {
        let bits = match (field.kind, content) {
            (Kind::String, Content::String(text)) => {
                bytes.extend_from_slice(text.as_bytes());
                return Some(());
            }
            (Kind::Bytes, Content::String(text)) => {
                let is_url_safe = text.contains(['-', '_']);
                let engine =
                    if is_url_safe { &URL_SAFE_PAD_INDIFFERENT } else { &STANDARD_PAD_INDIFFERENT };
                return engine.decode_vec(&**text, bytes).ok();
            }
            (Kind::Bool, Content::Bool(truth)) => (*truth).into(),
            (Kind::Null, Content::Null) => 0,
            (Kind::Int32, _) => i64::from(integer::<i32>(content)?) as u64,
            (Kind::Int64, _) => integer::<i64>(content)? as u64,
            (Kind::Uint32, _) => integer::<u32>(content)?.into(),
            (Kind::Uint64, _) => integer(content)?,
            (Kind::Sint32, _) => zigzag(integer::<i32>(content)?.into()),
            (Kind::Sint64, _) => zigzag(integer(content)?),
            (Kind::Float, _) => float::<f32>(content)?.to_bits().into(),
            (Kind::Double | Kind::FiniteDouble, _) => float::<f64>(content)?.to_bits(),
            (Kind::Enum(id), _) => {
                let declared = &self.schema.enums[id];
                let number = match content {
                    Content::String(name) => *declared.numbers.get(&**name)?,
                    _ => integer(content)?,
                };
                (!declared.is_closed || declared.json(number).is_some()).then_some(number as u64)?
            }
            _ => return None,
        };
        match field.tag.wire_type {
            WireType::Fixed32 => bytes.extend((bits as u32).to_le_bytes()),
            WireType::Fixed64 => bytes.extend(bits.to_le_bytes()),
            _ => write_varint(bits, bytes),
        }
        Some(())
    }

    fn describe(self, field: &Field) -> String {
        let name = match field.kind {
            Kind::Enum(id) => return format!("a value of {}", self.schema.enums[id].name),
            Kind::Double | Kind::FiniteDouble => "a double",
            Kind::Float => "a float",
            Kind::Int32 | Kind::Sint32 => "an int32",
            Kind::Int64 | Kind::Sint64 => "an int64",
            Kind::Uint32 => "a uint32",
            Kind::Uint64 => "a uint64",
            Kind::Bool => "a boolean",
            Kind::String => "a string",
            Kind::Bytes => "a string of base64",
            Kind::Null => "null",
            Kind::Message(_) => "an object",
        };
        name.to_owned()
    }
}

/// The error for a key of `object` that no field has taken.
#[cold]
fn unused_key(message: &Message, object: View<'_>, ignored: Option<&str>) -> SchemaMismatch {
    for (key, _) in object.fields().filter(|(key, _)| Some(*key) != ignored) {
        let aliased = message.fields.iter().find(|field| field.alias.as_deref() == Some(key));
        let problem = match aliased {
            _ if message.fields.iter().any(|field| field.name == key) => continue,
            Some(field) if object.get(&field.name).is_none() => continue,
            Some(field) => format!("it is also given as {}", field.name),
            None => format!("{} has no such field", message.name),
        };
        return SchemaMismatch::new(problem).within(format_args!(".{}", key.escape_debug()));
    }
    SchemaMismatch::new("a key names more than one field")
}

/// A number may also come as a string.
fn literal<'a>(content: &'a Content<'_>) -> Option<&'a str> {
    match content {
        Content::Number(literal) => Some(literal),
        Content::String(text) => {
            let is_number = || serde_json::from_str::<serde_json::Number>(text).is_ok();
            (text.trim() == text && is_number()).then_some(text)
        }
        _ => None,
    }
}

fn integer<T: TryFrom<i128>>(content: &Content<'_>) -> Option<T> {
    Digits::new(literal(content)?).wide_integer()?.try_into().ok()
}

fn float<T: std::str::FromStr + Into<f64> + Copy>(content: &Content<'_>) -> Option<T> {
    parse_float(content).or_else(|| parse_float(&Content::Number(literal(content)?)))
}
