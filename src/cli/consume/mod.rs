//! `kajaq consume`

mod decoding;
mod error;
mod filter;
mod format;
mod printer;
mod share;
mod start;

use std::sync::Arc;
use std::time::Duration;

use kajaq::client::{OffsetReset, Position};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use self::format::Template;
use self::printer::Printer;
use self::start::Plan;
use super::connect::Connect;
use super::notation::{self, Delimiter};
use super::reader::BoundedReader;
use super::session::{block_on, defaults, notify};
use super::signals::Signals;
use super::{Failure, formats, logging, stdout};

/// How long a write may take to finish after a signal, so that the last line is whole.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(1);

const EXAMPLES: &str = r"Examples:
  kajaq consume -t orders -e                    read to the end, then exit
  kajaq consume -t orders -o -5 -e              the last five of each partition
  kajaq consume -t orders -e --key 7            the history of one key
  kajaq consume -t orders -o s@-2h 'select(.total > 100) | {id, key: $key}'
  kajaq consume -t orders -G audit -f '%p:%o %k %s\n'     commits its offsets
  kajaq consume -t jobs --share workers         a queue that others read too
  kajaq consume -t orders -e --dump > orders.dump

Format tokens:
  %s value     %S its length    %R its length in 4 bytes    %h headers
  %k key       %K its length    %T timestamp                %% a percent sign
  %t topic     %p partition     %o offset

A filter can read $key, $headers, $topic, $partition, $offset, $timestamp,
$tombstone and $input, and call header(NAME).";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A jq filter to run on each value; its results are printed instead of the value
    filter: Option<String>,

    /// The topic; may be repeated
    #[arg(short, long = "topic", value_name = "TOPIC", required = true)]
    topics: Vec<String>,

    /// Read only this partition; may be repeated
    #[arg(short, long = "partition", value_name = "N", conflicts_with = "group")]
    #[arg(value_parser = clap::value_parser!(i32).range(0..))]
    partitions: Vec<i32>,

    /// Where to start: beginning, end, stored, N, -N or s@TIME; and where to stop: e@TIME
    /// [default: beginning, or stored in a group]
    #[arg(short, long = "offset", value_name = "PLACE", allow_hyphen_values = true, value_parser = bound)]
    offsets: Vec<Bound>,

    /// Start at the beginning, unless the group has a committed offset
    #[arg(long, conflicts_with = "offsets")]
    from_beginning: bool,

    /// Print only the records with this key, and read only the partition that it maps to
    #[arg(short, long, conflicts_with_all = ["group", "share"])]
    key: Option<String>,

    /// Exit at the end offsets seen at startup
    #[arg(short = 'e', long, alias = "exit")]
    until_end: bool,

    /// Stop after printing this many records
    #[arg(short, long, value_name = "N")]
    count: Option<u64>,

    /// Join this consumer group, and commit the offsets of printed records
    #[arg(short = 'G', long, short_alias = 'g', value_name = "NAME")]
    group: Option<String>,

    /// Join this share group, and accept the records that are printed
    #[arg(long, value_name = "NAME", conflicts_with_all = ["group", "partitions", "until_end"])]
    share: Option<String>,

    /// How to print each record, with the tokens below [default: %s\n]
    #[arg(short, long, group = "layout", help_heading = "Output", allow_hyphen_values = true)]
    format: Option<Template>,

    /// Print the key before the value, separated by this delimiter
    #[arg(
        short = 'K',
        long,
        value_name = "TEXT",
        conflicts_with = "layout",
        help_heading = "Output"
    )]
    key_delimiter: Option<Delimiter>,

    /// The delimiter to print after each record [default: \n]
    #[arg(
        short = 'D',
        long,
        value_name = "TEXT",
        conflicts_with = "layout",
        help_heading = "Output"
    )]
    delimiter: Option<Delimiter>,

    /// Print a null key or value as NULL
    #[arg(short = 'Z', long, help_heading = "Output")]
    null: bool,

    /// Print each record as a JSON object, with kcat's field names
    #[arg(short = 'J', long, group = "layout", help_heading = "Output")]
    json: bool,

    /// Print records so that `kajaq produce --dump` restores them byte for byte
    #[arg(long, group = "layout", conflicts_with = "filter", help_heading = "Output")]
    dump: bool,

    #[command(flatten)]
    options: filter::Options,

    #[command(flatten)]
    formats: formats::Options,

    /// kcat's flags for what is the default here
    #[arg(short = 'C', short_aliases = ['q', 'u'], hide = true, action = clap::ArgAction::Count)]
    _implied: u8,

    #[command(flatten)]
    connect: Connect,
}

#[derive(Clone, Copy, Debug)]
enum Bound {
    Start(Position),
    /// Milliseconds since 1970.
    Before(i64),
}

fn bound(text: &str) -> Result<Bound, String> {
    match text.strip_prefix("e@") {
        Some(time) => notation::time(time).map(Bound::Before),
        None => notation::position(text).map(Bound::Start),
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let plan = Plan::new(arguments)?;
    let commits = plan.commits() || arguments.share.is_some();
    if commits {
        stdout::require_open()?;
    }
    stdout::warn_if_closed();
    kajaq::jq::redirect_stderr(logging::write);
    let config = match arguments.share {
        Some(_) => share::defaults(defaults()?, arguments.count)?,
        // Each batch costs a handover to the printing thread.
        None => defaults()?.set("max.poll.records", "1000000")?,
    };
    let mut config = arguments.connect.apply(config.offset_reset(OffsetReset::Earliest))?;
    if arguments.from_beginning {
        config = config.offset_reset(OffsetReset::Earliest);
    }
    let printer = Arc::new(Mutex::new(Printer::new(arguments, &config, commits)?));
    if let Some(group) = &arguments.share {
        return block_on(share::run(arguments, config.group_id(group), group, &printer));
    }
    block_on(async {
        let (consumer, partitions) = plan.connect(config).await?;
        let mut reader = match arguments.until_end || plan.before.is_some() {
            true => BoundedReader::to_end(&consumer, &partitions, plan.before).await?,
            false => BoundedReader::unbounded(&consumer),
        };
        let mut signals = Signals::listen().map_err(Failure::running)?;
        let not_found = plan.note_if_key_is_missing(&partitions);
        plan.begin(&consumer, partitions).await?;
        let outcome = tokio::select! {
            outcome = copy(&mut reader, &printer) => outcome,
            () = signals.next() => Ok(()),
        };
        if let Ok(mut printer) = timeout(LAST_WRITE_TIMEOUT, printer.lock()).await {
            printer.progress.hide();
            not_found
                .filter(|_| outcome.is_ok() && !printer.has_seen_key)
                .into_iter()
                .for_each(notify);
        }
        tokio::select! {
            closed = consumer.close() => outcome.and(closed.map_err(Failure::from)),
            () = signals.next() => Err(Failure::running("stopped before the last commit")),
        }
    })
}

/// Printing has a thread of its own, so that heartbeats go on while a pager is not reading.
async fn copy(
    reader: &mut BoundedReader<'_>,
    printer: &Arc<Mutex<Printer>>,
) -> Result<(), Failure> {
    while printer.lock().await.wants_more()
        && let Some(slice) = reader.next().await?
    {
        let mut printer = Arc::clone(printer).lock_owned().await;
        printer.progress.advance(slice.count, reader);
        spawn_blocking(move || printer.print(slice.iter())).await.map_err(Failure::running)??;
    }
    Ok(())
}
