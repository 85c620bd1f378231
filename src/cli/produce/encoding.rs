//! Turning the JSON of the input into keys and values that have a schema.

use std::path::PathBuf;

use kajaq::client::Config;
use kajaq::jq;
use kajaq::pipeline::transcoder::Encoder;

use super::chunk::Parts;
use crate::cli::{Failure, formats};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Formats")]
#[group(skip)]
pub(super) struct Options {
    #[command(flatten)]
    formats: formats::Options,

    /// The subject whose latest schema is used to encode values [default: TOPIC-value]
    #[arg(long, value_name = "NAME")]
    subject: Option<String>,

    /// A schema for the values, to register under that subject
    #[arg(long, value_name = "FILE")]
    schema_file: Option<PathBuf>,

    /// As --subject, for keys [default: TOPIC-key]
    #[arg(long, value_name = "NAME")]
    key_subject: Option<String>,

    /// As --schema-file, for keys
    #[arg(long, value_name = "FILE")]
    key_schema_file: Option<PathBuf>,
}

#[derive(Default)]
pub(super) struct Encoding {
    /// For keys, and for values.
    encoders: [Option<Encoder>; 2],
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Encoding {
    /// Blocks until the registry has given the schemas.
    pub(super) fn open(options: &Options, topic: &str, config: &Config) -> Result<Self, Failure> {
        let (formats, are_framed) =
            (options.formats.formats(config)?, options.formats.are_framed());
        let parts = [
            (&options.key_subject, &options.key_schema_file, "--key-", "--key-"),
            (&options.subject, &options.schema_file, "--", "--value-"),
        ];
        let mut encoding = Self::default();
        for (index, (subject, file, flag, format_flag)) in parts.into_iter().enumerate() {
            if !are_framed[index] && (subject.is_some() || file.is_some()) {
                return Err(Failure::usage(format_args!(
                    "{flag}subject and {flag}schema-file need a {format_flag}format that uses the \
                     schema registry, and no {flag}proto-file"
                )));
            }
            let Some(format) = &formats[index] else { continue };
            let encoder = format.encoder(topic, subject.as_deref(), file.as_deref());
            encoding.encoders[index] = Some(encoder.map_err(Failure::usage)?);
        }
        encoding.encoders.iter().flatten().try_for_each(Encoder::open).map_err(Failure::running)?;
        Ok(encoding)
    }

    pub(super) fn encode<'a>(&'a mut self, mut parts: Parts<'a>) -> Result<Parts<'a>, String> {
        let Self { encoders: [keys, values], key, value } = self;
        if let (Some(encoder), Some(text)) = (keys, parts.key) {
            // `consume` prints a key that is a string without its quotes.
            if let Err(problem) = encoder.encode(text, key) {
                let mut json = Vec::new();
                jq::write_string(str::from_utf8(text).map_err(|_| &problem)?, &mut json);
                encoder.encode(&json, key).map_err(|_| problem)?;
            }
            parts.key = Some(key);
        }
        if let (Some(encoder), Some(json)) = (values, parts.value) {
            encoder.encode(json, value)?;
            parts.value = Some(value);
        }
        Ok(parts)
    }
}
