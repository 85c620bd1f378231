//! `kajaq run`, `pipe` and `lint`, on real Kafka, with independent clients on both sides.

mod chaos;
mod configurations;
mod errors;
mod exactly_once;
pub mod harness;
mod ledger;
mod memory;
mod operations;
mod outages;
mod patterns;
mod records;
mod social;
mod streams;
