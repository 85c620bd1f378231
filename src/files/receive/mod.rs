//! Putting files together from their chunks.
//!
//! The `ledger` decides, the `assembler` carries that out in `staging`, and the `driver` talks to Kafka.

mod assembler;
mod checkpoint;
mod driver;
mod hashing;
mod ledger;
mod ranges;
#[cfg(test)]
mod simulation;
mod staging;
mod transfer;

use std::path::PathBuf;
use std::time::Duration;

use self::assembler::Assembler;
use self::driver::Driver;
use super::report::Reporter;
use super::settings::with_defaults;
use super::tasks::{Blocking, Stop};
use super::{Error, Event, Summary};
use crate::client::Config;
use crate::client::internal::{Budget, RawConsumer};

const DEFAULTS: &[(&str, &str)] = &[
    ("auto.offset.reset", "earliest"),
    ("queued.max.messages.kbytes", "12288"),
    ("fetch.message.max.bytes", "3145728"),
    // A receiver that replaces a killed one waits this long for its partitions.
    ("session.timeout.ms", "10000"),
];

/// Writes the files of a topic to a directory, each one whole or not at all.
///
/// It reads the verified and the plain format alike. Receivers with one `group.id` share the work,
/// and nothing is lost when one of them dies, whether or not they share a disk.
#[derive(Clone, Debug)]
#[must_use]
pub struct Receiver {
    config: Config,
    topic: String,
    out: PathBuf,
    expiry: Duration,
    until_end: bool,
    reporter: Reporter,
}

impl Receiver {
    /// A receiver of `topic` that writes below `out`. `config` needs a `group.id`.
    pub fn new(config: Config, topic: impl Into<String>, out: impl Into<PathBuf>) -> Self {
        let (topic, out, expiry) = (topic.into(), out.into(), Duration::from_secs(3600));
        Self { config, topic, out, expiry, until_end: false, reporter: Reporter::default() }
    }

    /// Gives up a file when no chunk of it has been written for this long: an hour by default.
    pub fn expire_after(self, expiry: Duration) -> Self {
        Self { expiry, ..self }
    }

    /// Stops once caught up with the end offsets seen at startup.
    pub fn until_end(self, until_end: bool) -> Self {
        Self { until_end, ..self }
    }

    /// Calls `listener` with each event, on a thread that may block. Receiving waits for it.
    pub fn on_event(self, listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { reporter: Reporter::new(listener), ..self }
    }

    /// Receives until the end, if that was asked for, or else until an error. Outages are waited
    /// out. Cancelling is as safe as a crash: what was not committed is received again.
    pub async fn run(&self) -> Result<Summary, Error> {
        self.run_until(std::future::pending::<()>()).await
    }

    /// As [`run`](Self::run), but commits and returns once `stop` is ready.
    pub async fn run_until(&self, stop: impl Future) -> Result<Summary, Error> {
        let config = with_defaults(&self.config, DEFAULTS)?;
        config.validate()?;
        if config.configured_group_id().is_none() {
            return Err(Error::usage("a receiver needs a group: give --group, or set group.id"));
        }
        if self.expiry < Duration::from_secs(1) {
            return Err(Error::usage("the time to expire must be a second or more"));
        }
        let reporter = self.reporter.for_run();
        let this = Self { reporter: reporter.clone(), ..self.clone() };
        let consumer = RawConsumer::connect(&config, Budget::new(config.queued_bytes())).await?;
        let assembler = Blocking::new(|| Assembler::open(this)).await?;

        let flag = Stop::default();
        let driver = Driver::new(&consumer, &self.topic, &assembler);
        let outcome = flag.relay(stop, driver.run(self.until_end, &flag)).await;
        let unfinished = assembler.call(|assembler| Ok(assembler.unfinished())).await;
        let closed = consumer.close().await;
        assembler.close().await?;
        outcome?;
        closed?;
        Ok(Summary { unfinished: unfinished?, ..reporter.summary() })
    }
}
