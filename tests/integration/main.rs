//! The integration tests: one binary, a module per topic.

// The client.
mod admin;
mod interop;
mod consumer;
mod edits;
mod producer;
mod security;

// jq.

// Pipelines.

// The command line and the embedded broker.
#[cfg(feature = "mock")]
mod mock;
