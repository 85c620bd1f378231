//! The integration tests: one binary, a module per topic.

// The client.
mod admin;
mod brokers;
mod consumer;
mod conversions;
mod edits;
mod interop;
mod producer;
mod runtimes;
mod security;
mod share;

// What is built on it.
#[cfg(target_os = "linux")]
mod allocator;
#[cfg(feature = "cli")]
mod cdc;
#[cfg(all(feature = "cli", feature = "files"))]
mod files;
#[cfg(feature = "cli")]
mod formats;
#[cfg(feature = "cli")]
mod joins;
#[cfg(feature = "jq")]
mod jq;
#[cfg(all(feature = "cli", feature = "files", target_os = "linux"))]
mod manual;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod memory;
#[cfg(feature = "mock")]
mod mock;
#[cfg(feature = "cli")]
mod outputs;
#[cfg(feature = "cli")]
mod pipeline;
#[cfg(feature = "cli")]
mod state;
#[cfg(feature = "cli")]
mod toolbox;
