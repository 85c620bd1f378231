//! Formats: how the bytes of a key or value are read and written.
//!
//! Filters read and write the [`Plain`] formats directly. Any other format is a [`Codec`], which
//! turns its bytes into JSON and back.

mod avro;
mod plain;

use std::ops::Range;
use std::sync::Arc;

use kajaq_protocol::batch::WireHeaders;

use self::plain::PlainDecoder;
pub(crate) use self::plain::{Plain, write_base64};
use super::config::{Field, Section};
use super::error::{BadData, BoxFuture, Error, ProcessError};
pub(crate) use crate::avro::Part;
use crate::jq::View;

type ReadFormat = fn(&Field<'_>) -> Option<Format>;

/// Every format, by its name in a configuration.
const FORMATS: &[(&str, ReadFormat)] = &[
    ("json", |_| Some(Format::JSON)),
    ("string", |_| Some(Format::STRING)),
    ("base64", |_| Some(Format::plain(Plain::Base64))),
    ("avro", avro::read),
];

/// A binary format whose records name their schema.
pub(crate) trait Codec: Send + Sync {
    /// The name for messages, such as `Avro`.
    fn name(&self) -> &'static str;

    /// For one thread.
    fn decoder(&self) -> Box<dyn Decoder>;

    /// For the schema in `file`, which is to be registered, or else the latest one of `subject`.
    fn encoder(&self, subject: String, file: Option<&Field<'_>>) -> Option<Arc<dyn Encoder>>;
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

    /// Whether `value` is the default of `record.field` in the schema of what was decoded last.
    fn is_default(&self, _record: &str, _field: &str, _value: View<'_>) -> bool {
        false
    }
}

pub(crate) trait Encoder: Send + Sync {
    /// Fetches or registers the schema, however long that takes. Cancel-safe.
    fn open(&self) -> BoxFuture<'_, Result<(), Error>>;

    /// Appends the bytes of `value`. It is only called once the encoder is open.
    fn encode(&self, part: Part, value: View<'_>, bytes: &mut Vec<u8>) -> Result<(), BadData>;
}

/// For the key and for the value, where the output's format has a codec.
pub(crate) type Encoders = [Option<Arc<dyn Encoder>>; 2];

/// The bytes of a key or value, and what is needed to read them.
#[derive(Clone, Copy)]
pub(crate) struct Encoded<'a> {
    pub(crate) part: Part,
    pub(crate) bytes: &'a [u8],
    /// The record's. One of them may name the schema.
    pub(crate) headers: WireHeaders<'a>,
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

    const fn plain(plain: Plain) -> Self {
        Self { plain, codec: None }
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

    /// Reads the format that `key` names. Only Kafka can hold one that has a codec.
    pub(crate) fn read(
        section: &mut Section<'_>,
        key: &'static str,
        default: Self,
        is_kafka: bool,
    ) -> Option<Self> {
        let Some(field) = section.optional(key) else { return Some(default) };
        let format = field.choice(FORMATS)?(&field)?;
        match &format.codec {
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
        let Some(codec) = &formats?.of(part).codec else {
            let hint = format!("add `{name}_format: avro`, or remove it");
            return file.or(subject)?.reject("only Avro has a schema", hint);
        };
        let subject = match (subject, topic.filter(|_| file.is_some())) {
            (Some(field), _) => field.name()?,
            (None, Some(topic)) => format!("{topic}-{name}"),
            (None, None) => {
                let other =
                    if file.is_some() { String::new() } else { format!(", or `{file_key}: PATH`") };
                let problem = format!("the {} {name} has no subject", codec.name());
                return section.field.reject(problem, format!("add `{subject_key}: NAME`{other}"));
            }
        };
        codec.encoder(subject, file.as_ref())
    })
}
