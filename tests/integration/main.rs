//! The integration tests: one binary, a module per topic.

// The client.
mod admin;
mod consumer;
mod edits;
mod interop;
mod producer;
mod security;

// jq.
#[cfg(feature = "jq")]
mod jq;

// Pipelines.
#[cfg(feature = "cli")]
mod pipeline;

// The command line and the embedded broker.
#[cfg(feature = "mock")]
mod mock;
#[cfg(feature = "cli")]
mod toolbox;

// Files.
#[cfg(feature = "cli")]
mod files;
