//! The primitive types of the protocol, and the macros that build messages from them.

mod error;
mod field;
mod reader;
mod table;
mod uuid;
pub(crate) mod varint;
mod writer;

use std::fmt::Debug;
use std::ops::RangeInclusive;

pub use error::{DecodeError, EncodeError};
pub(crate) use field::Field;
pub use reader::Reader;
pub(crate) use table::{api, structs};
pub use uuid::Uuid;
pub use writer::Writer;

/// A request, a response, or a structure inside one.
pub trait Message: Clone + Debug + Default + PartialEq + Send + Sync + 'static {
    /// Writes the fields that exist in `version`, and leaves out the rest.
    fn encode(&self, writer: &mut Writer, version: i16);

    /// Reads the fields that exist in `version`. The rest keep their defaults.
    fn decode(reader: &mut Reader, version: i16) -> Result<Self, DecodeError>;
}

/// A message that a client sends, with the facts about its API.
pub trait Request: Message {
    /// The API's number on the wire.
    const KEY: i16;
    /// The API's name, such as `Produce`.
    const NAME: &'static str;
    /// The versions that this crate speaks.
    const VERSIONS: RangeInclusive<i16>;
    /// The first version with compact lengths and tagged fields (KIP-482).
    const FIRST_FLEXIBLE: i16;

    /// What the broker answers.
    type Response: Message + Send + 'static;

    /// For how long the broker asks the client to hold back; 0 if the API cannot say.
    fn throttle_ms(response: &Self::Response) -> i32;

    /// What this request holds that older versions would lose, to the harm of its meaning.
    fn requirement(&self) -> Option<Requirement> {
        None
    }
}

/// The lowest version in which a request keeps its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requirement {
    /// That version.
    pub version: i16,
    /// The release of Apache Kafka that brought it.
    pub release: &'static str,
    /// What needs it.
    pub feature: &'static str,
}
