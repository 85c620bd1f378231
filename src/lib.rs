//! An async Kafka client in pure Rust, and the jq pipelines built on it.

pub mod client;
mod net;
mod secret;
mod text;

#[cfg(feature = "jq")]
pub mod jq;

#[cfg(feature = "pipeline")]
pub mod pipeline;

#[cfg(feature = "files")]
pub mod files;

#[cfg(feature = "avro")]
#[cfg_attr(
    not(feature = "pipeline"),
    allow(dead_code, unused_imports, reason = "pipelines use more of it")
)]
pub mod avro;

#[cfg(feature = "pipeline")]
mod table;

#[cfg(feature = "pipeline")]
mod units;

#[cfg(feature = "mock")]
pub mod mock;
