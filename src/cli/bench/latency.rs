//! `kajaq bench latency`

use std::time::{Duration, Instant};

use kajaq::client::{Config, Consumer, Header, Position, Producer, Record};
use tokio::time::timeout;

use super::Common;
use super::load::{InFlight, Schedule};
use super::payloads::{Payloads, Source};
use super::report::{Latencies, Measurement, Stopwatch};
use crate::cli::Failure;
use crate::plural::quantity;

/// The header that holds a round's random id and the record's number, eight bytes each.
const STAMP: &str = "kajaq-bench";
/// The longest wait for the next record.
const RECEIVE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// How many records to time [default: ten seconds' worth]
    #[arg(long, alias = "num-records", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    records: Option<u64>,

    /// Records per second
    #[arg(long, alias = "throughput", value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    rate: u64,

    /// Warm-up records to write first, which are not measured [default: one second's worth]
    #[arg(long, value_name = "N")]
    warmup: Option<u64>,

    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    common: Common,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { records, rate, warmup, ref source, common: Common { ref topic, .. } } =
        *arguments;
    let payloads = &source.load()?;
    arguments.common.compare("latency", async |config: &Config| {
        let consumer = Consumer::connect(&config.clone().auto_commit(false)).await?;
        let partitions = consumer.partitions(topic).await?;
        let ends = consumer.watermarks(&partitions).await?.into_iter();
        consumer.assign(partitions.into_iter().zip(ends.map(|end| Position::Offset(end.high))))?;
        let producer = Producer::connect(config).await?;
        let probe = Probe { producer, consumer, topic, payloads, rate };
        probe.round(warmup.unwrap_or(rate)).await?;
        probe.round(records.unwrap_or(10 * rate)).await
    })
}

/// Both ends are in this process, so one clock times them.
struct Probe<'a> {
    producer: Producer,
    consumer: Consumer,
    topic: &'a str,
    payloads: &'a Payloads,
    rate: u64,
}

impl Probe<'_> {
    async fn round(&self, records: u64) -> Result<Measurement, Failure> {
        let (id, mut latencies) = (fastrand::u64(..), Latencies::new());
        let (before, stopwatch) = (self.producer.statistics(), Stopwatch::start());
        let schedule = Schedule::starting_now(records, Some(self.rate));
        let receiving = async {
            let mut bytes = 0;
            while latencies.count() < records {
                bytes += self.receive(id, schedule, &mut latencies).await?;
            }
            Ok(bytes)
        };
        let ((), bytes) = tokio::try_join!(self.send(id, schedule), receiving)?;
        let measurement = stopwatch.stop(latencies.count(), bytes);
        Ok(measurement.produced(&before, &self.producer.statistics()).with(latencies))
    }

    async fn send(&self, id: u64, schedule: Schedule) -> Result<(), Failure> {
        let (mut in_flight, mut sent) = (InFlight::default(), 0);
        while let Some(due) = schedule.next(sent).await {
            let stamp = |number| (u128::from(id) << 64 | u128::from(number)).to_be_bytes();
            let stamps: Vec<_> = due.clone().map(stamp).collect();
            let headers: Vec<_> = stamps.iter().map(|stamp| [Header::new(STAMP, stamp)]).collect();
            let record = |(value, headers)| Record::new(self.topic).value(value).headers(headers);
            let records = self.payloads.of(due.clone()).zip(&headers).map(record);
            sent = due.end;
            in_flight.add(due, Instant::now(), self.producer.send_many(records).await?);
            while in_flight.try_next()?.is_some() {}
        }
        while in_flight.next().await?.is_some() {}
        Ok(())
    }

    /// Times one batch, skipping other writers' records, and gives the bytes of its values.
    async fn receive(
        &self,
        id: u64,
        schedule: Schedule,
        latencies: &mut Latencies,
    ) -> Result<u64, Failure> {
        let batch = timeout(RECEIVE_TIMEOUT, self.consumer.recv()).await.map_err(|_| {
            let (seconds, count) =
                (RECEIVE_TIMEOUT.as_secs(), quantity(latencies.count(), "record"));
            Failure::running(format_args!(
                "no record arrived for {seconds} s; {count} had arrived before that"
            ))
        })??;
        let (arrived, mut bytes) = (Instant::now(), 0);
        for message in &batch {
            let stamp = message.headers().get(STAMP).and_then(|header| header.value());
            let number =
                stamp.and_then(|stamp| stamp.strip_prefix(&id.to_be_bytes())?.try_into().ok());
            if let Some(due) = number.and_then(|number| schedule.due(u64::from_be_bytes(number))) {
                latencies.add(arrived.saturating_duration_since(due), 1);
                bytes += message.value().map_or(0, <[u8]>::len) as u64;
            }
        }
        Ok(bytes)
    }
}
