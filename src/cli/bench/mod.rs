//! `kajaq bench`: throughput, CPU cost and latency against any cluster.

mod consume;
mod latency;
mod load;
mod payloads;
mod produce;
mod report;
mod sweep;

use kajaq::client::Config;

use self::report::Measurement;
use self::sweep::Sweep;
use super::Failure;
use super::connect::Connect;
use super::session::{block_on, defaults, print};

const EXAMPLES: &str = "\
Examples:
  kajaq bench produce -t load --records 1000000
  kajaq bench produce -t load --record-size 100 --rate 50000 --json
  kajaq bench produce -t load --sweep compression.codec=none,lz4,zstd
  kajaq bench consume -t load
  kajaq bench latency -t load --rate 10000 --sweep queue.buffering.max.ms=0,5";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(clap::Subcommand, Debug)]
enum Benchmark {
    /// Write records, and time their acknowledgements
    #[command(after_help = EXAMPLES)]
    Produce(produce::Arguments),
    /// Read a topic from its beginning
    #[command(after_help = EXAMPLES)]
    Consume(consume::Arguments),
    /// Write records at a steady rate, and measure end-to-end latency
    #[command(after_help = EXAMPLES)]
    Latency(latency::Arguments),
}

#[derive(clap::Args, Debug)]
struct Common {
    /// The topic
    #[arg(short, long)]
    topic: String,

    /// Run once for each value of a client property; if repeated, for each combination
    #[arg(long, value_name = "PROPERTY=A,B,…")]
    sweep: Vec<Sweep>,

    /// Print one JSON object for each run
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    connect: Connect,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    match &arguments.benchmark {
        Benchmark::Produce(arguments) => produce::run(arguments),
        Benchmark::Consume(arguments) => consume::run(arguments),
        Benchmark::Latency(arguments) => latency::run(arguments),
    }
}

impl Common {
    /// Measures each combination of settings on a runtime of its own, and prints the results.
    fn compare(
        &self,
        benchmark: &str,
        measure: impl AsyncFn(&Config) -> Result<Measurement, Failure>,
    ) -> Result<(), Failure> {
        let variants = sweep::variants(self.connect.apply(defaults()?)?, &self.sweep)?;
        let mut measurements = Vec::new();
        let outcome = variants.iter().try_for_each(|variant| {
            let measurement = block_on(measure(&variant.config))?;
            if self.json {
                return print(measurement.json(benchmark, &variant.settings));
            }
            measurements.push((variant.label(), measurement));
            Ok(())
        });
        // The runs before one that fails are still worth seeing.
        if !measurements.is_empty() {
            let swept: Vec<_> = self.sweep.iter().map(|sweep| sweep.property.as_str()).collect();
            let title = if swept.is_empty() { benchmark.to_owned() } else { swept.join(" / ") };
            print(report::table(&title, &measurements))?;
        }
        outcome
    }
}
