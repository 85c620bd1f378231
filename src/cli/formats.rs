//! The flags that name the formats of keys and values, in `consume` and `produce`.

use std::path::PathBuf;

use kajaq::client::Config;
use kajaq::pipeline::transcoder::{Format, Registry, Settings};

use super::Failure;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Formats")]
#[group(skip)]
pub(super) struct Options {
    /// The format of keys in the topic; they are converted to or from JSON, with strings unquoted
    #[arg(long, value_name = "FORMAT", conflicts_with = "dump")]
    #[arg(value_parser = ["string", "avro", "protobuf", "json_schema"])]
    key_format: Option<String>,

    /// The format of values in the topic; they are converted to or from JSON
    #[arg(long, value_name = "FORMAT", conflicts_with = "dump")]
    #[arg(value_parser = ["json", "avro", "protobuf", "json_schema"])]
    value_format: Option<String>,

    /// The Schema Registry, as http[s]://[USER:PASSWORD@]HOST:PORT
    #[arg(long, value_name = "URL", env = "KAJAQ_SCHEMA_REGISTRY", hide_env_values = true)]
    schema_registry: Option<String>,

    /// CA certificates for the registry, instead of the system's
    #[arg(long, value_name = "PEM")]
    schema_registry_ca: Option<PathBuf>,

    /// With tagged, an Avro union's value is wrapped in the name of its branch [default: plain]
    #[arg(long, value_name = "FORM", value_parser = ["plain", "tagged"])]
    avro_unions: Option<String>,

    /// A .proto file or descriptor set, for values that are plain Protobuf with no registry
    #[arg(long, value_name = "FILE")]
    proto_file: Option<PathBuf>,

    /// The Protobuf message type of values
    #[arg(long, value_name = "NAME")]
    message: Option<String>,

    /// As --proto-file, for keys
    #[arg(long, value_name = "FILE")]
    key_proto_file: Option<PathBuf>,

    /// As --message, for keys
    #[arg(long, value_name = "NAME")]
    key_message: Option<String>,

    /// A directory to search for the imports of a .proto file; may be repeated
    #[arg(long = "proto-path", value_name = "DIRECTORY")]
    proto_paths: Vec<PathBuf>,
}

impl Options {
    /// For keys and for values, whether they name a schema in a registry.
    pub(super) fn are_framed(&self) -> [bool; 2] {
        self.settings().map(|it| it.is_some_and(|it| it.proto_file.is_none()))
    }

    pub(super) fn has_key_schema(&self) -> bool {
        self.settings()[0].is_some()
    }

    /// For keys and for values, where they have a schema.
    pub(super) fn formats(&self, config: &Config) -> Result<[Option<Format>; 2], Failure> {
        self.check()?;
        let (url, ca) = (self.schema_registry.as_deref(), self.schema_registry_ca.as_deref());
        let registry = match self.are_framed() {
            [false, false] => Registry::default(),
            _ => Registry::new(url, ca, config).map_err(Failure::usage)?,
        };
        let [key, value] = self.settings().map(|settings| {
            settings.map(|it| Format::new(&it, &registry)).transpose().map_err(Failure::usage)
        });
        Ok([key?, value?])
    }

    fn settings(&self) -> [Option<Settings<'_>>; 2] {
        let key = (true, &self.key_format, &self.key_proto_file, &self.key_message);
        let value = (false, &self.value_format, &self.proto_file, &self.message);
        [key, value].map(|(is_key, format, proto_file, message)| {
            Some(Settings {
                is_key,
                format: format.as_deref().filter(|name| !matches!(*name, "string" | "json"))?,
                tags_unions: self.avro_unions.as_deref() == Some("tagged"),
                proto_file: proto_file.as_deref(),
                proto_paths: &self.proto_paths,
                message: message.as_deref(),
            })
        })
    }

    /// Refuses a flag that would have no effect.
    fn check(&self) -> Result<(), Failure> {
        let formats = [&self.key_format, &self.value_format].map(Option::as_deref);
        let [key, value] = formats.map(|format| format == Some("protobuf"));
        let has_file = self.proto_file.is_some() || self.key_proto_file.is_some();
        let has_avro = formats.contains(&Some("avro"));
        let (for_keys, for_values) = ("--key-format protobuf", "--value-format protobuf");
        let rules = [
            ("--proto-file", self.proto_file.is_some() && !value, for_values),
            ("--message", self.message.is_some() && !value, for_values),
            ("--key-proto-file", self.key_proto_file.is_some() && !key, for_keys),
            ("--key-message", self.key_message.is_some() && !key, for_keys),
            ("--proto-path", !self.proto_paths.is_empty() && !has_file, "--proto-file"),
            ("--avro-unions", self.avro_unions.is_some() && !has_avro, "--value-format avro"),
        ];
        match rules.into_iter().find(|(_, is_stray, _)| *is_stray) {
            Some((flag, _, needed)) => Err(Failure::usage(format_args!("{flag} needs {needed}"))),
            None => Ok(()),
        }
    }
}
