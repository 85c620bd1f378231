//! How a record names its schema: in front of its bytes, or in a header.

use std::fmt;

use kajaq_protocol::batch::WireHeaders;

use super::Error;

/// The key or the value of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Key,
    Value,
}

impl Part {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Value => "value",
        }
    }

    /// The subject that Confluent's serializers use by default.
    pub(crate) fn subject(self, topic: &str) -> String {
        format!("{topic}-{}", self.name())
    }

    /// The header that may name its schema.
    pub(crate) fn header(self) -> &'static [u8] {
        match self {
            Self::Key => b"__key_schema_id",
            Self::Value => b"__value_schema_id",
        }
    }

    /// The value of the last such header.
    #[inline]
    pub(crate) fn find(self, headers: WireHeaders<'_>) -> Option<&[u8]> {
        headers.iter().filter(|(name, _)| *name == self.header()).last()?.1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SchemaId {
    Number(u32),
    Guid([u8; 16]),
}

impl SchemaId {
    /// The id at the front of `bytes`, and the rest.
    #[inline]
    pub(crate) fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        match bytes.split_first()? {
            (0, rest) => rest
                .split_first_chunk()
                .map(|(id, rest)| (Self::Number(u32::from_be_bytes(*id)), rest)),
            (1, rest) => rest.split_first_chunk().map(|(guid, rest)| (Self::Guid(*guid), rest)),
            _ => None,
        }
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Guid(guid) => uuid_text(guid).fmt(formatter),
        }
    }
}

/// A key or a value, and what else says which schema it has.
#[derive(Clone, Copy)]
pub(crate) struct Framed<'a> {
    pub(crate) part: Part,
    /// Empty if it is not known.
    pub(crate) topic: &'a str,
    /// The value of [`Part::header`].
    pub(crate) header: Option<&'a [u8]>,
    pub(crate) bytes: &'a [u8],
}

/// A [`Framed`] record, taken apart.
pub(crate) struct Frame<'a> {
    pub(crate) id: SchemaId,
    /// What follows the id, if that is in a header.
    pub(crate) rest_of_header: Option<&'a [u8]>,
    pub(crate) body: &'a [u8],
}

impl<'a> Framed<'a> {
    /// `format` is the name for the error.
    #[inline]
    pub(crate) fn split(self, format: &str) -> Result<Frame<'a>, Error> {
        let Some((id, rest)) = SchemaId::split(self.header.unwrap_or(self.bytes)) else {
            let (name, header) = (self.part.name(), String::from_utf8_lossy(self.part.header()));
            return Err(Error::Data(format!(
                "the {name} is not framed {format}: neither its first bytes nor a {header} header name a schema"
            )));
        };
        Ok(match self.header {
            Some(_) => Frame { id, rest_of_header: Some(rest), body: self.bytes },
            None => Frame { id, rest_of_header: None, body: rest },
        })
    }
}

pub(crate) fn write_prefix(id: u32, bytes: &mut Vec<u8>) {
    bytes.push(0);
    bytes.extend(id.to_be_bytes());
}

/// Sixteen bytes as hex digits in groups of 8, 4, 4, 4 and 12.
pub(crate) fn uuid_text(bytes: &[u8]) -> String {
    let mut text =
        format!("{:032x}", bytes.iter().fold(0_u128, |all, byte| all << 8 | u128::from(*byte)));
    [20, 16, 12, 8].into_iter().for_each(|place| text.insert(place, '-'));
    text
}

pub(crate) fn parse_uuid(text: &str) -> Option<[u8; 16]> {
    let bytes = u128::from_str_radix(&text.replace('-', ""), 16).ok()?.to_be_bytes();
    uuid_text(&bytes).eq_ignore_ascii_case(text).then_some(bytes)
}
