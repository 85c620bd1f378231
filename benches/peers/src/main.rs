//! Measures kajaq beside other Kafka clients on a real broker.

mod chart;
mod contenders;
mod dump;
mod job;
mod measure;
mod page;
mod posts;
mod report;
mod resident;
mod scaling;
mod svg;
mod workload;

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use kajaq_testcontainers::Kafka;

use crate::contenders::{Client, Contender, ENTRIES};
use crate::job::Job;
use crate::posts::Posts;
use crate::report::Row;
use crate::workload::Workload;

const PARTITIONS: i32 = 8;
const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/performance");

/// Builds kajaq and its peers, runs each job with them in alternating order, checks every run's
/// output, and prints Markdown tables. It starts a broker, unless KAJAQ_TEST_BROKERS names one.
#[derive(Parser)]
struct Options {
    /// Records in each run.
    #[arg(long, default_value_t = 600_000, value_parser = clap::value_parser!(u32).range(1..))]
    records: u32,
    /// Runs of each contender that count.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The compression of both input and output. Latency is measured with the first.
    #[arg(long, default_value = "none,lz4,snappy", value_delimiter = ',')]
    #[arg(value_parser = ["none", "lz4", "snappy"])]
    codecs: Vec<String>,
    /// The jobs to run.
    #[arg(long, default_value = "pipeline,produce,consume,latency", value_delimiter = ',')]
    jobs: Vec<Job>,
    /// Runs only the contenders whose names contain one of these.
    #[arg(long, default_value = "", value_delimiter = ',')]
    only: Vec<String>,
    /// A kajaq binary to measure, in place of building one. Repeat it to compare builds.
    #[arg(long)]
    kajaq: Vec<PathBuf>,
    /// A client property for each contender that runs, to try a setting out.
    #[arg(short = 'X', value_name = "PROPERTY=VALUE")]
    properties: Vec<String>,
    /// Measures kajaq's pipeline alone: at ten times the records, on 1,000 partitions, and idle.
    #[arg(long, conflicts_with_all = ["codecs", "jobs", "only"])]
    scaling: bool,
    /// Also writes the results into docs/performance.md, and their chart beside it.
    #[arg(long, conflicts_with_all = ["codecs", "jobs", "only", "properties"])]
    publish: bool,
}

fn main() {
    measure::serve_if_asked();
    let mut options = Options::parse();
    if options.scaling {
        (options.jobs, options.only) = (vec![Job::Pipeline], vec!["kajaq".to_owned()]);
    }
    let contenders = build(&options);
    assert!(!contenders.is_empty(), "no contender's name contains {:?}", options.only);
    let outside = std::env::var("KAJAQ_TEST_BROKERS").is_ok_and(|brokers| !brokers.is_empty());
    // Deleted topics are removed at once, so that the disk is not kept busy with writing them.
    let builder = Kafka::builder().full_speed().property("log.segment.delete.delay.ms", 0);
    let own = (!outside).then(|| builder.start());
    let (kafka, posts) = (own.as_ref().unwrap_or_else(|| Kafka::shared()), Posts::generate());
    if options.scaling {
        let table = scaling::measure(kafka, &posts, &contenders[0], &options);
        return show("scaling", &table, &options);
    }
    let rows = compete(kafka, &posts, &contenders, &options);
    show("peers", &report::tables(&rows), &options);
    if options.publish {
        fs::write(format!("{PAGE}.svg"), chart::svg(&rows)).expect("the chart can be written");
    }
}

fn build(options: &Options) -> Vec<Contender> {
    let mut contenders = Vec::new();
    for &(job, client, name) in ENTRIES {
        if !options.jobs.contains(&job) || !options.only.iter().any(|part| name.contains(part)) {
            continue;
        }
        if client == Client::Kajaq && !options.kajaq.is_empty() {
            contenders.extend(options.kajaq.iter().map(|program| {
                let is_alone = options.kajaq.len() == 1;
                let name = if is_alone { name.into() } else { program.display().to_string() };
                Contender { name, job, client, program: program.clone() }
            }));
        } else {
            contenders.push(Contender { name: name.into(), job, client, program: client.build() });
        }
    }
    contenders
}

/// Gives the rows by job, then by codec.
fn compete<'a>(
    kafka: &Kafka,
    posts: &Posts,
    contenders: &'a [Contender],
    options: &'a Options,
) -> Vec<Row<'a>> {
    let mut all = Vec::new();
    for codec in &options.codecs {
        let records = options.records;
        let workload = Workload::write(kafka, posts, codec, records as usize, PARTITIONS);
        for same_job in contenders.chunk_by(|a, b| a.job == b.job) {
            if same_job[0].job != Job::Latency || *codec == options.codecs[0] {
                let row = |contender| Row { contender, codec, records, runs: Vec::new() };
                all.extend(alternate(&workload, same_job.iter().map(row).collect(), options));
            }
        }
    }
    all.sort_by_key(|row| row.contender.job as u8);
    all
}

/// Round 0 does not count. In it the first contender warms the broker up, and a JVM itself.
fn alternate<'a>(workload: &Workload, mut rows: Vec<Row<'a>>, options: &Options) -> Vec<Row<'a>> {
    let (mut order, mut jvm) = (Vec::from_iter(0..rows.len()), None);
    for round in 0..=options.rounds {
        for &index in &order {
            let Row { contender, codec, runs, .. } = &mut rows[index];
            if round == 0 && index > 0 && contender.client != Client::Java {
                continue;
            }
            let perform = |task: &_| contender.perform(task, &options.properties, &mut jvm);
            let usage = workload.run(contender.job, contender.client, perform);
            let title = contender.job.title();
            eprintln!("{title}, {codec}, round {round}, {}: {usage}", contender.name);
            runs.extend((round > 0).then_some(usage));
        }
        order.reverse();
    }
    rows
}

/// Prints `tables` and, if asked, puts them between the page's two comments that hold `mark`.
fn show(mark: &str, tables: &str, options: &Options) {
    print!("{tables}");
    if options.publish {
        page::replace(PAGE, mark, tables);
    }
}
