//! Measures dedupe, windows and large state beside Kafka Streams.

mod contenders;
mod event;
#[path = "../../src/jvm.rs"]
mod jvm;
#[path = "../../src/kcat.rs"]
mod kcat;
mod keys;
#[path = "../../src/measure.rs"]
mod measure;
mod report;
#[path = "../../src/resident.rs"]
mod resident;
mod results;
mod throughput;
mod workload;

use std::path::PathBuf;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use kajaq_testcontainers::Kafka;

use crate::contenders::{Kajaq, Streams};

const PARTITIONS: i32 = 4;

/// Runs each job with kajaq and Kafka Streams, checks every run's results, and prints Markdown
/// tables. It starts a broker, unless KAJAQ_TEST_BROKERS names one.
#[derive(Parser)]
struct Options {
    /// The kajaq binary to measure, from a release build.
    #[arg(long)]
    kajaq: PathBuf,
    /// Records in each run of dedupe and the windows.
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1000..=5_000_000))]
    records: u32,
    /// Keys in the large state. The small one, which is also the one restored, has a tenth.
    #[arg(long, default_value_t = 20_000_000, value_parser = clap::value_parser!(u32).range(10_000..))]
    keys: u32,
    /// Runs of each contender that count. The job `keys` always runs once.
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The jobs to run.
    #[arg(long, default_value = "dedupe,tumbling,hopping,sessions,restore,keys")]
    #[arg(value_delimiter = ',')]
    jobs: Vec<Job>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Job {
    /// Drops repeats of a record key.
    Dedupe,
    /// A count and a sum by a field, in tumbling windows.
    Tumbling,
    /// A count by a field, in hopping windows.
    Hopping,
    /// A count by a field, in sessions.
    Sessions,
    /// Restores the small state from its changelog.
    Restore,
    /// Builds the small and the large state on disk, and restarts with each directory.
    Keys,
}

fn main() {
    measure::serve_if_asked();
    let (options, started) = (Options::parse(), Instant::now());
    let is_outside = std::env::var("KAJAQ_TEST_BROKERS").is_ok_and(|brokers| !brokers.is_empty());
    let own = (!is_outside).then(|| Kafka::builder().full_speed().start());
    let kafka = own.as_ref().unwrap_or_else(|| Kafka::shared());
    let kajaq = Kajaq { kafka, binary: options.kajaq };
    let has = |job| options.jobs.contains(&job);

    let mut streaming = options.jobs.clone();
    streaming.retain(|job| !matches!(job, Job::Restore | Job::Keys));
    let mut streams = Streams::start(kafka);
    if !streaming.is_empty() {
        throughput::compare(&kajaq, &mut streams, &streaming, options.records, options.rounds);
    }
    if has(Job::Restore) {
        keys::compare_restores(&kajaq, &mut streams, options.keys / 10, options.rounds);
    }
    drop(streams);
    if has(Job::Keys) {
        keys::compare_sizes(&kajaq, [options.keys / 10, options.keys]);
    }
    eprintln!("the whole run took {:.0?}", started.elapsed());
}
