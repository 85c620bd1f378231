//! Measures kajaq beside other Kafka clients on a real broker.

mod contenders;
mod job;
mod measure;
mod report;

use std::path::PathBuf;

use clap::Parser;
use kajaq_testcontainers::Kafka;

use crate::contenders::{CONTENDERS, Contender};
use crate::job::Workload;
use crate::report::Row;

/// Builds kajaq and its peers, runs each job with them in alternating order, checks every run's
/// output, and prints Markdown tables. It starts a broker, unless KAJAQ_TEST_BROKERS names one.
#[derive(Parser)]
struct Options {
    /// Records in each run.
    #[arg(long, default_value_t = 2_000_000, value_parser = clap::value_parser!(u32).range(1..))]
    records: u32,
    /// Runs of each contender that count. One more comes first, to warm the broker up.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The compression of both input and output.
    #[arg(long, default_value = "none,lz4", value_delimiter = ',', value_parser = ["none", "lz4", "snappy"])]
    codecs: Vec<String>,
    /// Runs only the contenders whose names contain this.
    #[arg(long, default_value = "")]
    only: String,
    /// A kajaq binary to measure, in place of building one.
    #[arg(long)]
    kajaq: Option<PathBuf>,
    /// A client property for each contender that runs, to try a setting out.
    #[arg(short = 'X', value_name = "PROPERTY=VALUE")]
    properties: Vec<String>,
}

fn main() {
    measure::serve_if_asked();
    let options = Options::parse();
    let chosen = CONTENDERS.iter().filter(|contender| contender.name.contains(&options.only));
    let built: Vec<_> = chosen.map(|contender| (contender, (contender.build)(&options))).collect();
    assert!(!built.is_empty(), "no contender's name contains {:?}", options.only);
    let outside = std::env::var("KAJAQ_TEST_BROKERS").is_ok_and(|brokers| !brokers.is_empty());
    let own = (!outside).then(|| Kafka::builder().full_speed().start());
    let kafka = own.as_ref().unwrap_or_else(|| Kafka::shared());
    let rows = options.codecs.iter().flat_map(|codec| compete(kafka, codec, &built, &options));
    print!("{}", report::tables(&Vec::from_iter(rows), options.records));
}

fn compete<'a>(
    kafka: &Kafka,
    codec: &'a str,
    built: &[(&'static Contender, PathBuf)],
    options: &Options,
) -> Vec<Row<'a>> {
    let workload = Workload::write(kafka, codec, options.records);
    let row = |&(contender, _): &(_, _)| Row { contender, codec, runs: Vec::new() };
    let mut rows: Vec<_> = built.iter().map(row).collect();
    let mut order: Vec<_> = (0..built.len()).collect();
    for round in 0..=options.rounds {
        for &index in &order {
            let (contender, program) = &built[index];
            let usage = workload.run(contender.job, |task| {
                measure::run(&(contender.command)(program, task, &options.properties))
            });
            let label = if round == 0 { "warm-up".to_owned() } else { format!("round {round}") };
            eprintln!("{codec}, {label}, {}: {usage}", contender.name);
            rows[index].runs.extend((round > 0).then_some(usage));
        }
        order.reverse();
    }
    rows
}
