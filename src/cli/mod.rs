//! The command line: one file per command, which parses arguments, calls the library and prints.

mod bench;
mod broker;
mod connect;
mod demo;
mod failure;
mod reader;
mod session;
mod table;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use failure::Failure;

/// Reshape Kafka topics with jq, losing nothing.
#[derive(Parser)]
#[command(name = "kajaq", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Measure throughput, CPU cost and latency
    Bench(bench::Arguments),
    /// Run a Kafka broker in memory, for trying things out and for tests
    Broker(broker::Arguments),
}

pub(crate) fn main() -> ExitCode {
    let outcome: Result<(), Failure> = match Arguments::parse().command {
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Broker(arguments) => broker::run(arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
