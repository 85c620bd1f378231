//! Avro to and from plain JSON, framed as Confluent frames it, with schemas from a registry.
//!
//! [`Decoder`] reads it and [`Encoder`] writes it. `docs/reference/avro.md` defines the mapping.

mod branches;
mod decimal;
mod decode;
mod decoder;
mod encode;
mod encoder;
mod schema;
mod stride;
#[cfg(test)]
mod tests;

pub(crate) use self::branches::{Branches, Original};
pub(crate) use self::decimal::write as write_decimal;
pub(crate) use self::decode::Unions;
pub use self::decoder::{DecodeError, Decoder};
pub use self::encode::Encoder;
pub use self::encoder::EncodeError;
pub(crate) use self::schema::{Column, Schema};
