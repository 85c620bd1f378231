//! A pipeline's formats for `kajaq consume` and `kajaq produce`, one key or value at a time.
//!
//! It is public for the binary alone, and is not part of the stable API.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kajaq_protocol::batch::WireHeaders;

use super::codec::{self, Avro, Codec, Encoded, FramedProtobuf, JsonSchema, Part, PlainProtobuf};
use super::error::{BadData, ProcessError};
use crate::client::{Blocking, Config, Headers};
use crate::jq::Tape;
use crate::protobuf;
use crate::schema::{self, Endpoint};

const NO_REGISTRY: &str = "needs --schema-registry URL, or the property schema.registry.url";

/// A schema registry, if one is named. Making it contacts nobody.
#[derive(Default)]
pub struct Registry(Option<Arc<schema::Registry>>);

impl Registry {
    /// The one at `url`, or else the one of `schema.registry.url`.
    pub fn new(url: Option<&str>, ca: Option<&Path>, config: &Config) -> Result<Self, String> {
        let endpoint = match url {
            Some(url) => Some(Endpoint::from_url(url, ca)?),
            None => Endpoint::from_properties(config, false)?,
        };
        Ok(Self(endpoint.map(|endpoint| Arc::new(schema::Registry::new(endpoint)))))
    }
}

/// The format of keys, or of values.
pub struct Format {
    part: Part,
    codec: Box<dyn Codec>,
}

/// What a pipeline's configuration would say about a format.
#[derive(Default)]
pub struct Settings<'a> {
    /// Whether it is for keys.
    pub is_key: bool,
    /// `avro`, `protobuf` or `json_schema`.
    pub format: &'a str,
    /// As `avro_unions: tagged`.
    pub tags_unions: bool,
    /// As `proto_file`.
    pub proto_file: Option<&'a Path>,
    /// As `proto_paths`.
    pub proto_paths: &'a [PathBuf],
    /// As `message`.
    pub message: Option<&'a str>,
}

impl Format {
    /// Reads the `.proto` file, if there is one.
    pub fn new(settings: &Settings<'_>, Registry(registry): &Registry) -> Result<Self, String> {
        let &Settings { is_key, format, tags_unions, proto_file, proto_paths, message } = settings;
        let needed = |name| registry.clone().ok_or_else(|| format!("{name} {NO_REGISTRY}"));
        let codec: Box<dyn Codec> = match (format, proto_file) {
            ("avro", _) => Box::new(Avro { registry: needed("Avro")?, is_tagged: tags_unions }),
            ("json_schema", _) => Box::new(JsonSchema(registry.clone())),
            ("protobuf", None) => Box::new(FramedProtobuf {
                registry: needed("Protobuf without a .proto file")?,
                message: message.map(Into::into),
            }),
            ("protobuf", Some(path)) => {
                let codec = PlainProtobuf::new(protobuf::Schema::load(path, proto_paths)?, message);
                Box::new(codec.map_err(|problem| format!("{}: {problem}", path.display()))?)
            }
            _ => return Err(format!("{format:?} is not a format with a schema")),
        };
        Ok(Self { part: if is_key { Part::Key } else { Part::Value }, codec })
    }

    /// For one thread.
    pub fn decoder(&self) -> Decoder {
        Decoder { part: self.part, decoder: self.codec.decoder(), header: Vec::new() }
    }

    /// For the schema in `file`, or else the latest one of `subject`, by default that of `topic`.
    pub fn encoder(
        &self,
        topic: &str,
        subject: Option<&str>,
        file: Option<&Path>,
    ) -> Result<Encoder, String> {
        if self.codec.lacks_registry() {
            return Err(format!("{} {NO_REGISTRY}", self.codec.name()));
        }
        let subject = subject.map_or_else(|| self.part.subject(topic), Into::into);
        let encoder = self.codec.encoder(&subject, file)?;
        Ok(Encoder { part: self.part, encoder, tape: Tape::default() })
    }
}

/// Why a key or value could not be decoded.
#[derive(Debug)]
pub struct DecodeError {
    /// One line.
    pub message: String,
    /// Whether the record is at fault rather than the registry.
    pub is_bad_data: bool,
}

impl From<BadData> for DecodeError {
    fn from(bad: BadData) -> Self {
        Self { message: bad.to_string(), is_bad_data: !bad.is_fatal() }
    }
}

/// Turns keys, or values, into JSON.
pub struct Decoder {
    part: Part,
    decoder: Box<dyn codec::Decoder>,
    header: Vec<u8>,
}

impl Decoder {
    /// Replaces `json`. It blocks while a schema is fetched.
    pub fn decode(
        &mut self,
        topic: &str,
        bytes: &[u8],
        headers: Option<Headers<'_>>,
        json: &mut Vec<u8>,
    ) -> Result<(), DecodeError> {
        let Self { part, decoder, header } = self;
        header.clear();
        let headers = match headers.and_then(|headers| headers.get(part.header())) {
            Some(found) => WireHeaders::encode([(part.header(), found.value())], header),
            None => WireHeaders::EMPTY,
        };
        loop {
            json.clear();
            match decoder.decode(Encoded { part: *part, topic, bytes, headers }, json) {
                Ok(()) => return Ok(()),
                Err(ProcessError::Failed(bad)) => return Err(bad.into()),
                Err(ProcessError::Pending(schema)) => schema.wait()?,
            }
        }
    }
}

/// Turns JSON into keys, or values.
pub struct Encoder {
    part: Part,
    encoder: Arc<dyn codec::Encoder>,
    tape: Tape,
}

impl Encoder {
    /// Fetches or registers the schema, which has to come first. It blocks while the registry is down.
    pub fn open(&self) -> Result<(), super::Error> {
        self.encoder.open().wait()
    }

    /// Replaces `bytes`.
    pub fn encode(&mut self, json: &[u8], bytes: &mut Vec<u8>) -> Result<(), String> {
        let Self { part, encoder, tape } = self;
        let value =
            tape.read(json).map_err(|cause| format!("the {} is not JSON: {cause}", part.name()))?;
        bytes.clear();
        encoder.encode(*part, value, None, bytes).map_err(|bad| bad.to_string())
    }
}
