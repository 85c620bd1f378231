//! Avro to and from plain JSON, framed as Confluent frames it, with schemas from a registry.
//!
//! [`Decoder`] reads it and [`Encoder`] writes it. `docs/avro.md` defines the mapping.

mod decimal;
mod decode;
mod decoder;
mod encode;
mod encoder;
mod endpoint;
mod frame;
mod reader;
mod registry;
mod schema;
#[cfg(test)]
mod tests;
mod time;

use std::fmt;

pub use self::decoder::{DecodeError, Decoder};
pub use self::encode::Encoder;
pub use self::encoder::EncodeError;
pub(crate) use self::endpoint::Endpoint;
pub(crate) use self::frame::{Part, SchemaId};
pub(crate) use self::reader::{ReadError, Reader};
pub(crate) use self::registry::Registry;
pub(crate) use self::schema::Schema;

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

/// Data that does not fit its schema, and the field where it does not.
#[derive(Debug)]
pub(crate) struct SchemaMismatch(Box<(String, Vec<String>)>);

impl SchemaMismatch {
    #[cold]
    fn new(problem: impl fmt::Display) -> Self {
        Self(Box::new((problem.to_string(), Vec::new())))
    }

    /// Notes the step, such as `.name` or `[2]`, that leads from the enclosing value to this one.
    #[cold]
    fn within(mut self, step: fmt::Arguments<'_>) -> Self {
        self.0.1.push(step.to_string());
        self
    }

    fn depth(&self) -> usize {
        self.0.1.len()
    }
}

impl fmt::Display for SchemaMismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (problem, steps) = &*self.0;
        if !steps.is_empty() {
            let path: String = steps.iter().rev().take(16).map(String::as_str).collect();
            write!(formatter, "field {path}: ")?;
        }
        formatter.write_str(problem)
    }
}
