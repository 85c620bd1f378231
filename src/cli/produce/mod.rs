//! `kajaq produce`
//!
//! A thread (`thread`) parses the input (`input`, `split`), and sends it here in chunks (`chunk`).

mod chunk;
mod encoding;
mod input;
mod split;
mod thread;
mod transaction;

use std::collections::VecDeque;
use std::path::PathBuf;

use kajaq::client::{Admin, Config, Deliveries, Error, ErrorKind, Failures, Producer};
use tokio::sync::oneshot;

use self::encoding::Encoding;
use self::thread::InputThread;
use super::Failure;
use super::connect::Connect;
use super::notation::Delimiter;
use super::session::{block_on, defaults, hint};
use super::signals::Signals;

const EXAMPLES: &str = "\
Examples:
  echo '{\"id\":1}' | kajaq produce -t orders
  kajaq produce -t orders -z lz4 -H source=import orders.jsonl
  printf '7:paid\\n8:\\n' | kajaq produce -t states -K : -Z    8 gets a tombstone
  kajaq produce -t orders --json pretty-printed.json
  kajaq produce -t orders --value-format protobuf --proto-file order.proto
  kajaq produce -t restored --dump orders.dump

The exit status is 0 only if every record was acknowledged.
With -X transactional.id=NAME, all of the input is one transaction.";

#[derive(clap::Args, Clone, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Files with a record on each line; standard input if none or `-`
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The topic
    #[arg(short, long)]
    topic: String,

    /// Write to this partition; -1 partitions by key [default: by key, or the dump's partition]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i32).range(-1..))]
    partition: Option<i32>,

    /// The key for records that have none
    #[arg(short, long)]
    key: Option<String>,

    /// The delimiter between a record's key and its value
    #[arg(short = 'K', long, value_name = "TEXT", conflicts_with_all = ["json", "whole", "dump"])]
    key_delimiter: Option<Delimiter>,

    /// The record delimiter; if it is given, all other bytes are sent unchanged [default: newline]
    #[arg(short = 'D', long, value_name = "TEXT", group = "layout")]
    delimiter: Option<Delimiter>,

    /// A header to add to every record, with a null value if there is no `=`; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME=VALUE")]
    headers: Vec<String>,

    /// Send an empty key or value as null
    #[arg(short = 'Z', long, conflicts_with = "dump")]
    null: bool,

    /// The compression codec: none, gzip, snappy, lz4 or zstd
    #[arg(short = 'z', long, value_name = "CODEC")]
    compression: Option<String>,

    /// Stop after this many records
    #[arg(short, long, value_name = "N")]
    count: Option<u64>,

    /// Read JSON values with any whitespace, and validate and compact each one
    #[arg(long, group = "layout")]
    json: bool,

    /// Send each file as one record
    #[arg(long, group = "layout")]
    whole: bool,

    /// Restore the records that `kajaq consume --dump` wrote
    #[arg(long, group = "layout", conflicts_with = "key")]
    dump: bool,

    #[command(flatten)]
    encoding: encoding::Options,

    /// kcat's flags for what is the default here
    #[arg(short = 'P', short_aliases = ['l', 'q'], hide = true, action = clap::ArgAction::Count)]
    _implied: u8,

    #[command(flatten)]
    connect: Connect,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let mut config = arguments.connect.apply(defaults()?)?;
    if let Some(codec) = &arguments.compression {
        config = config.set("compression.codec", codec)?;
    }
    input::check(&arguments.files)?;
    let encoding = Encoding::open(&arguments.encoding, &arguments.topic, &config)?;
    block_on(async {
        let producer = Producer::connect(&config).await?;
        if config.is_transactional() {
            producer.init_transactions().await?;
            producer.begin_transaction().await?;
        }
        let (stop, second_signal) = Signals::listen().map_err(Failure::running)?.first_and_second();
        tokio::select! {
            outcome = produce(&producer, &config, arguments, encoding, stop) => outcome,
            () = second_signal => {
                Err(Failure::running("stopped by a second signal; records in flight may be lost"))
            }
        }
    })
}

async fn produce(
    producer: &Producer,
    config: &Config,
    arguments: &Arguments,
    encoding: Encoding,
    stop: oneshot::Receiver<()>,
) -> Result<(), Failure> {
    let (mut input, mut report) =
        (InputThread::spawn(arguments.clone(), encoding, stop), DeliveryReport::default());
    let sent = send(producer, arguments, &mut input, &mut report).await;
    // Any failure that this reports is in the report too.
    producer.flush().await.ok();
    while report.await_oldest().await {}
    let failure = match report.first_failure.take() {
        Some(failure) => Some(failure.describe(config, arguments).await),
        None => None,
    };
    let error = match failure.or(sent.err()) {
        None => input.finish().await.err(),
        error => error,
    };
    if config.is_transactional() {
        return transaction::end(producer, error).await;
    }
    error.map_or(Ok(()), |error| {
        let DeliveryReport { acknowledged, failed, .. } = report;
        let records_were = if acknowledged == 1 { "record was" } else { "records were" };
        let counts = format!("{acknowledged} {records_were} acknowledged, and {failed} failed");
        Err(Failure::running(format_args!("{error}\n  {counts}; the rest was not sent")))
    })
}

/// Sends chunks until the input ends or a record fails.
async fn send(
    producer: &Producer,
    arguments: &Arguments,
    input: &mut InputThread,
    report: &mut DeliveryReport,
) -> Result<(), String> {
    while report.first_failure.is_none() {
        let chunk = tokio::select! {
            biased;
            true = report.await_oldest() => continue,
            chunk = input.next() => chunk,
        };
        let Some(chunk) = chunk else { break };
        let deliveries = {
            let headers = chunk.headers();
            producer.send_many(chunk.records(&arguments.topic, &headers)).await
        };
        let deliveries = deliveries.map_err(|error| error.to_string())?;
        let (name, places) = chunk.into_places();
        report.in_flight.push_back(InFlight { deliveries, name, places });
    }
    Ok(())
}

/// The delivery results so far.
#[derive(Default)]
struct DeliveryReport {
    in_flight: VecDeque<InFlight>,
    acknowledged: usize,
    failed: usize,
    first_failure: Option<FailedRecord>,
}

/// Records in flight, with the line and explicit partition of each.
struct InFlight {
    deliveries: Deliveries,
    name: String,
    places: Vec<(u64, Option<i32>)>,
}

impl DeliveryReport {
    /// Returns false if nothing is in flight. Cancel-safe.
    async fn await_oldest(&mut self) -> bool {
        let Some(oldest) = self.in_flight.front_mut() else { return false };
        let failures = (&mut oldest.deliveries).await.err();
        let failed = failures.as_ref().map_or(0, |failures| failures.iter().len());
        self.acknowledged += oldest.places.len() - failed;
        self.failed += failed;
        if self.first_failure.is_none() {
            self.first_failure = failures.and_then(|failures| oldest.first_failure(&failures));
        }
        self.in_flight.pop_front();
        true
    }
}

impl InFlight {
    fn first_failure(&self, failures: &Failures) -> Option<FailedRecord> {
        let (index, error) = failures.iter().next()?;
        let (line, partition) = self.places[index];
        let message = format!("{}:{line}: {error}", self.name);
        Some(FailedRecord { message, cause: error.cause().clone(), partition })
    }
}

struct FailedRecord {
    message: String,
    cause: Error,
    partition: Option<i32>,
}

impl FailedRecord {
    async fn describe(&self, config: &Config, arguments: &Arguments) -> String {
        let keeps_partitions = arguments.dump && arguments.partition.is_none();
        let hint = match keeps_partitions && self.lacks_partition(config, &arguments.topic).await {
            true => "\n  hint: a dump keeps its partitions; -p -1 places records by their keys",
            false => hint(&self.cause),
        };
        format!("{}{hint}", self.message)
    }

    /// Whether the record names a partition that the topic does not have.
    async fn lacks_partition(&self, config: &Config, topic: &str) -> bool {
        let (Some(partition), ErrorKind::InvalidRecord) = (self.partition, self.cause.kind())
        else {
            return false;
        };
        let topic = async { Admin::connect(config).await?.describe_topic(topic).await }.await;
        topic.is_ok_and(|topic| !(0..topic.partitions.len() as i32).contains(&partition))
    }
}
