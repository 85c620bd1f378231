//! Runs Nexmark's queries with kajaq, Flink and Kafka Streams.

mod contenders;
mod expected;
mod input;
#[path = "../../src/jvm.rs"]
mod jvm;
#[path = "../../src/kcat.rs"]
mod kcat;
#[path = "../../src/measure.rs"]
mod measure;
#[path = "../../src/page.rs"]
mod page;
mod query;
mod report;
#[path = "../../src/resident.rs"]
mod resident;
#[path = "../../src/svg.rs"]
mod svg;
mod trial;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use kajaq_testcontainers::Kafka;

use crate::contenders::{Contender, Contenders, Store};
use crate::input::Input;
use crate::query::Query;
use crate::report::{Outcome, Row};
use crate::trial::Trial;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../..");

/// Runs each query with kajaq, Flink and Kafka Streams, checks every run's results, and prints a
/// Markdown table. It starts a broker, unless KAJAQ_TEST_BROKERS names one.
#[derive(Parser)]
struct Options {
    /// The kajaq binary to measure, from a release build.
    #[arg(long)]
    kajaq: PathBuf,
    /// The queries to run. By default, all.
    #[arg(long, value_delimiter = ',', default_values = ["q0", "q1", "q2", "q3", "q4", "q5", "q7", "q8", "q11"], hide_default_value = true)]
    queries: Vec<Query>,
    /// Events in each run that counts. A warm-up has a fifth as many.
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(20_000..=10_000_000))]
    events: u32,
    /// Runs of each contender that count.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Seconds after which a run has failed.
    #[arg(long, default_value_t = 120)]
    timeout: u32,
    /// Also writes the table into docs/performance.md, and its chart beside it.
    #[arg(long)]
    publish: bool,
}

fn main() -> ExitCode {
    measure::serve_if_asked();
    let (options, started) = (Options::parse(), Instant::now());
    let is_outside = std::env::var("KAJAQ_TEST_BROKERS").is_ok_and(|brokers| !brokers.is_empty());
    let own = (!is_outside).then(|| Kafka::builder().full_speed().start());
    let kafka = own.as_ref().unwrap_or_else(|| Kafka::shared());
    let mut contenders = Contenders::build(&options);
    let inputs = [options.events / 5, options.events];
    let inputs = inputs.map(|events| Input::write(kafka, &options.kajaq, events));

    let mut rows = Vec::new();
    for &query in &options.queries {
        let [warm_up, trial] = inputs.each_ref().map(|input| Trial::new(kafka, query, input));
        // A failure has printed its cause, and costs only its own figures.
        let outcomes = Contender::ALL.map(|who| {
            let compete = || compete(&mut contenders, who, &warm_up, &trial, options.rounds);
            catch_unwind(AssertUnwindSafe(compete)).ok()
        });
        rows.push(Row { query, outcomes });
    }
    inputs.iter().for_each(|input| kafka.admin().delete_topic(&input.topic));

    let table = report::table(&rows, options.events, options.rounds);
    println!("{table}");
    if options.publish {
        let chart = report::chart(&rows);
        std::fs::write(format!("{ROOT}/docs/nexmark.svg"), chart).expect("it can be written");
        let image = "![Events per CPU-second and peak memory in Nexmark](nexmark.svg)";
        page::replace(
            &format!("{ROOT}/docs/performance"),
            "nexmark",
            &format!("{image}\n\n{table}"),
        );
    }
    eprintln!("the whole run took {:.0?}", started.elapsed());
    let has_failed = rows.iter().flat_map(|row| &row.outcomes).any(Option::is_none);
    ExitCode::from(u8::from(has_failed))
}

fn compete(
    contenders: &mut Contenders,
    who: Contender,
    warm_up: &Trial<'_>,
    trial: &Trial<'_>,
    rounds: u32,
) -> Outcome {
    let mut warm = |store| warm_up.run(contenders, who, store).cpu_seconds;
    let store = match (who, trial.query) {
        (Contender::Kajaq, _) => Store::InMemory,
        (_, Query::Q0 | Query::Q1 | Query::Q2) => {
            warm(Store::InMemory);
            Store::InMemory
        }
        _ => {
            // The first run is the coldest, so if it loses, it gets another.
            let (in_memory, on_disk) = (warm(Store::InMemory), warm(Store::RocksDb));
            let is_memory_better = in_memory <= on_disk || warm(Store::InMemory) <= on_disk;
            if is_memory_better { Store::InMemory } else { Store::RocksDb }
        }
    };
    let runs = Vec::from_iter((0..rounds).map(|_| trial.run(contenders, who, store)));
    Outcome::new(trial.input.count, store, &runs)
}
