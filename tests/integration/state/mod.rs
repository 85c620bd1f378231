//! Stateful processing: dedupe, aggregates and windows.

mod bad_input;
mod jobs;
mod model;
mod recovery;
mod tables;
mod time;
