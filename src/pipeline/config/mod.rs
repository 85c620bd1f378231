//! What components read their configuration with: the YAML tree, typed access to it, diagnostics,
//! and the blocks that several of them have in common.

mod benthos;
mod client;
mod diagnostic;
mod guarantee;
mod reader;
mod registry;
mod scalar;
pub(crate) mod yaml;

pub(crate) use self::client::{Client, topic};
pub use self::diagnostic::{ConfigError, Diagnostic};
pub(crate) use self::diagnostic::{Place, Site};
pub(crate) use self::guarantee::{Role, complete, objection, producer_on, remarks};
pub(crate) use self::reader::{Field, Reader, Section};
pub(crate) use self::registry::registry;
pub(crate) use self::scalar::Environment;
pub(crate) use self::yaml::Value;

/// The `memory_limit` of a table or a join.
pub(crate) fn memory_limit(section: &mut Section<'_>) -> Option<usize> {
    section.optional("memory_limit").map_or(Some(1 << 30), |field| field.size())
}
