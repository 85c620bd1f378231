use std::fmt;

use crate::compression::CompressionError;

/// Why a batch cannot be read. `offset` is the one at which the batch starts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BatchError {
    /// The data is in a message format other than v2. [`upgrade`](super::upgrade) converts v0 and v1.
    Format {
        /// Where the batch starts.
        offset: i64,
        /// The format's number.
        version: u8,
    },
    /// The batch's CRC does not match its bytes.
    Checksum {
        /// Where the batch starts.
        offset: i64,
    },
    /// The records cannot be decompressed.
    Compression {
        /// Where the batch starts.
        offset: i64,
        /// Why not.
        cause: CompressionError,
    },
    /// The header or a record breaks the format.
    Malformed {
        /// Where the batch starts.
        offset: i64,
        /// In what way.
        reason: &'static str,
    },
}

impl fmt::Display for BatchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Format { offset, version } => write!(
                f,
                "the batch at offset {offset} is in message format v{version}, where v2 is expected"
            ),
            Self::Checksum { offset } => {
                write!(f, "the batch at offset {offset} is corrupt: its CRC does not match")
            }
            Self::Compression { offset, cause } => {
                write!(f, "the batch at offset {offset} cannot be read: {cause}")
            }
            Self::Malformed { offset, reason } => {
                write!(f, "the batch at offset {offset} is malformed: {reason}")
            }
        }
    }
}

impl std::error::Error for BatchError {}
