//! The command line: one file per command, which parses arguments, calls the library and prints.

mod bench;
mod broker;
mod connect;
mod demo;
mod failure;
mod jq;
mod lint;
mod logging;
mod pipe;
mod reader;
mod run;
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

    #[command(flatten)]
    logging: logging::Logging,
}

#[derive(Subcommand)]
enum Command {
    /// Run the pipeline of a configuration file
    Run(run::Arguments),
    /// Run a jq filter from one topic to another
    Pipe(pipe::Arguments),
    /// Check configuration files, with no broker
    Lint(lint::Arguments),
    /// Run a jq filter on JSON from files or standard input
    Jq(jq::Arguments),
    /// Measure throughput, CPU cost and latency
    Bench(bench::Arguments),
    /// Run a Kafka broker in memory, for trying things out and for tests
    Broker(broker::Arguments),
}

pub(crate) fn main() -> ExitCode {
    let Arguments { command, logging } = Arguments::parse();
    logging.install(matches!(command, Command::Run(_) | Command::Pipe(_)));
    let outcome: Result<(), Failure> = match command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Pipe(arguments) => pipe::run(&arguments),
        Command::Lint(arguments) => lint::run(&arguments),
        Command::Jq(arguments) => jq::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Broker(arguments) => broker::run(arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
