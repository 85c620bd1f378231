//! The command line: one file per command, which parses arguments, calls the library and prints.

mod bench;
mod broker;
mod completions;
mod configs;
mod connect;
mod consume;
mod demo;
mod doctor;
mod dump;
mod failure;
mod files;
mod formats;
mod groups;
mod jq;
mod lint;
mod listing;
pub(crate) mod logging;
mod notation;
mod pipe;
mod produce;
mod reader;
mod run;
mod schema;
mod session;
mod signals;
mod stdout;
mod table;
mod test;
mod topics;
mod units;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use failure::Failure;

const EXAMPLES: &str = "\
Examples:
  kajaq demo
  export KAJAQ_BROKERS=localhost:9092
  kajaq produce -t orders orders.jsonl
  kajaq consume -t orders -e 'select(.total > 100)'
  kajaq pipe --from orders --to totals --group totals '{id, total}'";

/// Reshape Kafka topics with jq, losing nothing.
#[derive(Parser)]
#[command(name = "kajaq", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    logging: logging::Logging,
}

#[derive(Subcommand)]
enum Command {
    /// See a pipeline at work, with nothing to set up
    Demo(demo::Arguments),
    /// Run the pipelines of configuration files
    #[command(after_help = run::EXAMPLES)]
    Run(run::Arguments),
    /// Run a jq filter from one topic to another
    #[command(after_help = pipe::EXAMPLES)]
    Pipe(pipe::Arguments),
    /// Check configuration files, with no broker
    Lint(lint::Arguments),
    /// Run the tests in configuration files, with no broker
    #[command(after_help = test::EXAMPLES)]
    Test(test::Arguments),
    /// Print a JSON Schema of the configuration, for editors
    #[command(after_help = schema::EXAMPLES)]
    Schema,
    /// Run a jq filter on JSON from files or standard input
    Jq(jq::Arguments),
    /// Write lines, JSON values or a dump to a topic
    Produce(produce::Arguments),
    /// Print a topic's records, through a jq filter if one is given
    Consume(consume::Arguments),
    /// List, create, describe and delete topics
    Topics(topics::Arguments),
    /// List, describe, reset and delete consumer groups
    Groups(groups::Arguments),
    /// Find out why a connection fails: DNS, TCP, TLS, SASL and each advertised listener
    Doctor(doctor::Arguments),
    /// Move files of any size through a topic, verified
    Files(files::Arguments),
    /// Measure throughput, CPU cost and latency
    Bench(bench::Arguments),
    /// Run a Kafka broker in memory, for trying things out and for tests
    Broker(broker::Arguments),
    /// Print a script of completions for a shell
    Completions(completions::Arguments),
}

pub(crate) fn main() -> ExitCode {
    let Arguments { command, logging } = Arguments::parse();
    let moves_files = matches!(&command, Command::Files(arguments) if arguments.is_service());
    logging.install(moves_files || matches!(command, Command::Run(_) | Command::Pipe(_)));
    let outcome: Result<(), Failure> = match command {
        Command::Demo(arguments) => demo::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Pipe(arguments) => pipe::run(&arguments),
        Command::Lint(arguments) => lint::run(&arguments),
        Command::Test(arguments) => test::run(&arguments),
        Command::Schema => schema::run(),
        Command::Jq(arguments) => jq::run(&arguments),
        Command::Produce(arguments) => produce::run(&arguments),
        Command::Consume(arguments) => consume::run(&arguments),
        Command::Topics(arguments) => topics::run(&arguments),
        Command::Groups(arguments) => groups::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Completions(arguments) => completions::run(&arguments),
        Command::Files(arguments) => files::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Broker(arguments) => broker::run(arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
