//! Descriptors, flattened to the tables that the transcoder reads.

use std::collections::HashMap;

use prost_reflect::{
    Cardinality, DescriptorPool, EnumDescriptor, FileDescriptor, MessageDescriptor, Syntax,
};

use super::wire::{Tag, WireType};
use crate::schema::quote;

/// Fields with a number below this are found without a search.
const DIRECT_NUMBERS: u32 = 256;

/// The place of a message in its [`Schema`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MessageId(pub(super) usize);

/// A file, and all that it imports.
pub(crate) struct Schema {
    pub(super) messages: Vec<Message>,
    pub(super) enums: Vec<Enum>,
    /// By full name.
    pub(super) names: HashMap<String, MessageId>,
    /// The file's own top-level messages, in order.
    pub(super) top_level: Vec<MessageId>,
}

pub(super) struct Message {
    pub(super) name: String,
    pub(super) form: Form,
    /// In order of number, with the extensions.
    pub(super) fields: Vec<Field>,
    /// By field number, the place in `fields`.
    places: Vec<Option<u8>>,
    pub(super) nested: Vec<MessageId>,
    /// It is the entry of a `map<…>`, which the text of the schema does not declare.
    pub(super) is_implied: bool,
}

/// What a message looks like as JSON.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Object,
    /// The value of its only field, or this text if that is unset.
    Wrapper(&'static str),
    /// `google.protobuf.Value`: the value of whichever field is set.
    Value,
    Timestamp,
    Duration,
    FieldMask,
    Any,
}

pub(super) struct Field {
    pub(super) name: String,
    /// Its name in lowerCamelCase or its `json_name`, if that is another.
    pub(super) alias: Option<String>,
    /// `,"name":`, or nothing if the message is not written as an object.
    pub(super) key: Vec<u8>,
    /// That of one value that is not packed.
    pub(super) tag: Tag,
    pub(super) kind: Kind,
    pub(super) label: Label,
    pub(super) oneof: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Label {
    /// Its default is the same as no value.
    Implicit,
    Optional,
    Required,
    Repeated,
    Packed,
    /// Its kind is the message of an entry.
    Map,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Double,
    Float,
    /// With `sfixed32`. The wire type tells such pairs apart.
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Bool,
    String,
    Bytes,
    /// `google.protobuf.NullValue`.
    Null,
    /// The double in a `google.protobuf.Value`, where a string could not stand for a number.
    FiniteDouble,
    Enum(usize),
    Message(MessageId),
}

pub(super) struct Enum {
    pub(super) name: String,
    /// In order of number, each with its first name as JSON.
    pub(super) values: Vec<(i32, Vec<u8>)>,
    pub(super) numbers: HashMap<String, i32>,
    /// As in proto2, it holds only the numbers that it declares.
    pub(super) is_closed: bool,
}

impl Schema {
    pub(super) fn new(pool: &DescriptorPool, file: &FileDescriptor) -> Self {
        let messages = pool.all_messages().enumerate();
        let enums = pool.all_enums().enumerate();
        let ids = Ids {
            messages: messages.map(|(at, it)| (it.full_name().into(), MessageId(at))).collect(),
            enums: enums.map(|(at, it)| (it.full_name().into(), at)).collect(),
        };
        Self {
            messages: pool.all_messages().map(|message| ids.message(&message)).collect(),
            enums: pool.all_enums().map(|it| Enum::new(&it)).collect(),
            top_level: file.messages().map(|it| ids.messages[it.full_name()]).collect(),
            names: ids.messages,
        }
    }

    /// The message with this full name, or else the only one whose name ends so. With no name, the
    /// only one at the top level of the file.
    pub(crate) fn find(&self, name: Option<&str>) -> Result<MessageId, String> {
        let list = |ids: &[MessageId]| {
            ids.iter().take(20).map(|id| self.name(*id)).collect::<Vec<_>>().join(", ")
        };
        let Some(name) = name else {
            return match self.top_level[..] {
                [] => Err("it declares no message".into()),
                [only] => Ok(only),
                _ => Err(format!("it has several messages: {}", list(&self.top_level))),
            };
        };
        if let Some(id) = self.names.get(name.trim_start_matches('.')) {
            return Ok(*id);
        }
        let ids = (0..self.messages.len()).map(MessageId);
        match ids.filter(|id| self.is_named(*id, name)).collect::<Vec<_>>()[..] {
            [] => Err(format!("it has no message {name:?}, but has {}", list(&self.top_level))),
            [only] => Ok(only),
            ref several => Err(format!("{name:?} could be any of {}", list(several))),
        }
    }

    /// Whether `name` is the full name of the message, or the end of it.
    pub(crate) fn is_named(&self, id: MessageId, name: &str) -> bool {
        let scope = self.name(id).strip_suffix(name.trim_start_matches('.'));
        scope.is_some_and(|scope| scope.is_empty() || scope.ends_with('.'))
    }

    /// The full name.
    pub(crate) fn name(&self, id: MessageId) -> &str {
        &self.message(id).name
    }

    #[inline]
    pub(super) fn message(&self, id: MessageId) -> &Message {
        &self.messages[id.0]
    }

    /// The key and the value of a map field.
    #[inline]
    pub(super) fn entry(&self, field: &Field) -> Option<&[Field; 2]> {
        let (Label::Map, Kind::Message(entry)) = (field.label, field.kind) else { return None };
        let fields = self.message(entry).fields.first_chunk();
        fields.filter(|[key, _]| !matches!(key.kind, Kind::Message(_)))
    }
}

impl Message {
    /// The place in `fields` of the field with this number.
    #[inline(always)]
    pub(super) fn place(&self, number: u32) -> Option<usize> {
        match self.places.get(number as usize) {
            Some(place) => place.map(usize::from),
            None => self.fields.binary_search_by_key(&number, |field| field.tag.number).ok(),
        }
    }
}

impl Enum {
    fn new(descriptor: &EnumDescriptor) -> Self {
        let declared = &descriptor.enum_descriptor_proto().value;
        let mut values: Vec<_> =
            declared.iter().map(|value| (value.number(), quote("", value.name(), ""))).collect();
        values.sort_by_key(|(number, _)| *number);
        values.dedup_by_key(|(number, _)| *number);
        Self {
            name: descriptor.full_name().into(),
            values,
            numbers: declared.iter().map(|value| (value.name().into(), value.number())).collect(),
            is_closed: descriptor.parent_file().syntax() == Syntax::Proto2,
        }
    }

    #[inline]
    pub(super) fn json(&self, number: i32) -> Option<&[u8]> {
        let place = self.values.binary_search_by_key(&number, |(number, _)| *number).ok()?;
        Some(&self.values[place].1)
    }
}

/// The place of each type, by its full name.
struct Ids {
    messages: HashMap<String, MessageId>,
    enums: HashMap<String, usize>,
}

impl Ids {
    fn message(&self, descriptor: &MessageDescriptor) -> Message {
        let form = form(descriptor.full_name());
        // prost-reflect has no trait for what fields and extensions have in common.
        macro_rules! field {
            ($it:expr, $name:expr, $oneof:expr) => {{
                let (kind, wire_type) = self.kind(&$it.kind(), form);
                let wire_type = if $it.is_group() { WireType::StartGroup } else { wire_type };
                // `is_packed` misses the option in a file that was compiled from text.
                let options = $it.field_descriptor_proto().options.as_ref();
                let is_packed = options.and_then(|it| it.packed).unwrap_or($it.is_packed());
                let label = match $it.cardinality() {
                    _ if $it.is_map() => Label::Map,
                    Cardinality::Repeated if is_packed && wire_type.is_packable() => Label::Packed,
                    Cardinality::Repeated => Label::Repeated,
                    Cardinality::Required => Label::Required,
                    Cardinality::Optional if $it.supports_presence() => Label::Optional,
                    Cardinality::Optional => Label::Implicit,
                };
                Field {
                    name: $name.to_owned(),
                    alias: Some($it.json_name().to_owned()).filter(|alias| alias != $name),
                    key: if form == Form::Object { quote(",", $name, ":") } else { Vec::new() },
                    tag: Tag { number: $it.number(), wire_type },
                    kind,
                    label,
                    oneof: $oneof,
                }
            }};
        }
        let oneof = |field: &prost_reflect::FieldDescriptor| {
            field.field_descriptor_proto().oneof_index.map(i32::cast_unsigned)
        };
        let own = descriptor.fields().map(|it| field!(it, it.name(), oneof(&it)));
        let extensions = descriptor.extensions().map(|it| field!(it, it.json_name(), None));
        let mut fields: Vec<_> = own.chain(extensions).collect();
        fields.sort_by_key(|field| field.tag.number);
        fields.dedup_by_key(|field| field.tag.number);

        let mut places = Vec::new();
        for (place, field) in (0..=u8::MAX).zip(&fields) {
            if field.tag.number < DIRECT_NUMBERS {
                places.resize(field.tag.number as usize, None);
                places.push(Some(place));
            }
        }
        Message {
            name: descriptor.full_name().into(),
            form,
            fields,
            places,
            nested: descriptor.child_messages().map(|it| self.messages[it.full_name()]).collect(),
            is_implied: descriptor.is_map_entry() && !has_own_text(descriptor),
        }
    }

    fn kind(&self, kind: &prost_reflect::Kind, form: Form) -> (Kind, WireType) {
        use WireType::{Delimited, Fixed32, Fixed64, Varint};
        use prost_reflect::Kind as Declared;
        match kind {
            Declared::Double if form == Form::Value => (Kind::FiniteDouble, Fixed64),
            Declared::Double => (Kind::Double, Fixed64),
            Declared::Float => (Kind::Float, Fixed32),
            Declared::Int32 => (Kind::Int32, Varint),
            Declared::Int64 => (Kind::Int64, Varint),
            Declared::Uint32 => (Kind::Uint32, Varint),
            Declared::Uint64 => (Kind::Uint64, Varint),
            Declared::Sint32 => (Kind::Sint32, Varint),
            Declared::Sint64 => (Kind::Sint64, Varint),
            Declared::Fixed32 => (Kind::Uint32, Fixed32),
            Declared::Fixed64 => (Kind::Uint64, Fixed64),
            Declared::Sfixed32 => (Kind::Int32, Fixed32),
            Declared::Sfixed64 => (Kind::Int64, Fixed64),
            Declared::Bool => (Kind::Bool, Varint),
            Declared::String => (Kind::String, Delimited),
            Declared::Bytes => (Kind::Bytes, Delimited),
            Declared::Message(it) => (Kind::Message(self.messages[it.full_name()]), Delimited),
            Declared::Enum(it) if it.full_name() == "google.protobuf.NullValue" => {
                (Kind::Null, Varint)
            }
            Declared::Enum(it) => (Kind::Enum(self.enums[it.full_name()]), Varint),
        }
    }
}

/// Whether the source spells the message out. A file that came as a descriptor spells out all.
fn has_own_text(message: &MessageDescriptor) -> bool {
    let source = &message.parent_file_descriptor_proto().source_code_info;
    source.as_ref().is_none_or(|it| it.location.iter().any(|place| place.path == message.path()))
}

fn form(name: &str) -> Form {
    match name.strip_prefix("google.protobuf.").unwrap_or_default() {
        "Any" => Form::Any,
        "Duration" => Form::Duration,
        "FieldMask" => Form::FieldMask,
        "Timestamp" => Form::Timestamp,
        "Value" => Form::Value,
        "Struct" => Form::Wrapper("{}"),
        "ListValue" => Form::Wrapper("[]"),
        "BoolValue" => Form::Wrapper("false"),
        "Int32Value" | "UInt32Value" => Form::Wrapper("0"),
        "Int64Value" | "UInt64Value" => Form::Wrapper("\"0\""),
        "FloatValue" | "DoubleValue" => Form::Wrapper("0.0"),
        "StringValue" | "BytesValue" => Form::Wrapper("\"\""),
        _ => Form::Object,
    }
}
