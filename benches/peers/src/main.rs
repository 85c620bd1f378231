//! Measures kajaq beside other Kafka clients on a real broker.

mod chart;
mod contenders;
mod documents;
mod dump;
mod events;
mod job;
mod link;
mod measure;
mod page;
mod parts;
mod report;
mod resident;
mod rounds;
mod scaling;
mod service;
mod site;
mod stages;
mod svg;
mod workload;

use std::cell::LazyCell;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use kajaq_testcontainers::Kafka;

use crate::contenders::{Client, Contender};
use crate::documents::Documents;
use crate::job::Job;
use crate::parts::Part;
use crate::rounds::compete;
use crate::site::Site;

const PARTITIONS: i32 = 8;
const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/performance");

/// Builds kajaq and its peers, runs each job with them in alternating order, checks every run's
/// output, and prints Markdown tables. It starts a broker, unless KAJAQ_TEST_BROKERS names one and
/// `tls` is not among the parts. `round-trip` always starts its own three.
#[derive(Parser)]
struct Options {
    /// The parts to run. Each has its own place in the page.
    #[arg(long, default_value = "peers", value_delimiter = ',')]
    parts: Vec<Part>,
    /// Records in each run. `events` takes a third as many, and Bento and kcat get a sixth.
    #[arg(long, default_value_t = 600_000, value_parser = clap::value_parser!(u32).range(1..))]
    records: u32,
    /// Runs of each contender that count.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The compression of both input and output. Latency, and the parts other than `peers` and
    /// `bento`, are measured with the first.
    #[arg(long, default_value = "none,lz4", value_delimiter = ',')]
    #[arg(value_parser = ["none", "lz4", "snappy"])]
    codecs: Vec<String>,
    /// Runs only these jobs.
    #[arg(long, value_delimiter = ',')]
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
    #[arg(long, conflicts_with_all = ["codecs", "jobs", "only", "parts"])]
    scaling: bool,
    /// Also writes the results into docs/performance.md, and the chart of `peers` beside it.
    #[arg(long, conflicts_with_all = ["codecs", "jobs", "only", "properties"])]
    publish: bool,
}

fn main() {
    measure::serve_if_asked();
    let mut options = Options::parse();
    if options.scaling {
        (options.jobs, options.only) = (vec![Job::Pipeline], vec!["kajaq".to_owned()]);
    }
    let mut programs = HashMap::new();
    let parts = options.parts.iter().map(|&part| (part, build(part, &options, &mut programs)));
    let (distant, local): (Vec<_>, Vec<_>) = parts.partition(|(part, _)| *part == Part::RoundTrip);
    let posts = LazyCell::new(Documents::posts as fn() -> _);
    if !local.is_empty() {
        run_local(&local, &posts, &options);
    }
    for (part, contenders) in distant {
        let link = link::calibrate().expect("the link leads to its echo server");
        let (kafka, brokers) = site::distant_cluster();
        let (site, codecs) = (Site { kafka: &kafka, brokers, ca_file: None }, &options.codecs[..1]);
        let rows = compete(&site, &posts, options.records, codecs, &contenders, &options);
        show(&mark(part), &format!("{}\n{link}\n", report::throughputs(&rows)), &options);
    }
}

/// Runs the parts that share one broker.
fn run_local(parts: &[(Part, Vec<Contender>)], posts: &LazyCell<Documents>, options: &Options) {
    let own = if options.parts.contains(&Part::Tls) {
        Some(site::cluster().secure().start())
    } else {
        let outside = std::env::var("KAJAQ_TEST_BROKERS").is_ok_and(|brokers| !brokers.is_empty());
        (!outside).then(|| site::cluster().start())
    };
    let site = &Site::plaintext(own.as_ref().unwrap_or_else(|| Kafka::shared()));
    if options.scaling {
        let (_, contenders) = &parts[0];
        return show("scaling", &scaling::measure(site, posts, &contenders[0], options), options);
    }
    let (records, codecs, first) = (options.records, &options.codecs, &options.codecs[..1]);
    for (part, contenders) in parts {
        let tables = match part {
            Part::Peers => {
                let rows = compete(site, posts, records, codecs, contenders, options);
                if options.publish {
                    let written = fs::write(format!("{PAGE}.svg"), chart::svg(&rows));
                    written.expect("the chart can be written");
                }
                report::tables(&rows)
            }
            Part::Bento => {
                report::rates(&compete(site, posts, records, codecs, contenders, options))
            }
            Part::Stages => stages::measure(site, posts, contenders, options),
            Part::Events => {
                let (events, records) = (Documents::events(), records.div_ceil(3));
                let rows = compete(site, &events, records, first, contenders, options);
                let (table, bytes) = (report::rates(&rows), events.mean_bytes());
                format!("{table}\nEach run had {records} events, of {bytes} bytes on average.\n")
            }
            Part::Tls => {
                let site = Site::tls(site.kafka);
                report::rates(&compete(&site, posts, records, first, contenders, options))
            }
            Part::RoundTrip => unreachable!("it has brokers of its own"),
        };
        show(&mark(*part), &tables, options);
    }
}

/// `programs` holds those that are built already.
fn build(part: Part, options: &Options, programs: &mut HashMap<Client, PathBuf>) -> Vec<Contender> {
    let mut contenders = Vec::new();
    for &(job, client, name, properties) in part.entries() {
        let is_job = options.jobs.is_empty() || options.jobs.contains(&job);
        if !is_job || !options.only.iter().any(|word| name.contains(word)) {
            continue;
        }
        if client == Client::Kajaq && !options.kajaq.is_empty() {
            contenders.extend(options.kajaq.iter().map(|program| {
                let (is_alone, path) = (options.kajaq.len() == 1, program.display().to_string());
                let name = if is_alone { name.into() } else { name.replace("kajaq", &path) };
                Contender { name, job, client, program: program.clone(), properties }
            }));
        } else {
            let program = programs.entry(client).or_insert_with(|| client.build()).clone();
            contenders.push(Contender { name: name.into(), job, client, program, properties });
        }
    }
    assert!(!contenders.is_empty(), "--jobs and --only leave nobody in {}", mark(part));
    contenders
}

fn mark(part: Part) -> String {
    part.to_possible_value().expect("no part is hidden").get_name().to_owned()
}

/// Prints `tables` and, if asked, puts them between the page's two comments that hold `mark`.
fn show(mark: &str, tables: &str, options: &Options) {
    println!("\n## {mark}\n\n{}", tables.trim());
    if options.publish {
        page::replace(PAGE, mark, tables);
    }
}
