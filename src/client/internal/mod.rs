//! What the rest of this crate may use of the client, beyond its public API.
//!
//! Other modules import only from `client` and from here, which `.ci/imports.py` checks.

mod config;
mod error;
mod partitioner;
#[cfg(feature = "oidc")]
mod registry;
mod tls;

#[cfg(feature = "oidc")]
pub(crate) use self::registry::RegistryAuthentication;
pub(crate) use super::backoff::Backoff;
pub(crate) use super::blocking::in_any_runtime;
pub(crate) use super::config::file::read as read_properties;
pub(crate) use super::config::{PropertyError, Secret};
pub(crate) use super::consumer::{
    AssignmentId, BatchReader, Budget, Event, Permit, RawConsumer, Rebalance, Run,
};
pub(crate) use super::error::ErrorSource;
pub(crate) use super::producer::partitioner::murmur2;
pub(crate) use super::sync::{Task, lock};
pub(crate) use super::topic_name::{TOPIC_NAME_RULE, check_topic_name, is_topic_name};
