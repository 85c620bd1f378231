//! Between the bytes of a key or value and what a filter sees.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::jq;
use crate::pipeline::codec::Plain;
use crate::pipeline::error::{BadData, CauseKind};

/// A key or a value on its way through the processors.
#[derive(Clone, Copy)]
pub(crate) enum Datum<'a> {
    /// Null on the wire.
    Absent,
    /// Bytes that go out as they are. The format says how a filter reads them.
    Wire(&'a [u8], Plain),
    /// A filter's result that is a string, without quotes or escapes.
    Text(&'a [u8]),
    /// Any other result.
    Json(&'a [u8]),
}

impl<'a> Datum<'a> {
    #[inline]
    pub(super) fn from_wire(bytes: Option<&'a [u8]>, format: Plain) -> Self {
        bytes.map_or(Self::Absent, |bytes| Self::Wire(bytes, format))
    }

    /// A result of a filter that was compiled for raw output.
    #[inline]
    pub(crate) fn from_result(results: &'a jq::Output, index: usize) -> Self {
        match results.get(index) {
            Some(text) if results.is_raw(index) => Self::Text(text),
            Some(json) => Self::Json(json),
            None => Self::Absent,
        }
    }

    /// What it holds, whatever that means.
    #[inline]
    pub(crate) fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Absent => None,
            Self::Wire(bytes, _) | Self::Text(bytes) | Self::Json(bytes) => Some(bytes),
        }
    }

    pub(super) fn is_null(self) -> bool {
        matches!(self, Self::Absent | Self::Json(b"null"))
    }

    /// What a filter sees. `part` is `key` or `value`.
    #[inline(always)]
    pub(super) fn read(
        self,
        part: &str,
        scratch: &'a mut String,
    ) -> Result<jq::Input<'a>, BadData> {
        match self {
            Self::Absent => Ok(jq::Input::Null),
            Self::Wire(json, Plain::Json) | Self::Json(json) => Ok(jq::Input::Json(json)),
            Self::Wire(text, Plain::String) | Self::Text(text) => {
                std::str::from_utf8(text).map(jq::Input::String).map_err(|error| {
                    BadData::new(format_args!(
                        "the {part} is not UTF-8 at byte {}",
                        error.valid_up_to()
                    ))
                    .hint(&format!("set {part}_format to base64 on the input"))
                    .of_kind(CauseKind::Decode)
                })
            }
            Self::Wire(bytes, Plain::Base64) => {
                scratch.clear();
                STANDARD.encode_string(bytes, scratch);
                Ok(jq::Input::String(scratch))
            }
        }
    }

    /// What goes on the wire in `format`.
    #[inline(always)]
    pub(crate) fn write(
        self,
        part: &str,
        format: Plain,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<&'a [u8]>, BadData> {
        scratch.clear();
        match (self, format) {
            (Self::Absent, _) => return Ok(None),
            (Self::Wire(bytes, _), _)
            | (Self::Json(bytes), Plain::Json | Plain::String)
            | (Self::Text(bytes), Plain::String) => return Ok(Some(bytes)),
            (Self::Text(text), Plain::Json) => {
                jq::write_string(&String::from_utf8_lossy(text), scratch)
            }
            (Self::Text(text), Plain::Base64) => STANDARD
                .decode_vec(text, scratch)
                .map_err(|error| BadData::new(format_args!("the {part} is not base64: {error}")))?,
            (Self::Json(_), Plain::Base64) => {
                return Err(BadData::new(format_args!("the {part} must be a string of base64")));
            }
        }
        Ok(Some(scratch))
    }
}
