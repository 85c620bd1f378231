//! Formats: how the bytes of a key or value are read and written.
//!
//! Filters read and write the [`Plain`] formats directly. Any other format is a [`Codec`], which
//! turns its bytes into JSON and back.

mod avro;
mod json_schema;
mod plain;
mod protobuf;
mod registry;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use kajaq_protocol::batch::WireHeaders;

pub(crate) use self::avro::Avro;
pub(crate) use self::json_schema::JsonSchema;
pub(crate) use self::plain::Plain;
use self::plain::PlainDecoder;
pub(crate) use self::protobuf::{FramedProtobuf, PlainProtobuf};
use super::config::{Field, Purpose, Section};
use super::error::{BadData, BoxFuture, Error, ProcessError};
pub(crate) use crate::avro::Column;
use crate::avro::{Branches, Original};
use crate::jq::{Outline, View};
use crate::schema::Framed;
pub(crate) use crate::schema::Part;

/// Given the key that names the format, and the block that has its other keys.
type ReadFormat = fn(&Field<'_>, &mut Section<'_>, Part) -> Option<Format>;

/// Every format, by its name in a configuration.
const FORMATS: &[(&str, ReadFormat)] = &[
    ("json", |_, _, _| Some(Format::JSON)),
    ("string", |_, _, _| Some(Format::STRING)),
    ("base64", |_, _, _| Some(Format::plain(Plain::Base64))),
    ("avro", avro::read),
    ("protobuf", protobuf::read),
    ("json_schema", json_schema::read),
];

/// A format that has a schema.
pub(crate) trait Codec: Send + Sync {
    /// The name for messages, such as `Avro`.
    fn name(&self) -> &'static str;

    /// Whether each record names its schema in a registry.
    fn is_framed(&self) -> bool {
        true
    }

    /// Whether its JSON has Kafka Connect's decimals as numbers, and its times as text.
    fn has_logical_types(&self) -> bool {
        false
    }

    /// Whether it can only read, because writing takes a registry and none is configured.
    fn lacks_registry(&self) -> bool {
        false
    }

    /// For one thread.
    fn decoder(&self) -> Box<dyn Decoder>;

    /// For the schema in `file`, which is to be registered, or else the latest one of `subject`.
    /// Both count only if the format is framed.
    fn encoder(&self, subject: &str, file: Option<&Path>) -> Result<Arc<dyn Encoder>, String>;
}

pub(crate) trait Decoder: Send {
    /// Appends one valid JSON text.
    fn decode(&mut self, encoded: Encoded<'_>, json: &mut Vec<u8>) -> Result<(), ProcessError>;

    /// Appends only these top-level fields, and gives their places in `json`. An empty name is
    /// left out. `None` means that the caller has to [`decode`](Self::decode) instead.
    fn decode_fields(
        &mut self,
        _encoded: Encoded<'_>,
        _names: [&str; 3],
        _json: &mut Vec<u8>,
    ) -> Option<[Range<usize>; 3]> {
        None
    }

    /// Asks it for an [`outline`](Self::outline) of all that it decodes from now on.
    fn keep_outlines(&mut self) {}

    /// That of the JSON which it has just appended, which spares a filter the scan.
    fn outline(&mut self) -> Option<&mut Outline> {
        None
    }

    /// The branches that the record's unions took, which its JSON does not show.
    fn branches<'o>(
        &mut self,
        _encoded: Encoded<'_>,
        _buffers: &'o mut Original,
    ) -> Option<Branches<'o>> {
        None
    }

    /// About the `value` of `record.field`, by the schema of what was decoded last.
    fn column(&self, _record: &str, _field: &str, _value: View<'_>) -> Option<Column> {
        None
    }
}

pub(crate) trait Encoder: Send + Sync {
    /// Fetches or registers the schema, however long that takes. Cancel-safe.
    fn open(&self) -> BoxFuture<'_, Result<(), Error>>;

    /// Appends the bytes of `value`. It is only called once the encoder is open.
    fn encode(
        &self,
        part: Part,
        value: View<'_>,
        branches: Option<&Branches<'_>>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), BadData>;

    /// Whether to give [`encode`](Self::encode) the branches of the input record.
    fn reads_branches(&self) -> bool {
        false
    }
}

/// For the key and for the value, where the output's format has a codec.
pub(crate) type Encoders = [Option<Arc<dyn Encoder>>; 2];

/// The bytes of a key or value, and what is needed to read them.
#[derive(Clone, Copy)]
pub(crate) struct Encoded<'a> {
    pub(crate) part: Part,
    /// Its subject says which context of the registry has the schema.
    pub(crate) topic: &'a str,
    pub(crate) bytes: &'a [u8],
    /// The record's. One of them may name the schema.
    pub(crate) headers: WireHeaders<'a>,
}

impl<'a> Encoded<'a> {
    #[inline]
    fn framed(self) -> Framed<'a> {
        let Self { part, topic, bytes, headers } = self;
        Framed { part, topic, header: part.find(headers), bytes }
    }
}

#[derive(Clone)]
pub(crate) struct Format {
    /// What filters read and write. With a codec, that is JSON.
    pub(crate) plain: Plain,
    pub(crate) codec: Option<Arc<dyn Codec>>,
}

impl Format {
    pub(crate) const JSON: Self = Self::plain(Plain::Json);
    pub(crate) const STRING: Self = Self::plain(Plain::String);

    pub(crate) const fn plain(plain: Plain) -> Self {
        Self { plain, codec: None }
    }

    fn with(codec: impl Codec + 'static) -> Self {
        Self { plain: Plain::Json, codec: Some(Arc::new(codec)) }
    }

    /// As [`Codec::is_framed`].
    pub(crate) fn is_framed(&self) -> bool {
        self.codec.as_ref().is_some_and(|codec| codec.is_framed())
    }

    pub(crate) fn has_codec(&self) -> bool {
        self.codec.is_some()
    }

    /// Whether the bytes are JSON already.
    pub(crate) fn is_json(&self) -> bool {
        self.plain == Plain::Json && !self.has_codec()
    }

    pub(crate) fn decoder(&self) -> Box<dyn Decoder> {
        match &self.codec {
            Some(codec) => codec.decoder(),
            None => Box::new(PlainDecoder(self.plain, Default::default())),
        }
    }

    /// A decoder that keeps outlines, if a filter may read what it gives.
    pub(crate) fn decoder_for(&self, is_followed: bool) -> Box<dyn Decoder> {
        let mut decoder = self.decoder();
        if is_followed {
            decoder.keep_outlines();
        }
        decoder
    }

    /// Reads the format that `key` names. Only Kafka can hold one that has a codec.
    pub(crate) fn read(
        section: &mut Section<'_>,
        key: &'static str,
        default: Self,
        is_kafka: bool,
    ) -> Option<Self> {
        let part = if key == "key_format" { Part::Key } else { Part::Value };
        let Some(field) = section.optional(key) else { return Some(default) };
        let format = field.choice(FORMATS)?(&field, section, part)?;
        match &format.codec {
            // A test writes its records as the filters see them.
            Some(_) if field.reader.stand_in.is_some() && field.reader.purpose == Purpose::Test => {
                Some(Self::JSON)
            }
            Some(codec) if !is_kafka => {
                field.reject(format!("only Kafka topics can hold {}", codec.name()), "use json")
            }
            _ => Some(format),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Formats {
    pub(crate) key: Format,
    pub(crate) value: Format,
}

impl Formats {
    pub(crate) const DEFAULT: Self = Self { key: Format::STRING, value: Format::JSON };

    pub(crate) fn of(&self, part: Part) -> &Format {
        match part {
            Part::Key => &self.key,
            Part::Value => &self.value,
        }
    }

    /// Reads the `key_format` and `value_format` of an input, output or table.
    pub(crate) fn read(section: &mut Section<'_>, is_kafka: bool) -> Option<Self> {
        let key = Format::read(section, "key_format", Format::STRING, is_kafka);
        let value = Format::read(section, "value_format", Format::JSON, is_kafka);
        let own_keys = [
            (&protobuf::keys(Part::Key)[..], "key_format: protobuf"),
            (&protobuf::keys(Part::Value), "value_format: protobuf"),
            (&[protobuf::PATHS], "value_format: protobuf"),
            (&[avro::UNIONS], "value_format: avro"),
        ];
        for (keys, format) in own_keys {
            for field in keys.iter().filter_map(|key| section.unread(key)) {
                field.refuse("belongs to another format", format!("set `{format}`, or remove it"));
            }
        }
        Some(Self { key: key?, value: value? })
    }
}

/// Reads the keys that name an output's schemas. `formats` is `None` after an error.
pub(crate) fn read_encoders(
    section: &mut Section<'_>,
    formats: Option<&Formats>,
    topic: Option<&str>,
) -> Encoders {
    let keys =
        [(Part::Key, "key_schema_file", "key_subject"), (Part::Value, "schema_file", "subject")];
    keys.map(|(part, file_key, subject_key)| {
        let (file, subject) = (section.optional(file_key), section.optional(subject_key));
        let name = part.name();
        let given = file.as_ref().or(subject.as_ref());
        let Some(codec) = &formats?.of(part).codec else {
            let hint =
                format!("set `{name}_format` to avro, protobuf or json_schema, or remove it");
            return given?.reject("this format has no schema", hint);
        };
        if codec.lacks_registry() {
            let problem = format!("writing {} needs a schema registry", codec.name());
            return section.field.reject(problem, registry::ADD_REGISTRY);
        }
        let subject = match (&subject, topic.filter(|_| file.is_some())) {
            _ if !codec.is_framed() => given.map_or(Some(String::new()), |field| {
                let hint = format!("remove this, or `{}`", protobuf::keys(part)[0]);
                field.reject("plain messages have no schema in a registry", hint)
            })?,
            (Some(field), _) => field.name()?,
            (None, Some(topic)) => part.subject(topic),
            (None, None) => {
                let other =
                    if file.is_some() { String::new() } else { format!(", or `{file_key}: PATH`") };
                let problem = format!("the {} {name} has no subject", codec.name());
                return section.field.reject(problem, format!("add `{subject_key}: NAME`{other}"));
            }
        };
        let path = file.as_ref().map_or(Some(None), |field| field.name().map(Some))?;
        let hint = "a path starts at the working directory; a schema with references must be \
                    registered first, and named by its subject";
        let encoder = codec.encoder(&subject, path.as_deref().map(Path::new));
        encoder.map_or_else(|problem| given.unwrap_or(&section.field).reject(problem, hint), Some)
    })
}
