//! What components read their configuration with: the YAML tree, typed access to it, diagnostics,
//! and the blocks that several of them have in common.

pub(crate) mod benthos;
mod client;
mod custom;
mod diagnostic;
mod files;
mod guarantee;
mod json;
mod reader;
mod registry;
mod scalar;
mod trace;
mod variables;
pub(crate) mod yaml;

pub(crate) use self::client::{Client, topic};
pub(crate) use self::custom::{CustomKinds, Kind};
pub use self::diagnostic::{ConfigError, Diagnostic};
pub(crate) use self::diagnostic::{Place, Site};
pub(crate) use self::files::read_text;
pub(crate) use self::guarantee::{Role, complete, objection, producer_on, remarks};
pub(crate) use self::reader::{Field, Purpose, Reader, Section};
pub(crate) use self::registry::registry;
pub(crate) use self::trace::Access;
pub(crate) use self::variables::{Environment, first_variable};
pub(crate) use self::yaml::Value;

/// The `memory_limit` of a table or a join.
pub(crate) fn memory_limit(section: &mut Section<'_>) -> Option<usize> {
    section.optional("memory_limit").map_or(Some(1 << 30), |field| field.size())
}
