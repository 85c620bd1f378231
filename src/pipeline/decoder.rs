//! A key or value of any format, as JSON.

use std::sync::Arc;

use super::error::{BadData, ErrorKind};
use super::format::{Format, write_base64};
use crate::avro::{self, Part, Registry};
use crate::jq::{self, Tape};

/// One thread's buffers and schemas.
#[derive(Default)]
pub(crate) struct Decoder {
    pub(crate) avro: avro::Reader,
    tape: Tape,
}

/// The bytes of a key or value, and what is needed to read them.
#[derive(Clone, Copy)]
pub(crate) struct Encoded<'a> {
    pub(crate) part: Part,
    pub(crate) format: Format,
    /// The header that names its Avro schema, if it has one.
    pub(crate) header: Option<&'a [u8]>,
    pub(crate) bytes: &'a [u8],
}

impl Decoder {
    /// Appends one valid JSON text. For Avro this may block: see [`avro::Reader::decode`].
    #[inline]
    pub(crate) fn append(
        &mut self,
        registry: &Option<Arc<Registry>>,
        Encoded { part, format, header, bytes }: Encoded<'_>,
        json: &mut Vec<u8>,
    ) -> Result<(), BadData> {
        let unreadable = |problem: &dyn std::fmt::Display| {
            BadData::new(format_args!("the {} is not {problem}", part.name()))
                .hint(&format!("check {}_format", part.name()))
        };
        match format {
            Format::Avro => {
                let registry =
                    registry.as_ref().expect("the configuration has a registry for Avro");
                self.avro.decode(registry, part, header, bytes, json).map_err(
                    |error| match error {
                        avro::Error::Data(_) => BadData::new(error),
                        avro::Error::Registry(_) => BadData::new(error).fatal(ErrorKind::Service),
                    },
                )?;
            }
            Format::Json => {
                let value = self.tape.read(bytes);
                value.map_err(|cause| unreadable(&format_args!("JSON: {cause}")))?.write(json);
            }
            Format::String => {
                jq::write_string(
                    std::str::from_utf8(bytes).map_err(|_| unreadable(&"UTF-8"))?,
                    json,
                );
            }
            Format::Base64 => write_base64(bytes, json),
        }
        Ok(())
    }
}
