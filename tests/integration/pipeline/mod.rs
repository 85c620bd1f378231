//! `kajaq run`, `pipe` and `lint`, on real Kafka, with independent clients on both sides.

mod access;
mod chaos;
mod commit_verdicts;
mod configuration_files;
mod configurations;
mod errors;
mod exactly_once;
pub mod harness;
mod late_partitions;
mod ledger;
mod line_output;
mod memory;
mod operations;
mod outages;
mod patterns;
mod readiness;
mod records;
mod routing;
mod schema;
mod social;
mod startup;
mod stdin_shutdown;
mod streams;
mod transaction_timeouts;
mod until_end;
