//! Stateful processing: dedupe, aggregates and windows.

mod bad_input;
pub mod directory;
mod fixtures;
pub mod fleet;
mod jobs;
mod model;
pub mod oracle;
pub mod orders;
mod recovery;
mod sql;
mod streams;
mod tables;
mod time;
