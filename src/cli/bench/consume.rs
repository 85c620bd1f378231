//! `kajaq bench consume`

use std::hint::black_box;

use kajaq::client::{Config, Consumer, OffsetReset, Position};

use super::Common;
use super::report::{Measurement, Stopwatch};
use crate::cli::Failure;
use crate::cli::reader::BoundedReader;
use crate::plural::quantity;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// How many records to read [default: the whole topic]
    #[arg(long, alias = "num-records", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    records: Option<u64>,

    /// Read as a member of this group, from its offsets, and commit
    #[arg(short = 'G', long, value_name = "NAME", conflicts_with = "sweep")]
    group: Option<String>,

    #[command(flatten)]
    common: Common,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    arguments.common.compare("consume", async |config: &Config| {
        let config = match &arguments.group {
            Some(group) => config.clone().group_id(group),
            None => config.clone().auto_commit(false),
        };
        let consumer = Consumer::connect(&config.offset_reset(OffsetReset::Earliest)).await?;
        let measured = read(&consumer, arguments).await;
        let closed = consumer.close().await;
        measured.and_then(|measurement| Ok(closed.map(|()| measurement)?))
    })
}

async fn read(consumer: &Consumer, arguments: &Arguments) -> Result<Measurement, Failure> {
    let topic = &arguments.common.topic;
    let start = || (consumer.statistics(), Stopwatch::start());
    let (mut before, mut stopwatch) = start();
    // The consumer joins its group while the ends are looked up, so that time counts.
    if arguments.group.is_some() {
        consumer.subscribe([topic])?;
    }
    let partitions = consumer.partitions(topic).await?;
    let mut reader = BoundedReader::to_end(consumer, &partitions, None).await?;
    if arguments.group.is_none() {
        // Without a group, reading only begins here.
        (before, stopwatch) = start();
        consumer.assign(partitions.into_iter().map(|each| (each, Position::Beginning)))?;
    }
    let wanted = arguments.records.unwrap_or(u64::MAX);
    let (mut records, mut bytes) = (0, 0);
    while records < wanted
        && let Some(mut slice) = reader.next().await?
    {
        slice.count = (slice.count as u64).min(wanted - records) as usize;
        let mut last = None;
        for message in slice.iter() {
            bytes += black_box(message.value()).map_or(0, <[u8]>::len) as u64;
            last = Some(message);
        }
        last.inspect(|message| message.mark_done());
        records += slice.count as u64;
    }
    if records < arguments.records.unwrap_or(1) {
        let records = quantity(records, "record");
        return Err(Failure::running(format_args!(
            "topic {topic:?} ended after {records}\n  hint: `kajaq bench produce` fills it"
        )));
    }
    Ok(stopwatch.stop(records, bytes).fetched(&before, &consumer.statistics()))
}
