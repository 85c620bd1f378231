//! `kajaq broker`: the embedded broker, until a signal ends it.

use kajaq::mock::Broker;

use super::signals::Signals;
use super::{Failure, session, units};

const EXAMPLES: &str = "\
Examples:
  kajaq broker --topic orders:3 --topic receipts
  kajaq broker --brokers 3    a cluster, on ports 9092 to 9094
  kajaq broker --port 0       take a free port; the address is printed";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(short, long, default_value_t = 9092)]
    port: u16,

    /// The number of brokers, which listen on consecutive ports from --port
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=100))]
    brokers: u16,

    /// A topic to create, with one partition by default; may be repeated
    #[arg(short, long = "topic", value_name = "NAME[:PARTITIONS]", value_parser = parse_topic)]
    topics: Vec<(String, i32)>,

    /// Disable automatic topic creation
    #[arg(long)]
    no_auto_create: bool,

    /// Reject writes once this much data is stored
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = units::size)]
    memory_limit: usize,
}

fn parse_topic(text: &str) -> Result<(String, i32), String> {
    let (name, partitions) = text.split_once(':').unwrap_or((text, "1"));
    let count =
        partitions.parse().map_err(|_| format!("{partitions:?} is not a partition count"))?;
    Ok((name.to_owned(), count))
}

pub(crate) fn run(arguments: Arguments) -> Result<(), Failure> {
    let Arguments { port, brokers, topics, no_auto_create, memory_limit } = arguments;
    let builder = Broker::builder().port(port).brokers(brokers).auto_create_topics(!no_auto_create);
    let broker = builder.memory_limit(memory_limit).start();
    let broker = broker.map_err(|error| {
        Failure::running(format_args!(
            "cannot listen on 127.0.0.1:{port}: {error}\n  hint: choose another port with --port"
        ))
    })?;
    for (name, partitions) in topics {
        let created = broker.create_topic(&name, partitions);
        created.map_err(|error| Failure::usage(format_args!("--topic: {error}")))?;
    }
    session::block_on(async {
        // The handlers come first, so that whoever reads the address may signal at once.
        let mut signals = Signals::listen().map_err(Failure::running)?;
        session::notify("A Kafka broker in memory; Ctrl-C ends it and drops its data.");
        session::print(format_args!("{}\n", broker.bootstrap()))?;
        signals.next().await;
        Ok(())
    })
}
