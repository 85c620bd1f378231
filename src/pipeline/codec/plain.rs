//! The formats that filters read and write as they are.

use super::{Decoder, Encoded};
use crate::jq::{self, Tape};
use crate::pipeline::error::{BadData, ProcessError};
use crate::schema::write_base64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plain {
    Json,
    String,
    Base64,
}

pub(super) struct PlainDecoder(pub(super) Plain, pub(super) Tape);

impl Decoder for PlainDecoder {
    fn decode(&mut self, encoded: Encoded<'_>, json: &mut Vec<u8>) -> Result<(), ProcessError> {
        let (Self(plain, tape), Encoded { part, bytes, .. }) = (self, encoded);
        let unreadable = |problem: &dyn std::fmt::Display| {
            BadData::new(format_args!("the {} is not {problem}", part.name()))
                .hint(&format!("check {}_format", part.name()))
        };
        match plain {
            Plain::Json => {
                let value = tape.read(bytes);
                value.map_err(|cause| unreadable(&format_args!("JSON: {cause}")))?.write(json);
            }
            Plain::String => {
                let text = std::str::from_utf8(bytes).map_err(|_| unreadable(&"UTF-8"))?;
                jq::write_string(text, json);
            }
            Plain::Base64 => write_base64(bytes, json),
        }
        Ok(())
    }
}
