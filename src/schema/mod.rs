//! What the formats that have a schema share: the schema registry, Confluent's framing, and the
//! errors and scalars of turning bytes into JSON and back.

mod endpoint;
pub(crate) mod file;
mod frame;
mod mismatch;
mod reader;
mod registry;
mod scalar;
pub(crate) mod time;

use std::fmt;

pub(crate) use self::endpoint::Endpoint;
pub(crate) use self::frame::{Frame, Framed, Part, SchemaId, parse_uuid, uuid_text, write_prefix};
pub(crate) use self::mismatch::{MAX_JSON, SchemaMismatch};
pub(crate) use self::reader::{ReadError, Reader};
pub(crate) use self::registry::{Compile, Lookup, Reference, Registry};
pub(crate) use self::scalar::{
    parse_float, quote, skip_varint, split_varint, unzigzag, utf8, write_base64, write_float,
    write_varint, zigzag,
};

/// Why bytes could not be read or written, by what is at fault.
#[derive(Clone, Debug)]
pub(crate) enum Error {
    /// This record is at fault, and others may be fine.
    Data(String),
    /// The registry, or the way to it, is at fault, and trying again will not help.
    Registry(String),
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Data(message) | Self::Registry(message)) = self;
        formatter.write_str(message)
    }
}
