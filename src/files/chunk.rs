//! What one record says about its file.

use std::fmt;

use crate::client::{Header, Headers};

const VERSION: &str = "kajaq.file.version";
const ID: &str = "kajaq.file.id";
const SOURCE: &str = "kajaq.file.source";
const SIZE: &str = "kajaq.file.size";
const POSITION: &str = "kajaq.file.position";
const SHA256: &str = "kajaq.file.sha256";
const CANCELLED: &str = "kajaq.file.cancelled";

/// 8 TiB. File systems refuse to seek much further, which would stop a receiver for good.
pub(super) const MAX_FILE_BYTES: u64 = 1 << 43;

/// `N` bytes that are written in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Hex<const N: usize>(pub [u8; N]);

/// Names one attempt to send one file.
pub(super) type TransferId = Hex<8>;
pub(super) type Digest = Hex<32>;

impl<const N: usize> Hex<N> {
    pub fn parse(text: &str) -> Option<Self> {
        let (pairs, []) = text.as_bytes().as_chunks::<2>() else { return None };
        let pairs: &[[u8; 2]; N] = pairs.try_into().ok()?;
        let mut bytes = [0; N];
        for (byte, pair) in bytes.iter_mut().zip(pairs) {
            let [high, low] = pair.map(|digit| char::from(digit).to_digit(16));
            *byte = (high? * 16 + low?) as u8;
        }
        Some(Self(bytes))
    }
}

impl<const N: usize> fmt::Display for Hex<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

/// The headers of a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ChunkHeaders {
    pub id: TransferId,
    /// The same for every transfer from one directory of one machine.
    pub source: Option<Hex<8>>,
    pub size: u64,
    pub position: u64,
    /// The hash of the whole file. Sending it confirms that the file did not change meanwhile.
    pub digest: Option<Digest>,
    pub is_cancelled: bool,
}

/// A chunk's headers as text, which a record borrows.
pub(super) struct EncodedHeaders(Vec<(&'static str, String)>);

impl ChunkHeaders {
    pub fn to_text(self) -> EncodedHeaders {
        let headers = [
            (VERSION, Some("1".to_owned())),
            (ID, Some(self.id.to_string())),
            (SOURCE, self.source.map(|source| source.to_string())),
            (SIZE, Some(self.size.to_string())),
            (POSITION, Some(self.position.to_string())),
            (SHA256, self.digest.map(|digest| digest.to_string())),
            (CANCELLED, self.is_cancelled.then(|| "true".to_owned())),
        ];
        EncodedHeaders(
            headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
        )
    }
}

impl EncodedHeaders {
    pub fn headers(&self) -> Vec<Header<'_>> {
        self.0.iter().map(|(name, value)| Header::new(*name, value)).collect()
    }
}

/// A record, without its key and the bytes of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Chunk {
    Verified { label: ChunkHeaders, length: u64 },
    Plain { length: u64 },
    PlainEnd,
}

/// Why a record is no chunk.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum ChunkError {
    /// A later release can read it, so it must not be skipped.
    NewerVersion(u32),
    Malformed(String),
}

impl Chunk {
    pub fn parse(headers: Headers<'_>, value: Option<&[u8]>) -> Result<Self, ChunkError> {
        let length = value.map(|value| value.len() as u64);
        match optional(headers, VERSION, |text| text.parse().ok().filter(|number| *number > 0))? {
            Some(1) => {}
            Some(version) => return Err(ChunkError::NewerVersion(version)),
            None if headers.get(ID).is_some() => return Err(missing(VERSION)),
            None => return Ok(length.map_or(Self::PlainEnd, |length| Self::Plain { length })),
        }
        let count = |text: &str| text.parse().ok().filter(|bytes| *bytes <= MAX_FILE_BYTES);
        let label = ChunkHeaders {
            id: optional(headers, ID, Hex::parse)?.ok_or_else(|| missing(ID))?,
            source: optional(headers, SOURCE, Hex::parse)?,
            size: optional(headers, SIZE, count)?.ok_or_else(|| missing(SIZE))?,
            position: optional(headers, POSITION, count)?.ok_or_else(|| missing(POSITION))?,
            digest: optional(headers, SHA256, Hex::parse)?,
            is_cancelled: optional(headers, CANCELLED, |text| text.parse().ok())?.unwrap_or(false),
        };
        let length = length.unwrap_or(0);
        if label.position + length > label.size {
            return Err(ChunkError::Malformed("the chunk ends beyond the file's size".into()));
        }
        Ok(Self::Verified { label, length })
    }
}

fn optional<T>(
    headers: Headers<'_>,
    name: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, ChunkError> {
    let Some(header) = headers.get(name) else { return Ok(None) };
    let parsed = header.value().and_then(|value| str::from_utf8(value).ok()).and_then(parse);
    parsed.map(Some).ok_or_else(|| ChunkError::Malformed(format!("the header {name} is invalid")))
}

fn missing(name: &str) -> ChunkError {
    ChunkError::Malformed(format!("the header {name} is missing"))
}

#[cfg(test)]
mod tests {
    use sha2::{Digest as _, Sha256};

    use super::*;

    const FIXTURE: &str = include_str!("fixtures/chunk-headers-v1.txt");

    fn headers(text: &str) -> Vec<Header<'_>> {
        let pairs = text.lines().map(|line| line.split_once('=').unwrap());
        pairs.map(|(name, value)| Header::new(name, value)).collect()
    }

    fn parse(text: &str) -> Result<Chunk, ChunkError> {
        Chunk::parse(headers(text)[..].into(), Some(b"lo"))
    }

    #[test]
    fn version_1_is_read_and_written_as_in_its_fixture() {
        let first = ChunkHeaders {
            id: Hex([0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xef]),
            source: Some(Hex([0xf0; 8])),
            size: 5,
            position: 0,
            digest: None,
            is_cancelled: false,
        };
        let last = ChunkHeaders {
            position: 3,
            digest: Some(Hex(Sha256::digest("hello").into())),
            ..first
        };
        let labels = [first, last, ChunkHeaders { is_cancelled: true, ..first }];
        assert_eq!(FIXTURE.split("\n\n").count(), labels.len());
        for (text, label) in FIXTURE.split("\n\n").zip(labels) {
            assert_eq!(parse(text), Ok(Chunk::Verified { label, length: 2 }));
            assert_eq!(label.to_text().headers(), headers(text));
        }
    }

    #[test]
    fn only_a_null_value_ends_a_plain_file() {
        assert_eq!(parse("traceparent=00"), Ok(Chunk::Plain { length: 2 }));
        assert_eq!(Chunk::parse(Headers::default(), Some(b"")), Ok(Chunk::Plain { length: 0 }));
        assert_eq!(Chunk::parse(Headers::default(), None), Ok(Chunk::PlainEnd));
    }

    #[test]
    fn a_bad_header_is_named() {
        let good = FIXTURE.split("\n\n").nth(1).unwrap();
        assert_eq!(
            parse(&good.replace("version=1", "version=2")),
            Err(ChunkError::NewerVersion(2))
        );
        for (from, to, expected) in [
            ("file.version", "file.other", "version is missing"),
            ("file.size", "file.other", "size is missing"),
            ("id=01", "id=+1", "id is invalid"),
            ("id=01", "id=é", "id is invalid"),
            ("sha256=2c", "sha256=", "sha256 is invalid"),
            ("position=3", "position=18446744073709551615", "position is invalid"),
            ("position=3", "position=4", "beyond the file's size"),
        ] {
            let outcome = parse(&good.replace(from, to));
            let is_named =
                matches!(&outcome, Err(ChunkError::Malformed(it)) if it.ends_with(expected));
            assert!(is_named, "{to}: {outcome:?}");
        }
    }
}
