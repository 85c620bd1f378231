//! The types of settings.

use std::fmt;

pub(crate) use crate::secret::Secret;

/// Which replicas must have a record before it is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    /// None: a record counts as delivered once it is written to the socket.
    None,
    /// The leader alone.
    Leader,
    /// Every replica that is in sync.
    All,
}

/// How record batches are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    None,
    /// gzip.
    Gzip,
    /// Snappy.
    Snappy,
    /// LZ4.
    Lz4,
    /// Zstandard, which needs the `zstd` feature.
    Zstd,
}

/// Where a consumer starts when it has no offset, or its offset is out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OffsetReset {
    /// At the oldest record.
    Earliest,
    /// At the next record to be written.
    Latest,
    /// Nowhere: it reports an error.
    Error,
}

/// A SASL mechanism that takes a user name and a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Login {
    /// PLAIN, which sends the password as it is.
    Plain,
    /// SCRAM-SHA-256.
    ScramSha256,
    /// SCRAM-SHA-512.
    ScramSha512,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mechanism {
    Login(Login),
    OAuthBearer,
    Gssapi,
    AwsMskIam,
    /// The program's own.
    Custom,
}

/// Who supplies OAuth tokens in place of an issuer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LoginHandler {
    Default,
    Aws,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AddressFamily {
    Any,
    V4,
    V6,
}

/// Where the schema registry's credentials come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CredentialsSource {
    /// The registry's own properties, or its URL.
    Own,
    Sasl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SecurityProtocol {
    pub(crate) tls: bool,
    pub(crate) sasl: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Partitioner {
    /// Java's.
    Murmur2,
    /// librdkafka's.
    Crc32,
    /// Sarama's.
    Fnv1a,
    /// These three put every record with no key on one partition.
    Murmur2Always,
    Crc32Always,
    Fnv1aAlways,
    /// Ignores the key.
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Assignor {
    CooperativeSticky,
    Range,
    RoundRobin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GroupProtocol {
    Classic,
    /// KIP-848.
    Consumer,
}

/// A host name or IP address, and a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Address {
    /// Reads `host`, `host:port` or `[v6]:port`, after a listener name such as `SSL://` if any.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.split_once("://").map_or(text, |(_, rest)| rest);
        let (host, port) = match text.strip_prefix('[') {
            Some(rest) => rest.split_once(']')?,
            None => text.split_at(text.find(':').unwrap_or(text.len())),
        };
        let port = if port.is_empty() { 9092 } else { port.strip_prefix(':')?.parse().ok()? };
        let allowed = |letter: char| letter.is_alphanumeric() || "-._:%".contains(letter);
        (!host.is_empty() && port != 0 && host.chars().all(allowed))
            .then(|| Self { host: host.to_owned(), port })
    }

    /// An address as a broker gives it.
    pub(crate) fn advertised(host: String, port: i32) -> Self {
        Self { host, port: u16::try_from(port).unwrap_or(0) }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(formatter, "[{}]:{}", self.host, self.port)
        } else {
            write!(formatter, "{}:{}", self.host, self.port)
        }
    }
}
