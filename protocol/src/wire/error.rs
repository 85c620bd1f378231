use std::fmt;

/// Why bytes from a peer are not the message that they should be.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecodeError {
    /// The message ends before a field does.
    Truncated {
        /// The field, as `Structure.field`.
        field: &'static str,
    },
    /// A field holds something that its type does not allow.
    Invalid {
        /// The field, as `Structure.field`.
        field: &'static str,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// The frame's length prefix is negative or over the limit.
    FrameLength {
        /// The length that the peer announced.
        length: i32,
        /// The limit.
        max: usize,
    },
    /// The peer speaks HTTP.
    LooksLikeHttp,
    /// The peer speaks TLS, on a connection that does not.
    LooksLikeTls,
    /// This crate does not speak that version of the API.
    UnsupportedVersion {
        /// The API's name.
        api: &'static str,
        /// The version asked for.
        version: i16,
    },
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated { field } => write!(f, "the message ends inside {field}"),
            Self::Invalid { field, reason } => write!(f, "{field} is invalid: {reason}"),
            Self::FrameLength { length, max } => write!(
                f,
                "the peer announced a frame of {length} bytes, outside 0 to {max}: \
                 it is not Kafka, or the limit is too low"
            ),
            Self::LooksLikeHttp => f.write_str("the peer speaks HTTP, not Kafka: check the port"),
            Self::LooksLikeTls => {
                f.write_str("the peer speaks TLS, but this side plaintext: check security.protocol")
            }
            Self::UnsupportedVersion { api, version } => {
                write!(f, "version {version} of {api} is not supported")
            }
        }
    }
}

impl std::error::Error for DecodeError {}

/// Why a message cannot be put on the wire.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EncodeError {
    /// A field, or the whole frame, is longer than its length prefix can say.
    TooLong {
        /// The field, as `Structure.field`.
        field: &'static str,
        /// Its length.
        length: usize,
        /// The most that the protocol allows.
        max: usize,
    },
    /// This crate does not speak that version of the API.
    UnsupportedVersion {
        /// The API's name.
        api: &'static str,
        /// The version asked for.
        version: i16,
    },
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLong { field, length, max } => {
                write!(f, "{field} has length {length}, and Kafka allows at most {max}")
            }
            Self::UnsupportedVersion { api, version } => {
                write!(f, "version {version} of {api} is not supported")
            }
        }
    }
}

impl std::error::Error for EncodeError {}
