//! `kajaq bench produce`

use std::time::Instant;

use kajaq::client::{Config, Producer, Record};

use super::Common;
use super::load::{Acknowledged, InFlight, Schedule};
use super::payloads::{Payloads, Source};
use super::report::{Latencies, Measurement, Stopwatch};
use crate::cli::Failure;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// How many records to write
    #[arg(long, alias = "num-records", value_name = "N", default_value_t = 1_000_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    records: u64,

    /// Records per second; -1 is as fast as possible
    #[arg(long, alias = "throughput", value_name = "N", default_value_t = -1)]
    #[arg(allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    rate: i64,

    /// Warm-up records to write first, which are not measured
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup: u64,

    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    common: Common,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let payloads = arguments.source.load()?;
    let rate = u64::try_from(arguments.rate).ok().filter(|rate| *rate > 0);
    let topic = &arguments.common.topic;
    arguments.common.compare("produce", async |config: &Config| {
        let producer = Producer::connect(config).await?;
        write(&producer, topic, &payloads, Schedule::starting_now(arguments.warmup, rate)).await?;
        write(&producer, topic, &payloads, Schedule::starting_now(arguments.records, rate)).await
    })
}

async fn write(
    producer: &Producer,
    topic: &str,
    payloads: &Payloads,
    schedule: Schedule,
) -> Result<Measurement, Failure> {
    let mut latencies = Latencies::new();
    let mut note = |Acknowledged { records, offered, at }| match schedule.due(0) {
        Some(_) => records.filter_map(|record| schedule.due(record)).for_each(|due| {
            latencies.add(at.saturating_duration_since(due), 1);
        }),
        None => latencies.add(at - offered, records.end - records.start),
    };
    let (before, stopwatch) = (producer.statistics(), Stopwatch::start());
    let (mut in_flight, mut sent, mut bytes) = (InFlight::default(), 0, 0);
    while let Some(due) = schedule.next(sent).await {
        let offered = Instant::now();
        let values = payloads.of(due.clone()).inspect(|value| bytes += value.len() as u64);
        let deliveries = producer.send_many(values.map(|value| Record::new(topic).value(value)));
        sent = due.end;
        in_flight.add(due, offered, deliveries.await?);
        while let Some(acknowledged) = in_flight.try_next()? {
            note(acknowledged);
        }
    }
    // Any failure that this reports comes out of `in_flight` too.
    producer.flush().await.ok();
    while let Some(acknowledged) = in_flight.next().await? {
        note(acknowledged);
    }
    Ok(stopwatch.stop(sent, bytes).produced(&before, &producer.statistics()).with(latencies))
}
