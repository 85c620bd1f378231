//! `kajaq pipe`

use kajaq::client::Config;
use kajaq::pipeline::Pipe;

use super::Failure;
use super::connect::Connect;

pub(crate) const EXAMPLES: &str = "\
Examples:
  export KAJAQ_BROKERS=localhost:9092
  kajaq pipe --from orders --to large -G large 'select(.total > 100)'
  kajaq pipe --from orders --to items -G items --dead-letter dead '.items[]'
  kajaq pipe --from orders --to copy -G copy --exactly-once --until-end .";

#[derive(clap::Args, Debug)]
pub(crate) struct Arguments {
    /// The jq filter; each of its results is one record
    filter: String,

    /// The topic to read
    #[arg(long, value_name = "TOPIC")]
    from: String,

    /// The topic to write
    #[arg(long, value_name = "TOPIC")]
    to: String,

    /// The consumer group, which stores the offsets and balances partitions across processes
    #[arg(short = 'G', long, value_name = "NAME")]
    group: String,

    /// Worker threads [default: one per CPU]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,

    /// Exit once caught up with the end offsets seen at startup
    #[arg(short = 'e', long)]
    until_end: bool,

    /// Write results and offsets in Kafka transactions
    #[arg(long)]
    exactly_once: bool,

    /// Send bad records to this dead-letter topic instead of stopping
    #[arg(long, value_name = "TOPIC")]
    dead_letter: Option<String>,

    #[command(flatten)]
    connect: Connect,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let client = arguments.connect.apply(Config::default())?;
    let mut pipe = Pipe::new(&client, &arguments.from, &arguments.to, &arguments.group)
        .filter(&arguments.filter);
    if let Some(threads) = arguments.threads {
        pipe = pipe.threads(threads);
    }
    if arguments.exactly_once {
        pipe = pipe.exactly_once();
    }
    if let Some(topic) = &arguments.dead_letter {
        pipe = pipe.dead_letter(topic);
    }
    super::run::run_one(pipe.build().map_err(Failure::usage)?.until_end(arguments.until_end))
}
