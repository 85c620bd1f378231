//! The command line: one file per command, which parses arguments, calls the library and prints.

mod acls;
mod bench;
mod broker;
mod cluster;
mod colour;
mod completions;
mod configs;
mod connect;
mod consume;
mod dead_letters;
mod demo;
mod doctor;
mod dump;
mod failure;
mod files;
mod formats;
mod groups;
mod jq;
mod json;
mod lag;
mod lint;
mod listing;
mod live;
pub(crate) mod logging;
mod notation;
mod offsets;
mod pipe;
mod produce;
mod reader;
mod run;
mod scan;
mod schema;
mod session;
mod signals;
mod stdout;
mod table;
mod test;
mod top;
mod topics;
mod units;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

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
    /// Run example pipelines on an embedded broker, with no setup
    Demo(demo::Arguments),
    /// Run pipelines from configuration files
    #[command(after_help = run::EXAMPLES)]
    Run(run::Arguments),
    /// Run a jq filter from one topic to another
    #[command(after_help = pipe::EXAMPLES)]
    Pipe(pipe::Arguments),
    /// Check configuration files, without a broker
    #[command(after_help = lint::EXAMPLES)]
    Lint(lint::Arguments),
    /// Run the tests in configuration files, without a broker
    #[command(after_help = test::EXAMPLES)]
    Test(test::Arguments),
    /// Print a JSON Schema of the configuration, for editors
    #[command(after_help = schema::EXAMPLES)]
    Schema,
    /// Run a jq filter on JSON from files or standard input
    Jq(jq::Arguments),
    /// Produce lines, JSON values or a dump to a topic
    Produce(produce::Arguments),
    /// Consume and print a topic's records, optionally through a jq filter
    Consume(consume::Arguments),
    /// List, create, describe, alter and delete topics
    Topics(topics::Arguments),
    /// List, describe, reset and delete consumer groups
    Groups(groups::Arguments),
    /// Show the brokers, their disks, and partitions that are offline or under-replicated
    Cluster(cluster::Arguments),
    /// List, create and delete ACLs
    Acls(acls::Arguments),
    /// Watch topic throughput and consumer lag
    Top(top::Arguments),
    /// Count a pipeline's dead letters by error, and replay them
    DeadLetters(dead_letters::Arguments),
    /// Diagnose a connection: DNS, TCP, TLS, SASL and each advertised listener
    Doctor(doctor::Arguments),
    /// Transfer files of any size through a topic, and verify them
    Files(files::Arguments),
    /// Measure throughput, CPU cost and latency
    Bench(bench::Arguments),
    /// Run a Kafka broker in memory, for trying things out and for tests
    Broker(broker::Arguments),
    /// Print a shell completion script
    Completions(completions::Arguments),
}

/// Lets the word after any flag that needs a value be that value, even if it starts with `-`.
fn with_hyphen_values(command: clap::Command) -> clap::Command {
    let allow = |argument: clap::Arg| {
        let needs_value = argument.get_action().takes_values()
            && argument.get_num_args().is_none_or(|count| count.min_values() > 0);
        if needs_value && !argument.is_positional() {
            return argument.allow_hyphen_values(true);
        }
        argument
    };
    command.mut_args(allow).mut_subcommands(with_hyphen_values)
}

pub(crate) fn main() -> ExitCode {
    let matches = with_hyphen_values(Arguments::command()).get_matches();
    let Arguments { command, logging } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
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
        Command::Cluster(arguments) => cluster::run(&arguments),
        Command::Acls(arguments) => acls::run(&arguments),
        Command::Top(arguments) => top::run(&arguments),
        Command::DeadLetters(arguments) => dead_letters::run(&arguments),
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
