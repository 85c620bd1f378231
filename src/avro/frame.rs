//! How a record names its schema: in front of the Avro, or in a header.

use std::fmt;

use kajaq_protocol::batch::WireHeaders;

/// The key or the value of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

pub(super) fn write_prefix(id: u32, avro: &mut Vec<u8>) {
    avro.push(0);
    avro.extend(id.to_be_bytes());
}

/// Sixteen bytes as hex digits in groups of 8, 4, 4, 4 and 12.
pub(super) fn uuid_text(bytes: &[u8]) -> String {
    let mut text =
        format!("{:032x}", bytes.iter().fold(0_u128, |all, byte| all << 8 | u128::from(*byte)));
    [20, 16, 12, 8].into_iter().for_each(|place| text.insert(place, '-'));
    text
}

pub(super) fn parse_uuid(text: &str) -> Option<[u8; 16]> {
    let bytes = u128::from_str_radix(&text.replace('-', ""), 16).ok()?.to_be_bytes();
    uuid_text(&bytes).eq_ignore_ascii_case(text).then_some(bytes)
}
